"""Who is to answer a run's frames, where its caller chose in place of the rig file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from slewbench.engine.connect import Plan
from slewbench.hw.settings.rig import Rig
from slewbench.plugins.registry import TRACKERS, Plugin, PluginKind, warm_up
from slewbench.scenarios.loader import Setup, load
from slewbench.sim.ideal_tracker import IdealTracker
from slewbench.sim.rng import stream
from slewbench.tracker.core.errors import InputError

PARTS = ("tracker", "controller", "detector")


class ChosenClient(NamedTuple):
    """Each of the three parts is a name, a class, an object, or None for the rig's own."""

    tracker: Any
    controller: Any
    detector: Any
    program: str | None
    lockstep: bool

    @property
    def flags(self) -> dict[str, Any]:
        """As far as a command line can say it."""
        given = {key: getattr(self, key) for key in PARTS}
        names = {key: each if isinstance(each, str) else None for key, each in given.items()}
        return {**names, "program": self.program, "lockstep": self.lockstep or None}

    def setup(
        self,
        scenario: str | Path | None,
        rig: str | Path | None,
        overrides: Mapping[str, Any],
        seed: int | None,
    ) -> Setup:
        """The files' settings, with these choices laid over them."""
        flags = self.flags
        keys: dict[str, Any] = {"rig.program.lockstep": flags["lockstep"]}
        if self.program is not None:
            keys |= {"rig.program.command": self.program, "rig.program.folder": "."}
        if self.detector is not None:
            keys["rig.detector.name"] = flags["detector"] or ""
        keys |= overrides
        setup = load(scenario, rig, keys, flags["tracker"], flags["controller"], seed)
        for key in (key for key in PARTS if setup.rig.program and getattr(self, key)):
            raise InputError(f"--{key} would not be used, as a program is. Remove one of them.")
        return setup

    def plugin(self, kind: PluginKind, rig: Rig, plan: Plan) -> Plugin:
        """The tracker or the controller, ready for its first frame."""
        given, choice = getattr(self, kind.word), getattr(rig, kind.word)
        if given is None or isinstance(given, str):
            made = kind.make(choice.name, choice.options, plan.setup.name_rig_key)
        else:  # the files' settings were meant for another
            made = kind.make(given, {})
        if isinstance(made.part, IdealTracker):
            if not plan.rendered:
                raise InputError("The ideal tracker needs a rendered scene. Choose another.")
            made.part.rng = stream(plan.setup.scenario.seed, "ideal tracker")
        elif kind is TRACKERS and not plan.in_lockstep:
            warm_up(made, rig.camera.sensor == "colour")
        return made
