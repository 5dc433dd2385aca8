"""The drives that settings are tried on, and the score that they get."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

from slewbench.campaigns.executor import Executor
from slewbench.campaigns.job import Job, Outcome
from slewbench.campaigns.journal import Journal
from slewbench.sim.chance import stream
from slewbench.tracker.errors import InputError

Options = Mapping[str, Any]
"""A controller's settings."""
LEAST_ERROR_DEG, BROKEN_SCORE = 1e-3, 100.0
MISSED_FACTOR = 2.0


class Course:
    """Drive n is always the same scenario, seed and true rig, so settings meet on equal terms."""

    def __init__(
        self, jobs: Sequence[Job], smoothness: float, executor: Executor, journal: Journal | None
    ) -> None:
        self.runs = 0
        self._jobs, self._smoothness = jobs, smoothness
        self._executor, self._journal = executor, journal
        self._drives: dict[int, Job] = {}
        self._outcomes: dict[str, Outcome] = {}

    def drive(self, number: int) -> Job:
        if number not in self._drives:
            lap, index = divmod(number, len(self._jobs))
            setup = self._jobs[index].setup()
            job = self._jobs[index].but(seed=setup.scenario.seed + lap)
            self._drives[number] = with_drawn_truth(job, setup.rig.calibration.uncertainty)
        return self._drives[number]

    def run(self, entries: Sequence[Options], drives: Sequence[int]) -> list[list[Outcome]]:
        """Each entry's outcome on each drive."""
        jobs = [with_options(self.drive(number), each) for each in entries for number in drives]
        outcomes, count = self.run_jobs(jobs), len(drives)
        return [outcomes[start : start + count] for start in range(0, len(jobs), count)]

    def run_jobs(self, jobs: Sequence[Job]) -> list[Outcome]:
        new = {job.key: job for job in jobs if job.key not in self._outcomes}
        self._outcomes |= zip(new, self._executor.run(new.values(), self._journal), strict=True)
        self.runs += len(new)
        return [self._outcomes[job.key] for job in jobs]

    def score(self, outcomes: Sequence[Outcome]) -> float:
        """The geometric mean, so that a hard drive counts for no more than an easy one."""
        return math.exp(sum(math.log(self._score(each)) for each in outcomes) / len(outcomes))

    def _score(self, outcome: Outcome) -> float:
        error_deg = outcome.metrics.get("pointing_rms_deg")
        if outcome.error is not None or error_deg is None:
            return BROKEN_SCORE
        roughness = 1 + self._smoothness * (outcome.metrics["reversals_per_s"] or 0.0)
        return (
            max(error_deg, LEAST_ERROR_DEG) * roughness * (1 if outcome.passed else MISSED_FACTOR)
        )


def with_options(job: Job, options: Options) -> Job:
    return job.but({f"rig.controller.{key}": value for key, value in options.items()})


def with_drawn_truth(job: Job, uncertainty: Mapping[str, float]) -> Job:
    """A rig that the calibration could have come from. The host's belief stays as it is."""
    setup = job.setup()
    truth = setup.truth.model_dump()
    for key, deviation in uncertainty.items():
        try:
            value = reduce(lambda table, part: table[part], key.split("."), truth)
        except (KeyError, TypeError):
            where = setup.name_rig_key(("calibration", "uncertainty", key))
            raise InputError(f"{where}: is not a key of the rig. Correct or remove it.") from None
        error = stream(setup.scenario.seed, f"true {key}").normal(0.0, deviation)
        # A draw that is impossible, such as a negative backlash, is mirrored.
        draws: list[float] = [value + error, value - error] if isinstance(value, float) else []
        for drawn in draws:
            with suppress(InputError):
                candidate = job.but({f"truth.{key}": float(f"{drawn:.6g}")})
                candidate.setup()
                job = candidate
                break
    return job
