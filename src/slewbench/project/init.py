"""A starter project that passes as written."""

import json
import re
import shlex
import tempfile
from contextlib import chdir
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit

from slewbench.campaigns.suite.suite import suite
from slewbench.project.schema import schema_text
from slewbench.tracker.core.errors import Fault, InputError

_TEMPLATES = Path(__file__).with_name("starter")
_WORKFLOW = ".github/workflows/slewbench.yml"
_FILES = {
    "scenarios/first-drive.toml": "first-drive.toml",
    "rig.toml": "rig.toml",
    "my_tracker.py": "my_tracker.py",
    "pytest.ini": "pytest-settings.ini",
    _WORKFLOW: "workflow.yml",
}
_BASELINE = "scenarios/baseline.toml"
_SCHEMAS = {"scenarios/first-drive.toml": "scenario", "rig.toml": "rig"}
_OTHER_PYTEST_SETTINGS = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_SOURCE = re.compile(
    r"(git\+)?(https|ssh)://[\w.~/@:+%#=&?-]+|[\w./+-]+\.(whl|tar\.gz)|\.\.?/[\w./-]*"
)
_SUITE = "slewbench suite scenarios --rig rig.toml"


def write_project(
    folder: Path,
    source: str | None = None,
    jobs: int | None = None,
    progress: bool = False,
    program: bool = False,
    schemas: bool = False,
) -> list[str]:
    """Write the files, replacing none. Returns what to tell the user.

    With `program`, the example is a program of its own and not a tracker.
    """
    source = _checked(source) if source is not None else _own_source()
    texts = {name: _template(template) for name, template in _FILES.items()}
    if program:
        del texts["my_tracker.py"]
        texts["follow.py"] = _template("follow.py")
        texts["rig.toml"] = texts["rig.toml"].partition("# Both are named")[0] + _template(
            "program.toml"
        )
    for name, kind in _SCHEMAS.items() if schemas else ():
        texts[f"schemas/{kind}.json"] = schema_text(kind)
        texts[name] = f"#:schema {'../' * name.count('/')}schemas/{kind}.json\n{texts[name]}"
    names = [*texts, _BASELINE]
    if any((folder / name).exists() for name in _OTHER_PYTEST_SETTINGS):
        names.remove("pytest.ini")  # it would take precedence over them
    _refuse_clashes(folder, names)
    with tempfile.TemporaryDirectory() as draft, chdir(draft):  # a failure leaves nothing behind
        for name, text in texts.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text.replace("@SOURCE@", source), encoding="utf-8")
        result = suite(
            "scenarios", update_baseline=True, rig="rig.toml", jobs=jobs, progress=progress
        )
        if not result.passed:
            raise Fault(f"The starter project fails here: {result.cases[0].findings[0].text}")
        contents = {name: Path(name).read_bytes() for name in names}
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    lines = [f"Wrote {folder / name}" for name in names]
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("/runs/\n__pycache__/\n", encoding="utf-8")
    lines += ["", "Try:", *([] if folder == Path() else [f"  cd {shlex.quote(str(folder))}"])]
    lines += ["  slewbench run scenarios/first-drive.toml --rig rig.toml", f"  {_SUITE}"]
    if not source:
        lines += ["", f"CI must know where to get slewbench: set SLEWBENCH_SOURCE in {_WORKFLOW}."]
    return lines


def _template(name: str) -> str:
    return (_TEMPLATES / name).read_text(encoding="utf-8")


def _refuse_clashes(folder: Path, names: list[str]) -> None:
    for name in names:
        path = folder / name
        blocking = [each for each in path.parents if each.exists() and not each.is_dir()]
        if path.exists() or path.is_symlink() or blocking:
            raise InputError(
                f"{blocking[0] if blocking else path}: is already there, so nothing was written. "
                "Give init a new folder, and copy what you need from it."
            )
    if others := sorted((folder / "scenarios").glob("*.toml")):
        raise InputError(
            f"{others[0]}: this folder has scenarios already. Give init a new one, "
            f"or make a baseline for these: {_SUITE} --update-baseline"
        )


def _checked(source: str) -> str:
    """A bare name would install whatever a stranger had published under it."""
    if not _SOURCE.fullmatch(source) or _has_secret(source):
        raise InputError(
            "--source: give a Git address as pip takes it (git+https://HOST/PATH), a wheel's "
            "address, or a path in the repository such as ./vendor/slewbench, with no password."
        )
    return source


def _has_secret(url: str) -> bool:
    parts = urlsplit(url)
    return parts.password is not None or parts.username not in (None, "git")


def _own_source() -> str:
    """Where pip got this copy, if CI could get it there too."""
    origin = json.loads(distribution("slewbench").read_text("direct_url.json") or "{}")
    url = str(origin.get("url", ""))
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    is_public = "://" in url and "?" not in url and _SOURCE.fullmatch(url)
    return url if is_public and not _has_secret(url) else ""
