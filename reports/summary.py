"""`summary.json`: the verdict, and all that stands behind it."""

import platform
from collections.abc import Mapping
from importlib.metadata import version
from typing import Literal

import cv2
import numba
import numpy
import simpy
from pydantic import BaseModel

from slewbench.reports.metrics import Scores
from slewbench.scenarios.metric_names import METRICS
from slewbench.scenarios.schema import Limit

Verdict = Literal["pass", "fail", "error"]
UNFINISHED = "The run did not finish."


class Expectation(BaseModel):
    metric: str
    value: float | None
    unit: str
    min: float | None
    max: float | None
    status: Literal["pass", "fail", "not measured"]
    worst_at_s: float | None

    @property
    def limit(self) -> str:
        sides = (("at least", self.min), ("at most", self.max))
        return " and ".join(f"{words} {value:g}" for words, value in sides if value is not None)


class Timing(BaseModel):
    """Wall-clock figures: the only part of a simulated run that differs between repeats."""

    frames: int = 0
    run_s: float = 0.0
    wall_s: float = 0.0
    stage_ms: dict[str, float] = {}
    """Mean time a frame in each stage, once the kernels have loaded."""


class Summary(BaseModel):
    format: Literal[1] = 1
    verdict: Verdict = "error"
    error: str | None = UNFINISHED
    scenario: str
    title: str
    seed: int
    tracker: str
    controller: str
    truth_source: str
    command: str
    notes: list[str] = []
    expectations: list[Expectation] = []
    metrics: dict[str, float | None] = {}
    timing: Timing = Timing()
    versions: dict[str, str] = {}

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def headline(self) -> str:
        """Why the verdict is what it is."""
        if self.error is not None:
            return self.error
        if not self.expectations:
            return "Nothing was checked: the scenario has no [expect] table."
        met = sum(each.status == "pass" for each in self.expectations)
        return f"{met} of {len(self.expectations)} expectations met."

    def conclude(self, scores: Scores, expect: Mapping[str, Limit], error: str | None) -> None:
        self.metrics, self.error = scores.metrics, error
        self.expectations = [_judge(name, limit, scores) for name, limit in expect.items()]
        all_met = all(each.status == "pass" for each in self.expectations)
        self.verdict = "error" if error is not None else "pass" if all_met else "fail"


def _judge(name: str, limit: Limit, scores: Scores) -> Expectation:
    value = scores.metrics[name]
    met = (
        value is not None
        and (limit.min is None or value >= limit.min)
        and (limit.max is None or value <= limit.max)
    )
    return Expectation(
        metric=name,
        value=value,
        unit=METRICS[name].unit,
        min=limit.min,
        max=limit.max,
        status="pass" if met else "not measured" if value is None else "fail",
        worst_at_s=scores.worst_at_s.get(name),
    )


def shown(value: float | None, unit: str) -> str:
    """A metric as people read it."""
    return "not measured" if value is None else f"{round(value, 3):g} {unit}".rstrip()


def versions() -> dict[str, str]:
    libraries = {module.__name__: module.__version__ for module in (numpy, cv2, numba, simpy)}
    return {"slewbench": version("slewbench"), "python": platform.python_version(), **libraries}
