"""`slewbench.falsify`: search a scenario's ranges for failures, and shrink each to a file."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from slewbench.campaigns import fingerprints
from slewbench.campaigns.axes import Point
from slewbench.campaigns.executor import Executor
from slewbench.campaigns.job import STALL_S, Job, Outcome, base_job, checks_something
from slewbench.campaigns.journal import Journal, resumable
from slewbench.campaigns.sweep import MAX_RUNS
from slewbench.failures.drafts import Draft
from slewbench.failures.margins import margin
from slewbench.failures.ranges import SEED, Range, Space
from slewbench.failures.search import GuidedSearch, RandomSearch, Searcher
from slewbench.failures.shrinking import Shrinker, symptom
from slewbench.progress import progress_bar, say
from slewbench.reports import falsification as names
from slewbench.reports.falsification import Failure, Falsification, Nearest, write_result
from slewbench.reports.folder import REPORT, SUMMARY
from slewbench.reports.summary import versions
from slewbench.sim.chance import stream
from slewbench.tracker.errors import InputError
from slewbench.tracker.settings import dotted

RUNS, FAILURES, BATCH, SHRINK_RUNS = 200, 3, 4, 80


def falsify(
    scenario: str | Path,
    ranges: Mapping[str, str | Sequence[float]] | None = None,
    *,
    runs: int = RUNS,
    failures: int = FAILURES,
    shrink_runs: int = SHRINK_RUNS,
    batch: int = BATCH,
    random: bool = False,
    seed: int | None = None,
    rig: str | Path | None = None,
    tracker: str | None = None,
    controller: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    out: str | Path | Literal[True] = True,
    overwrite: bool = False,
    report: bool = True,
    jobs: int | None = None,
    cluster: str | None = None,
    timeout_s: float = STALL_S,
    progress: bool = False,
) -> Falsification:
    """`ranges` maps keys to (low, high), and adds to the scenario's own `[ranges]`.

    A folder that holds the same search is resumed, and `runs` or `failures` may then be larger.
    `seed` fixes the search; the runs have the scenario's seed unless `seed` has a range.
    """
    counts = {"runs": runs, "failures": failures, "batch": batch, "shrink-runs": shrink_runs}
    for option, count in counts.items():
        if not (least := int(option != "shrink-runs")) <= count <= MAX_RUNS:
            raise InputError(f"--{option} {count}: give a number from {least} to {MAX_RUNS}.")
    if seed is not None and seed < 0:
        raise InputError(f"--seed {seed}: give a number that is not negative.")
    base = base_job(scenario, rig, tracker, controller, None, overrides, timeout_s)
    if not checks_something(base.setup()):
        raise InputError(
            f"{scenario}: expects nothing, so it cannot fail. "
            "Add an [expect] table, or --set expect.locked_fraction.min=0.95"
        )
    space = Space(base, ranges or {})
    seed = space.setup.scenario.seed if seed is None else seed
    result = Falsification(
        title=space.setup.scenario.title,
        ranges={each.key: (each.low, each.high) for each in space.ranges},
        versions=versions(),
    )
    if not space.declared:
        result.notes.append("No ranges were declared, so the usual ones were searched.")
    plan = {
        "kind": "falsify",
        **fingerprints.of_job(base),
        "ranges": result.ranges,
        "search": {"seed": seed, "batch": batch, "random": random, "shrink runs": shrink_runs},
    }
    with ExitStack() as stack:
        executor = stack.enter_context(Executor(jobs, cluster))
        for point in ({}, *space.plug_in_ends()):
            executor.vet(space.job_at(point))
        name = f"falsify-{space.setup.name}"
        journal = stack.enter_context(resumable(out, name, plan, names.FILES, overwrite))
        result.folder = journal.folder
        if progress:
            done = f"Resuming after {known} runs. " if (known := journal.count()) else ""
            say(f"{done}If interrupted, repeat the command with --out {journal.folder}")
        stack.callback(shutil.rmtree, journal.folder / names.DRAFTS, ignore_errors=True)
        hunt = _Hunt(space, result, stack, executor, journal, progress)
        searcher = partial(RandomSearch if random else GuidedSearch, rng=stream(seed, "falsify"))
        hunt.go(searcher, stream(seed, "falsify seeds"), runs, failures, batch, shrink_runs, report)
        if result.refused == result.runs:
            raise InputError(f"No point in the ranges can be run. {hunt.refusal}")
        if result.refused:
            result.notes.append(f"{result.refused} points could not be run. {hunt.refusal}")
        write_result(result, report)
    return result


class _Hunt:
    """After each failure, the search gives up the side of a range that the failure needed. So it
    cannot find that failure again, and whatever it finds next is a different one."""

    def __init__(
        self,
        space: Space,
        result: Falsification,
        stack: ExitStack,
        executor: Executor,
        journal: Journal,
        progress: bool,
    ) -> None:
        self._space, self._result, self._stack = space, result, stack
        self._executor, self._journal, self._progress = executor, journal, progress
        self.refusal = ""

    def go(
        self,
        new_searcher: Callable[[int], Searcher],
        seeds: np.random.Generator,
        runs: int,
        failures: int,
        batch: int,
        shrink_runs: int,
        report: bool,
    ) -> None:
        space, result, ranges = self._space, self._result, list(self._space.ranges)
        run = partial(self._executor.run, journal=self._journal)
        known = set()
        while ranges and result.runs < runs and len(result.failures) < failures:
            with progress_bar("search", runs, self._progress) as advance:
                for point, outcome in self._search(new_searcher, ranges, seeds, runs, batch):
                    advance(result.runs)
                    if outcome.passed or outcome.breakdown == "refused":
                        continue
                    shrinker = Shrinker(space, outcome, run, shrink_runs)
                    needed = shrinker.culprits(point)
                    result.shrink_runs += shrinker.runs
                    # Only an unlucky seed, which cannot be given up, can fail in a known way.
                    if (kind := (symptom(outcome), _sides(ranges, needed))) not in known:
                        known.add(kind)
                        break
                else:
                    return
            self._keep(shrinker, needed, shrink_runs, report)
            if not needed:
                result.notes.append("The scenario fails with no key changed. Mend that first.")
                return
            ranges = _without(ranges, needed)

    def _search(
        self,
        new_searcher: Callable[[int], Searcher],
        ranges: Sequence[Range],
        seeds: np.random.Generator,
        runs: int,
        batch: int,
    ) -> Iterator[tuple[Point, Outcome]]:
        """Batches are of a fixed size, so the points tried do not depend on the cores."""
        ordered = [each for each in ranges if each.key != SEED]  # near seeds are not alike
        searcher = new_searcher(len(ordered)) if ordered else RandomSearch(0, seeds)
        while (left := runs - self._result.runs) > 0:
            points: list[Point] = [
                {each.key: each.at(share) for each, share in zip(ordered, row, strict=True)}
                | {each.key: each.at(seeds.random()) for each in ranges if each.key == SEED}
                for row in searcher.ask(batch).tolist()
            ][:left]
            outcomes = self._executor.run(map(self._space.job_at, points), self._journal)
            self._result.runs += len(points)
            for point, outcome in zip(points, outcomes, strict=True):
                if outcome.passed:
                    searcher.tell(np.array([r.share(point[r.key]) for r in ordered]), outcome)
                    self._note_nearest(outcome)
                elif outcome.breakdown == "refused":
                    self._result.refused += 1
                    self.refusal = self.refusal or str(outcome.error)
            yield from zip(points, outcomes, strict=True)

    def _note_nearest(self, outcome: Outcome) -> None:
        for each in outcome.expectations:
            nearest = self._result.nearest.get(each.metric)
            if nearest is None or margin(each) < margin(nearest.expectation):
                self._result.nearest[each.metric] = Nearest(
                    expectation=each, command=outcome.command
                )

    @cached_property
    def _near_the_files(self) -> Executor:
        """A cluster that cannot read this folder leaves the shrinking to this machine."""
        try:
            self._executor.vet(
                Draft.at(self._space, {}).written(self._journal.folder / names.DRAFTS)
            )
        except InputError:
            return self._stack.enter_context(Executor(jobs=1))
        return self._executor

    def _keep(self, shrinker: Shrinker, needed: Point, shrink_runs: int, report: bool) -> None:
        result, folder, spent = self._result, self._journal.folder, shrinker.runs
        name = f"{self._space.setup.name}-{len(result.failures) + 1}-{shrinker.symptom}"
        name = name.replace("_", "-")
        with progress_bar(f"shrink {name}", shrink_runs, self._progress) as advance:

            def run(jobs: Sequence[Job]) -> list[Outcome]:
                advance(shrinker.runs - spent)
                return self._near_the_files.run(jobs, self._journal)

            draft = shrinker.shrink(needed, folder / names.DRAFTS, run)
        result.shrink_runs += shrinker.runs - spent
        needs = {dotted(path): each.value for path, each in draft.culprits().items()}
        draft = draft.but(("title",), names.title(shrinker.symptom, needs)[:500])
        job = draft.written(folder / names.SCENARIOS, name)
        record = folder / names.RUNS / name
        if (record / SUMMARY).is_file() and self._journal.get(job) is None:
            shutil.rmtree(record)  # an interruption left it unfinished
        [outcome] = self._near_the_files.run([job.but(out=record, report=report)], self._journal)
        result.failures.append(
            Failure(
                name=name,
                symptom=shrinker.symptom,
                needs=needs,
                found_after_runs=result.runs,
                file=Path(job.scenario),
                run=record,
                page=f"{names.RUNS}/{name}/{REPORT}" if (record / REPORT).is_file() else None,
                command=job.command,
                fully_shrunk=not shrinker.spent,
                summary=outcome,
            )
        )
        if self._progress:
            say(f"Found after {result.runs} runs: {job.scenario}")


def _sides(ranges: Sequence[Range], needed: Point) -> frozenset[tuple[str, bool]]:
    """The keys that a failure needs, and whether each is too high. All seeds are alike."""
    return frozenset(
        (each.key, each.key != SEED and needed[each.key] > each.plain)
        for each in ranges
        if each.key in needed
    )


def _without(ranges: Sequence[Range], needed: Point) -> list[Range]:
    """Gives up one side of the range in which the failure lay farthest from plain."""
    culprit = max(
        (each for each in ranges if each.key in needed and each.key != SEED),
        key=lambda each: abs(each.share(needed[each.key]) - each.share(each.plain)),
        default=None,
    )
    rest = [each.other_side(needed[each.key]) if each is culprit else each for each in ranges]
    return [each for each in rest if each is not None]
