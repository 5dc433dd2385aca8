"""Cuts a failure down to the shortest, plainest scenario that still fails in the same way.

First the searched keys go back to their plain values, one at a time; those that cannot are the
culprits. Then the run is shortened, whatever else the file holds is removed, and the culprits are
eased to rounder, milder values.

A cut can make a failure of its own: a run that ends early never settles. So every cut is run
twice, and is kept only if it fails as before and its twin, with the culprits plain, passes.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from slewbench.campaigns.job import Job, Outcome
from slewbench.campaigns.keys import Point
from slewbench.failures.drafts import Culprit, Draft
from slewbench.failures.margins import margin, missed
from slewbench.failures.ranges import SEED, Space
from slewbench.tracker.errors import InputError
from slewbench.tracker.settings import KeyPath

CLEAR_MISS = 0.05
"""Of the allowance. A file that only just fails would pass on another machine."""
STEP_S = 0.5
EASING_STEPS = 3
Run = Callable[[Sequence[Job]], list[Outcome]]


def symptom(outcome: Outcome) -> str:
    """A word for the way in which a run failed."""
    if outcome.error is not None or outcome.cause != outcome.safe_stop:
        return outcome.cause or outcome.breakdown or ("error" if outcome.error else "no-stop")
    return missed(outcome)[0].metric


class Shrinker:
    def __init__(self, space: Space, found: Outcome, run: Run, most_runs: int) -> None:
        self._space, self._run, self._most_runs = space, run, most_runs
        self.outcome, self.runs = found, 0
        self.symptom = symptom(found)
        self._miss = next((each for each in missed(found) if each.metric == self.symptom), None)

    @property
    def spent(self) -> bool:
        return self.runs >= self._most_runs

    def culprits(self, point: Point) -> Point:
        """The keys of a failing point that the failure needs. It takes no count of the budget."""
        for few in ({}, {SEED: point[SEED]}) if SEED in point else ({},):
            if self._fails(self._space.job_at(few), clearly=False):
                return few
        for each in sorted(self._space.ranges, key=lambda each: each.key != SEED):
            rest = {key: value for key, value in point.items() if key != each.key}
            if point.get(each.key, each.plain) == each.plain or self._fails(
                self._space.job_at(rest), clearly=False
            ):
                point = rest
        return point

    def shrink(self, point: Point, scratch: Path, run: Run) -> Draft:
        """`run` must be able to read the files that are written to `scratch`."""
        self._scratch, self._run = scratch, run
        self._most_runs += self.runs
        draft = Draft.at(self._space, point)
        if self._miss and (expect := draft.table.get("expect")):
            draft = draft.but(("expect",), {self.symptom: expect[self.symptom]})
        # If the twin fails even now, it can vouch for no cut.
        self._twinned = bool(point) and self._passes(draft.written(scratch, plain=True))
        draft = self._stripped(self._shortened(draft))
        if (fewer := self._acquitted(draft)) is not draft:
            draft = self._stripped(fewer)
        return self._shortened(self._eased(draft))

    def _passes(self, job: Job) -> bool:
        self.runs += 1
        return self._run([job])[0].passed

    def _fails(self, job: Job, clearly: bool = True, twin: Job | None = None) -> bool:
        self.runs += 1
        [outcome] = self._run([job])
        # A new note is a drive that now asks too much, which would be another failure.
        if outcome.breakdown == "refused" or len(outcome.notes) > len(self.outcome.notes):
            return False
        if self._miss is None:
            same = not outcome.passed and symptom(outcome) == self.symptom
        else:
            [before] = (each for each in self.outcome.expectations if each.metric == self.symptom)
            enough = max(margin(before), -CLEAR_MISS) if clearly else 0.0
            same = outcome.error is None and any(
                (each.metric, each.status) == (self.symptom, before.status)
                and margin(each) <= enough
                for each in outcome.expectations
            )
        if same := same and (twin is None or self._passes(twin)):
            self.outcome = outcome
        return same

    def _holds(self, draft: Draft) -> bool:
        if self.spent:
            return False
        job = draft.written(self._scratch)
        try:
            job.setup()
        except InputError:  # something that the file cannot do without, which costs no run
            return False
        twin = draft.written(self._scratch, plain=True) if self._twinned else None
        return self._fails(job, twin=twin)

    def _shortened(self, draft: Draft) -> Draft:
        """Bisects to the shortest duration, in half seconds."""
        too_few, steps = 0, math.ceil(self.outcome.timing.run_s / STEP_S - 1e-6)
        while steps - too_few > 1:
            middle = (too_few + steps) // 2
            if self._holds(shorter := draft.but(("duration_s",), middle * STEP_S)):
                draft, steps = shorter, middle
            else:
                too_few = middle
        return draft

    def _stripped(self, draft: Draft) -> Draft:
        kept: set[KeyPath] = set()
        while path := next((each for each in draft.removable() if each not in kept), None):
            if self._holds(plainer := draft.but(path, None)):
                draft = plainer
                if isinstance(path[-1], int):  # the later items have moved up
                    kept = {each for each in kept if each[: len(path) - 1] != path[:-1]}
            else:
                kept.add(path)
        return draft

    def _acquitted(self, draft: Draft) -> Draft:
        """In a plainer scenario, a failure may need fewer keys than it did."""
        for path, (span, _) in draft.culprits().items():
            if len(draft.culprits()) > 1 and self._holds(fewer := draft.but(path, span.plain)):
                draft = fewer
        return draft

    def _eased(self, draft: Draft) -> Draft:
        for path, (span, value) in draft.culprits().items():
            mild = span.plain
            for _ in range(0 if span.key == SEED else EASING_STEPS):
                middle = _roundest(
                    mild + (value - mild) / 3, value - (value - mild) / 3, span.whole
                )
                if middle is None:
                    break
                if self._holds(eased := draft.but(path, Culprit(span, middle))):
                    draft, value = eased, middle
                else:
                    mild = middle
            for rounder in () if span.whole else _roundings(value, span.low, span.high):
                eased = draft.but(path, Culprit(span, rounder))
                if rounder != span.plain and self._holds(eased):
                    draft = eased
                    break
        return draft


def _roundest(a: float, b: float, whole: bool) -> float | None:
    """The number with the fewest digits between two others."""
    for digits in range(-6, 1 if whole else 9):
        if min(a, b) <= (value := round((a + b) / 2, digits)) <= max(a, b):
            return int(value) if whole else value
    return None


def _roundings(value: float, low: float, high: float) -> Iterator[float]:
    """The neighbours of a value that have two figures, if it has more."""
    digits = 1 - math.floor(math.log10(abs(value) or 1.0))
    if round(value, digits) != value:
        for way in (math.floor, math.ceil):
            if low <= (rounder := round(way(value * 10**digits) / 10**digits, digits)) <= high:
                yield rounder
