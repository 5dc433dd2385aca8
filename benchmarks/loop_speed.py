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
DRIVE = {"car.random": True, "scene.clutter": 10}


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


def loop_ms(tracker, controller, seed):
    """Everything that `run` does: set-up, the record on disk and scoring too."""
    with tempfile.TemporaryDirectory() as folder:
        parts = {"tracker": tracker, "controller": controller}
        began_s = time.thread_time()
        result = slewbench.run(overrides=DRIVE, seed=seed, out=folder, report=False, **parts)
        return 1000 * (time.thread_time() - began_s) / result.timing.frames


def main():
    cv2.setNumThreads(1)
    print("| Loop | ms a frame | warp, ms | warps a frame | real time |\n|---|---|---|---|---|")
    for label, tracker, controller in (
        ("`fast-meanshift`, `pd`", "fast-meanshift", "pd"),
        ("the same, whole frames drawn", WholeFrames, "pd"),
        ("the defaults", None, None),
        ("`ideal`", "ideal", None),
    ):
        loop_ms(tracker, controller, 0)
        pairs = [(loop_ms(tracker, controller, seed), warp_ms()) for seed in SEEDS]
        loop, warp = map(statistics.median, zip(*pairs, strict=True))
        print(f"| {label} | {loop:.2f} | {warp:.2f} | {loop / warp:.2f} | {20 / loop:.0f}× |")


if __name__ == "__main__":
    main()
