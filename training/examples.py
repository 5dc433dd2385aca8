"""Make examples for the box network: its maps round a wrong box, and how that box is wrong.

    python training/examples.py figures|worlds random|tracker OUT COUNT SEED [PHOTOGRAPH ...]

The colour model and the background learn from the same wrong box, as they would in use. If they
learned from the true one, the network would read the answer from them.
"""

import math
import sys
from pathlib import Path

import cv2
import numpy as np
from figures import TEXTURE_PX, Video, clouds, dead_leaves, spread

import slewbench
from slewbench.sim.ideal_tracker import IdealSettings, IdealTracker
from slewbench.sim.world.colours import COLOURS
from slewbench.sim.world.settings import FLOORS
from slewbench.tracker.core.errors import InputError
from slewbench.tracker.core.pixels import Levels
from slewbench.tracker.core.types import Hint, overlaps
from slewbench.tracker.vision.fusion.background import Background
from slewbench.tracker.vision.fusion.evidence import Evidence, View
from slewbench.tracker.vision.fusion.geometry import Roi, RotatedBox
from slewbench.tracker.vision.fusion.settings import FusionSettings
from slewbench.tracker.vision.fusion.tracker import FusionTracker

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
from fusion_scenes import FAMILIES


class Writer:
    """Appends maps as bytes to OUT.maps, and labels as floats to OUT.labels."""

    def __init__(self, maps, labels):
        self.maps, self.labels, self.count = maps, labels, 0

    def add(self, maps, box, true, hidden, crowded):
        across, down = box.offset(true)
        half_w, half_h = (true.w / box.w - 1) / 2, (true.h / box.h - 1) / 2
        sides = half_w - across, half_w + across, half_h - down, half_h + down
        overlap = overlaps(np.array([box.upright()]), np.array([true.upright()]))[0]
        self.maps.write(np.clip(np.round(80 * maps), -127, 127).astype(np.int8).tobytes())
        self.labels.write(np.array([*sides, overlap, hidden, crowded], np.float32).tobytes())
        self.count += 1


class Follower:
    """Stands in for the tracker, with an error that changes slowly."""

    def __init__(self, rng, image, box):
        self.rng, self.levels = rng, Levels(image)
        self.last = RotatedBox.of(box)
        self.evidence = Evidence(Roi(image, None, self.levels), self.last)
        self.err()

    def err(self):
        rng = self.rng
        scale = spread(rng, 0.03, 0.25)
        self.error = np.r_[rng.normal(0, 0.7 * scale, 2), rng.normal(0, scale, 2)]
        self.error[2:] += rng.normal(0, 1.2 * scale)
        self.jitter, self.rate = spread(rng, 0.008, 0.05), spread(rng, 0.5, 8)
        self.astray = rng.random() < 0.15
        self.course = rng.normal(0, 0.4, 2) * self.astray

    def wrong(self, true):
        x, y, w, h = self.error + self.rng.normal(0, self.jitter, 4)
        return true.at(*true.point(x, y)).scaled(math.exp(w), math.exp(h))

    def cut(self, image, true):
        self.last = RotatedBox.of(true)
        self.evidence.background = Background(self.last)

    def follow(self, image, hint, true, hidden, crowded, writer, samples):
        if self.rng.random() < (0.15 if self.astray else 0.05):
            self.err()
        evidence, true = self.evidence, RotatedBox.of(true)
        self.error[:2] = np.clip(self.error[:2] + self.course, -1.2, 1.2)
        box = self.wrong(true)
        window = evidence.window(box.at(*box.point(*self.rng.normal(0, 0.05, 2))))
        self.levels.follow(image, window.upright())
        view = View.of(Roi(image, window.upright(), self.levels), window)
        evidence.background.advance(hint, self.last)
        evidence.background.compare(view.patch, window, box)
        for _ in range(samples):
            tried = self.wrong(true)
            writer.add(evidence.maps(view, tried), tried, true, hidden, crowded)
        evidence.background.learn(box)
        evidence.colours.learn(view.bins, view.box(box), self.rate * (1 - hidden) ** 2)
        self.last = true


class Tracker:
    """`fusion` itself, so that the network learns to undo the mistakes that it makes in use."""

    def __init__(self, rng, image, box):
        self.rng, self.astray_frames = rng, 0
        self.tracker = FusionTracker(FusionSettings(glance=False, search=False, learning=2.0))
        self.tracker.init(image, box)

    def wrong(self, box, scale):
        x, y, w, h = self.rng.normal(0, scale, 4) * (0.7, 0.7, 1, 1)
        both = self.rng.normal(0, scale)
        return box.at(*box.point(x, y)).scaled(math.exp(w + both), math.exp(h + both))

    def cut(self, image, true):
        box = self.wrong(RotatedBox.of(true), spread(self.rng, 0.03, 0.25))
        self.tracker.correct(image, box.upright(), True)
        self.tracker._track.appearance.background = Background(box)

    def follow(self, image, hint, true, hidden, crowded, writer, samples):
        rng, track = self.rng, self.tracker._track
        box = RotatedBox.of(self.tracker.update(image, hint).box)
        is_astray = overlaps(np.array([box.upright()]), np.array([true]))[0] < 0.3
        self.astray_frames = (self.astray_frames + 1) * is_astray
        window = track.appearance.window(box)
        view = View.of(Roi(image, window.upright(), track.levels), window)
        for _ in range(samples):
            tried = self.wrong(box, spread(rng, 0.01, 0.12))
            maps = track.appearance.maps(view, tried)
            writer.add(maps, tried, RotatedBox.of(true), hidden, crowded)
        if self.astray_frames > 8:
            self.tracker.correct(image, true, True)
        elif rng.random() < 0.06:
            self.tracker.correct(image, self.wrong(box, spread(rng, 0.04, 0.2)).upright(), False)


def figures(rng, writer, count, photographs, stand_in):
    textures = [make(rng) for _ in range(100) for make in (dead_leaves, clouds)]
    for _ in range(150 * bool(photographs)):
        picture = cv2.imread(rng.choice(photographs))
        side_px = int(min(picture.shape[:2]) * rng.uniform(0.5, 1))
        top, left = (rng.integers(side - side_px + 1) for side in picture.shape[:2])
        cut = picture[top : top + side_px, left : left + side_px]
        textures.append(cv2.resize(cut, (TEXTURE_PX,) * 2, interpolation=cv2.INTER_AREA))
    while writer.count < count:
        video = Video(rng, textures)
        shot = video.shoot()
        follower = stand_in(rng, shot.image, shot.box)
        if rng.random() < 0.8:
            video.cut()
            follower.cut(*video.shoot()[:2])
        for _ in range(6):
            shot = video.shoot(rng.uniform(1, 2))
            hint = Hint(0.04, tuple(np.add(shot.shift_px, rng.normal(0, 0.3, 2)).tolist()))
            follower.follow(shot.image, hint, *shot[1:4], writer, 2)


class Collector(IdealTracker):
    """Keeps the head on the object, and takes examples on the way."""

    __module__ = IdealTracker.__module__  # a plug-in is never given the truth

    def __init__(self, rng, writer, stand_in):
        super().__init__(IdealSettings())
        self._chance, self._writer, self._stand_in = rng, writer, stand_in

    def init(self, image, box):
        super().init(image, box)
        self._follower = self._stand_in(self._chance, image, self._box)

    def window(self, hint=None):
        box = RotatedBox.of(self._box)
        return box.at(box.x + hint.shift_px[0], box.y + hint.shift_px[1]).scaled(5, 5).upright()

    def update(self, image, hint=None):
        truth, follower = self.truth, self._follower
        if truth.box is not None and min(truth.box.clipped(*image.shape[1::-1])[2:]) > 3:
            boxes = [
                each.box for each in truth.objects if each and each.box and each.box != truth.box
            ]
            crowded = max(overlaps(np.array(boxes), np.array([truth.box]))) if boxes else 0.0
            hidden = 1 - truth.visible_fraction
            follower.follow(
                image,
                hint,
                truth.box,
                hidden,
                1.5 * crowded,
                self._writer,
                1 + 2 * (hidden + crowded > 0.05),
            )
        return super().update(image, hint)


def world(rng):
    """A random scene, which is none of the bundled ones."""
    u = rng.uniform
    kind = rng.choice(("toy", "person", "drone", "saloon"), p=(0.66, 0.18, 0.08, 0.08))
    if kind == "toy":
        keys = FAMILIES[
            rng.choice(("drive", "drive", "drive", "occlusion", "lookalike", "lookalike"))
        ](rng)
        if rng.random() < 0.5:
            keys["car.colour"] = str(rng.choice(("red", *COLOURS)))
        if "car.random" in keys and rng.random() < 0.7:
            keys["scene.occluders"] = [
                {
                    "position_m": [x, 3.5],
                    "size_m": [u(0.05, 0.3), 0.1, 1.0],
                    "colour": str(rng.choice((keys["car.colour"], rng.choice(list(COLOURS))))),
                }
                for x in u(-2.5, 2.5, 7).tolist()
            ]
    else:
        table = "car" if kind == "saloon" else kind
        range_m, step_m, speed_m_s = {
            "person": (30, 3, 1.5),
            "drone": (15, 2, 2),
            "car": (70, 15, 7),
        }[table]

        def path():
            places = np.cumsum(rng.normal(0, step_m, (5, 2)), axis=0) * (1, 0.7) + (0, range_m)
            return [
                [x, max(y, range_m / 2), u(0.5, 4) * (kind == "drone")] for x, y in places.tolist()
            ]

        keys = {
            f"{table}.waypoints_m": path(),
            f"{table}.speed_m_s": speed_m_s * u(0.5, 1.3),
            "scene.clutter": int(u(0, 60)),
            "scene.lookalikes": [{"waypoints_m": path()} for _ in range(rng.poisson(1))],
            "scene.sun_deg": [u(-180, 180), u(15, 70)],
            "scene.shade": u(0, 0.5) * int(rng.integers(2)),
            "scene.floor": str(rng.choice((*FLOORS, "meadow", "dirt", "paving"))),
            "rig.camera.hfov_deg": u(20, 50),
            "rig.camera.height_m": u(0.04, 0.3) * range_m,
            "rig.camera.defocus_px": u(0, 2.5),
        }
        for axis in ("yaw", "pitch"):
            keys[f"rig.turntable.{axis}"] = {"max_rate_deg_s": 40.0, "range_deg": [-70.0, 70.0]}
        if kind == "saloon":
            keys["car.body"] = str(rng.choice(("saloon", "hatchback", "van")))
            keys |= {"scene.backdrop": "sky", "car.colour": str(rng.choice(list(COLOURS)))}
    if rng.random() < 0.15:
        keys |= {"rig.camera.sensor": "thermal", "rig.camera.thermal.noise_k": u(0.03, 0.1)}
        if kind == "toy":
            keys["car.heat"] = spread(rng, 0.08, 1)
    fps = float(rng.choice((8, 12, 16)))
    return keys | {"rig.camera.fps": fps, "duration_s": 90 / fps}


def worlds(rng, writer, count, _, stand_in):
    while writer.count < count:
        try:
            tracker = Collector(rng, writer, stand_in)
            seed = int(rng.integers(10**6, 10**7))
            result = slewbench.run(None, tracker=tracker, seed=seed, overrides=world(rng))
            if result.error:
                print(result.error, file=sys.stderr)
        except InputError as error:  # as when the object starts out of sight
            print(error, file=sys.stderr)


if __name__ == "__main__":
    source, follower, out, count, seed, *photographs = sys.argv[1:]
    cv2.setNumThreads(1)
    with Path(f"{out}.maps").open("wb") as maps, Path(f"{out}.labels").open("wb") as labels:
        make = {"figures": figures, "worlds": worlds}[source]
        make(
            np.random.default_rng(int(seed)),
            Writer(maps, labels),
            int(count),
            photographs,
            {"random": Follower, "tracker": Tracker}[follower],
        )
