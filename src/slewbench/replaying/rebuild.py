"""The object's path, rebuilt from a recording's boxes and angles.

A box gives a bearing and no distance. The object is taken to be on the floor, so its distance
follows from how far the camera looks down. That makes the bearings right even if the distance is
not, and bearings are all that a controller sees.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter
from scipy.signal import savgol_filter

from slewbench.playback import Recording
from slewbench.replaying.tape import Tape
from slewbench.reports.frames import STATES
from slewbench.sim.world.car_model import CENTRE_HEIGHT_SHARE
from slewbench.sim.world.settings import MAX_DURATION_S
from slewbench.tracker.errors import InputError
from slewbench.tracker.noise import NoiseGauge
from slewbench.tracker.rivals import RivalRigs
from slewbench.tracker.types import Array, State, YawPitch, clamp

STEP_S, SMOOTHING_S, HUNTING_SMOOTHING_S = 0.02, 0.4, 1.6
HUNTING_FACTOR = 2.0
"""The head hunts when it swings this many times as far as the object seems to."""
LEAST_DELAY_S = 0.005
LEAST_SIGHTINGS = 10
LEAST_GAP_S = 0.2
SHALLOWEST_DEG, STEEPEST_DEG = -3.0, -80.0
"""Nearer the horizon than the first, a small error of pitch is a great distance."""
LEAST_NOISE_PX = 0.25
CAR_LENGTHS_M = 0.05, 6.0


class Rebuilt(NamedTuple):
    t_s: Array
    xy_m: Array
    unseen_s: list[tuple[float, float]]
    car_length_m: float
    start_offset_deg: YawPitch
    lowered_deg: float
    """How far the path was moved down to put it on the floor."""
    extra_delay_s: float
    backlash_deg: YawPitch


def rebuild(recording: Recording, tape: Tape) -> Rebuilt:
    frames, camera = recording.frames, recording.setup.rig.camera
    rows = np.flatnonzero(frames["state"][: tape.count] == STATES.index(State.TRACKING))
    all_s = frames["exposed_at_s"][rows]
    rows = (
        rows[all_s > np.maximum.accumulate(np.append(-np.inf, all_s[:-1]))] if rows.size else rows
    )
    if len(rows) < LEAST_SIGHTINGS:
        raise InputError(
            f"{recording.folder}: the object was tracked in only {len(rows)} frames, too few to "
            f"rebuild a path from. Record a run that holds it for {LEAST_SIGHTINGS} or more."
        )
    began_s = frames["exposed_at_s"][rows[0]]
    seen_s, end_s = frames["exposed_at_s"][rows] - began_s, frames["exposed_at_s"].max() - began_s
    if end_s > MAX_DURATION_S:
        raise InputError(
            f"{recording.folder}: is over 6 hours long, the most that a scenario holds. Copy it, "
            "and cut the copy's frames.csv short."
        )
    # The first pass finds the delay and backlash that explain the pictures; the second uses them.
    axes = recording.setup.rig.turntable.axes
    rivals = RivalRigs(camera.latency_s, YawPitch(*(axis.backlash_deg for axis in axes)))
    _camera_angles(recording, tape, rows, rivals, judging=True)
    rivals.rewind()
    cameras_deg = _camera_angles(recording, tape, rows, rivals, judging=False)
    lens = camera.lens
    seen_deg = np.array(
        [
            lens.bearing(*recording.observation(row).box.centre, YawPitch(*angles_deg))
            for row, angles_deg in zip(rows.tolist(), cameras_deg, strict=True)
        ]
    )
    t_s = np.arange(math.ceil(end_s / STEP_S) + 1) * STEP_S
    (yaw_deg, pitch_deg), more_delay_s = _without_hunting(
        _evenly(t_s, seen_s, seen_deg), _evenly(t_s, seen_s, cameras_deg)
    )
    lowered_deg = max(pitch_deg.max() - SHALLOWEST_DEG, 0.0)
    down_rad = -np.radians(np.maximum(pitch_deg - lowered_deg, STEEPEST_DEG))

    # A car's box is as wide as its length only when it is side on.
    slants = np.interp(seen_s, t_s, 1 / np.sin(down_rad))
    per_drop = max(float(np.percentile(frames["box_w_px"][rows] * slants, 80)), 0) / lens.focal_px
    length_m = per_drop * camera.height_m / (1 + per_drop * CENTRE_HEIGHT_SHARE)
    length_m = round(clamp(min(length_m, 2 * camera.height_m), *CAR_LENGTHS_M), 2)
    range_m = (camera.height_m - CENTRE_HEIGHT_SHARE * length_m) / np.tan(down_rad)
    yaw_rad = np.radians(yaw_deg)
    return Rebuilt(
        t_s,
        np.column_stack([range_m * np.sin(yaw_rad), range_m * np.cos(yaw_rad)]),
        _gaps(np.append(seen_s, end_s), max(LEAST_GAP_S, 2.5 / camera.fps)),
        length_m,
        YawPitch(*(cameras_deg[0] - seen_deg[0]).tolist()),
        float(lowered_deg),
        rivals.extra_delay_s + more_delay_s,
        rivals.backlash_deg,
    )


def _camera_angles(
    recording: Recording, tape: Tape, rows: NDArray[np.intp], rivals: RivalRigs, judging: bool
) -> Array:
    """At each of these frames, by the rival that is chosen."""
    camera, exposed_s = recording.setup.rig.camera, recording.frames["exposed_at_s"]
    lens, period_s = camera.lens, 1 / camera.fps
    read_s = np.array([[each.t_s for each in fix.reading] for fix in tape.fixes]).T.copy()
    read_deg = np.array([fix.angles_deg for fix in tape.fixes]).T.copy()
    least_deg = math.degrees(LEAST_NOISE_PX / lens.focal_px)
    gauges = [NoiseGauge(least_deg, least_deg, period_s, math.inf) for _ in (0, 1)]
    angles_deg, last_s, wanted = [], -math.inf, set(rows.tolist())
    for row in range(rows[0], rows[-1] + 1):
        for axis, motor_deg in enumerate(rivals.motor_deg):
            at_s = exposed_s[row] - rivals.extra_delays_s
            motor_deg[:] = np.interp(at_s, read_s[axis], read_deg[axis])
        rivals.turn_cameras()
        if judging:
            rivals.read_potentiometers(tape.fixes[int(recording.frames["readings_known"][row]) - 1])
        if row not in wanted:
            continue
        angles_deg.append(rivals.camera_deg)
        if judging:
            seen_deg = lens.bearing(*recording.observation(row).box.centre, angles_deg[-1])
            for gauge, bearing_deg in zip(gauges, seen_deg, strict=True):
                gauge.add(bearing_deg)
            dt_s, last_s = float(exposed_s[row] - last_s), exposed_s[row]
            if dt_s > max(LEAST_GAP_S, 2.5 * period_s):
                rivals.restart(seen_deg)
            else:
                noise_deg = YawPitch(*(each.scatter_deg for each in gauges))
                rivals.judge(seen_deg, noise_deg, max(dt_s, period_s / 2))
    return np.array(angles_deg)


def _evenly(t_s: Array, seen_s: Array, angles_deg: Array) -> Array:
    """A row for each axis: straight through the gaps, and without a tracker's lone spikes."""
    return np.array(
        [np.interp(t_s, seen_s, median_filter(each, 3, mode="nearest")) for each in angles_deg.T]
    )


def _without_hunting(seen_deg: Array, camera_deg: Array) -> tuple[Array, float]:
    """The smooth bearings, and any further delay that a hunting head gives away.

    A frame's time is never exact, so part of the head's swing leaks into the bearing. Left in, it
    would make the rebuilt object swing too, and good gains would fail by following it.
    """
    seen_swing, camera_swing = (
        each - _smoothed(each, HUNTING_SMOOTHING_S) for each in (seen_deg, camera_deg)
    )
    hunts = camera_swing.std(axis=1) > HUNTING_FACTOR * seen_swing.std(axis=1)
    delay_s = 0.0
    if hunts.any():
        swing_deg_s = np.gradient(camera_swing, STEP_S, axis=1)
        leak_deg, cause_deg_s = seen_swing[hunts].ravel(), swing_deg_s[hunts].ravel()
        delay_s = float(leak_deg @ cause_deg_s / (cause_deg_s @ cause_deg_s))
        seen_deg = seen_deg - delay_s * swing_deg_s
    spans_s = np.where(hunts, HUNTING_SMOOTHING_S, SMOOTHING_S)
    smooth_deg = np.array(list(map(_smoothed, seen_deg, spans_s)))
    return smooth_deg, delay_s if abs(delay_s) > LEAST_DELAY_S else 0.0


def _smoothed(angles_deg: Array, span_s: float) -> Array:
    window = min(round(span_s / STEP_S) | 1, (angles_deg.shape[-1] - 1) | 1)
    return np.asarray(savgol_filter(angles_deg, window, min(2, window - 1)), np.float64)


def _gaps(seen_s: Array, least_s: float) -> list[tuple[float, float]]:
    starts = np.flatnonzero(np.diff(seen_s) > least_s)
    return [(float(seen_s[start]), float(seen_s[start + 1])) for start in starts]
