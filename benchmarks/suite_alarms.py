"""Does the suite sound when it should, and only then?

python benchmarks/suite_alarms.py [planted] [repeats] [quiet] [--scenarios N]
"""

import argparse
import hashlib
import random
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import slewbench
from slewbench.campaigns.executor import Executor
from slewbench.campaigns.job import Job
from slewbench.scenarios.loader import bundled_names, load

PLANTED = Path(__file__).with_name("planted.py")
FEW = ["hide-and-wait", "parked", "stop-and-go"]
PINNED = {"tracker": "fast-meanshift", "controller": "pd"}
REGRESSIONS = {
    "a frame of extra camera delay": {"overrides": {"rig.camera.latency_s": 0.06}},
    "the same, unknown to the host": {"overrides": {"truth.camera.latency_s": 0.06}},
    "commands a frame late": {"controller": f"{PLANTED}:Late"},
    "feed-forward off": {"overrides": {"rig.controller.feed_forward": 0}},
    "halved gain": {"overrides": {"rig.controller.kp": 5}},
    "a flipped sign in pitch": {"controller": f"{PLANTED}:FlippedPitch"},
    "rates capped at 80%": {"controller": f"{PLANTED}:Capped"},
    "always claims lock": {"tracker": f"{PLANTED}:AlwaysLocked"},
    "box 4 px low": {"tracker": f"{PLANTED}:Biased"},
    "no search after a loss": {"overrides": {"rig.tracker.rescan": False}},
    "0.3 deg of backlash": {"overrides": {"truth.turntable.yaw.backlash_deg": 0.3}},
}
CONTROLS = {"nothing": {}, "a wrapper that changes nothing": {"tracker": f"{PLANTED}:Wrapped"}}


def planted(folder):
    """Only the baseline's verdict counts here, not the scenarios' own limits."""
    baseline = folder / "baseline.toml"
    slewbench.suite(FEW, baseline=baseline, update_baseline=True, **PINNED)
    right = 0
    for name, change in (CONTROLS | REGRESSIONS).items():
        result = slewbench.suite(FEW, baseline=baseline, **(PINNED | change))
        regressed = [case for case in result.cases if case.status == "regressed"]
        right += bool(regressed) == (name in REGRESSIONS)
        first = f"; {regressed[0].name}: {regressed[0].findings[0].text}" if regressed else ""
        print(f"{name}: {len(regressed)} of {len(FEW)} regressed{first}", flush=True)
    return right == len(CONTROLS | REGRESSIONS)


def repeats(folder):
    """Twenty times: serial, parallel, and shuffled in either."""
    scenarios, records = ["fault-link", "parked", "random-drive"], defaultdict(set)
    for repeat in range(20):
        order = random.Random(repeat).sample(scenarios, 3) if repeat % 4 > 1 else scenarios
        with Executor(jobs=1 + repeat % 2) as executor:
            jobs = [Job(scenario=name, out=folder / f"{repeat}-{name}") for name in order]
            for job, outcome in zip(jobs, executor.run(jobs), strict=True):
                assert outcome.error is None, outcome.error
                tables = b"".join(path.read_bytes() for path in sorted(job.out.glob("*.csv")))
                summary = outcome.model_dump_json(exclude={"timing"}).encode()
                records[job.scenario].add(hashlib.sha256(tables + summary).hexdigest())
    print("Distinct records in 20 repeats:", {name: len(each) for name, each in records.items()})
    return all(len(each) == 1 for each in records.values())


def quiet(folder, count, jobs):
    """Bundled scenarios that use the default tracker, against a new baseline of their own."""
    names = [name for name in bundled_names() if load(name).rig.tracker.name == "fusion"]
    names = sorted(random.Random(0).sample(names, count or len(names)))
    print(", ".join(names), flush=True)
    suite = partial(slewbench.suite, names, baseline=folder / "quiet.toml", jobs=jobs)
    suite(update_baseline=True)
    trials = {f"seeds from {seed}": {"seed": seed} for seed in (101, 201)}
    trials["one grey level"] = {
        "tracker": f"{PLANTED}:Disturbed",
        "overrides": {"rig.tracker.inner": "fusion"},
    }
    alarms = 0
    for name, options in trials.items():
        cases = suite(**options).cases
        failed = [case for case in cases if not case.passed]
        runs = sum(len(case.runs) for case in cases)
        print(f"{name}: {len(failed)} alarms in {len(cases)} scenarios, {runs} runs", flush=True)
        for case in failed:
            print(f"  {case.status} {case.name}: {case.findings[0].text}")
        alarms += len(failed)
    return not alarms


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("checks", nargs="*", default=["planted", "repeats", "quiet"])
    parser.add_argument("--scenarios", type=int, help="for quiet: a random sample of this many")
    parser.add_argument("--jobs", type=int, help="for quiet")
    given = parser.parse_args()
    checks = {"planted": planted, "repeats": repeats}
    checks["quiet"] = partial(quiet, count=given.scenarios, jobs=given.jobs)
    with tempfile.TemporaryDirectory() as scratch:
        passed = [checks[name](Path(scratch)) for name in given.checks]
    sys.exit(not all(passed))
