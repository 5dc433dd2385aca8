"""The object's path, and the rig's delay and backlash, from a recording of boxes and angles.

A box gives a bearing and no distance. An RC car is on the floor, so its distance follows from how
far the camera looks down; anything else's follows from its size. That makes the bearings right even
if the distance is not, and bearings are all that a controller sees.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter
from scipy.signal import savgol_filter

from slewbench.engine.recording import HeadLog, Recording
from slewbench.hw.settings.rig import CameraSettings
from slewbench.reports.record.tables import STATES
from slewbench.sim.scenes.rendered import RenderedScene
from slewbench.sim.truth import Aim
from slewbench.sim.world.bodies.body import Body
from slewbench.sim.world.bodies.car import CENTRE_HEIGHT_SHARE
from slewbench.sim.world.demands import bearings_deg
from slewbench.sim.world.object_settings import (
    MAX_DURATION_S,
    MAX_REACH_M,
    CarSettings,
    DroneSettings,
    ObjectSettings,
    PersonSettings,
)
from slewbench.sim.world.objects import MovingObject
from slewbench.sim.world.settings import SceneSettings
from slewbench.tracker.control.delay_backlash import DelayBacklashEstimator
from slewbench.tracker.control.jitter import NoiseEstimator
from slewbench.tracker.core.errors import InputError
from slewbench.tracker.core.types import STILL, Array, State, YawPitch, clamp

STEP_S, SMOOTHING_S, HUNTING_SMOOTHING_S = 0.02, 0.4, 1.6
LEAN_STEPS = 5
HUNTING_FACTOR = 2.0
"""The head hunts when it swings this many times as far as the object seems to."""
LEAST_DELAY_S = 0.005
LEAST_SIGHTINGS = 10
LEAST_GAP_S = 0.2
SHALLOWEST_DEG, STEEPEST_DEG = -3.0, -80.0
"""Nearer the horizon than the first, a small error of pitch is a great distance."""
LEAST_NOISE_PX = 0.25
PERSON_ASPECT = 1.5
SIZE_SMOOTHING_S = 3.0
CAR_LENGTHS_M = 0.05, 6.0


class Rebuilt(NamedTuple):
    """The object's path, and what else a recording shows of the scene and the rig."""

    t_s: Array
    points_m: Array
    unseen_s: list[tuple[float, float]]
    followed: ObjectSettings
    start_offset_deg: YawPitch
    extra_delay_s: float
    backlash_deg: YawPitch


def rebuild(recording: Recording, log: HeadLog) -> Rebuilt:
    frames, camera = recording.frames, recording.setup.rig.camera
    rows = np.flatnonzero(frames["state"][: log.count] == STATES.index(State.TRACKING))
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
    estimator = DelayBacklashEstimator(
        camera.latency_s, YawPitch(*(axis.backlash_deg for axis in axes))
    )
    _camera_angles(recording, log, rows, estimator, estimating=True)
    estimator.rewind()
    cameras_deg = _camera_angles(recording, log, rows, estimator, estimating=False)
    seen_deg = np.array(
        [
            recording.bearing_deg(row, YawPitch(*angles_deg))
            for row, angles_deg in zip(rows.tolist(), cameras_deg, strict=True)
        ]
    )
    t_s = np.arange(math.ceil(end_s / STEP_S) + 1) * STEP_S
    (yaw_deg, pitch_deg), more_delay_s = _without_hunting(
        _evenly(t_s, seen_s, seen_deg), _evenly(t_s, seen_s, cameras_deg)
    )
    boxes_px = np.column_stack([frames[f"box_{side}_px"][rows] for side in "wh"])
    boxes_px /= [[recording.lens(row).zoom] for row in rows.tolist()]
    sizes_px = np.maximum(_evenly(t_s, seen_s, boxes_px), 1.0)
    scenario = recording.setup.scenario
    followed = scenario.followed or _guessed(sizes_px, pitch_deg)
    parked = followed.model_copy(
        update={"random": False, "path_csv": None, "waypoints_m": ((0, 1),)}
    )
    like = MovingObject(parked, 0, scenario.seed, False, scenario.scene.outdoors, 0.0)
    if (
        like.settings.kind == "car"
        and like.settings.body == "rc"
        and pitch_deg.max() < SHALLOWEST_DEG
    ):
        followed, range_m, z_m = _on_the_floor(
            like.settings.model_copy(update={"body": None}), sizes_px[0], pitch_deg, camera
        )
    else:
        followed, range_m, z_m = _by_its_size(like.settings, like.body, sizes_px, pitch_deg, camera)
    yaw_rad = np.radians(yaw_deg)
    return Rebuilt(
        t_s,
        np.column_stack([range_m * np.sin(yaw_rad), range_m * np.cos(yaw_rad), z_m]),
        _gaps(np.append(seen_s, end_s), max(LEAST_GAP_S, 2.5 / camera.fps)),
        followed,
        YawPitch(*(cameras_deg[0] - seen_deg[0]).tolist()),
        estimator.extra_delay_s + more_delay_s,
        estimator.backlash_deg,
    )


def _guessed(sizes_px: Array, pitch_deg: Array) -> ObjectSettings:
    """What a physical camera was most likely following."""
    if np.median(sizes_px[1] / sizes_px[0]) > PERSON_ASPECT:
        return PersonSettings(random=True)
    return (DroneSettings if np.median(pitch_deg) > 0 else CarSettings)(random=True)


def _on_the_floor(
    car: CarSettings, widths_px: Array, pitch_deg: Array, camera: CameraSettings
) -> tuple[ObjectSettings, Array, Array]:
    """The car, sized to its boxes; its range; and its height."""
    down_rad = -np.radians(np.maximum(pitch_deg, STEEPEST_DEG))
    # A car's box is as wide as its length only when it is side on.
    per_drop = float(np.percentile(widths_px / np.sin(down_rad), 80)) / camera.lens.focal_px
    length_m = per_drop * camera.height_m / (1 + per_drop * CENTRE_HEIGHT_SHARE)
    length_m = round(clamp(min(length_m, 2 * camera.height_m), *CAR_LENGTHS_M), 2)
    range_m = (camera.height_m - CENTRE_HEIGHT_SHARE * length_m) / np.tan(down_rad)
    return car.model_copy(update={"length_m": length_m}), range_m, np.zeros(len(range_m))


def _by_its_size(
    settings: ObjectSettings, body: Body, sizes_px: Array, pitch_deg: Array, camera: CameraSettings
) -> tuple[ObjectSettings, Array, Array]:
    """Likewise. If it would be under the floor, it is made smaller and nearer."""
    side_m, side_px = (
        (body.size_m, sizes_px[0]) if settings.kind == "drone" else (2 * body.middle_m, sizes_px[1])
    )
    sides_px = np.maximum(_smoothed(side_px, SIZE_SMOOTHING_S), side_px.min())
    away_m = np.minimum(side_m * camera.lens.focal_px / sides_px, 0.7 * MAX_REACH_M)
    below_m = body.middle_m - away_m * np.sin(np.radians(pitch_deg))
    scale = camera.height_m / max(float(below_m.max()), camera.height_m)
    key, least_m = ("height_m", 0.5) if settings.kind == "person" else ("length_m", 0.05)
    size_m = 2 * body.middle_m if settings.kind == "person" else getattr(body, key, body.size_m)
    settings = settings.model_copy(update={key: round(max(scale * size_m, least_m), 3)})
    return (
        settings,
        scale * away_m * np.cos(np.radians(pitch_deg)),
        camera.height_m - scale * below_m,
    )


def less_its_lean(rebuilt: Rebuilt, path: Path, camera: CameraSettings) -> Rebuilt:
    """Lowered by as much as it lifts its own box when it flies `path`.

    The recorded boxes hold the real object's lean already, which would otherwise count twice.
    """
    flown = rebuilt.followed.model_copy(
        update={"random": False, "waypoints_m": (), "path_csv": str(path), "altitude_m": 0.0}
    )
    scene = RenderedScene(flown, SceneSettings(), camera, 0)
    points_m, t_s = rebuilt.points_m.copy(), rebuilt.t_s[::LEAN_STEPS]
    drop_m = camera.height_m - scene.objects[0].body.middle_m
    lifts_rad = []
    for at_s, wanted_deg in zip(t_s, bearings_deg(points_m[::LEAN_STEPS], drop_m), strict=True):
        aim = Aim(YawPitch(*wanted_deg), STILL)
        drawn_deg = scene.shoot(at_s, aim).truth.car_deg or aim.angles_deg
        lifts_rad.append(math.radians(drawn_deg.pitch - aim.angles_deg.pitch))
    lift_rad = _smoothed(np.interp(rebuilt.t_s, t_s, lifts_rad), SMOOTHING_S)
    points_m[:, 2] = np.maximum(points_m[:, 2] - lift_rad * np.hypot(*points_m.T[:2]), 0.0)
    return rebuilt._replace(points_m=points_m)


def _camera_angles(
    recording: Recording,
    log: HeadLog,
    rows: NDArray[np.intp],
    estimator: DelayBacklashEstimator,
    estimating: bool,
) -> Array:
    """At each of these frames, by the delay and backlash that the estimator prefers."""
    camera, exposed_s = recording.setup.rig.camera, recording.frames["exposed_at_s"]
    lens, period_s = camera.lens, 1 / camera.fps
    read_s = np.array([[each.t_s for each in fix.reading] for fix in log.fixes]).T.copy()
    read_deg = np.array([fix.angles_deg for fix in log.fixes]).T.copy()
    least_deg = math.degrees(LEAST_NOISE_PX / lens.focal_px)
    noises = [NoiseEstimator(least_deg, least_deg, period_s, math.inf) for _ in (0, 1)]
    angles_deg, last_s, wanted = [], -math.inf, set(rows.tolist())
    for row in range(rows[0], rows[-1] + 1):
        for axis, motor_deg in enumerate(estimator.motor_deg):
            at_s = exposed_s[row] - estimator.extra_delays_s
            motor_deg[:] = np.interp(at_s, read_s[axis], read_deg[axis])
        estimator.turn_cameras()
        if estimating:
            estimator.read_potentiometers(
                log.fixes[int(recording.frames["readings_known"][row]) - 1]
            )
        if row not in wanted:
            continue
        angles_deg.append(estimator.camera_deg)
        if estimating:
            seen_deg = recording.bearing_deg(row, angles_deg[-1])
            for noise, bearing_deg in zip(noises, seen_deg, strict=True):
                noise.add(bearing_deg)
            dt_s, last_s = float(exposed_s[row] - last_s), exposed_s[row]
            if dt_s > max(LEAST_GAP_S, 2.5 * period_s):
                estimator.restart(seen_deg)
            else:
                noise_deg = YawPitch(*(each.scatter_deg for each in noises))
                estimator.update(seen_deg, noise_deg, max(dt_s, period_s / 2))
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
