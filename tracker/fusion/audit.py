"""Undoing drift: when the object looks as it did at first, fit the operator's own box to it."""

from slewbench.tracker.fusion.appearance import PINNED, Appearance, Prior, Sighting
from slewbench.tracker.fusion.closeup import align, close_up, no_mismatch, signature
from slewbench.tracker.fusion.excerpt import Excerpt
from slewbench.tracker.fusion.pose import Pose
from slewbench.tracker.types import clamp

AUDIT_LIKENESS = 0.55
AUDIT_MARGIN = 0.12
"""The fitted box must match the first look this much better than the tracked one does."""
MAX_OFFSET = 0.7
"""In boxes. Anything further is another object."""
STEP_HURDLES = (0.6, 0.8, 0.9)
"""The share of the likeness that a fit must have reached to be worth each further step."""
STRETCH_GAIN = 1.3
MAX_STEP = 0.15
NEARBY = Prior(0.7, 0.5)


def audit(
    appearance: Appearance, excerpt: Excerpt, seen: Sighting, number: int, is_plain: bool
) -> Pose | None:
    """A better pose than the sighting's, if there is one. Audits take turns at sizes to try.

    `is_plain` says that the object's colours show its extent.
    """
    tracked, first = seen.pose, appearance.views.album[0]
    if number % 4 == 3:
        first = first.mirrored()
    wanted = signature(first.view)
    zoom = tracked.size_px / first.pose.size_px
    if number % 3:
        zoom *= 1.0 if number % 3 == 1 else (0.8, 1.25)[number // 3 % 2]
        angle_rad = tracked.angle_rad
    else:
        zoom, angle_rad = clamp(1.0, zoom / 1.6, zoom * 1.6), 0.0
    like = Pose(tracked.x, tracked.y, zoom * first.pose.w, zoom * first.pose.h, angle_rad)
    found = appearance.look(excerpt, like, NEARBY, first.weights)
    pose, view = found.pose, found.view
    for hurdle in STEP_HURDLES:
        if wanted @ signature(view) < hurdle * AUDIT_LIKENESS:
            return None
        x, y, *rest = align(first.view, view, pose, no_mismatch(), MAX_STEP)
        w, h, turn_rad = (STRETCH_GAIN * share for share in rest)
        pose = Pose(
            *pose.point(x, y), pose.w * (1 + w), pose.h * (1 + h), pose.angle_rad + turn_rad
        )
        view = close_up(excerpt, pose)
    needed = max(AUDIT_LIKENESS, float(wanted @ signature(seen.view)) + AUDIT_MARGIN)
    is_near = max(map(abs, tracked.offset(pose))) < MAX_OFFSET
    if not is_near or wanted @ signature(view) <= needed:
        return None
    if is_plain:  # one part of an object that has turned can look as all of it did at first
        outline = appearance.look(excerpt, pose, PINNED, appearance.filter.weights).outline
        if outline.misfit > seen.outline.misfit:
            return None
    return pose
