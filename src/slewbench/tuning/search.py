"""Optuna proposes settings. Those that trail are dropped early, and the best meet in a final."""

import math
import warnings
from collections.abc import Callable, Mapping

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution

from slewbench.reports.tune_result import Trial
from slewbench.tuning.course import Course, Options
from slewbench.tuning.knobs import Knob

BATCH = 4
"""Proposals tried together. It is fixed, so that the result does not depend on the cores."""
HOPELESS_FACTOR = 1.2
FINALISTS = 3
RANDOM_TRIALS = 6
MAX_TRIALS_PER_RUN = 2
"""A small space runs out of new settings before the budget is spent."""


class Search:
    def __init__(self, course: Course, knobs: Mapping[str, Knob], heat: range, seed: int) -> None:
        """`heat` numbers the drives of the search. The final adds as many again, and half more."""
        self.trials: list[Trial] = []
        self._course, self._knobs, self._heat = course, knobs, heat
        self._space = {key: _distribution(knob) for key, knob in knobs.items()}
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            sampler = optuna.samplers.TPESampler(
                n_startup_trials=RANDOM_TRIALS, multivariate=True, seed=seed % 2**32
            )
        self._study = optuna.create_study(sampler=sampler)

    def best(
        self, start: Options, usual: Options, runs: int, advance: Callable[[float], None]
    ) -> Options:
        """`usual` holds the defaults, which are tried too in case `start` is far worse."""
        for options in (start, usual) if usual and usual != start else (start,):
            self._try_known(options)
        while self._course.runs < runs and len(self.trials) < MAX_TRIALS_PER_RUN * runs:
            self._try_batch(start)
            advance(self._course.runs)
        finalists: list[Options] = []
        for trial in sorted(self.trials, key=lambda each: (each.dropped, each.score)):
            if trial.settings not in finalists and len(finalists) < FINALISTS:
                finalists.append(trial.settings)
        outcomes = self._course.run(finalists, range(len(self._heat) * 5 // 2))
        scores = [self._course.score(each) for each in outcomes]
        return finalists[scores.index(min(scores))]

    def _try_known(self, options: Options) -> None:
        score = self._course.score(self._course.run([options], self._heat)[0])
        self.trials.append(Trial(settings=dict(options), score=score))
        positions = {key: knob.position(options.get(key)) for key, knob in self._knobs.items()}
        if None not in positions.values():
            self._study.add_trial(
                optuna.trial.create_trial(
                    params=positions, distributions=self._space, value=math.log(score)
                )
            )

    def _try_batch(self, start: Options) -> None:
        course, opening = self._course, self._heat[: max(len(self._heat) // 4, 1)]
        asked = [self._study.ask(self._space) for _ in range(BATCH)]
        entries = [
            {**start, **{key: knob.value(each.params[key]) for key, knob in self._knobs.items()}}
            for each in asked
        ]
        leader = min((each for each in self.trials if not each.dropped), key=lambda t: t.score)
        to_beat, *openings = map(course.score, course.run([leader.settings, *entries], opening))
        behind = [score / to_beat for score in openings]
        hopeful = [e for e, ratio in zip(entries, behind, strict=True) if ratio < HOPELESS_FACTOR]
        finished = iter(course.run(hopeful, self._heat))
        for proposal, options, ratio in zip(asked, entries, behind, strict=True):
            dropped = ratio >= HOPELESS_FACTOR
            score = leader.score * ratio if dropped else course.score(next(finished))
            self._study.tell(proposal, math.log(score))
            self.trials.append(Trial(settings=options, score=score, dropped=dropped))


def _distribution(knob: Knob) -> BaseDistribution:
    if knob.whole:
        return IntDistribution(int(knob.low), int(knob.high), log=knob.log)
    return FloatDistribution(knob.low, knob.high, log=knob.log)
