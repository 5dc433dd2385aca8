"""Trackers and controllers by name: built in, `file.py:Name`, `module:Name` or an entry point."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from slewbench.hw.settings.rig import DEFAULT_CONTROLLER, DEFAULT_TRACKER
from slewbench.plugins import built_in
from slewbench.plugins.adapters import ForeignController, ForeignTracker
from slewbench.plugins.built_in import BuiltIn
from slewbench.plugins.loading import find, guarded, name_of
from slewbench.plugins.networks import NetworkError
from slewbench.sim.ideal_tracker import IdealTracker
from slewbench.tracker.core.errors import InputError
from slewbench.tracker.core.interfaces import Controller, Tracker
from slewbench.tracker.core.settings import KeyPath, dotted, parse
from slewbench.tracker.core.types import Hint
from slewbench.tracker.vision.networks.models import Network


class Plugin(NamedTuple):
    """A tracker or controller that has been built."""

    part: Any
    name: str
    options: dict[str, Any]
    """With every default filled in, where those are known."""

    @property
    def network(self) -> str:
        """The kind and checksums of the tracking network that it uses, if any."""
        network = getattr(self.part, "network", None)
        return network.identity if isinstance(network, Network) else ""


class PluginKind(NamedTuple):
    """Builds the trackers, or the controllers, that users name."""

    word: str
    built_in: Mapping[str, BuiltIn]
    methods: tuple[str, ...]
    adapt: Callable[[str, Any], Any]

    def make(
        self, wanted: Any, options: Mapping[str, Any], name_key: Callable[[KeyPath], str] = dotted
    ) -> Plugin:
        """`wanted` is a name, a class or factory, or an object that is ready."""
        if isinstance(wanted, str) and (known := self.built_in.get(wanted.lower())):
            table = {key.lower(): value for key, value in options.items()}
            settings = parse(known.settings, table, lambda path: name_key((self.word, *path)))
            try:
                part = known.build(settings)
            except NetworkError as error:
                raise InputError(f"{name_key((self.word, 'network'))}: {error}") from None
            return Plugin(part, wanted.lower(), settings.model_dump(exclude_none=True))
        where = name_key((self.word, "name"))
        name = name_of(wanted)
        found = find(self.word, name, self.built_in, where) if isinstance(wanted, str) else wanted
        if inspect.isclass(found) or (callable(found) and not hasattr(found, "update")):
            found = self._construct(name, found, options, name_key((self.word,)))
        elif options:
            raise InputError(f"{where}: {name} is already built, so remove {min(options)}.")
        for method in self.methods:
            if not callable(getattr(found, method, None)):
                raise InputError(
                    f"{where}: {name} has no {method} method. "
                    f"A {self.word} needs {' and '.join(self.methods)}."
                )
        ours = type(found).__module__.startswith("slewbench.")
        return Plugin(found if ours else self.adapt(name, found), name, dict(options))

    def _construct(self, name: str, factory: Any, options: Mapping[str, Any], where: str) -> Any:
        if inspect.isclass(factory) and factory.__module__.startswith("cv2"):
            factory = getattr(factory, "create", factory)  # its constructor leaves a null object
        try:
            inspect.signature(factory).bind(**options)
        except TypeError as error:
            raise InputError(f"{where}: {name} {error}. Match the keys to its arguments.") from None
        except ValueError:  # compiled, so it has no signature to check
            pass
        return guarded(f"The {self.word} {name}", factory, **options)


TRACKERS = PluginKind(
    "tracker", built_in.TRACKERS | built_in.OPENCV_TRACKERS, ("init", "update"), ForeignTracker
)
CONTROLLERS = PluginKind("controller", built_in.CONTROLLERS, ("update",), ForeignController)


def create_tracker(name: Any = DEFAULT_TRACKER, /, **settings: Any) -> Tracker:
    """A tracker to call yourself: `init(image, box)`, then `update(image)` on each frame."""
    return for_pixels_alone(TRACKERS.make(name, settings))


def warm_up(tracker: Plugin, colour: bool) -> None:
    """Have a built-in tracker compile its kernels, through a loss too, before anything moves."""
    if tracker.name in built_in.TRACKERS:
        blank = np.full((120, 160, 3) if colour else (120, 160), 90, np.uint8)
        image = blank.copy()
        image[40:80, 60:100] = np.random.default_rng(0).integers(0, 256, image[:40, :40].shape)
        tracker.part.init(image, (60, 40, 40, 40))
        for frame in (*[image] * 10, *[blank] * 20, *[image] * 10):
            tracker.part.update(frame, Hint(0.02))


def for_pixels_alone(made: Plugin) -> Tracker:
    if isinstance(made.part, IdealTracker):
        raise InputError("The ideal tracker needs the simulator's truth. Choose another tracker.")
    return cast("Tracker", made.part)


def create_controller(name: Any = DEFAULT_CONTROLLER, /, **settings: Any) -> Controller:
    """A controller to call, or to wrap in one of your own."""
    return cast("Controller", CONTROLLERS.make(name, settings).part)
