import linecache
import runpy
import sys
import types

import pytest

from slewbench.tracker.core import jit

SOURCE = "from slewbench.tracker.core.jit import kernel\n@kernel\ndef twice(x): return 2 * x\n"


@pytest.fixture
def load(write, monkeypatch):
    """Gives a kernel afresh, as a new process would have it."""
    monkeypatch.setattr("numba.core.config.CACHE_DIR", "")
    path = write("kernels.py", SOURCE)
    return lambda: runpy.run_path(str(path), run_name=jit.__name__ + "_example")["twice"]


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("nbi", lambda data: data[:40]),
        ("nbc", lambda data: b""),
        ("nbc", lambda data: data[:300] + bytes(200) + data[500:]),
    ],
    ids=["index cut short", "code empty", "code zeroed"],
)
def test_a_damaged_cache_is_made_again(load, tmp_path, suffix, damage):
    load()(1)
    [file] = tmp_path.glob(f"__pycache__/*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    for hits in (0, 1):
        twice = load()
        assert (twice(21), len(twice.stats.cache_hits)) == (42, hits)


def test_a_kernel_runs_with_nowhere_to_keep_it(load, write, monkeypatch):
    blocked = write("__pycache__", "A file in the way stops even the superuser.")
    for name in ("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(blocked))
    monkeypatch.setattr(jit, "uncached", [])
    assert (load()(21), jit.uncached) == (42, ["twice"])


def test_a_change_to_an_imported_file_of_ours_is_seen(load, write, monkeypatch):
    constants = types.ModuleType("slewbench.constants")
    monkeypatch.setitem(sys.modules, constants.__name__, constants)
    write("kernels.py", "from slewbench.constants import N\n" + SOURCE.replace("2 *", "N *"))
    for constants.N in 2, 3:
        constants.__file__ = write("constants.py", f"N = {constants.N}\n")
        linecache.clearcache()
        jit._imports_checksum.cache_clear()
        assert load()(1) == constants.N
