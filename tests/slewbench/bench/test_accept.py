from xml.etree import ElementTree

import pytest

import slewbench

NARROW = {"rig.turntable.yaw.range_deg": [-25, 25]}


def failed(result):
    return {row.name for row in result.rows if row.status not in ("pass", "waived")}


@pytest.mark.usefixtures("without_truth")
@pytest.mark.parametrize("protocol", ["native", "visca"])
def test_a_sound_rig_passes_and_ends_where_it_began(small, true_angles, protocol):
    result = slewbench.accept(overrides=small | NARROW | {"rig.turntable.protocol": protocol})
    assert result.passed, result.headline
    assert all(row.value is not None and row.limit for row in result.rows)
    assert result.row("watchdog").status == ("pass" if protocol == "native" else "waived")
    assert true_angles[-1] == pytest.approx((0, 0), abs=0.3)


def test_each_shortfall_is_named_in_html_and_junit(cli, small_options, tmp_path):
    shortfalls = {
        "yaw.max_rate_deg_s=8": "yaw rate",
        "yaw.range_deg=[-25,14]": "yaw range, high end",
        "pitch.backlash_deg=0.3": "pitch backlash",
        "watchdog=false": "watchdog",
    }
    sets = [f"--set=truth.turntable.{each}" for each in shortfalls]
    sets.append("--set=rig.turntable.yaw.range_deg=[-25,25]")
    ran = cli("accept", *small_options, *sets, "--out", "out", "--junit", "junit.xml")
    assert ran.exit_code == 1
    cases = list(ElementTree.parse(tmp_path / "junit.xml").iter("testcase"))
    failures = {case.get("name"): case.find("failure") for case in cases if case.findall("failure")}
    assert failures.keys() == set(shortfalls.values())
    assert "limit: at least 9.5°/s" in failures["yaw rate"].get("message")
    assert (tmp_path / "out/report.html").read_text("utf-8").count('missed">FAIL') == 4


def test_the_picture_finds_a_stop_that_steps_cannot(small):
    hidden = {"rig.turntable.protocol": "grbl", "truth.turntable.yaw.range_deg": [-12, 25]}
    result = slewbench.accept(overrides=small | NARROW | hidden)
    assert failed(result) == {"yaw range, low end"}, result.headline
    assert result.row("yaw range, low end").value == pytest.approx(-17, abs=0.7)


def test_what_was_not_measured_does_not_pass_unless_waived(small):
    blank = small | NARROW | {"scene.floor": "blank", "scene.backdrop": "blank"}
    result = slewbench.accept(overrides=blank)
    assert (result.verdict, failed(result)) == ("fail", {"delay"})
    assert slewbench.accept(overrides=blank | {"rig.acceptance.waive": ["delay"]}).passed


def test_a_miswired_rig_is_not_driven_far(small, true_angles):
    result = slewbench.accept(overrides=small | {"truth.turntable.swapped_motors": True})
    assert failed(result) == {"wiring faults"}
    assert max(abs(angle) for angles in true_angles for angle in angles) < 2
