"""A calibration's measurements, entered once for the report, the rig and the file's comments."""

import math
from typing import Any

from slewbench.bench.fitting import Estimate, PoorFit
from slewbench.bench.job import Job
from slewbench.reports.bench_result import Row
from slewbench.tracker.errors import InputError

FINEST = 1e-4


class Ledger:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.uncertainty: dict[str, float] = {}
        self.comments: dict[str, str] = {}

    def enter(
        self,
        name: str,
        key: str | None,
        found: Estimate,
        unit: str,
        note: str = "",
        least_share: float = 0.0,
    ) -> None:
        """`least_share` is the uncertainty that the method has, however well the data agree."""
        sigma = math.hypot(found.sigma, least_share * found.value)
        digits = 1 - math.floor(math.log10(max(sigma, FINEST * 10)))
        value, sigma = round(found.value, max(digits, 0)) + 0.0, float(f"{sigma:.2g}")
        row = Row(
            name=name, key=key, value=value, sigma=sigma, unit=unit, status="measured", note=note
        )
        self._job.result.rows.append(row)
        if key:
            self._learn(name, key, value)
            self.uncertainty[key] = sigma
            self.comments[key] = f"Measured: {row.shown}{', ' * bool(note)}{note}."

    def state(self, name: str, key: str, value: Any, note: str) -> None:
        """Something that is not one number."""
        self._learn(name, key, value)
        self._job.result.rows.append(Row(name=name, key=key, status="measured", note=note))
        self.comments[key] = f"Measured: {note}."

    def skip(self, name: str, key: str, why: str) -> None:
        self._job.result.rows.append(Row(name=name, key=key, status="not measurable", note=why))
        self.comments[key] = f"Not measurable, so assumed: {why}."

    def _learn(self, name: str, key: str, value: Any) -> None:
        try:
            self._job.learn({key: value})
        except InputError as error:
            raise PoorFit(f"The {name} came out as no rig file allows. {error}") from None
