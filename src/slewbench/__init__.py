"""A hardware-in-the-loop simulator and test bench for pan-tilt tracking cameras."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from slewbench.bench.accepting import accept as accept
    from slewbench.bench.calibrating import calibrate as calibrate
    from slewbench.bench.checking import check as check
    from slewbench.campaigns.suite import suite as suite
    from slewbench.campaigns.sweep import sweep as sweep
    from slewbench.evaluating import evaluate as evaluate
    from slewbench.exporting import export as export
    from slewbench.failures.explain import explain as explain
    from slewbench.failures.falsify import falsify as falsify
    from slewbench.hw.driver import Driver as Driver
    from slewbench.hw.driver import Restarted as Restarted
    from slewbench.plugins import create_controller as create_controller
    from slewbench.plugins import create_tracker as create_tracker
    from slewbench.replaying.rerun import replay as replay
    from slewbench.replaying.to_scenario import to_scenario as to_scenario
    from slewbench.reports.comparison import compare as compare
    from slewbench.running import run as run
    from slewbench.scribe import Result as Result
    from slewbench.tracker.errors import InputError as InputError
    from slewbench.tracker.errors import PluginFault as PluginFault
    from slewbench.tracker.errors import RigFault as RigFault
    from slewbench.tracker.interfaces import Situation as Situation
    from slewbench.tracker.types import Abilities as Abilities
    from slewbench.tracker.types import AxisReading as AxisReading
    from slewbench.tracker.types import Box as Box
    from slewbench.tracker.types import Hint as Hint
    from slewbench.tracker.types import Observation as Observation
    from slewbench.tracker.types import Reading as Reading
    from slewbench.tracker.types import State as State
    from slewbench.tracking import track as track
    from slewbench.tuning.tune import tune as tune

# Names load on first use, so that `slewbench --help` imports none of the heavy libraries.
_HOMES = {
    "bench.accepting": ("accept",),
    "bench.calibrating": ("calibrate",),
    "bench.checking": ("check",),
    "evaluating": ("evaluate",),
    "exporting": ("export",),
    "campaigns.suite": ("suite",),
    "campaigns.sweep": ("sweep",),
    "failures.explain": ("explain",),
    "failures.falsify": ("falsify",),
    "plugins": ("create_controller", "create_tracker"),
    "replaying.rerun": ("replay",),
    "replaying.to_scenario": ("to_scenario",),
    "reports.comparison": ("compare",),
    "running": ("run",),
    "hw.driver": ("Driver", "Restarted"),
    "scribe": ("Result",),
    "tracker.errors": ("InputError", "PluginFault", "RigFault"),
    "tracker.interfaces": ("Situation",),
    "tracker.types": ("Abilities", "AxisReading", "Box", "Hint", "Observation", "Reading", "State"),
    "tracking": ("track",),
    "tuning.tune": ("tune",),
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"slewbench.{module}"), name)
    raise AttributeError(f"module 'slewbench' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
