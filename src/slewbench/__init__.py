"""A hardware-in-the-loop simulator and test bench for pan-tilt tracking cameras."""

import lazy_loader

from slewbench.process.imports import rest_idle_threads, when_imported

rest_idle_threads()

# The names in __init__.pyi load on first use, so `slewbench --help` imports no heavy library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

when_imported(
    "gymnasium",
    lambda gymnasium: gymnasium.register(
        "Slewbench-v0", "slewbench.clients.environment:Environment"
    ),
)
