"""The `fusion` tracker. Each frame: predict, detect, rate the confidence, then follow or coast.

A detection is followed and learned from as far as its confidence allows. While confidence is low,
the whole picture is searched as well; a place found there must be much better than the expected
one. docs/reference/fusion.md describes the parts.
"""

import math
from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator

from slewbench.tracker.core.errors import NOT_STARTED, InputError
from slewbench.tracker.core.pixels import Levels, check_image, first_box
from slewbench.tracker.core.settings import Settings
from slewbench.tracker.core.types import Box, Hint, Image, Observation, State, clamp
from slewbench.tracker.vision.fusion.box_fit import BoxFitter
from slewbench.tracker.vision.fusion.distractors import UNBOUNDED, Distractors, MergeDetector
from slewbench.tracker.vision.fusion.geometry import CORNER_SHARE, Roi, RotatedBox, ramp
from slewbench.tracker.vision.fusion.model import (
    PINNED,
    AppearanceModel,
    ConfidenceModel,
    Detection,
    FastPath,
    Prior,
)
from slewbench.tracker.vision.fusion.motion import MotionModel
from slewbench.tracker.vision.fusion.redetect import (
    Candidate,
    DriftRecovery,
    match_score,
    refit,
    search,
)


class FusionSettings(Settings):
    """The settings of `fusion`."""

    hidden_below: float = Field(
        0.35, ge=0, le=1, description="With less confidence the box coasts and nothing is learned."
    )
    tracking_above: float = Field(
        0.55, ge=0, le=1, description="With less confidence the state is `occluded`."
    )
    found_above: float = Field(
        0.95,
        ge=0,
        le=3,
        description="The score at which a search accepts a place. Higher is slower and safer.",
    )
    coast_s: float = Field(
        1.5,
        gt=0,
        le=60,
        description="How long a hidden object is `occluded`, its box slowing, before it is `lost`.",
    )
    learning: float = Field(
        1.0, ge=0, le=3, description="Scales how fast the object's appearance is learned."
    )
    search: bool = Field(True, description="Look over the whole picture for a hidden object.")
    glance: bool = Field(
        True,
        description="While tracking is steady, follow two frames in three by the template alone.",
    )
    resize: bool = Field(True, description="Follow the object's size, shape and angle.")
    rotate: bool = Field(True, description="Follow an object that turns in the picture's plane.")

    @model_validator(mode="after")
    def _thresholds_in_order(self) -> Self:
        if self.hidden_below >= self.tracking_above:
            raise ValueError("hidden_below is not below tracking_above; lower it.")
        return self


# This package's values were chosen on the footage in docs/measurements/trackers.md. Lengths with no
# unit are in boxes, and rates are per frame.
NO_HINT = Hint(1 / 30)  # a still camera at a common frame rate
MAX_HINT = 1e12  # anything larger would overflow the motion model
MAX_SCALE = 100.0  # more than any lens
MIN_SIDE_PX = 6.0  # a box shrinks no further, unless the operator's was smaller
OPEN_REACH, OPEN_STRENGTH = 0.7, 0.48  # the usual prior on position, wide enough for a manoeuvre
CAUTIOUS_REACH, CAUTIOUS_STRENGTH = 0.15, 0.9  # the prior beside an occluder or a look-alike
REAPPEARS_ABOVE = 0.6  # ending an occlusion takes more confidence than carrying on
WEAK_TRUST = 0.24  # the share of the usual learning and resizing that the weakest detection gets
BOOST_PER_PULL, MAX_BOOST = 200.0, 6.0
"""When the outline widens the box, the template learns faster, or it would pull the box back."""
MERGE_DISTINCTNESS = (0.25, 0.55)  # low, as a neighbour of the same colours itself lowers it
MERGED_ABOVE = 0.4  # from here the blobs bound the box, even if its colours are not plain
MERGED_LEARNING, MERGED_RESIZING = 0.1, 0.35  # slowed, so that the neighbour is not learned
PLAIN_ABOVE = 0.7  # from here the colours alone show the object's extent
COVERED_BELOW = 0.85  # with a side missing and less confidence, the object is behind something
MAX_COVERED_S = 1.5  # after this, what shows is taken to be all that there is
DISTRACTOR_SHARE = 0.6  # of the score that would be accepted, this much marks a distractor
SLIVER_SHARE, EMERGING_OFFSET = 0.85, 1.5  # a find this small and near is still partly hidden
SEARCH_MARGIN = 0.15  # by which a find must beat a weak detection, so that the box does not hop
WEAK_FRAMES_PER_SEARCH = 3  # a search costs about five ordinary frames
MOVING_BOXES_S = 0.3  # a slower box may have settled on scenery
FRAMES_PER_REFIT = 10  # drift is slow, and a refit costs a detection and three alignments
STEADY_ABOVE = 0.9  # the confidence that the fast path needs, as it cannot detect an occluder
STEADY_GAP = 0.035  # while a side is further than this from the outline, the shape is changing


class FusionTracker:
    """The default tracker: a correlation filter, colour and templates, with re-detection."""

    def __init__(self, settings: FusionSettings) -> None:
        self._settings = settings
        self._track: _Track | None = None

    def init(self, image: Image, box: Sequence[float]) -> None:
        self._track = _Track(image, first_box(image, box), self._settings)

    def window(self, hint: Hint | None = None) -> Box | None:
        return self._track.window(_usable(hint)) if self._track else None

    def update(self, image: Image, hint: Hint | None = None) -> Observation:
        if self._track is None:
            raise InputError(NOT_STARTED)
        check_image(image)
        return self._track.update(image, _usable(hint))


def _usable(hint: Hint | None) -> Hint:
    """No hint is better than an absurd one. NaN fails the comparison too."""
    if hint is None or not math.hypot(hint.dt_s, *hint.shift_px) < MAX_HINT:
        return NO_HINT
    if not 1 / MAX_SCALE < hint.scale < MAX_SCALE:
        return NO_HINT
    return hint if hint.dt_s >= 0 else hint._replace(dt_s=0.0)


def _is_cut_off(pose: RotatedBox, roi: Roi) -> bool:
    """By the picture's edge, which hides no look-alike and must not make the object seem one."""
    x, y, w, h = pose.upright()
    return min(x, y) < 0 or x + w > roi.width_px or y + h > roi.height_px


class _Track:
    """Everything known about one object."""

    def __init__(self, image: Image, box: Box, settings: FusionSettings) -> None:
        self._settings = settings
        self._levels = Levels(image)
        self._pose = self._first = RotatedBox.of(box)
        roi = Roi(image, None, self._levels)
        self._appearance = AppearanceModel(roi, self._pose, self._levels.is_colour)
        first = self._detect(roi, self._pose, PINNED)
        self._confidence = ConfidenceModel(first)
        self._fitter = BoxFitter(first)
        self._merge = MergeDetector(first)
        self._recovery = DriftRecovery(self._appearance)
        self._motion = MotionModel(*box.centre)
        self._distractors = Distractors()
        self._fast_path: FastPath | None = None
        self._frames = self._weak_frames = self._searches = 0
        self._hidden_s: float | None = None
        """None while any of the object is seen."""
        self._covered_s = 0.0
        """How long only a part of it has shown."""
        self._suspicion = 0.0
        """From 0 to 1, how likely an occluder or a neighbour is to be dragging the detections."""

    def window(self, hint: Hint) -> Box | None:
        return self._window(self._expected(hint))

    def update(self, image: Image, hint: Hint) -> Observation:
        settings = self._settings
        expected = self._expected(hint)
        if hint.scale != 1:
            self._first = self._first.scaled(hint.scale, hint.scale)
            for part in (self._appearance.templates, self._recovery):
                part.magnify(hint.scale)
        window = self._window(expected)
        self._levels.follow(image, window)
        roi = Roi(image, window, self._levels)
        self._distractors.advance(hint, self._pose, expected.size_px)
        if self._fast_path:
            return self._follow_fast_path(self._fast_path, roi, hint, expected)
        if self._recovery.is_due and (
            better := self._recovery.find(roi, expected, self._distractors)
        ):
            return self._start_again(roi, *better)
        caution = self._suspicion * self._motion.steadiness
        prior = Prior(
            OPEN_REACH + caution * (CAUTIOUS_REACH - OPEN_REACH),
            OPEN_STRENGTH + caution * (CAUTIOUS_STRENGTH - OPEN_STRENGTH),
        )
        seen = self._detect(roi, expected, prior)
        confidence = self._confidence.of(seen)

        sure, enough = settings.tracking_above, settings.hidden_below
        if self._hidden_s is not None:
            sure = enough = max(sure, REAPPEARS_ABOVE)
        searches = self._search_is_due() and (confidence < sure or self._covered_s > 0)
        if searches and (found := self._search(roi, expected, seen)):
            seen, confidence = found, max(self._confidence.of(found), sure)
            state = self._follow(roi, hint, seen, confidence, jumped=True)
        elif confidence >= enough and not (self._hidden_s and self._distractors.near(seen.pose)):
            state = self._follow(roi, hint, seen, confidence, jumped=self._hidden_s is not None)
        else:
            state = self._coast(roi, hint, expected)
        if settings.search and self._hidden_s is None:
            self._recovery.check(seen, self._motion.speed_px_s > MOVING_BOXES_S * expected.size_px)
        else:
            self._recovery.reset()
        self._frames += 1
        self._weak_frames = 0 if state is State.TRACKING else self._weak_frames + 1
        self._searches = self._searches if self._weak_frames else 0
        if settings.glance and state is State.TRACKING and self._is_steady(seen, confidence):
            self._fast_path = FastPath(seen, self._pose, confidence)
        return self._observation(confidence, state)

    def _expected(self, hint: Hint) -> RotatedBox:
        return self._pose.at(*self._motion.expected(hint)).scaled(hint.scale, hint.scale)

    def _start_again(self, roi: Roi, fresh: AppearanceModel, found: Candidate) -> Observation:
        self._appearance, self._pose = fresh, self._allowed(found.seen.pose, roi)
        fresh.restart(roi, self._pose, found.weights)
        seen = self._detect(roi, self._pose, PINNED)
        self._confidence, self._merge = ConfidenceModel(seen), MergeDetector(seen)
        self._motion = MotionModel(self._pose.x, self._pose.y)
        self._hidden_s, self._suspicion, self._covered_s = None, 0.0, 0.0
        return self._observation(1.0, State.TRACKING)

    def _observation(self, confidence: float, state: State) -> Observation:
        return Observation(self._pose.upright(CORNER_SHARE), clamp(confidence, 0.0, 1.0), state)

    def _is_steady(self, seen: Detection, confidence: float) -> bool:
        is_plain = (
            confidence > STEADY_ABOVE and not self._suspicion and self._motion.steadiness == 1
        )
        is_settled = max(map(abs, self._fitter.gaps(seen.outline))) < STEADY_GAP
        return is_plain and is_settled and self._fitter.fits_outline(seen.outline)

    def _follow_fast_path(
        self, fast_path: FastPath, roi: Roi, hint: Hint, expected: RotatedBox
    ) -> Observation:
        place = fast_path.locate(roi, expected)
        self._fast_path = fast_path if place and fast_path.may_repeat else None
        if place is None:
            return self._observation(0.0, self._coast(roi, hint, expected))
        place = self._motion.settled(hint, *place, expected.size_px)
        self._pose = self._allowed(expected.at(*place), roi)
        self._motion.follow(hint, self._pose.x, self._pose.y, expected.size_px, 0.0)
        return self._observation(fast_path.confidence, State.TRACKING)

    def _window(self, expected: RotatedBox) -> Box | None:
        if self._fast_path:
            return self._fast_path.window(expected)
        searches = self._search_is_due() or self._recovery.is_due
        return None if searches else self._appearance.window(expected).upright()

    def _detect(self, roi: Roi, expected: RotatedBox, prior: Prior) -> Detection:
        return self._appearance.detect(roi, expected, prior, self._appearance.filter.weights)

    def _search_is_due(self) -> bool:
        is_due = self._hidden_s is not None or self._weak_frames % WEAK_FRAMES_PER_SEARCH == 1
        return is_due and self._settings.search

    def _search(self, roi: Roi, expected: RotatedBox, seen: Detection) -> Detection | None:
        appearance = self._appearance
        outline_trust = self._fitter.outline_trust * self._confidence.distinctness
        needed = self._settings.found_above
        if self._covered_s:  # part of the object is in hand, so this only looks for distractors
            needed = math.inf
        elif self._hidden_s is None:
            needed = max(needed, match_score(appearance, seen, outline_trust) + SEARCH_MARGIN)
        good = [
            candidate
            for candidate in search(appearance, roi, expected, self._searches, outline_trust)
            if candidate.score >= DISTRACTOR_SHARE * self._settings.found_above
            and not self._distractors.rejects(candidate.seen, expected)
            and candidate.score >= needed
        ]
        self._searches += 1
        if not good:
            return None
        best = good[0]
        is_smaller = best.seen.pose.size_px < SLIVER_SHARE * expected.size_px
        is_near = max(map(abs, expected.offset(best.seen.pose))) < EMERGING_OFFSET
        if self._hidden_s and self._hidden_s < self._settings.coast_s and is_smaller and is_near:
            # It is emerging about where it was expected, and not all of it shows yet.
            return seen if self._confidence.of(seen) > self._settings.hidden_below else None
        appearance.restart(roi, best.seen.pose, best.weights)
        self._motion.forget()
        found = self._detect(roi, best.seen.pose, PINNED)
        self._confidence.expect_no_more_than(found)
        return found

    def _follow(
        self, roi: Roi, hint: Hint, seen: Detection, confidence: float, jumped: bool
    ) -> State:
        settings, appearance = self._settings, self._appearance
        self._merge.update(seen, hint.dt_s)
        cut_off = _is_cut_off(seen.pose, roi)
        looks_covered = self._is_covered(seen, confidence) and not cut_off
        self._covered_s = self._covered_s + hint.dt_s if looks_covered else 0.0
        covered = looks_covered and self._covered_s < MAX_COVERED_S
        sureness = ramp(confidence, settings.hidden_below, settings.tracking_above)
        trust = 0.0 if covered else WEAK_TRUST + (1 - WEAK_TRUST) * sureness
        self._confidence.learn(seen, trust)
        merging = self._merge.has_merged * ramp(self._confidence.distinctness, *MERGE_DISTINCTNESS)
        caution = merging * self._motion.steadiness

        is_plain = self._plainness > PLAIN_ABOVE
        trusts_blobs = is_plain or merging * self._fitter.outline_trust > MERGED_ABOVE
        on_scenery = trusts_blobs and self._merge.blobs.on_scenery
        room = self._merge.blobs.room if trusts_blobs else UNBOUNDED
        resizing = 0.0 if on_scenery else trust * (1 - caution * (1 - MERGED_RESIZING))
        change = appearance.templates.change(seen.template, seen.pose)
        pose, outward_pull = self._fitter.fit(seen, change, resizing, caution, room)
        if cut_off:  # the edge's pixels are repeated outwards, which looks like growth
            most_w, most_h = max(seen.pose.w, self._first.w), max(seen.pose.h, self._first.h)
            pose = pose._replace(w=min(pose.w, most_w), h=min(pose.h, most_h))
        place = self._motion.settled(hint, pose.x, pose.y, pose.size_px)
        pose = self._allowed(pose.at(*place), roi)
        if trust:
            boost = min(1 + BOOST_PER_PULL * outward_pull, MAX_BOOST)
            learning = trust * (1 - caution * (1 - MERGED_LEARNING)) * settings.learning
            appearance.learn(seen, pose, learning, boost)
        is_due = self._frames % FRAMES_PER_REFIT == 0 and not covered and caution < 0.5
        if is_due and not self._fitter.fits_outline(seen.outline):
            better = refit(appearance, roi, seen, self._frames // FRAMES_PER_REFIT, is_plain)
            if better:
                pose, jumped = self._allowed(better, roi), True
                appearance.restart(roi, pose, appearance.filter.weights)

        self._pose, self._hidden_s = pose, None
        self._suspicion = 1.0 if covered else merging
        if jumped:
            self._motion.jump(pose.x, pose.y)
        else:
            expected = pose.at(*self._motion.expected(hint))
            self._motion.follow(hint, pose.x, pose.y, pose.size_px, self._suspicion)
            # Scenery in the object's colours both hides it and adds to it.
            if self._suspicion * self._motion.steadiness > 0.5 and not on_scenery:
                self._motion.correct(*self._fitter.slip_px(seen, expected))
        if covered:
            self._distractors.note_covered()
        elif confidence > COVERED_BELOW:
            self._distractors.note_clear()
        return State.OCCLUDED if covered or sureness < 1 else State.TRACKING

    @property
    def _plainness(self) -> float:
        """From 0 to 1, how well the object's colours show its extent."""
        return min(self._fitter.outline_trust, self._confidence.distinctness)

    def _is_covered(self, seen: Detection, confidence: float) -> bool:
        """Whether part of the object has gone, which only a clear outline and course can show."""
        can_tell = min(self._plainness, self._motion.steadiness) > 0.5
        return can_tell and confidence < COVERED_BELOW and self._fitter.lacks_a_part(seen.outline)

    def _coast(self, roi: Roi, hint: Hint, expected: RotatedBox) -> State:
        self._hidden_s, self._suspicion = (self._hidden_s or 0.0) + hint.dt_s, 0.0
        self._covered_s = 0.0
        self._distractors.note_hidden()
        coasted = self._hidden_s / self._settings.coast_s
        self._motion.coast(hint, coasted, roi.width_px, roi.height_px)
        self._pose = self._allowed(expected, roi)
        return State.OCCLUDED if coasted < 1 else State.LOST

    def _allowed(self, pose: RotatedBox, roi: Roi) -> RotatedBox:
        """Centred in the picture, of a sensible size, and changed only as the settings permit."""
        settings, first = self._settings, self._first
        longest_px = float(max(roi.width_px, roi.height_px))
        return RotatedBox(
            clamp(pose.x, 0.0, float(roi.width_px)),
            clamp(pose.y, 0.0, float(roi.height_px)),
            clamp(pose.w, min(first.w, MIN_SIDE_PX), longest_px) if settings.resize else first.w,
            clamp(pose.h, min(first.h, MIN_SIDE_PX), longest_px) if settings.resize else first.h,
            pose.angle_rad if settings.rotate and settings.resize else 0.0,
        )
