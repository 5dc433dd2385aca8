"""The wheel holds every file of the package, and runs outside the checkout with no display."""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
FOLDERS = ("tracker", "hw", "sim", "scenarios", "reports")


def tracked_files():
    listed = subprocess.check_output(["git", "ls-files", "src", *FOLDERS], cwd=CHECKOUT, text=True)
    return {
        name.removeprefix("src/") if name.startswith("src/") else f"slewbench/{name}"
        for name in listed.splitlines()
        if not (CHECKOUT / name).is_symlink()
    }


def main():
    pip = [sys.executable, "-m", "pip", "--quiet"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # From the git URL, so that it is the commit that gets built and not stray files.
        subprocess.run(
            [*pip, "wheel", "--no-deps", f"git+{CHECKOUT.as_uri()}"], cwd=folder, check=True
        )
        [wheel] = folder.glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            if missing := tracked_files() - set(archive.namelist()):
                sys.exit(f"Left out of the wheel; see pyproject.toml: {sorted(missing)}")
        subprocess.run(
            [*pip, "install", "--no-deps", "--target", "site", wheel], cwd=folder, check=True
        )
        bare = {key: value for key, value in os.environ.items() if "DISPLAY" not in key}
        bare["PYTHONPATH"] = str(folder / "site")
        inside = "import slewbench.sim, os; assert slewbench.sim.__file__.startswith(os.getcwd())"
        subprocess.run([sys.executable, "-c", inside], cwd=folder.resolve(), env=bare, check=True)
        subprocess.run(
            [folder / "site/bin/slewbench", "run", "figure-eight"], cwd=folder, env=bare, check=True
        )


if __name__ == "__main__":
    main()
