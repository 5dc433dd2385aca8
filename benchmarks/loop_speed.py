"""The whole headless loop against a full-frame colour cv2.warpPerspective, in processor time.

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
    """On one thread, which the loop is not held to."""
    image = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    homography = np.array([[1.01, 0.02, 3], [-0.01, 0.99, 2], [1e-5, 2e-5, 1]])
    cv2.setNumThreads(1)
    began_s = time.thread_time()
    for _ in range(200):
        cv2.warpPerspective(image, homography, (640, 480))
    took_s = time.thread_time() - began_s
    cv2.setNumThreads(-1)
    return 1000 * took_s / 200


def loop_ms(scenario, tracker, seed):
    """Everything that `run` does, on all its threads: set-up, the record and scoring too."""
    with tempfile.TemporaryDirectory() as folder:
        began_s = time.process_time()
        result = slewbench.run(scenario, tracker=tracker, seed=seed, out=folder, report=False)
        return 1000 * (time.process_time() - began_s) / result.timing.frames


def main():
    print(
        "| Drive | Tracker | ms a frame | Warp, ms | Warps a frame | Real time |\n"
        + "|---" * 6
        + "|"
    )
    for scenario, label, tracker in (
        ("steady-pass", "the default", None),
        ("figure-eight", "the default", None),
        ("random-drive", "the default", None),
        ("random-drive", "`fast-meanshift`", "fast-meanshift"),
        ("random-drive", "the same, given whole frames", WholeFrames),
        ("random-drive", "`ideal`", "ideal"),
    ):
        loop_ms(scenario, tracker, 0)
        pairs = [(loop_ms(scenario, tracker, seed), warp_ms()) for seed in SEEDS]
        loop, warp = map(statistics.median, zip(*pairs, strict=True))
        figures = f"{loop:.2f} | {warp:.2f} | {loop / warp:.2f} | {20 / loop:.0f}×"
        print(f"| `{scenario}` | {label} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
