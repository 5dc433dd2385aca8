import pytest

from slewbench import InputError
from slewbench.scenarios.baseline import baseline_text, read_baseline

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
