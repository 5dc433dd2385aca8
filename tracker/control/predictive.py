"""The predictive controller: it steers to where the object will be when the command takes effect.

    jitter              when the frame was really exposed
    motor_model         where the motor was then, and will be once the commands in flight have acted
    delay_backlash      the delay and the backlash, which turn that into the camera's angle
    bearing_filter      the object's bearing, rate and acceleration, carried across the delays
    bearing_regression  a correction of that, learnt from how this object has moved

The rate asked for is the object's own, plus the fastest approach from which the head can still
brake, plus whatever crosses the backlash.
"""

import math
from functools import cache

from pydantic import Field

from slewbench.tracker.control.bearing_filter import BearingFilter
from slewbench.tracker.control.bearing_regression import RATE_WINDOW_S, BearingRegression
from slewbench.tracker.control.delay_backlash import DelayBacklashEstimator
from slewbench.tracker.control.jitter import FrameClock, NoiseEstimator
from slewbench.tracker.control.motor_model import MotorModel
from slewbench.tracker.core.history import Command, Fix, HeadHistory
from slewbench.tracker.core.interfaces import Situation
from slewbench.tracker.core.lens import Lens
from slewbench.tracker.core.settings import Settings
from slewbench.tracker.core.types import (
    STILL,
    Abilities,
    AxisReading,
    Box,
    Limits,
    Observation,
    Reading,
    State,
    YawPitch,
    clamp,
)

FIRST_NOISE_PX = 0.5
CLEAR_NOISE_FACTOR, OCCLUDED_NOISE_FACTOR = 1.2, 2.5
UNEVEN_MEMORY_S = 0.4
SLIP_DEG_S = 1.0
"""The usual difference of rate between head and object, which turns a wrong time into an angle."""
SHORT_HORIZON_S, MISTIMING_SHARE = 0.25, 0.35
"""A longer forecast magnifies the head's own motion, which the least error of timing leaks into the
bearings, until the head hunts. So sightings count as mistimed by this share of the excess."""
MAX_GAP_S, MAX_GAP_FRAMES = 0.6, 4
"""After longer than both without a sighting, what was known of the object's motion is dropped."""
MAX_UNREAD_S = 0.05
LEAST_BRAKING_SHARE = 0.25
SOFT_PLAY_DEG = 0.15
"""Play narrower than this is crossed gently, since noise alone often asks for that."""
PARKED_BELIEF = 0.5
STILLNESS_MEMORY_S, LONG_STOP_STILLNESS = 1.5, 0.55
"""Stillness is the recent mean of the belief that the object is parked."""
REST_PLAY_SHARE, ROCKING_PLAY_SHARE = 0.05, 0.4
LIVELY_REACH_SHARE = 0.65
"""Liveliness is a half when forecasts miss by this share of how far the head could swerve over
their span."""
LIVELY_TREND_SHARE, LIVELY_LAG_S = 0.6, 0.03
"""A head that matches each dart of a livelier object cannot brake when it ends. So it keeps this
much nearer to the object's mean rate, and closes an error this much more slowly."""


class PredictiveSettings(Settings):
    """The settings of `predictive`."""

    agility: float = Field(
        1.0, ge=0.01, le=100, description="Scales the accelerations expected of the object."
    )
    pitch_share: float = Field(
        0.3, ge=0.01, le=10, description="The object's agility in pitch, as a share of that in yaw."
    )
    least_noise_px: float = Field(
        0.25, ge=0.01, le=100, description="The tracker's noise is measured, and is at least this."
    )
    response: float = Field(
        0.5, gt=0, le=1.5, description="Share of a small error that one command removes."
    )
    braking: float = Field(
        0.8,
        gt=0,
        le=1.5,
        description="Share of the head's acceleration that an approach relies on.",
    )
    rest_deg: float = Field(
        0.015, ge=0, le=10, description="The motors stop this near to a parked object."
    )
    check_rig: bool = Field(
        True, description="Replace the rig file's delay and backlash if the pictures refute them."
    )


class PredictiveController:
    """The default controller. It starts afresh when time goes back, so it can be reused."""

    def __init__(self, settings: PredictiveSettings) -> None:
        self._settings = settings
        self._follower: _Follower | None = None
        self._now_s = -math.inf
        _load_kernels()

    def update(self, situation: Situation) -> YawPitch:
        if self._follower is None or situation.now_s < self._now_s:
            self._follower = _Follower(self._settings, situation)
        self._now_s = situation.now_s
        return self._follower.update(situation)


@cache
def _load_kernels() -> None:
    """Steer a made-up rig for two frames, so that nothing compiles once a real head is moving."""
    head, reading = HeadHistory(), AxisReading(0.0, 0.0, 0.0)
    head.fixes.append(Fix(Reading(reading, reading), STILL))
    head.commands.append(Command(0.0, STILL, STILL))
    seen, limits = Observation(Box(0, 0, 8, 8)), (Limits(-1.0, 1.0, 1.0, 1.0),) * 2
    link = Abilities(0.1, 0.0)  # so slow that its one reading serves both frames
    first = Situation(0.0, 0.0, seen, STILL, head, Lens((8, 8), 1.0), limits, 0.1, link)
    follower = _Follower(PredictiveSettings(), first)
    follower.update(first)
    follower.update(first._replace(now_s=0.1, exposed_at_s=0.1))


class _Follower:
    def __init__(self, settings: PredictiveSettings, first: Situation) -> None:
        self._check_rig = settings.check_rig
        self._clock = FrameClock(first.frame_period_s, first.jitter_s)
        self._estimator = DelayBacklashEstimator(first.latency_s, first.backlash_deg)
        self._axes = _Axis(settings, first, 0), _Axis(settings, first, 1)
        self._motors = tuple(zip(self._axes, self._estimator.motor_deg, strict=True))
        self._max_gap_s = max(MAX_GAP_S, MAX_GAP_FRAMES * first.frame_period_s)
        self._seen_at_s, self._lens = -math.inf, first.lens
        self._exposed_at_s, self._overdue_s = first.exposed_at_s, 0.0

    def update(self, situation: Situation) -> YawPitch:
        estimator, abilities = self._estimator, situation.abilities
        exposed_at_s = self._clock.exposure_s(situation.exposed_at_s)
        self._note_pace(exposed_at_s, situation.frame_period_s)
        if situation.lens is not self._lens:
            self._lens = situation.lens
            for axis in self._axes:
                axis.look_through(self._lens)
        for axis, motor_deg in self._motors:
            axis.hold_for(situation.frame_period_s + self._overdue_s)
            axis.motor.catch_up(situation.head)
            axis.motor.sample(exposed_at_s, estimator.extra_delays_s, motor_deg)
        estimator.turn_cameras()
        if self._check_rig:
            estimator.read_potentiometers(situation.head.fixes[-1])
        # While the link is down the head may have stopped, so a picture gives no bearing.
        unread_s = exposed_at_s - situation.head.fixes[-1].reading.pitch.t_s
        located = unread_s < MAX_UNREAD_S + 2 * abilities.exchange_s
        if located and situation.seen.state is not State.LOST and exposed_at_s > self._seen_at_s:
            self._take_sighting(situation, exposed_at_s)
        if self._seen_at_s == -math.inf:
            return STILL

        commands, extra_s = situation.head.commands, estimator.extra_delay_s
        link_free_s = commands[-1].t_s + abilities.exchange_s if commands else -math.inf
        acts_at_s = max(situation.now_s, link_free_s) + abilities.command_delay_s
        camera_deg, rates_deg_s = estimator.camera_deg, []
        for index, axis in enumerate(self._axes):
            play_deg = estimator.backlash_deg[index]
            head = axis.motor.ahead(exposed_at_s - extra_s, acts_at_s, camera_deg[index], play_deg)
            goal = axis.forecast(acts_at_s - self._seen_at_s + extra_s)
            rates_deg_s.append(axis.rate_deg_s(goal, head, play_deg))
        return YawPitch(*rates_deg_s)

    def _note_pace(self, exposed_at_s: float, period_s: float) -> None:
        """Frames that are dropped, late or slow to track leave each command standing for longer."""
        gap_s, self._exposed_at_s = max(exposed_at_s - self._exposed_at_s, 0.0), exposed_at_s
        overdue_s = gap_s - period_s if 1.5 * period_s < gap_s < self._max_gap_s else 0.0
        self._overdue_s = max(overdue_s, self._overdue_s * math.exp(-gap_s / UNEVEN_MEMORY_S))

    def _take_sighting(self, situation: Situation, exposed_at_s: float) -> None:
        estimator, (yaw, pitch) = self._estimator, self._axes
        dt_s, self._seen_at_s = exposed_at_s - self._seen_at_s, exposed_at_s
        seen_deg = situation.lens.bearing(*situation.seen.box.centre, estimator.camera_deg)
        noise_deg = YawPitch(yaw.noise.scatter_deg, pitch.noise.scatter_deg)
        width_px, height_px = float(situation.seen.box.w), float(situation.seen.box.h)
        yaw.sighting = exposed_at_s, seen_deg.yaw, width_px
        pitch.sighting = exposed_at_s, seen_deg.pitch, height_px
        if dt_s > self._max_gap_s or situation.selected:
            estimator.restart(seen_deg)
            yaw.restart(seen_deg.yaw)
            pitch.restart(seen_deg.pitch)
            return
        horizon_s = situation.latency_s + estimator.extra_delay_s + situation.abilities.exchange_s
        mistimed_s = self._overdue_s + MISTIMING_SHARE * max(horizon_s - SHORT_HORIZON_S, 0.0)
        for axis, bearing_deg, play_deg in zip(
            self._axes, seen_deg, estimator.backlash_deg, strict=True
        ):
            axis.see(bearing_deg, dt_s, situation.seen.state is State.TRACKING, mistimed_s)
            axis.note_stillness(bearing_deg, play_deg, dt_s)
        dt_s = max(dt_s, situation.frame_period_s / 2)  # frames that were held up come in a bunch
        if self._check_rig and (shifts := estimator.update(seen_deg, noise_deg, dt_s)) is not None:
            for axis, shift in zip(self._axes, shifts, strict=True):
                axis.shift(*shift)


class _Axis:
    def __init__(self, settings: PredictiveSettings, first: Situation, axis: int) -> None:
        self._settings, self._limits = settings, first.limits[axis]
        abilities, pixel_deg = first.abilities, math.degrees(1 / first.lens.focal_px)
        self.motor = MotorModel(axis, self._limits, abilities.command_delay_s)
        self.bearing = BearingFilter(settings.agility * (settings.pitch_share if axis else 1.0))
        self._regression = BearingRegression(first.frame_period_s)
        self.sighting: tuple[float, float, float] | None = None
        """This frame's, until it is used: the time, the bearing, and the box's size in pixels."""
        self._pixel_deg, self._trend_deg_s, self._liveliness = pixel_deg, 0.0, 0.0
        self.noise = NoiseEstimator(
            FIRST_NOISE_PX * pixel_deg,
            settings.least_noise_px * pixel_deg,
            first.frame_period_s,
            self._limits.max_accel_deg_s2,
        )
        self._period_s = first.frame_period_s
        self._hold_s = self._least_hold_s = max(first.frame_period_s, abilities.exchange_s)
        slowest_deg_s = min(abilities.speeds_deg_s[axis], default=0.0)
        self._rest_deg = max(
            settings.rest_deg, slowest_deg_s * self._hold_s, abilities.least_move_deg
        )
        self._stillness = self._stayed_at_deg = self._stayed_s = 0.0
        self._resting = False

    def restart(self, bearing_deg: float) -> None:
        self.noise.interrupt()
        self._regression.interrupt()
        doubt_deg_s = self._limits.max_rate_deg_s / 2
        self.bearing.restart(bearing_deg, self.noise.total_deg, doubt_deg_s)

    def shift(self, bearing_deg: float, rate_deg_s: float) -> None:
        """The rig was misjudged, and the sightings so far were off by this much."""
        self.bearing.shift(bearing_deg, rate_deg_s)
        self.noise.interrupt()
        self._regression.forget()
        self.sighting = None

    def forecast(self, ahead_s: float) -> tuple[float, float, float]:
        """The bearing, rate and acceleration to steer by, this long after the last sighting."""
        bearing_deg, rate_deg_s, accel_deg_s2 = filtered = self.bearing.forecast(ahead_s)
        if self.sighting:
            (t_s, seen_deg, size_px), pixel_deg = self.sighting, self._pixel_deg
            more_deg, more_deg_s, self._trend_deg_s, miss_deg = self._regression.update(
                t_s, seen_deg, size_px * pixel_deg, pixel_deg, ahead_s, filtered
            )
            bearing_deg, rate_deg_s = bearing_deg + more_deg, rate_deg_s + more_deg_s
            span_s = max(ahead_s, 0.0) + max(RATE_WINDOW_S, self._hold_s)
            reach_deg = self._limits.max_accel_deg_s2 * span_s**2 / 2
            odds = (miss_deg / (LIVELY_REACH_SHARE * reach_deg)) ** 1.5
            self._liveliness, self.sighting = odds / (1 + odds), None
        rate_deg_s += LIVELY_TREND_SHARE * self._liveliness * (self._trend_deg_s - rate_deg_s)
        return bearing_deg, rate_deg_s, accel_deg_s2 * (1 - self._liveliness)

    def see(self, bearing_deg: float, dt_s: float, clear: bool, mistimed_s: float) -> None:
        """`mistimed_s` is how wrong the time of this sighting may be."""
        if abs(dt_s - self._period_s) > self._period_s / 2:
            self.noise.interrupt()
        noise_deg = self.noise.total_deg * (CLEAR_NOISE_FACTOR if clear else OCCLUDED_NOISE_FACTOR)
        self.bearing.update(bearing_deg, math.hypot(noise_deg, mistimed_s * SLIP_DEG_S), dt_s)
        # Only now, so that a leap is judged against the calm before it and seen for what it is.
        before_deg = self.noise.total_deg
        self.noise.add(bearing_deg)
        if self.noise.total_deg > 1.05 * before_deg:
            self.bearing.doubt(self.noise.total_deg / before_deg)

    def note_stillness(self, bearing_deg: float, play_deg: float, dt_s: float) -> None:
        """Play that is slightly misjudged makes a parked object seem to rock, but not to leave."""
        share = min(dt_s / STILLNESS_MEMORY_S, 1.0)
        if abs(bearing_deg - self._stayed_at_deg) > ROCKING_PLAY_SHARE * play_deg:
            self._stayed_at_deg, self._stayed_s = bearing_deg, 0.0
        self._stayed_s += dt_s
        still = 1.0 if self._stayed_s > STILLNESS_MEMORY_S else self.bearing.parked
        self._stillness += share * (still - self._stillness)

    def look_through(self, lens: Lens) -> None:
        """Only the noise is in pixels. All else is in degrees, and holds at any zoom."""
        self._pixel_deg = math.degrees(1 / lens.focal_px)
        self.noise.least_deg = self._settings.least_noise_px * self._pixel_deg

    def hold_for(self, hold_s: float) -> None:
        """Expect a command to stand this long, if that is longer than the rig should need."""
        self._hold_s = max(hold_s, self._least_hold_s)

    def rate_deg_s(
        self,
        goal: tuple[float, float, float],
        head: tuple[float, float, float],
        play_deg: float,
    ) -> float:
        """From the object's motion and the head's, both for when this command will act."""
        bearing_deg, rate_deg_s, accel_deg_s2 = goal
        camera_deg, motor_deg, motor_deg_s = head
        low_deg, high_deg, _, max_accel_deg_s2 = self._limits
        if not low_deg <= bearing_deg <= high_deg:
            bearing_deg, rate_deg_s, accel_deg_s2 = clamp(bearing_deg, low_deg, high_deg), 0.0, 0.0
        error_deg = bearing_deg - camera_deg
        if self._rests(error_deg, camera_deg, play_deg):
            return 0.0
        # An object that accelerates towards the head uses up some of its brakes.
        brakes_deg_s2 = self._settings.braking * max(
            max_accel_deg_s2 + math.copysign(1.0, error_deg) * accel_deg_s2,
            LEAST_BRAKING_SHARE * max_accel_deg_s2,
        )
        lag_s = self._hold_s / self._settings.response
        wanted_deg_s = rate_deg_s + accel_deg_s2 * self._hold_s / 2
        wanted_deg_s += _approach_deg_s(
            error_deg, brakes_deg_s2, lag_s + LIVELY_LAG_S * self._liveliness
        )
        slack_deg = camera_deg + math.copysign(play_deg / 2, wanted_deg_s) - motor_deg
        urge_deg_s = abs(wanted_deg_s) * (slack_deg / SOFT_PLAY_DEG) ** 2
        crossing_deg_s = _approach_deg_s(slack_deg, brakes_deg_s2 / 2, lag_s)
        wanted_deg_s += clamp(crossing_deg_s, -urge_deg_s, urge_deg_s)
        # The top rate is left to the guard, so that a run still reports when it is reached.
        reach_deg_s = max_accel_deg_s2 * self._hold_s
        return clamp(wanted_deg_s, motor_deg_s - reach_deg_s, motor_deg_s + reach_deg_s)

    def _rests(self, error_deg: float, camera_deg: float, play_deg: float) -> bool:
        """After a long stop it takes more to wake the motor than to stop it, so noise does neither.

        A short pause gets no such slack, which would delay the start after it.
        """
        near_deg = self._rest_deg + REST_PLAY_SHARE * play_deg
        long_stop = self._stillness > LONG_STOP_STILLNESS
        if self._resting and long_stop:
            moved_deg = self.bearing.forecast(0.0)[0] - camera_deg  # looking ahead magnifies noise
            self._resting = abs(moved_deg) < 2 * near_deg + 4 * self.noise.scatter_deg
        else:
            parked = long_stop or self.bearing.parked > PARKED_BELIEF
            self._resting = parked and abs(error_deg) < near_deg
        return self._resting


def _approach_deg_s(gap_deg: float, brakes_deg_s2: float, lag_s: float) -> float:
    """The v that solves v lag + v^2 / 2a = gap: proportional nearby, braking from afar."""
    knee_deg_s = brakes_deg_s2 * lag_s
    speed_deg_s = math.sqrt(2 * brakes_deg_s2 * abs(gap_deg) + knee_deg_s**2) - knee_deg_s
    return math.copysign(speed_deg_s, gap_deg)
