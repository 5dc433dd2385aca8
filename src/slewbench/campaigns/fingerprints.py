"""Short hashes that change when a scenario's meaning does, and not when its spelling does."""

import hashlib
import os
import shlex
from pathlib import Path
from typing import Any

from slewbench.campaigns.job import Job, digest
from slewbench.scenarios.files import file_keys, named_by, network_files
from slewbench.scenarios.layers import merged, read_layer
from slewbench.scenarios.loader import find_scenario
from slewbench.scenarios.schema import WORDS_ONLY
from slewbench.sim.world.path_csv import read_path


def of_scenario(scenario: str, **replaced: Any) -> str:
    """Of the keys that the file itself sets, so that a key added in a later release is no change.

    Comments, order, case and line endings do not count. The files that it names do.
    """
    path = find_scenario(scenario)
    table = {key: value for key, value in read_layer(path).table.items() if key not in WORDS_ONLY}
    table.pop("skip_unreported", None)  # it changes no metric
    table |= replaced
    for holder, keys in file_keys(table):
        key = str(keys[-1])
        file = path.parent / holder[key].replace("\\", "/")
        if key == "path_csv" and file.is_file():
            holder[key] = digest((read_path(file).round(6) + 0.0).tolist())
        else:
            holder[key] = _of_contents(file) if file.exists() else holder[key].lower()
    return digest(_plain(table))


def of_job(job: Job) -> dict[str, Any]:
    """The inputs that decide a job's outcome, as far as can be told without loading a plug-in."""
    setup = job.setup()
    named = file_keys(setup.scenario.model_dump())
    code = (setup.rig.tracker.name, setup.rig.controller.name, setup.rig.turntable.protocol)
    files = [Path(name.rpartition(":")[0]) for name in code]
    files = [file for file in files if file.suffix == ".py"]
    if (detector := setup.rig.detector) and ".py:" in (detector.name or ""):
        files.append(Path(str(detector.name).rpartition(":")[0]))
    if isinstance(folder := setup.rig.tracker.options.get("network"), str):
        files += network_files(Path(folder))
    if program := setup.rig.program:  # any word of its command may be a script or a binary
        words = (Path(program.folder, word) for word in shlex.split(program.command or ""))
        files += filter(os.path.isfile, words)
    return {
        "scenario": [job.scenario, of_scenario(job.scenario)],
        "rig": digest(_plain(merged(setup.rig_layers))),
        "options": job.key,
        "input files": [_of_contents(Path(holder[str(keys[-1])])) for holder, keys in named],
        "plug-in code": [_of_contents(file) for file in files],
    }


def _plain(value: Any) -> Any:
    """With 1 and 1.0 alike, and words in lower case."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value.lower() if isinstance(value, str) else value


def _of_contents(path: Path) -> str:
    if path.is_dir():  # footage as pictures: too many to read
        return digest(sorted(entry.name for entry in path.iterdir() if entry.name[0] != "."))
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        own = hashlib.file_digest(file, "sha256").hexdigest()[:20]
    others = [(path.parent / name).read_bytes() for name in named_by(path)]
    return hashlib.sha256(b"".join([own.encode(), *others])).hexdigest()[:20] if others else own
