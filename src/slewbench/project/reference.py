"""The reference of every key, drawn from the JSON Schemas so that it cannot go stale."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from slewbench.project.schema import (
    MODELS,
    PLUG_INS,
    PROTOCOL_OPTIONS,
    Schema,
    json_schema,
    schema_text,
)
from slewbench.reports.output import write_whole
from slewbench.scenarios.repeat_command import inline_toml
from slewbench.scenarios.schema import METRICS
from slewbench.tracker.core.errors import InputError, suggest

_MARK = "<!-- Written by `slewbench schema --docs docs`. Edit the settings' descriptions. -->"
_INTRODUCTION = """\
Scenario, rig and baseline files are TOML, and an unknown key is an error. `[[name]]` is a list of
tables. On the command line a scenario's key is `--set car.speed_m_s=1`, and a rig's is
`--set rig.camera.fps=30`.

For completion and checking in an editor that uses Taplo, begin a file with
`#:schema path/to/scenario.json`. The schemas are in [schemas/](../schemas/), and
`slewbench schema scenario`, `rig` or `baseline` prints one.
`slewbench init --schemas` sets this up in a new project."""
_WORDS = {
    "string": "text",
    "integer": "whole number",
    "boolean": "true or false",
    "object": "table",
}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def document(kind: str) -> str:
    if kind.lower() not in (*MODELS, "reference"):
        raise InputError(f"There is no schema '{kind}'. {suggest(kind, [*MODELS, 'reference'])}")
    return reference_text() if kind.lower() == "reference" else schema_text(kind.lower())


def write_docs(folder: Path) -> list[Path]:
    page = folder / "reference" / "settings.md"
    if page.exists() and _MARK.encode() not in page.read_bytes():
        raise InputError(f"{page}: was not written by this command. Move it, or change --docs.")
    texts = {folder / "schemas" / f"{kind}.json": schema_text(kind) for kind in MODELS}
    texts[page] = reference_text()
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, text)
    return list(texts)


def reference_text() -> str:
    blocks = ["# Settings and metrics", _MARK, _INTRODUCTION]
    scenario, rig, baseline = map(json_schema, MODELS)
    blocks += ["## Scenario", *_Tables(scenario, {"Rig": "a rig file"}).of(scenario)]
    blocks += ["## Rig", *_Tables(rig).of(rig)]
    for kind, known in PLUG_INS.items():
        blocks += [f"## {kind.capitalize()}s", f"These go beside `name` in `[{kind}]`."]
        for name, each in known.items():
            settings = rig["definitions"][each.settings.__name__]
            settings["properties"].pop("name", None)
            blocks += [f"### `{name}`", f"{each.summary[0].upper()}{each.summary[1:]}."]
            blocks += _Tables(rig).of(settings, kind)
    blocks += ["## Protocols", "These go in `[turntable.options]`."]
    for name, options in PROTOCOL_OPTIONS.items():
        blocks += [f"### `{name}`", *_Tables(rig).of(rig["definitions"][options.__name__])]
    rows = [
        (
            f"`{name}`",
            m.unit,
            "higher" if m.higher_is_better else "lower",
            f"{m.floor:g}",
            m.meaning,
        )
        for name, m in METRICS.items()
    ]
    blocks += [
        "## Metrics",
        "`[expect]` gives any of them a `min`, a `max` or both. A suite never takes a change "
        "within the floor for a regression.",
        _table(("Metric", "Unit", "Better", "Floor", "Meaning"), rows),
    ]
    blocks += ["## Baseline", *_Tables(baseline).of(baseline)]
    return "\n\n".join(blocks) + "\n"


class _Tables:
    """A table for each model in a schema. One that appears again is only referred to."""

    def __init__(self, schema: Schema, described: dict[str, str] | None = None) -> None:
        self._definitions = schema["definitions"]
        self._described = dict(described or {})

    def of(self, model: Schema, path: str = "") -> Iterator[str]:
        rows, children = [], []
        for key, field in model["properties"].items():
            place = f"{path}.{key}".lstrip(".")
            kinds = []
            for name, heading, inner in self._models_in(field, place):
                if name not in self._described:
                    self._described[name] = heading
                    children.append((heading, self._definitions[name], inner))
                is_here = self._described[name] == heading
                kinds.append(heading if is_here else f"{heading}, as {self._described[name]}")
            default = field.get("default")
            shown = "" if default in (None, {}, [], "") else f"`{inline_toml(default)}`"
            if key in model.get("required", ()):
                shown = "required"
            kind = " or ".join(kinds) or self._kind(field)
            rows.append((f"`{key}`", kind, shown, field.get("description", "")))
        if rows:
            yield _table(("Key", "Takes", "Default", "Meaning"), rows)
        for heading, child, place in children:
            yield f"### {heading}"
            yield from self.of(child, place)

    def _models_in(self, field: Schema, place: str) -> Iterator[tuple[str, str, str]]:
        """The name, heading and path of each table that a key holds."""
        items, named = field.get("items"), field.get("additionalProperties")
        for holder, form, path in (
            (field, "`[{}]`", place),
            (items, "`[[{}]]`", place),
            (named, "`[{}]`", f"{place}.NAME"),
        ):
            choices = _choices(holder) if isinstance(holder, dict) else []
            for choice in choices:
                name = choice.get("$ref", "").rpartition("/")[2]
                keys = self._definitions.get(name, {}).get("properties")
                if keys is not None:
                    tags = [
                        f"`{k} = {inline_toml(v['const'])}`"
                        for k, v in keys.items()
                        if "const" in v
                    ]
                    tag = f" with {tags[0]}" if len(choices) > 1 and tags else ""
                    yield name, form.format(path) + tag, path

    def _kind(self, field: Schema) -> str:
        field = self._definitions[field["$ref"].rpartition("/")[2]] if "$ref" in field else field
        if len(choices := _choices(field)) > 1:
            return ", or ".join(map(self._kind, choices))
        if "enum" in field or "const" in field:
            words = field.get("enum") or [field["const"]]
            return ", ".join(f"`{inline_toml(word)}`" for word in words)
        if field.get("type") == "array":
            items = field.get("items", {})
            if isinstance(items, list):
                return f"[{'; '.join(map(self._kind, items))}]"
            count = (
                field.get("maxItems") if field.get("minItems") == field.get("maxItems") else None
            )
            return f"{count} × {self._kind(items)}" if count else f"list of {self._kind(items)}"
        bounds = [
            f"{sign} {field[key]:.10g}"
            for key, sign in _BOUNDS.items()
            if abs(field.get(key, math.inf)) < 1e10
        ]
        word = str(field.get("type", "any"))
        return f"{_WORDS.get(word, word)} {', '.join(bounds)}".strip()


def _choices(field: Schema) -> list[Schema]:
    return list(field.get("anyOf") or field.get("oneOf") or [field])


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join(
        "| " + " | ".join(c.replace("|", r"\|") for c in line) + " |" for line in lines
    )
