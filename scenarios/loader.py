"""From files and options to one validated set-up.

Precedence, lowest first: defaults, the rig file, the scenario's `[rig]` and `[truth]`, overrides.
A scenario may come from a stranger, so it cannot open a port or a camera, or load code.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from slewbench.hw.rig import SIM, Choice, Rig
from slewbench.scenarios.layers import (
    CHOICES,
    Layer,
    Table,
    merged,
    name_key,
    override_layer,
    read_layer,
)
from slewbench.scenarios.schema import Scenario
from slewbench.sim.footage import Clip
from slewbench.sim.world.settings import BACKDROPS, FLOORS
from slewbench.tracker.errors import InputError, suggest
from slewbench.tracker.settings import KeyPath, parse
from slewbench.tracker.types import STILL

BUNDLED = Path(__file__).with_name("bundled")
MAX_SIGHT_DEG = 85.0
"""The panorama has no pixels straight up or down."""
CONNECTIONS = (("camera", "source"), ("turntable", "port"))
_HOST_ONLY = (
    *CONNECTIONS,
    ("turntable", "protocol"),
    ("turntable", "baud"),
    ("camera", "size_px"),
)
CODE = (*((kind, "name") for kind in CHOICES), ("turntable", "protocol"))
_BUILT_IN = {"floor": FLOORS, "backdrop": BACKDROPS}


class Setup(NamedTuple):
    name: str
    scenario: Scenario
    rig: Rig
    """What the host believes."""
    truth: Rig
    """What the simulator does."""
    truth_table: Table
    """The keys in which the two differ."""
    rig_layers: Sequence[Layer]
    truth_layers: Sequence[Layer]
    notes: Sequence[str]

    def name_truth_key(self, path: KeyPath) -> str:
        return name_key(self.truth_layers, path)

    def name_rig_key(self, path: KeyPath) -> str:
        return name_key(self.rig_layers, path)


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.toml"))


def find_scenario(scenario: str | Path) -> Path:
    path = Path(scenario)
    if not path.is_file() and str(scenario).lower() in bundled_names():
        return BUNDLED / f"{str(scenario).lower()}.toml"
    if not path.is_file():
        raise InputError(
            f"{scenario}: not a file, and not a bundled scenario. "
            + suggest(str(scenario), [*bundled_names(), *map(str, path.parent.glob("*.toml"))])
        )
    return path


def load(
    scenario: str | Path | None,
    rig: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    tracker: str | None = None,
    controller: str | None = None,
    seed: int | None = None,
) -> Setup:
    """Without a scenario, the rig's camera must be physical, or the overrides must give a car."""
    path, layers = _layers(scenario, _typed_layers(overrides, tracker, controller, seed))
    own = layers[0]

    table = {key: value for key, value in merged(layers).items() if key not in ("rig", "truth")}
    _refuse_misplaced(table, layers)
    parsed = parse(Scenario, {"title": path.stem} | table, partial(name_key, layers))

    rig_layers = _rig_layers(rig, layers)
    truth_layers = [layer.under("truth") for layer in layers]
    _refuse_host_keys(truth_layers)
    notes = _dropped([own.under("rig"), *truth_layers], _physical_parts(merged(rig_layers)))
    _refuse_text_for_plug_ins(merged(rig_layers), own.under("rig"))
    if _physical_parts(merged(rig_layers)):
        notes += _dropped([own.under("rig")], ("host", "loss"))
        if parsed.safe_stop:
            notes.append("safe_stop is not used: with a physical part, a stop is always an error.")
            parsed = parsed.model_copy(update={"safe_stop": None})
    rig_layers = [*_footage_rate(parsed), *rig_layers]
    belief = parse(Rig, merged(rig_layers), partial(name_key, rig_layers))
    both = [*rig_layers, *truth_layers]
    truth = parse(Rig, merged(both), partial(name_key, both))
    if belief.camera.source == SIM:
        _refuse_seeing_the_pole(truth, both)
        if parsed.car is None and parsed.scene.footage is None:
            raise InputError(
                "There is nothing to follow. Name a scenario, as in `slewbench run figure-eight`, "
                "or a rig file with a physical camera.source."
                if scenario is None
                else f"{own.source}: there is nothing to follow. Add [car] with waypoints_m = "
                "[[x, y], ...], or scene.footage."
            )
    return Setup(path.stem, parsed, belief, truth, merged(truth_layers), rig_layers, both, notes)


def scenario_table(
    scenario: str | Path,
    overrides: Mapping[str, Any],
    tracker: str | None,
    controller: str | None,
    seed: int | None,
) -> Table:
    """Only the keys that a scenario and options set, as one file would hold them."""
    return merged(_layers(scenario, _typed_layers(overrides, tracker, controller, seed))[1])


def _layers(scenario: str | Path | None, typed: Sequence[Layer]) -> tuple[Path, list[Layer]]:
    path = Path("live") if scenario is None else find_scenario(scenario)
    own = Layer("the command line", {}) if scenario is None else read_layer(path)
    _refuse_reaching_out(own)
    _anchor_files(own, path.parent)
    for layer in typed:
        _anchor_files(layer, Path())
    return path, [own, *typed]


def _physical_parts(rig: Table) -> list[str]:
    return [
        part
        for part, key in CONNECTIONS
        if isinstance(rig.get(part), dict) and str(rig[part].get(key, SIM)).strip().lower() != SIM
    ]


def _dropped(layers: Sequence[Layer], tables: Sequence[str]) -> list[str]:
    """Remove tables that must not reach a physical rig, and say so."""
    return [
        f"{layer.name((table,))} is not used, as the rig is physical."
        for table in tables
        for layer in layers
        if layer.table.pop(table, None)
    ]


def _refuse_text_for_plug_ins(rig: Table, scenario_rig: Layer) -> None:
    """A user's own code may take text for a file to load, so a scenario gives it numbers only."""
    for kind in CHOICES:
        chosen = rig.get(kind)
        if isinstance(chosen, dict) and ":" in str(chosen.get("name")):
            for key, value in scenario_rig.under(kind).table.items():
                if (
                    key != "name"
                    and chosen.get(key) == value
                    and not isinstance(value, int | float)
                ):
                    raise InputError(
                        f"{scenario_rig.name((kind, key))}: a scenario cannot give your own code "
                        "anything but numbers. Move the key to the rig file, or to --set."
                    )


def load_tracker(rig: str | Path | None, overrides: Mapping[str, Any], name: str | None) -> Choice:
    """The tracker that a rig file and options choose, for use without a scenario."""
    for key in overrides:
        if not key.lower().startswith("rig.tracker."):
            raise InputError(f"--set {key}: only the tracker's keys apply, as rig.tracker.beta=2")
    layers = _rig_layers(rig, _typed_layers(overrides, name))
    return parse(Rig, merged(layers), partial(name_key, layers)).tracker


def _typed_layers(
    overrides: Mapping[str, Any] | None,
    tracker: str | None,
    controller: str | None = None,
    seed: int | None = None,
) -> list[Layer]:
    options = (
        ("--tracker", "rig.tracker.name", tracker),
        ("--controller", "rig.controller.name", controller),
        *(("--set", key, value) for key, value in (overrides or {}).items()),
        ("--seed", "seed", seed),
    )
    return [override_layer(*option) for option in options if option[2] is not None]


def _rig_layers(rig: str | Path | None, above: Sequence[Layer]) -> list[Layer]:
    layers = [Layer("the defaults", {key: {"name": getattr(Rig(), key).name} for key in CHOICES})]
    if rig is not None:
        layers.append(file := read_layer(Path(rig)))
        for table, key in CODE:  # a plug-in's file is found from the rig file's folder
            choice = file.under(table).table
            if isinstance(choice.get(key), str) and ".py:" in choice[key]:
                choice[key] = str(Path(rig).parent / choice[key])
    return [*layers, *(layer.under("rig") for layer in above)]


def _footage_rate(scenario: Scenario) -> list[Layer]:
    """Unless told otherwise, the camera takes one frame for each of the footage's."""
    if scenario.scene.footage is None:
        return []
    fps = scenario.scene.footage_fps or Clip(Path(scenario.scene.footage)).fps
    return [Layer("the footage", {"camera": {"fps": fps}})]


def file_keys(scenario: Table) -> Iterator[tuple[Table, KeyPath]]:
    """Each key of a scenario's table that names a file, with the table that holds it."""
    scene = scenario.get("scene")
    scene = scene if isinstance(scene, dict) else {}
    lookalikes = scene.get("lookalikes")
    places: list[tuple[Any, KeyPath]] = [(scenario.get("car"), ("car", "path_csv"))]
    places += [(scene, ("scene", key)) for key in ("floor", "backdrop", "footage")]
    for index, car in enumerate(lookalikes if isinstance(lookalikes, list | tuple) else ()):
        places.append((car, ("scene", "lookalikes", index, "path_csv")))
    for holder, path in places:
        value = holder.get(path[-1]) if isinstance(holder, dict) else None
        if isinstance(value, str) and value not in _BUILT_IN.get(str(path[-1]), ()):
            yield holder, path


def _anchor_files(layer: Layer, folder: Path) -> None:
    """Make file names absolute: a scenario's from its own folder, typed ones from the current."""
    for holder, path in file_keys(layer.table):
        key = str(path[-1])
        built_in, file = _BUILT_IN.get(key, ()), folder / holder[key].replace("\\", "/")
        if holder[key].lower() in built_in:
            holder[key] = holder[key].lower()
        elif file.exists():
            holder[key] = str(file.resolve())
        else:
            beside = (
                [entry.name for entry in file.parent.glob(f"*{file.suffix}")] if file.suffix else []
            )
            choices = [*beside[:20], *built_in]
            remedy = suggest(file.name, choices) if choices else "Check the name and the folder."
            raise InputError(f"{layer.name(path)}: there is no file {file}. {remedy}")


def _refuse_reaching_out(scenario: Layer) -> None:
    rig = scenario.under("rig")
    for path in CONNECTIONS:
        if rig.depth_of(path) == len(path):
            raise InputError(
                f"{rig.name(path)}: a scenario cannot open a port or a camera. "
                "Move the key to a rig file, and name that with --rig."
            )
    for table, key in CODE:
        if ":" in str(rig.under(table).table.get(key, "")):
            raise InputError(
                f"{rig.name((table, key))}: a scenario cannot load code. "
                "Name it on the command line, or in a rig file."
            )


def _refuse_misplaced(scenario: Table, layers: Sequence[Layer]) -> None:
    for key in scenario.keys() & Rig.model_fields.keys() - Scenario.model_fields.keys():
        raise InputError(f"{name_key(layers, (key,))}: belongs to the rig; write rig.{key}.")


def _refuse_host_keys(truth_layers: Sequence[Layer]) -> None:
    paths: list[KeyPath] = [*_HOST_ONLY, *((key,) for key in (*CHOICES, "loss", "host"))]
    for layer in truth_layers:
        for path in paths:
            if layer.depth_of(path) == len(path):
                raise InputError(
                    f"{layer.name(path)}: the host cannot be wrong about this; set it under rig."
                )


def _refuse_seeing_the_pole(truth: Rig, layers: Sequence[Layer]) -> None:
    lens = truth.camera.lens
    half_height_deg = lens.bearing(lens.width_px / 2, 0.0, STILL).pitch
    if max(map(abs, truth.turntable.pitch.range_deg)) + half_height_deg > MAX_SIGHT_DEG:
        raise InputError(
            f"{name_key(layers, ('turntable', 'pitch', 'range_deg'))}: the simulated camera sees "
            f"no more than {MAX_SIGHT_DEG:g}° up or down, and its picture reaches "
            f"{half_height_deg:.0f}° past the pitch. Narrow this range or camera.hfov_deg."
        )
