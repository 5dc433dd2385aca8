import pytest

from slewbench import InputError
from slewbench.scenarios.baseline import BUNDLED_BASELINE, baseline_text, read_baseline
from slewbench.scenarios.loader import load
from slewbench.scenarios.schema import METRICS

# Users have committed files like this one. It must keep opening, unedited.
FORMAT_1 = """\
format = 1

[scenarios."near/a b.c"]
fingerprint = "7ee95338413be91848c6"
truth_source = "simulator"
tracker = "Mine.py:Tracker"
controller = "pd"
options = "--rig rig.toml"
seeds = [1, 2]
metrics.pointing_rms_deg = [0.1817, 0.1813]
metrics.settle_s = [nan, 1]
"""


def read(tmp_path, text):
    (tmp_path / "baseline.toml").write_text(text)
    return read_baseline(tmp_path / "baseline.toml")


def test_format_1_opens_and_survives_being_written_again(tmp_path):
    first = read(tmp_path, FORMAT_1)
    for entries in (first, read(tmp_path, baseline_text(first))):
        assert entries["near/a b.c"].tracker == "Mine.py:Tracker"
        assert entries["near/a b.c"].by_seed == {
            1: {"pointing_rms_deg": 0.1817, "settle_s": None},
            2: {"pointing_rms_deg": 0.1813, "settle_s": 1.0},
        }


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("format = 1", "format = 2", "later slewbench"),
        ("format = 1", "", "format: is missing"),
        ("settle_s", "setle_s", "Did you mean 'settle_s'"),
        ("[nan, 1]", "[1]", "1 values for 2 seeds"),
        ("[nan, 1]", "[inf, 1]", "too large"),
        ("[1, 2]", "[1, 1]", "twice"),
        ("seeds", "<<<<<<< HEAD\nseeds", "not valid TOML"),
    ],
)
def test_a_damaged_baseline_is_explained(tmp_path, old, new, words):
    with pytest.raises(InputError, match=f"baseline.toml.*{words}"):
        read(tmp_path, FORMAT_1.replace(old, new))


FOR_OTHER_HEADS = {
    ("figure-eight", metric)
    for metric in ("pointing_rms_deg", "pointing_p95_deg", "reversals_per_s")
}
"""It also judges a Pelco-D head and the example programs, which do less well than the defaults."""


def test_bundled_limits_hold_and_are_within_about_twice_the_worst_of_the_baseline():
    """A value near zero is allowed the metric's floor. A soft limit is no figure of merit."""
    for name, entry in read_baseline(BUNDLED_BASELINE).items():
        scenario = load(name).scenario
        for metric, limit in {} if scenario.expected_failure else scenario.expect.items():
            values, floor = entry.metrics[metric], METRICS[metric].floor
            if metric != "travel_margin_deg" and (name, metric) not in FOR_OTHER_HEADS:
                is_share = limit.max is None
                worst = 1 - min(values) if is_share else max(values)
                allowed = 1 - limit.min if is_share else limit.max
                assert worst <= allowed <= max(2.3 * worst, worst + floor + 1e-9), (name, metric)
