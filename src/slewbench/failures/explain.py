"""`slewbench.explain`: rerun a failed run with one part made ideal at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from slewbench.campaigns.executor import Executor
from slewbench.campaigns.job import STALL_S, Job, Outcome
from slewbench.failures.inquiry import MAX_RERUNS, Inquiry, Rerun
from slewbench.failures.recorded import Recorded, job_of, open_run
from slewbench.progress import compile_notice, progress_bar, say
from slewbench.reports import folder as names
from slewbench.reports.explanation import Explanation, read_explanation
from slewbench.reports.summary import notes_on_upgrade
from slewbench.tracker.errors import InputError


def explain(
    run: str | Path,
    *,
    tracker: str | None = None,
    controller: str | None = None,
    protocol: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    report: bool = True,
    jobs: int = 1,
    cluster: str | None = None,
    timeout_s: float = STALL_S,
    progress: bool = False,
) -> Explanation:
    """Name the cause of a failed simulated run, and add it to the run's folder, or to `out`.

    A tracker, controller or protocol of your own must be named again, and `overrides` must repeat
    its settings that are not numbers. A run that was explained before gives that explanation,
    unless `overwrite`.
    """
    recorded = open_run(Path(run))
    if recorded.summary.passed:
        text = f"The run passed, so there is nothing to explain. {recorded.summary.headline}"
        return Explanation(outcome="passed", headline=text)
    folder = recorded.folder
    if out is None and not overwrite and (stored := read_explanation(folder)):
        if progress:
            say("This run was explained before. To do it again, add --overwrite.")
        return stored
    named = {"tracker": tracker, "controller": controller, "protocol": protocol}
    job = job_of(recorded, named, overrides or {}, timeout_s)
    if out is not None:
        folder = names.result_folder(out, "", overwrite, (names.EXPLANATION, names.REPORT))
    with _rerunner(jobs, cluster, progress) as rerun:
        explanation = Inquiry(recorded, job, rerun).explanation()
    explanation.notes += notes_on_upgrade("The run", recorded.summary.made_by)
    _save(explanation, recorded, folder, report)
    return explanation


@contextmanager
def _rerunner(jobs: int, cluster: str | None, progress: bool) -> Iterator[Rerun]:
    """One job stays in this process, since a worker takes longer to start than most runs do."""
    with ExitStack() as stack:
        executor = None if (jobs, cluster) == (1, None) else Executor(jobs, cluster)
        stack.enter_context(executor or compile_notice(progress))
        advance = stack.enter_context(progress_bar("explain", MAX_RERUNS, progress))
        done: dict[str, Outcome] = {}

        def rerun(wanted: Sequence[Job]) -> list[Outcome]:
            for job, outcome in executor.finished(wanted) if executor else _here(wanted):
                done[job.key] = outcome
                advance(len(done))
            return [done[job.key] for job in wanted]

        yield rerun


def _here(jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
    for job in jobs:
        try:
            yield job, job.run()
        except InputError as error:
            yield job, job.broken(error)


def _save(explanation: Explanation, run: Recorded, folder: Path, report: bool) -> None:
    """The answer has cost runs, so it is given even if the folder cannot take it."""
    try:
        names.write_json(folder / names.EXPLANATION, explanation)
        explanation.folder = folder
        if report:
            from slewbench.reports.page import write_report  # Matplotlib is slow to import

            write_report(run.folder, folder)
    except (OSError, ValueError, LookupError) as error:
        explanation.notes.append(
            f"{folder}: the report was not updated ({error}). Check the folder, or use --out."
        )
