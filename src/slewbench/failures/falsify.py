"""`slewbench.falsify`: search a scenario's ranges for failures, and shrink each to a file."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from slewbench.campaigns import fingerprints
from slewbench.campaigns.executor import Executor
from slewbench.campaigns.job import MAX_RUNS, STALL_S, base_job, checks_something
from slewbench.campaigns.journal import resumable
from slewbench.failures.hunt import Budget, Hunt
from slewbench.failures.ranges import Space
from slewbench.failures.search import GuidedSearch, RandomSearch
from slewbench.progress import say
from slewbench.reports import falsification as names
from slewbench.reports.falsification import Falsification, write_result
from slewbench.reports.folder import REPORT, spare_inputs
from slewbench.reports.summary import counted, versions
from slewbench.scenarios.loader import find_scenario
from slewbench.tracker.errors import InputError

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
    budget = Budget(runs, failures, batch, shrink_runs)
    for name, count in budget._asdict().items():
        if not (least := int(name != "shrink_runs")) <= count <= MAX_RUNS:
            option = name.replace("_", "-")
            raise InputError(f"--{option} {count}: give a number from {least} to {MAX_RUNS}.")
    if seed is not None and seed < 0:
        raise InputError(f"--seed {seed}: give a number that is not negative.")
    base = base_job(scenario, rig, tracker, controller, None, overrides, timeout_s)
    if not checks_something(base.setup()):
        raise InputError(
            f"{scenario}: expects nothing, so it cannot fail. "
            "Add an [expect] table, or --set expect.locked_fraction.min=0.95"
        )
    if overwrite and out is not True:  # it may be a file that the last search wrote
        for made in (names.SCENARIOS, names.RUNS):
            spare_inputs(Path(out, made), find_scenario(scenario), rig)
    space = Space(base, ranges or {})
    seed = space.setup.scenario.seed if seed is None else seed
    result = Falsification(
        title=space.setup.scenario.title,
        ranges={each.key: (each.low, each.high) for each in space.ranges},
        faults=[each.kind for each in space.setup.scenario.faults],
        versions=versions(),
    )
    if not space.declared:
        result.notes.append(
            "No ranges were declared, so the usual ones were searched. "
            "Choose your own with --range KEY=LOW:HIGH."
        )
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
            journal.announce()
            searched = counted(len(space.ranges), "range")
            say(f"Searching {searched} for up to {counted(runs, 'run')}.")
        stack.callback(shutil.rmtree, journal.folder / names.DRAFTS, ignore_errors=True)
        hunt = Hunt(space, budget, result, executor, journal, stack, report, progress)
        try:
            hunt.go(RandomSearch if random else GuidedSearch, seed)
        except KeyboardInterrupt:
            result.interrupted = True
            write_result(result, report)
            if progress:
                say(f"The search so far: {journal.folder / (REPORT if report else names.RESULT)}")
            raise
        if result.refused == result.runs:
            raise InputError(f"No point in the ranges can be run. {hunt.refusal}")
        if result.refused:
            result.notes.append(f"Set aside {counted(result.refused, 'point')}. {hunt.refusal}")
        write_result(result, report)
    return result
