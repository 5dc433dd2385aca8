"""`slewbench.export`: a simulated run as an annotated sequence in the OTB layout.

A headless run draws only what its tracker reads, so the frames are drawn again, from the run's
scenario and the head's true angles.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from slewbench.progress import compile_notice, progress_bar
from slewbench.reports import folder as names
from slewbench.reports.frames import Columns, read_frames
from slewbench.scenarios.loader import Setup, load
from slewbench.sim.camera import SimCamera
from slewbench.sim.footage import OTB_ANNOTATION, PICTURE_FOLDERS, otb_row
from slewbench.tracker.errors import InputError
from slewbench.tracker.pixels import MIN_BOX_PX
from slewbench.tracker.types import AXES, Bounds, Box, Image, YawPitch
from slewbench.world import World

MIN_VISIBLE_FRACTION = 0.1
"""A car with less of itself showing is marked absent."""


def export(
    run: str | Path,
    out: str | Path | Literal[True] = True,
    *,
    overwrite: bool = False,
    progress: bool = False,
) -> Path:
    """Write a run's frames as PNG files, with the car's true boxes. Returns the folder."""
    run = Path(run)
    frames = _recorded_frames(run)
    if out is not True and (Path(out) / names.FRAMES).exists():
        raise InputError(f"{out}: holds a run. Give --out another folder.")
    setup, count = load(run / names.SCENARIO, run / names.RIG), len(frames["t_s"])
    with compile_notice(progress), progress_bar(run.name, count, progress) as advance:
        world = World(setup)
        folder = names.result_folder(out, f"{run.resolve().name}-frames", overwrite)
        summary = {"format": 1, "run": str(run), "frames": count, "fps": setup.truth.camera.fps}
        names.write_whole(folder / names.SUMMARY, json.dumps(summary, indent=2) + "\n")
        pictures = folder / PICTURE_FOLDERS[0]
        pictures.mkdir(exist_ok=True)
        for old in pictures.glob("[0-9]" * 8 + ".png"):
            old.unlink()
        with (folder / OTB_ANNOTATION).open("w", 1, "utf-8") as annotation:
            for number, (image, box) in enumerate(_drawn_again(setup, world, frames), 1):
                (pictures / f"{number:08d}.png").write_bytes(cv2.imencode(".png", image)[1].data)
                annotation.write(otb_row(box))
                advance(number)
    return folder


def _recorded_frames(run: Path) -> Columns:
    for name in (names.FRAMES, names.SCENARIO, names.RIG):
        if not (run / name).is_file():
            raise InputError(f"{run}: has no {name}. Name a folder that `slewbench run` wrote.")
    try:
        frames = read_frames(run / names.FRAMES)
    except (ValueError, StopIteration):
        raise InputError(f"{run / names.FRAMES}: is damaged. Repeat the run.") from None
    needed = [frames[name] for name in ("frame", "t_s", "true_yaw_deg", "true_pitch_deg")]
    if not (len(frames["t_s"]) and np.isfinite(needed).all()):
        raise InputError(f"{run / names.FRAMES}: has no true angles. Export a simulated run.")
    return frames


def _drawn_again(setup: Setup, world: World, frames: Columns) -> Iterator[tuple[Image, Box | None]]:
    # A column is a strided view, which np.interp would copy at every call.
    times_s, *axes_deg = (
        frames[name].copy() for name in ("t_s", *(f"true_{axis}_deg" for axis in AXES))
    )

    def angles_at(t_s: float) -> YawPitch:
        return YawPitch(*(float(np.interp(t_s, times_s, angles_deg)) for angles_deg in axes_deg))

    camera = SimCamera(setup.truth.camera, world.scene, angles_at, setup.scenario.seed)
    size_px = setup.truth.camera.size_px
    previous, box = None, None
    for number, t_s in zip(frames["frame"].tolist(), times_s.tolist(), strict=True):
        truth, draw = camera.expose(int(number), t_s)
        image = draw(Bounds(0, 0, *size_px))
        # A frozen picture keeps the box of the moment that it shows.
        if previous is None or not np.array_equal(image, previous):
            box = truth.box.clipped(*size_px) if truth.box else None
            if box and (truth.visible_fraction < MIN_VISIBLE_FRACTION or min(box[2:]) < MIN_BOX_PX):
                box = None
        previous = image
        yield image, box
