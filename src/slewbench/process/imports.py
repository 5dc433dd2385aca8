"""Importing libraries cheaply, or not at all."""

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

_NO_SPINNING = {
    "OPENBLAS_THREAD_TIMEOUT": "4",  # 2^4 cycles, which is its least
    "OPENCV_THREAD_POOL_ACTIVE_WAIT_WORKER": "0",
    "OPENCV_THREAD_POOL_ACTIVE_WAIT_MAIN": "0",
}


def rest_idle_threads() -> None:
    """Have the threads of libraries not yet imported sleep while they have no work.

    They would spin after loading and after each call, and so keep other cores busy for nothing.
    """
    for name, value in _NO_SPINNING.items():
        os.environ.setdefault(name, value)


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Their objects live as long as the process, so searching them for garbage only wastes time:
    while they load, in the middle of a run, and at exit. Load no plug-in here, as what it leaves
    open would never be closed."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def when_imported(name: str, action: Callable[[ModuleType], None]) -> None:
    """Act on a package as soon as anyone has imported it, without importing it ourselves."""

    class Watcher:
        def find_spec(self, wanted: str, *_: object) -> ModuleSpec | None:
            if wanted != name or not (spec := PathFinder.find_spec(name)) or not spec.loader:
                return None
            load = spec.loader.exec_module

            def load_and_act(module: ModuleType) -> None:
                load(module)
                action(module)

            spec.loader.exec_module = load_and_act  # type: ignore[method-assign]
            return spec

    if name in sys.modules:
        action(sys.modules[name])
    else:
        sys.meta_path.insert(0, Watcher())
