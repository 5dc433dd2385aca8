import numpy as np
import pytest

import slewbench

TURNS = np.linspace(0, -6 * np.pi, 49)
FAST = {"max_rate_deg_s": 200, "max_accel_deg_s2": 400, "continuous": True}
CIRCLING = {
    "car.waypoints_m": (3 * np.column_stack([np.sin(TURNS), np.cos(TURNS)])).tolist(),
    "car.speed_m_s": 2.0,
    "rig.camera": {"size_px": [160, 120], "hfov_deg": 70, "fps": 15},
    "rig.turntable.yaw": FAST,
}


@pytest.mark.parametrize(
    "head",
    [
        *({"protocol": name} for name in ("native", "pelco-d", "visca", "grbl", "onvif")),
        {"protocol": "visca-ip"},
        {"protocol": "onvif", "options": {"moves": ["absolute"]}},
    ],
    ids=str,
)
def test_an_object_that_circles_the_head_three_times_stays_in_view(head):
    keys = CIRCLING | {f"rig.turntable.{key}": value for key, value in head.items()}
    result = slewbench.run(overrides=keys, tracker="ideal")
    yaw_deg, car_deg = result.frames["true_yaw_deg"], result.frames["car_yaw_deg"]
    assert (result.error, result.breaches) == (None, [])
    assert not {"impossible-reading", "test-moves"} & {event.kind for event in result.events}
    assert result.metrics["in_view_fraction"] == 1
    assert (yaw_deg[-1], car_deg[-1]) == pytest.approx((-1080, -1080), abs=3)
    assert abs(np.median((result.frames["head_yaw_deg"] - yaw_deg)[-30:])) < 0.25


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"pitch.continuous": True}, "pitch.continuous"),
        ({"yaw": FAST | {"potentiometer": {"fitted": True}}}, "potentiometer has ends"),
        ({"yaw": FAST, "protocol": "firmata"}, "servo has end stops"),
    ],
)
def test_what_cannot_be_endless_is_refused(keys, said):
    with pytest.raises(slewbench.InputError, match=said):
        slewbench.run("parked", overrides={f"rig.turntable.{k}": v for k, v in keys.items()})
