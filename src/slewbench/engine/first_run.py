"""Compiling on two processors, when a run finds that its kernels are not in the cache.

Numba compiles one kernel at a time. So while this process compiles the renderer, another builds
the rig's tracker and controller, and leaves their kernels in the cache.
"""

import queue
from contextlib import suppress

from numba.core import event

from slewbench.engine.connect import Plan
from slewbench.hw.settings.rig import Rig
from slewbench.process.child import Child
from slewbench.process.load import processors
from slewbench.process.progress import NumbaEvents, heartbeat
from slewbench.scenarios.loader import Setup
from slewbench.tracker.core import jit

POLL_S, PATIENCE_S = 0.1, 60.0


def planned(setup: Setup) -> Plan:
    helpers: list[Child] = []

    def start_helper() -> None:
        if processors() > 1 and not (jit.uncached or setup.rig.program):
            helpers.append(Child("slewbench.plugins.precompile", 1))
            helpers[0].send(_request(setup.rig))

    try:
        with event.install_listener("numba:compile", NumbaEvents(start_helper)):
            plan = Plan(setup)
        if helpers and plan.world:
            plan.world.draw_aside(0.0)
            _wait_for(helpers[0])
        return plan
    finally:
        for helper in helpers:
            helper.end(0)


def _request(rig: Rig) -> tuple[object, ...]:
    choices = [(each.name, each.options) for each in (rig.tracker, rig.controller)]
    return *choices, rig.camera.sensor == "colour"


def _wait_for(helper: Child) -> None:
    """Whatever it fails to compile is compiled here, when it is needed."""
    for _ in range(round(PATIENCE_S / POLL_S)):
        heartbeat.get()(0.0)
        with suppress(queue.Empty):
            helper.inbox.get(timeout=POLL_S)
            return
