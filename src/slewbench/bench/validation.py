"""The test of a calibration: a manoeuvre that it was not fitted to, predicted from its commands."""

import math

import numpy as np

from slewbench.bench.dynamics import PICTURES_PER_S
from slewbench.bench.fitting import PoorFit, rms
from slewbench.bench.moves import Bench
from slewbench.bench.optics import NO_TEXTURE
from slewbench.bench.response import lurch_size, rig_response
from slewbench.reports.bench_result import BenchResult, Chart, Row, Series
from slewbench.tracker.lens import Lens
from slewbench.tracker.types import AXES, YawPitch

BEATS = 12.0
HORIZON_S = 0.5
UNEVEN_LINK_S = 0.003
FLOOR_DEG, MOTION_SHARE = 0.03, 0.02
EXCHANGE_SHARE = 0.15


def validate(bench: Bench, result: BenchResult, lens: Lens | None) -> None:
    """Both axes weave at once, ever faster: the fit saw one at a time, and only steady rates."""
    at_most_deg_s = PICTURES_PER_S * lens.hfov_deg if lens else math.inf
    (yaw_deg_s, yaw_s), (pitch_deg_s, pitch_s) = (
        lurch_size(bench, a, at_most_deg_s) for a in (0, 1)
    )
    beat_s = min(yaw_s, pitch_s)

    def rates_at(t_s: float) -> YawPitch:
        phase = 1.3 * t_s / beat_s * (1 + t_s / beat_s / BEATS)
        return YawPitch(
            0.8 * yaw_deg_s * math.cos(phase), -0.6 * pitch_deg_s * math.cos(1.3 * phase)
        )

    bench.engage(bench.middle_deg)
    with bench.recording() as take:
        bench.follow(rates_at, BEATS * beat_s)
        bench.rest()
    if lens and not take.clear:
        raise PoorFit(NO_TEXTURE)
    camera, missed, charts = bench.rig.camera, [], []
    jitter_s = math.hypot(camera.jitter_s * bool(lens), take.link_jitter_s)
    if take.link_jitter_s > UNEVEN_LINK_S:
        result.notes.append(
            f"The link's timing varies by {1000 * take.link_jitter_s:.0f} ms, which the simulator "
            "leaves out. A busy computer does that, and lengthens the delays that are measured."
        )
    for axis, name in enumerate(AXES):
        # Through the lens that the file now gives, as that is what is on trial.
        trace = take.seen(axis, camera.lens) if lens else take.read(axis)
        response = rig_response(bench, axis, camera.latency_s if lens else 0.0)
        response = response if lens or bench.indexed else response._replace(play_deg=0.0)
        measured_deg = trace.deg - take.fixes[0].angles_deg[axis]
        predicted_deg = response.predicted_deg(take, axis, trace.t_s)
        blur_s = 2 * jitter_s + EXCHANGE_SHARE * bench.abilities.exchange_s
        rate_deg_s = rms([command.rates_deg_s[axis] for command in take.commands])
        allowed_deg = FLOOR_DEG + MOTION_SHARE * float(np.std(predicted_deg)) + blur_s * rate_deg_s
        # Each command that the link holds up shifts all that follows, which no model can foresee.
        left = trace._replace(deg=measured_deg - predicted_deg)
        miss_deg = rms(left.changes_deg(HORIZON_S))
        note = f"RMS, {HORIZON_S:g} s ahead, against the {'picture' if lens else 'readings'}"
        row = Row.judged(f"{name} prediction error", miss_deg, "°", max=allowed_deg, note=note)
        result.rows.append(row)
        missed += [f"{name} by {miss_deg:.2f}°, where {allowed_deg:.2f}° is allowed"] * (
            row.status != "pass"
        )
        t_s = (trace.t_s - trace.t_s[0]).tolist()
        overlay = [
            Series(label="measured", x=t_s, y=measured_deg.tolist()),
            Series(label="predicted", x=t_s, y=predicted_deg.tolist()),
        ]
        error = [Series(label="measured less predicted", x=t_s, y=left.deg.tolist())]
        title = "A manoeuvre that was not fitted"
        charts += [
            Chart(title=title, y_label=f"{name} (°)", series=overlay),
            Chart(title=title, y_label=f"{name} error (°)", series=error),
        ]
    result.charts[:0] = charts
    if missed:
        raise PoorFit(
            f"The model misses a manoeuvre that it was not fitted to: {'; '.join(missed)}. The rig "
            "does something that it lacks. Look for lost steps, a flexing or shaking mount, or a "
            "camera whose delay wanders."
        )
