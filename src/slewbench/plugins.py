"""Trackers and controllers by name: built in, `file.py:Name`, `module:Name` or an entry point."""

import importlib
import importlib.util
import inspect
import sys
import zlib
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, cast

from slewbench import built_in
from slewbench.adapters import ForeignController, ForeignTracker, guarded
from slewbench.built_in import BuiltIn
from slewbench.hw.rig import DEFAULT_CONTROLLER, DEFAULT_TRACKER
from slewbench.sim.ideal import IdealTracker
from slewbench.tracker.errors import InputError, suggest
from slewbench.tracker.interfaces import Controller, Tracker
from slewbench.tracker.settings import KeyPath, dotted, parse


class Made(NamedTuple):
    part: Any
    name: str
    options: dict[str, Any]
    """With every default filled in, where those are known."""


class Kind(NamedTuple):
    word: str
    built_in: Mapping[str, BuiltIn]
    methods: tuple[str, ...]
    adapt: Callable[[str, Any], Any]

    def installed(self) -> dict[str, str]:
        """Entry points, as name and `module:Name`."""
        return {each.name: each.value for each in entry_points(group=f"slewbench.{self.word}s")}

    def make(
        self, wanted: Any, options: Mapping[str, Any], name_key: Callable[[KeyPath], str] = dotted
    ) -> Made:
        """`wanted` is a name, a class or factory, or an object that is ready."""
        if isinstance(wanted, str) and (known := self.built_in.get(wanted.lower())):
            table = {key.lower(): value for key, value in options.items()}
            settings = parse(known.settings, table, lambda path: name_key((self.word, *path)))
            return Made(
                known.build(settings), wanted.lower(), settings.model_dump(exclude_none=True)
            )
        where = name_key((self.word, "name"))
        if isinstance(wanted, str):
            name, found = wanted, self._find(wanted, where)
        else:
            name, found = getattr(wanted, "__name__", type(wanted).__name__), wanted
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
        return Made(found if ours else self.adapt(name, found), name, dict(options))

    def _find(self, name: str, where: str) -> Any:
        place, _, attribute = (name if ":" in name else self.installed().get(name, "")).rpartition(
            ":"
        )
        if not place:
            raise InputError(
                f"{where}: there is no {self.word} '{name}'. "
                f"{suggest(name, [*self.built_in, *self.installed()])} Your own is file.py:Name."
            )
        found: Any = (
            _load_file(Path(place), where) if place.endswith(".py") else _import(place, where)
        )
        for part in attribute.split("."):
            if not hasattr(found, part):
                public = [each for each in dir(found) if not each.startswith("_")]
                raise InputError(
                    f"{where}: {place} has no '{part}'. {suggest(part, public[:2000]):.300}"
                )
            found = getattr(found, part)
        return found

    def _construct(self, name: str, factory: Any, options: Mapping[str, Any], where: str) -> Any:
        if getattr(factory, "__module__", "").startswith("cv2"):
            factory = getattr(
                factory, "create", factory
            )  # OpenCV's constructors leave a null object
        try:
            inspect.signature(factory).bind(**options)
        except TypeError as error:
            raise InputError(f"{where}: {name} {error}. Match the keys to its arguments.") from None
        except ValueError:  # compiled, so it has no signature to check
            pass
        return guarded(f"The {self.word} {name}", factory, **options)


def _load_file(path: Path, where: str) -> ModuleType:
    if not path.is_file():
        raise InputError(f"{where}: there is no file {path}. Check the name and the folder.")
    path = path.resolve()
    # A name of its own, so that a user's tracker.py cannot shadow, or be shadowed by, another.
    name = f"slewbench_plugin_{zlib.crc32(bytes(path)):08x}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    _also_import_from(path.parent)
    guarded(f"Loading {path.name}", spec.loader.exec_module, module)
    return module


def _import(name: str, where: str) -> ModuleType:
    _also_import_from(Path.cwd())
    package = name.partition(".")[0]
    if not package.isidentifier() or importlib.util.find_spec(package) is None:
        raise InputError(
            f"{where}: there is no module '{package}'. Install it, or give file.py:Name."
        )
    return cast("ModuleType", guarded(f"Importing {name}", importlib.import_module, name))


def _also_import_from(folder: Path) -> None:
    """Last on the path, so that nothing there can replace an installed library."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


TRACKERS = Kind("tracker", built_in.TRACKERS, ("init", "update"), ForeignTracker)
CONTROLLERS = Kind("controller", built_in.CONTROLLERS, ("update",), ForeignController)


def create_tracker(name: Any = DEFAULT_TRACKER, /, **settings: Any) -> Tracker:
    """A tracker to call yourself: `init(image, box)`, then `update(image)` on each frame."""
    return for_pixels_alone(TRACKERS.make(name, settings))


def for_pixels_alone(made: Made) -> Tracker:
    if isinstance(made.part, IdealTracker):
        raise InputError("The ideal tracker needs the simulator's truth. Choose another tracker.")
    return cast("Tracker", made.part)


def create_controller(name: Any = DEFAULT_CONTROLLER, /, **settings: Any) -> Controller:
    """A controller to call, or to wrap in one of your own."""
    return cast("Controller", CONTROLLERS.make(name, settings).part)
