"""The process that compiles a built-in tracker and controller for a first run."""

from contextlib import suppress

from slewbench.process.child import CLOSED, to_parent
from slewbench.process.imports import lasting_imports


def main() -> None:
    parent = to_parent(1)
    parent.exit_when_orphaned()
    with lasting_imports():
        from slewbench.plugins import built_in
        from slewbench.plugins.registry import CONTROLLERS, TRACKERS, warm_up
    if (request := parent.inbox.get()) is CLOSED:
        return
    (tracker, tracker_options), (controller, controller_options), colour = request
    with suppress(Exception):  # the run builds them too, and reports what is wrong
        if controller in built_in.CONTROLLERS:
            CONTROLLERS.make(controller, controller_options)
        if tracker in built_in.TRACKERS:
            warm_up(TRACKERS.make(tracker, tracker_options), colour)
    parent.close()
