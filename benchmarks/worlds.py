"""The figures and the picture in docs/measurements/worlds.md, but for the carry-over.

    python benchmarks/worlds.py speed
    python benchmarks/worlds.py outlines
    python benchmarks/worlds.py frames FOLDER && python benchmarks/worlds.py detect FOLDER
    python benchmarks/worlds.py picture docs/images/worlds.jpg

`detect` needs torch, timm and transformers.
"""

import argparse
import json
import math
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

import slewbench
from slewbench.engine.world import World
from slewbench.scenarios.loader import BUNDLED, load
from slewbench.sim.render.sensor import Sensor
from slewbench.sim.truth import Aim
from slewbench.sim.world.colours import COLOURS
from slewbench.tracker.core.types import STILL, overlaps

FOCAL_PX = 1505.5
FRAMES_OF_EACH = 24


def photograph(scenario, keys, t_s, seed):
    """Aimed at the object."""
    setup = load(scenario, overrides=keys, seed=seed)
    scene, sensor = World(setup, aimed=False).scene, Sensor(setup.truth.camera, seed)
    aim = Aim(scene.shoot(t_s, Aim(scene.first_bearing_deg, STILL)).truth.car_deg, STILL)
    shot = scene.shoot(t_s, aim)
    return sensor.picture(shot, 0, sensor.whole), shot.truth.box


def crossing(range_m, heading_rad, length_m, z_m=0.0):
    end = [length_m * math.cos(heading_rad), range_m + length_m * math.sin(heading_rad), z_m]
    return [[0.0, range_m, z_m], end]


def speed(folder):
    import trimesh
    from PIL import Image

    ring = trimesh.creation.torus(1, 0.4, major_sections=100, minor_sections=100)
    paint = Image.fromarray(np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype="u1"))
    ring.visual = trimesh.visual.TextureVisuals(ring.vertices[:, :2] * 0.3 + 0.5, image=paint)
    ring.export(file := str(folder / "ring.glb"))
    cases = {
        "car": {"car.random": True},
        "person": {"person.random": True},
        "drone": {"drone.random": True},
        "20 people": {"person.random": True, "scene.lookalikes": [{"random": True}] * 19},
        "20 people, all in view": {
            "person.waypoints_m": [[-3.0, 30.0], [9.0, 32.0]],
            "scene.lookalikes": [
                {"waypoints_m": [[i * 0.5 - 6, 25 + i % 7 * 3], [6 + i * 0.3, 40 - i % 5 * 3]]}
                for i in range(19)
            ],
        },
        "20,000 triangles": {"model": {"file": file, "random": True, "length_m": 1.0, "up": "z"}},
    }
    took_s = dict.fromkeys(cases, 0.0)
    for seed in range(3):  # in turn, so that a busy machine slows all alike; the first warms up
        for name, keys in cases.items():
            began_s = time.process_time()
            slewbench.run(None, overrides=keys | {"duration_s": 6.0 if seed else 0.2}, seed=seed)
            took_s[name] += (time.process_time() - began_s) * bool(seed)
    for name, each_s in took_s.items():
        print(
            f"{name:24}{each_s / 0.6:6.2f} ms a frame{each_s / took_s['car']:6.2f} of the car's"
            f"{12 / each_s:6.1f} times real time"
        )


def outlines(folder):
    """How far each side of the true box is from the outermost pixel that the object touches."""
    worlds, rng = [], np.random.default_rng(7)
    for level in 0, 255:
        cv2.imwrite(file := str(folder / f"{level}.png"), np.full((4, 4), level, np.uint8))
        worlds.append({"scene": {"floor": file, "backdrop": file}})
    camera = {"rig.camera": {"noise_levels": 0.0, "exposure_s": 0.0, "readout_s": 0.0}}
    for kind, size_m, own in (
        ("person", 1.75, {}),
        ("drone", 0.6, {}),
        ("car", 4.5, {"body": "saloon"}),
        ("model", 11.0, {"file": str(BUNDLED / "aircraft.obj")}),
    ):
        gaps_px = []
        for seed in range(25):
            range_m = size_m * FOCAL_PX / rng.uniform(40, 200)
            # So high that it casts no shadow, and level with the camera but for a tenth.
            path_m = crossing(
                range_m, rng.uniform(0, math.tau), 5.0, 60.0 - 0.1 * range_m * (range_m < 200)
            )
            keys = camera | {kind: own | {"waypoints_m": path_m}, "truth.camera.height_m": 60.0}
            t_s = rng.uniform(0, 2)
            (dark, box), (light, _) = (photograph(None, keys | w, t_s, seed) for w in worlds)
            rows, columns = np.nonzero((light.astype(int) - dark)[..., 1] < 250)
            drawn = np.array([columns.min(), rows.min(), columns.max(), rows.max()]) + 0.5
            sides = (box.x, box.y, box.x + box.w, box.y + box.h)
            gaps_px += np.maximum(np.abs(drawn - sides) - 0.5, 0).tolist()
        print(
            f"{kind:8}{np.mean(np.less_equal(gaps_px, 0.5)):.0%} within 0.5 px",
            f"worst {max(gaps_px):.2f}",
        )


def frames(folder):
    """People 80 pixels tall and cars 100 to 250 long, facing any way, on any ground."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, boxes = np.random.default_rng(2026), {}
    for seed in range(100, 100 + FRAMES_OF_EACH):
        scene = {"backdrop": "sky", "clutter": 20}
        scene["floor"] = str(rng.choice(["meadow", "paving", "dirt", "asphalt"]))
        car = {"length_m": 4.5, "colour": str(rng.choice(list(COLOURS)))}
        for kind, own, range_m in (
            ("person", {"height_m": 1.75}, 1.75 * FOCAL_PX / 80),
            ("car", car, 4.5 * FOCAL_PX / rng.uniform(100, 250)),
        ):
            keys = {kind: own | {"waypoints_m": crossing(range_m, rng.uniform(0, math.tau), 3.0)}}
            keys |= {"scene": scene, "rig.camera.height_m": rng.uniform(1.2, 6)}
            image, boxes[f"{kind}-{seed}.png"] = photograph(None, keys, rng.uniform(0, 2), seed)
            cv2.imwrite(str(folder / f"{kind}-{seed}.png"), image)
    (folder / "boxes.json").write_text(json.dumps(boxes))


def detect(folder):
    """Found means the right label, at a score of 0.8 or more, overlapping by half or more."""
    sys.path.append(str(Path(__file__).parent.parent / "docs" / "examples"))
    from detr import Detr

    boxes, detector = json.loads((folder / "boxes.json").read_text()), Detr()
    for kind in "person", "car":
        detector.label, missed = detector.model.config.label2id[kind], []
        for name in (names := [name for name in boxes if name.startswith(kind)]):
            found = np.reshape(detector(cv2.imread(str(folder / name))), (-1, 5))[:, :4]
            if not (overlaps(found, np.array([boxes[name]])) >= 0.5).any():
                missed.append(name)
        print(f"{kind}: {len(names) - len(missed)} of {len(names)}", *missed, flush=True)


def picture(file):
    tiles = []
    for scenario, t_s, hfov_deg in (
        ("walker", 6.5, 22.0),
        ("crowd", 5.0, 24.0),
        ("woods", 3.0, 24.0),
        ("car-approach", 7.0, 24.0),
        ("drone-trees", 1.0, 12.0),
        ("aircraft", 9.0, 2.5),
        ("dusk", 4.0, 20.0),
        ("thermal-walkers", 3.5, 21.0),
        ("thermal-drone", 7.0, 12.0),
    ):
        image, _ = photograph(f"field-{scenario}", {"rig.camera.hfov_deg": hfov_deg}, t_s, 1)
        image = image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
        tiles.append(cv2.resize(image, (360, 270), interpolation=cv2.INTER_AREA))
    sheet = np.vstack([np.hstack(tiles[first : first + 3]) for first in (0, 3, 6)])
    cv2.imwrite(str(file), sheet, [cv2.IMWRITE_JPEG_QUALITY, 72])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "outlines", "frames", "detect", "picture"])
    parser.add_argument("path", type=Path, nargs="?")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        globals()[options.part](options.path or Path(scratch))
