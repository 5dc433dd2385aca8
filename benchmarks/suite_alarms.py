"""Does the suite sound when it should, and only then?

python benchmarks/suite_alarms.py [planted] [repeats] [quiet]
"""

import hashlib
import random
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import slewbench
from slewbench.campaigns.executor import Executor
from slewbench.campaigns.job import Job
from slewbench.scenarios.baseline import BUNDLED_BASELINE, read_baseline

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


def quiet(_):
    """The whole bundled suite against its baseline, with nothing wrong."""
    by_tracker = defaultdict(list)
    for name, entry in read_baseline(BUNDLED_BASELINE).items():
        by_tracker[entry.tracker].append(name)
    trials = {f"seeds from {seed}": [{"seed": seed}] for seed in (101, 201)}
    trials["one grey level"] = [
        {
            "only": names,
            "tracker": f"{PLANTED}:Disturbed",
            "overrides": {"rig.tracker.inner": inner},
        }
        for inner, names in by_tracker.items()
    ]
    alarms = 0
    for name, suites in trials.items():
        cases = [case for options in suites for case in slewbench.suite(**options).cases]
        failed = [case for case in cases if not case.passed]
        runs = sum(len(case.runs) for case in cases)
        print(f"{name}: {len(failed)} alarms in {len(cases)} scenarios, {runs} runs", flush=True)
        for case in failed:
            print(f"  {case.status} {case.name}: {case.findings[0].text}")
        alarms += len(failed)
    return not alarms


if __name__ == "__main__":
    checks = {check.__name__: check for check in (planted, repeats, quiet)}
    with tempfile.TemporaryDirectory() as scratch:
        passed = [checks[name](Path(scratch)) for name in sys.argv[1:] or checks]
    sys.exit(not all(passed))
