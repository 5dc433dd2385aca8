"""The whole headless loop against a full-frame colour cv2.warpPerspective, on one core.

Usage: python benchmarks/loop_speed.py
"""

import statistics
import tempfile
import time

import cv2
import numpy as np

import slewbench

SEEDS = range(9001, 9006)


class WholeFrames:
    """Declares no window, as a tracker in OpenCV's convention does not."""

    def __init__(self):
        self._inner = slewbench.create_tracker("fast-meanshift")
        self.init, self.update = self._inner.init, self._inner.update


def warp_ms():
    image = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    homography = np.array([[1.01, 0.02, 3], [-0.01, 0.99, 2], [1e-5, 2e-5, 1]])
    began_s = time.thread_time()
    for _ in range(300):
        cv2.warpPerspective(image, homography, (640, 480))
    return 1000 * (time.thread_time() - began_s) / 300


def loop_ms(tracker, controller, seed, clutter=10):
    """Everything that `run` does: set-up, the record on disk and scoring too."""
    with tempfile.TemporaryDirectory() as folder:
        drive = {"car.random": True, "scene.clutter": clutter}
        parts = {"tracker": tracker, "controller": controller}
        began_s = time.thread_time()
        result = slewbench.run(overrides=drive, seed=seed, out=folder, report=False, **parts)
        return 1000 * (time.thread_time() - began_s) / result.timing.frames


def main():
    cv2.setNumThreads(1)
    print("| Loop | ms a frame | warp, ms | warps a frame | real time |\n|---|---|---|---|---|")
    for label, tracker, controller, clutter in (
        ("`fast-meanshift`, `pd`, no clutter", "fast-meanshift", "pd", 0),
        ("`fast-meanshift`, `pd`", "fast-meanshift", "pd", 10),
        ("the same, whole frames drawn", WholeFrames, "pd", 10),
        ("the defaults", None, None, 10),
        ("`ideal`", "ideal", None, 10),
    ):
        loop_ms(tracker, controller, 0)
        pairs = [(loop_ms(tracker, controller, seed, clutter), warp_ms()) for seed in SEEDS]
        loop, warp = map(statistics.median, zip(*pairs, strict=True))
        print(f"| {label} | {loop:.2f} | {warp:.2f} | {loop / warp:.2f} | {20 / loop:.0f}× |")


if __name__ == "__main__":
    main()
