"""The trackers and controllers that ship with slewbench."""

from collections.abc import Callable
from typing import Any, NamedTuple

from slewbench.sim.ideal import IdealSettings, IdealTracker
from slewbench.tracker.fusion.settings import FusionSettings
from slewbench.tracker.fusion.tracker import FusionTracker
from slewbench.tracker.meanshift import FastMeanShiftSettings, MeanShiftSettings, MeanShiftTracker
from slewbench.tracker.pd import PdController, PdSettings
from slewbench.tracker.settings import Settings


class BuiltIn(NamedTuple):
    build: Callable[[Any], Any]
    settings: type[Settings]
    summary: str


TRACKERS = {
    "fusion": BuiltIn(
        FusionTracker,
        FusionSettings,
        "correlation filter, colour and remembered views; follows size, and finds a lost object",
    ),
    "fast-meanshift": BuiltIn(
        MeanShiftTracker,
        FastMeanShiftSettings,
        "over-relaxed mean shift with prediction and template matching (Sun 2012)",
    ),
    "meanshift": BuiltIn(MeanShiftTracker, MeanShiftSettings, "standard mean shift"),
    "ideal": BuiltIn(IdealTracker, IdealSettings, "the true box plus noise; simulation only"),
}

CONTROLLERS = {
    "pd": BuiltIn(PdController, PdSettings, "PD with feed-forward from the predicted bearing"),
}
