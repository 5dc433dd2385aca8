"""The trackers and controllers that ship with slewbench."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from slewbench.plugins.networks import TrackingNetworkSettings, load_network
from slewbench.sim.ideal_tracker import IdealSettings, IdealTracker
from slewbench.tracker.control.pd import PdController, PdSettings
from slewbench.tracker.control.predictive import PredictiveController, PredictiveSettings
from slewbench.tracker.core.interfaces import Tracker
from slewbench.tracker.core.settings import Settings
from slewbench.tracker.vision.compressive.context import StcTracker
from slewbench.tracker.vision.compressive.settings import FctSettings, StcSettings, WeightedSettings
from slewbench.tracker.vision.compressive.tracker import CompressiveTracker
from slewbench.tracker.vision.fusion.settings import FusionSettings
from slewbench.tracker.vision.fusion.tracker import FusionTracker
from slewbench.tracker.vision.meanshift.tracker import (
    FastMeanShiftSettings,
    MeanShiftSettings,
    MeanShiftTracker,
)
from slewbench.tracker.vision.networks.alone import NetworkTracker
from slewbench.tracker.vision.networks.assisted import AssistedTracker
from slewbench.tracker.vision.opencv import OpenCvTracker, RandomisedSettings


class BuiltIn(NamedTuple):
    """How to build a part that ships with slewbench, and its line in `list`."""

    build: Callable[[Any], Any]
    settings: type[Settings]
    summary: str


class AssistedSettings(TrackingNetworkSettings, FusionSettings):
    """The settings of `fusion`."""


def _fusion(settings: AssistedSettings) -> Tracker:
    fusion = FusionTracker(settings)
    if settings.network is None:
        return fusion
    return AssistedTracker(fusion, load_network(settings.network), settings.resize)


TRACKERS = {
    "fusion": BuiltIn(
        _fusion,
        AssistedSettings,
        "correlation filter, colour and remembered views; follows size, and finds a lost object",
    ),
    "fast-meanshift": BuiltIn(
        MeanShiftTracker,
        FastMeanShiftSettings,
        "over-relaxed mean shift with prediction and template matching (Sun 2012)",
    ),
    "meanshift": BuiltIn(MeanShiftTracker, MeanShiftSettings, "standard mean shift"),
    "fct": BuiltIn(CompressiveTracker, FctSettings, "fast compressive tracking (Zhang 2014)"),
    "stc": BuiltIn(StcTracker, StcSettings, "spatio-temporal context (Zhang 2014)"),
    "weighted-ct": BuiltIn(
        CompressiveTracker, WeightedSettings, "weighted compressive tracking, backed by context"
    ),
    "network": BuiltIn(
        lambda settings: NetworkTracker(load_network(settings.network)),
        TrackingNetworkSettings,
        "LightFC or NanoTrack alone, from the folder in tracker.network",
    ),
    "ideal": BuiltIn(IdealTracker, IdealSettings, "the true box plus noise; simulation only"),
}

OPENCV_TRACKERS = {
    name: BuiltIn(partial(OpenCvTracker, maker), settings, summary)
    for name, maker, settings, summary in (
        ("mil", "TrackerMIL_create", RandomisedSettings, "OpenCV's MIL"),
        ("kcf", "TrackerKCF_create", Settings, "OpenCV's KCF; needs its contrib build"),
        ("csrt", "TrackerCSRT_create", Settings, "OpenCV's CSRT; likewise"),
        ("tld", "legacy.TrackerTLD_create", RandomisedSettings, "OpenCV's TLD; likewise"),
    )
}

CONTROLLERS = {
    "predictive": BuiltIn(
        PredictiveController,
        PredictiveSettings,
        "filters the bearing, and predicts across the delays and the backlash",
    ),
    "pd": BuiltIn(PdController, PdSettings, "PD with feed-forward from the predicted bearing"),
}
