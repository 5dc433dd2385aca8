"""docs/reference/native-protocol.md, rule by rule, on the simulated device and the firmware."""

import itertools

import numpy as np
import pytest

from slewbench.hw.protocols.native_codec import (
    END,
    FAULTS,
    Decoder,
    Flag,
    SetLimits,
    SetRate,
    Status,
    Stop,
    encode,
)
from slewbench.sim.faults import ScheduledFault

TRAVEL = (-6400, 6400, 800, 4800)
CHECKED = (162688, 442, 80)  # 330° of track, 80 steps a degree, 2.2° allowed
FULL = 800 * 256


class Host:
    def __init__(self, cable):
        self.cable, self._numbers = cable, itertools.count(1)
        cable.say(b"", 0.01)

    def say(self, data, wait_s=0.02):
        return Decoder().feed(self.cable.say(data, wait_s))

    def ask(self, kind, *fields):
        [status] = self.say(encode(kind(next(self._numbers) % 256, *fields)))
        return status

    def arm(self, yaw=TRAVEL, checks=CHECKED):
        return self.ask(SetLimits, 250, *yaw, *TRAVEL, *checks, *checks)

    def hold(self, yaw_rate, pitch_rate, duration_s):
        return [self.ask(SetRate, yaw_rate, pitch_rate) for _ in range(round(duration_s / 0.02))]

    def suffer(self, kind, **keys):
        self.cable.far_end.begin([ScheduledFault(kind=kind, **keys)])


@pytest.fixture(params=["model", "firmware"])
def connect(request, cable):
    if request.param == "firmware":
        request.getfixturevalue("toolchain")
    return lambda **keys: Host(cable(device=request.param, **keys))


@pytest.fixture
def host(connect):
    (host := connect()).arm()
    return host


def test_nothing_moves_until_it_has_limits(connect):
    host = connect()
    assert host.hold(FULL, FULL, 0.1)[-1].flags == Flag.NO_LIMITS
    assert host.cable.steps == (0, 0)
    assert host.arm().flags == 0


def test_it_ramps_to_a_rate_and_reports_the_steps_that_the_motors_got(host):
    """800 steps/s after a ramp of 1/6 s is 800 * (t - 1/12) steps."""
    first, *_, last = host.hold(FULL, -FULL // 4, 0.6)
    assert (last.time_us - first.time_us) / 1e6 == pytest.approx(0.58, abs=0.002)
    assert last.yaw_steps == pytest.approx(800 * (0.58 - 1 / 12), abs=2)
    assert last.pitch_steps == pytest.approx(-200 * (0.58 - 1 / 48), abs=1)
    host.hold(0, 0, 0.2)
    assert host.ask(Stop)[2:4] == host.cable.steps
    assert host.cable.angles_deg.yaw == pytest.approx(host.cable.steps[0] / 80, abs=0.03)


def test_readings_are_averaged(connect):
    """Sixteen samples with 4 counts of noise each leave 1, which is 64 of 65536."""
    host = connect(yaw={"potentiometer": {"noise_counts": 4.0}})
    readings = [host.ask(Stop).yaw_pot for _ in range(40)]
    assert np.mean(readings) == pytest.approx(32768 - 32, abs=40)
    assert 40 < np.std(readings) < 90


@pytest.mark.parametrize("rate", [2**31 - 1, -(2**31), 100 * 256])
def test_it_keeps_to_its_own_top_rate_and_travel(connect, rate):
    host = connect()
    host.arm(yaw=(-60, 70, 400, 4800))
    statuses = host.hold(rate, 0, 0.8)
    steps = np.array([status.yaw_steps for status in statuses])
    assert np.abs(np.diff(steps)).max() <= 400 * 0.02 + 1
    assert steps[-1] == (steps.max() if rate > 0 else steps.min()) == (70 if rate > 0 else -60)
    assert statuses[-1].flags == Flag.YAW_AT_LIMIT


def test_from_outside_its_travel_it_moves_only_inwards(connect):
    host = connect()
    host.arm(yaw=(50, 2**31 - 1, 800, 4800))
    assert host.hold(-FULL, 0, 0.1)[-1].yaw_steps == 0
    assert host.hold(FULL, 0, 0.2)[-1].yaw_steps > 50


def test_the_watchdog_stops_it_within_half_a_second(host):
    host.hold(FULL, FULL, 0.3)
    host.say(b"", 0.2)
    assert host.cable.table.axes[0].stepping(host.cable.env.now)[1] == pytest.approx(800, abs=10)
    host.say(b"", 0.21)
    stopped = host.cable.steps
    host.say(b"", 0.2)
    assert host.cable.steps == stopped
    assert [status.flags for status in host.hold(0, 0, 0.04)] == [Flag.WATCHDOG, 0]


def test_an_old_rate_cannot_undo_a_stop(host):
    host.say(encode(Stop(200)))
    for sequence in (200, 199, 72):
        assert host.say(encode(SetRate(sequence, FULL, 0)))[0].flags == Flag.STALE_SEQUENCE
    assert host.cable.steps == (0, 0)
    assert host.say(encode(SetRate(71, FULL, 0)), 0.1)[0].flags == 0
    assert host.cable.steps[0] > 10


def test_a_frame_may_come_a_byte_at_a_time_and_an_echo_is_ignored(host):
    assert host.say(encode(Status(9, 0, 0, 0, 0, 0, 0))) == []
    heard = b"".join(
        host.cable.say(bytes([byte]), 0.003) for byte in encode(SetRate(0xC0 - 100, 0xC0DB, 0))
    )
    [status] = Decoder().feed(heard + host.cable.say(b""))
    assert (status.sequence, status.flags) == (0xC0 - 100, 0)


def test_no_corrupted_frame_moves_it(host):
    """Every flipped bit, lost byte and cut, then bursts of noise within the frame."""
    body, rng = encode(SetRate(5, FULL, -FULL + 0xDB))[1:-1], np.random.default_rng(0)
    spoilt = [body[:at] + body[at + 1 :] for at in range(len(body))]
    spoilt += [body[:at] for at in range(1, len(body))] + [body + b"\xdb", body * 9]
    for at, bit in itertools.product(range(len(body)), range(8)):
        spoilt.append(body[:at] + bytes([body[at] ^ 1 << bit]) + body[at + 1 :])
    for at in rng.integers(0, len(body) - 4, 300):
        spoilt.append(body[:at] + rng.bytes(4) + body[at + 4 :])
    for frame in spoilt:
        assert host.say(END + frame + END, (len(frame) + 2) * 10 / 115200) == []
    host.say(b"", 0.1)
    assert host.cable.steps == (0, 0)
    assert host.say(END + body + END, 0.1)[0].flags == Flag.BAD_FRAME
    assert min(map(abs, host.cable.steps)) > 10


@pytest.mark.parametrize(
    ("kind", "axis", "flag"),
    [
        ("stalled-motor", "yaw", Flag.YAW_SLIPPED),
        ("stuck-potentiometer", "pitch", Flag.PITCH_SLIPPED),
        ("open-potentiometer", "yaw", Flag.YAW_POT_OPEN),
        ("open-potentiometer", "pitch", Flag.PITCH_POT_OPEN),
    ],
)
def test_a_fault_stops_both_axes_until_the_next_limits(host, kind, axis, flag):
    host.hold(FULL, FULL, 0.1)
    host.suffer(kind, axis=axis, duration_s=0.9)
    *_, before, last = host.hold(FULL, FULL, 1.0)
    assert last.flags & FAULTS == flag
    assert before[2:4] == last[2:4]
    assert max(last[2:4]) < 80 * 8
    assert host.ask(Stop).flags == flag
    assert host.arm().flags == 0
    assert host.hold(FULL, FULL, 0.1)[-1].pitch_steps > last.pitch_steps


def test_backlash_a_crooked_track_noise_and_spikes_are_not_faults(connect):
    host = connect(yaw={"backlash_deg": 1.3, "potentiometer": {"linearity": 0.03}})
    host.suffer("spiking-potentiometer", share=0.2)
    host.suffer("noisy-potentiometer", size_deg=1.0)
    host.arm()
    statuses = host.hold(FULL, 0, 1.5) + host.hold(-FULL, 0, 1.0)
    assert not any(status.flags & FAULTS for status in statuses)


def test_an_axis_without_a_potentiometer_is_not_checked(connect):
    host = connect()
    host.suffer("open-potentiometer")
    host.arm(checks=(0, 0, 0))
    last = host.hold(FULL, 0, 0.5)[-1]
    assert (last.flags, last.yaw_steps > 300) == (Flag.YAW_POT_AT_RAIL, True)


def test_a_load_that_is_too_heavy_for_the_ramp_loses_steps(connect):
    """60°/s² on 2 kg m² takes 2.1 N m, and the motor has 1.4."""
    host = connect(yaw={"inertia_kg_m2": 2.0})
    host.arm()
    assert host.hold(FULL, 0, 0.9)[-1].flags == Flag.YAW_SLIPPED


def test_a_restart_forgets_the_limits_and_the_counts(host):
    host.hold(FULL, 0, 0.2)
    host.suffer("reboot", duration_s=0.05)
    host.say(b"", 0.1)
    status = host.ask(SetRate, FULL, 0)
    assert (status.flags, status.yaw_steps) == (Flag.NO_LIMITS, 0)
    assert status.time_us < 60_000
