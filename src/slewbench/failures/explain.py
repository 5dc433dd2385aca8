"""`slewbench.explain`: rerun a failed run with one part made ideal at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import get_args

from slewbench import running
from slewbench.campaigns.executor import Executor
from slewbench.campaigns.job import STALL_S, Job, Outcome
from slewbench.failures.evidence import Evidence, Finding
from slewbench.failures.ideals import ideal
from slewbench.failures.margins import margin, missed
from slewbench.failures.onset import first_bad_moment
from slewbench.failures.recorded import Recorded, job_of, open_run
from slewbench.progress import compile_notice, progress_bar, say
from slewbench.reports import folder as names
from slewbench.reports.explanation import Cure, Explanation, Part, Trial, read_explanation
from slewbench.reports.summary import Summary
from slewbench.tracker.errors import InputError

MAX_RERUNS = 9
"""One as it was, and one for each part. Runs saved on parts that are cleared go to pairs."""
BENEFIT_OF_THE_DOUBT = 0.15
"""Added to every suspicion, so that among ordinary parts the best cure comes first."""
Rerun = Callable[[Sequence[Job]], list[Summary]]


def explain(
    run: str | Path,
    *,
    tracker: str | None = None,
    controller: str | None = None,
    protocol: str | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    report: bool = True,
    jobs: int = 1,
    cluster: str | None = None,
    timeout_s: float = STALL_S,
    progress: bool = False,
) -> Explanation:
    """Name the cause of a failed simulated run, and add it to the run's folder, or to `out`.

    A tracker, controller or protocol of your own must be named again. A run that was explained
    before gives that explanation, unless `overwrite`.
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
    job = job_of(recorded, named, timeout_s)
    if out is not None:
        folder = names.result_folder(out, "", overwrite, (names.EXPLANATION, names.REPORT))
    with _rerunner(jobs, cluster, progress) as rerun:
        explanation = _investigate(recorded, job, rerun)
    _save(explanation, recorded, folder, report)
    return explanation


@contextmanager
def _rerunner(jobs: int, cluster: str | None, progress: bool) -> Iterator[Rerun]:
    """One job stays in this process, since a worker takes longer to start than most runs do."""
    done = 0

    def counted(outcomes: Iterator[tuple[Job, Summary]], wanted: Sequence[Job]) -> list[Summary]:
        nonlocal done
        by_key = {}
        for job, outcome in outcomes:
            by_key[job.key] = outcome
            advance(done := done + 1)
        return [by_key[job.key] for job in wanted]

    with compile_notice(progress), progress_bar("explain", MAX_RERUNS, progress) as advance:
        if jobs == 1 and cluster is None:
            yield lambda wanted: counted(((job, _run_here(job)) for job in wanted), wanted)
        else:
            with Executor(jobs, cluster) as executor:
                yield lambda wanted: counted(executor.finished(wanted), wanted)


def _run_here(job: Job) -> Summary:
    try:
        return running.run(**job.model_dump(exclude={"stall_s"}))
    except InputError as error:
        return Outcome.model_construct(error=str(error), breakdown="refused")


def _refused(outcome: Summary) -> bool:
    return isinstance(outcome, Outcome) and outcome.breakdown == "refused"


def _investigate(run: Recorded, job: Job, rerun: Rerun) -> Explanation:
    [again] = rerun([job])
    if _refused(again):
        raise InputError(again.error)
    explanation = Explanation(
        outcome="not repeated",
        headline="The run passes when repeated, so nothing can be blamed. The code has changed "
        "since, or a plug-in is not repeatable, or the first box or the car was chosen by hand.",
        first_bad=first_bad_moment(run.summary, run.frames, run.setup.rig),
        reruns=1,
    )
    if again.passed:
        return explanation
    if again.metrics != run.summary.metrics:
        explanation.notes.append(
            "Repeated as it was, the run fails with other figures than it recorded. The changes "
            "are judged against the repeat."
        )
    evidence = Evidence(run.setup, run.summary, run.frames)
    findings: dict[Part, Finding] = {part: evidence.against(part) for part in get_args(Part)}
    untried = {
        part: finding.sentence if finding.cleared else "It was that already."
        for part, finding in findings.items()
        if finding.cleared or not ideal(run.setup, part).overrides
    }

    def tried(groups: Sequence[tuple[Part, ...]]) -> list[Trial]:
        changes = [ideal(run.setup, *parts) for parts in groups]
        jobs = [job.but(change.overrides) for change in changes]
        explanation.reruns += len(jobs)
        return [
            _judged(
                Trial(parts=parts, change=change.change, command=each.command),
                again,
                outcome,
                change.moves,
            )
            for parts, change, each, outcome in zip(groups, changes, jobs, rerun(jobs), strict=True)
        ]

    def weight(trial: Trial) -> float:
        return trial.gain * (BENEFIT_OF_THE_DOUBT + findings[trial.parts[0]].suspicion)

    trials = tried([(part,) for part in findings if part not in untried])
    trials.sort(key=lambda trial: (trial.result == "cured", weight(trial)), reverse=True)
    explanation.causes = [
        Cure(
            cause=trial.parts[0],
            sentence=findings[trial.parts[0]].sentence,
            change=trial.change,
            score=round(weight(trial), 3),
            command=trial.command,
        )
        for trial in trials
        if trial.result == "cured"
    ]
    if not explanation.causes:
        # A part may show no gain while another's fault masks it, so suspicion leads here.
        suspects = sorted(
            trials,
            key=lambda trial: findings[trial.parts[0]].suspicion + trial.gain,
            reverse=True,
        )
        for other in suspects[1 : 1 + MAX_RERUNS - explanation.reruns]:
            trials += tried([suspects[0].parts + other.parts])
            if trials[-1].result == "cured":
                explanation.together = list(trials[-1].parts)
                break
        leads = (
            explanation.together
            or [each.parts[0] for each in suspects if each.result == "better"][:1]
        )
        explanation.notes += [findings[part].sentence for part in leads] + evidence.unchanged()
    explanation.trials = trials + [
        Trial(parts=(part,), change=ideal(run.setup, part).change, remark=why)
        for part, why in untried.items()
    ]
    explanation.conclude()
    return explanation


def _judged(trial: Trial, before: Summary, after: Summary, moves: Sequence[str]) -> Trial:
    """The trial, with what came of it."""
    if _refused(after):
        return trial.model_copy(update={"remark": after.error})
    broken = [each.metric for each in missed(before)]
    left = [each for each in missed(after) if each.metric in broken or each.metric not in moves]
    trial.expectations = [
        each for each in after.expectations if each.metric in broken or each in left
    ]
    if after.error is not None or after.cause != after.safe_stop:
        trial.result, trial.remark = "no better", after.headline
        return trial
    # Of the way from what was measured to perfection.
    gains = [
        (margin(new) - margin(old)) / (1 - margin(old))
        for old, new in zip(before.expectations, after.expectations, strict=False)
        if old.status != "pass"
    ]
    old_deg, new_deg = (each.metrics.get("pointing_rms_deg") for each in (before, after))
    if before.error is not None:  # its figures are of only a part of the drive
        gains = [1.0]
    elif old_deg and new_deg is not None:  # tells apart cures that all reach a ceiling
        gains.append(max(1 - new_deg / old_deg, 0.0))
    trial.gain = round(max(fmean(gains or [1.0]), 0.0), 3)
    trial.result = "cured" if not left else "better" if trial.gain >= 0.1 else "no better"
    return trial


def _save(explanation: Explanation, run: Recorded, folder: Path, report: bool) -> None:
    """The answer has cost runs, so it is given even if the folder cannot take it."""
    try:
        names.write_whole(folder / names.EXPLANATION, explanation.model_dump_json(indent=2) + "\n")
        explanation.folder = folder
        if report:
            from slewbench.reports.page import write_report  # Matplotlib is slow to import

            write_report(run.folder, folder)
    except (OSError, ValueError, LookupError) as error:
        explanation.notes.append(
            f"{folder}: the report was not updated ({error}). Check the folder, or use --out."
        )
