"""The paper's comparison: `weighted-ct`, each of its ideas off in turn, `fct`, `stc` and peers."""

import argparse
import json
from pathlib import Path
from statistics import fmean
from typing import Any

import slewbench

IDEAS = ("weighting", "selection", "fallback")
SHOWN = {"success_rate": ".3f", "overlap_mean": ".3f", "centre_error_px": ".0f"}


def row(label: str, tracker: dict[str, Any], groups: list[list[str]]) -> str:
    cells = [
        format(fmean(tracker["sequences"][name][metric] for name in names), style)
        for names in groups
        for metric, style in SHOWN.items()
    ]
    metrics, spread = tracker["metrics"], tracker["auc_sd"]
    auc = f"{metrics['auc']:.3f}" + (f" ± {spread:.3f}" if spread else "")
    return f"| {label} | {' | '.join(cells)} | {auc} | {metrics['update_ms']:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--thermal", default="Tir", help="how thermal sequences' names begin")
    parser.add_argument("--peers", type=Path, help="a result of `evaluate` on the same footage")
    parser.add_argument("--out", type=Path, help="a folder for the full result")
    arguments = parser.parse_args()

    settings = {f"no {idea}": {idea: False} for idea in IDEAS}
    names = dict.fromkeys(("weighted-ct", *settings), "weighted-ct") | {"fct": "fct", "stc": "stc"}
    result = slewbench.evaluate(
        arguments.footage, names, settings=settings, out=arguments.out, progress=True
    )
    trackers = result.summary["trackers"]
    if arguments.peers:
        trackers |= json.loads((arguments.peers / "summary.json").read_text("utf-8"))["trackers"]
    thermal = [name for name in result.frame_counts if name.startswith(arguments.thermal)]
    visible = [name for name in result.frame_counts if name not in thermal]
    print(f"Success, overlap and error on {len(visible)} visible, then {len(thermal)} thermal")
    print("sequences; then AUC and ms on all.")
    for label, tracker in trackers.items():
        print(
            tracker["error"] or row(label, tracker, [each for each in (visible, thermal) if each])
        )
    print(f"Success by sequence: {', '.join(trackers)}")
    for name in result.frame_counts:
        scores = (each["sequences"].get(name, {}).get("success_rate") for each in trackers.values())
        print(f"{name:<22}", *("  -  " if score is None else f"{score:.3f}" for score in scores))


if __name__ == "__main__":
    main()
