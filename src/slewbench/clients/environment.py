"""An episode as a Gymnasium environment, `slewbench:Slewbench-v0`."""

import math
from typing import Any, ClassVar

import cv2
import gymnasium
import numpy as np
from gymnasium import spaces

from slewbench.engine.view import View
from slewbench.episode import Episode, bench_side
from slewbench.reports.record.metrics import separation_deg
from slewbench.tracker.core.errors import InputError
from slewbench.tracker.core.pixels import Levels
from slewbench.tracker.core.types import Image

Observed = dict[str, Any]


class Environment(gymnasium.Env[Observed, Any]):
    """Actions are shares of each axis's top rate; the reward is minus the pointing error, in °.

    With `zoom`, a third action chooses the magnification, and a badly framed object costs too.
    Further keywords are `Episode`'s. An agent's own time is not charged, as learning is in it.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 50}  # type: ignore[misc]

    def __init__(
        self,
        scenario: Any = "figure-eight",
        render_mode: str | None = None,
        zoom: bool = False,
        **keywords: Any,
    ) -> None:
        self.render_mode, self._keywords = render_mode, {"scenario": scenario, **keywords}
        self._episode: Episode | None = None
        rig = Episode(**self._keywords).rig
        if rig.camera.source != "sim":
            raise InputError("The reward needs a rendered scene. Remove camera.source.")
        if zoom and rig.camera.max_zoom == 1:
            raise InputError("zoom=True needs a lens that zooms. Set camera.max_zoom.")
        self._max_zoom = rig.camera.max_zoom if zoom else None
        self.metadata = self.metadata | {"render_fps": rig.camera.fps}  # type: ignore[misc]
        self._top_deg_s = np.array([axis.max_rate_deg_s for axis in rig.turntable.limits])
        shape = (*rig.camera.size_px[::-1], 3 if rig.camera.sensor == "colour" else 1)
        self.action_space = spaces.Box(-1.0, 1.0, (2 + zoom,), np.float32)
        self.observation_space: spaces.Dict = spaces.Dict(
            image=spaces.Box(0, 255, shape, np.uint8),
            angles_deg=spaces.Box(-1e6, 1e6, (2,), np.float32),
        )
        if zoom:
            self.observation_space["zoom"] = spaces.Box(0, 1e6, (1,), np.float32)
        self._shape = shape

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observed, dict[str, Any]]:
        """`options` are more overrides. A seed given to `make` is the first episode's."""
        first_seed = self._keywords.pop("seed", None)
        seed = first_seed if seed is None else seed
        super().reset(seed=seed)
        self.close()
        keywords: dict[str, Any] = self._keywords | {
            "seed": int(self.np_random.integers(1 << 31)) if seed is None else seed,
            "overrides": {**(self._keywords.get("overrides") or {}), **(options or {})},
        }
        self._episode = episode = Episode(**keywords).__enter__()
        episode.compute.trust()
        if (view := episode.view) is None:
            raise InputError(f"The scenario gave no frame: {episode.result.headline}")
        self._levels = Levels(view.image)
        self._observe(view)
        return self._observed(), _info(view)

    def step(self, action: Any) -> tuple[Observed, float, bool, bool, dict[str, Any]]:
        if (episode := self._episode) is None:
            raise InputError("There is no episode. Call reset() first.")
        shares = np.asarray(action, float)
        if shares.shape != self.action_space.shape:
            raise InputError(f"The action {action!r:.100} is not in {self.action_space}.")
        zoom = self._max_zoom and self._max_zoom ** ((shares[2].clip(-1, 1) + 1) / 2)
        view = episode.step(shares[:2] * self._top_deg_s, zoom=zoom)
        truth = bench_side(episode)[1].truth
        reward = (
            -float(separation_deg(*truth.head_deg, *truth.car_deg))
            if truth and truth.car_deg
            else 0.0
        )
        if zoom and truth and truth.box:
            wanted_px = episode.rig.framing.fill * self._shape[0]
            reward -= abs(math.log2(max(truth.box.w, truth.box.h) / wanted_px))
        if view is not None:
            self._observe(view)
            return self._observed(), reward, False, False, _info(view)
        stopped = bool(episode.result.cause or episode.result.error)
        return self._observed(), reward, stopped, not stopped, {"result": episode.result}

    def render(self) -> Any:
        code = cv2.COLOR_BGR2RGB if self._shape[2] == 3 else cv2.COLOR_GRAY2RGB
        return cv2.cvtColor(self._image, code) if self.render_mode else None

    def close(self) -> None:
        if self._episode is not None:
            self._episode.abandon()
        self._episode = None

    def _observe(self, view: View) -> None:
        image = view.image if view.image.dtype == np.uint8 else self._levels.native(view.image)
        self._image: Image = image.reshape(self._shape)
        self._readings = {"angles_deg": view.angles_deg} | (
            {"zoom": [view.zoom]} if self._max_zoom else {}
        )

    def _observed(self) -> Observed:
        readings = {key: np.array(value, np.float32) for key, value in self._readings.items()}
        return {"image": self._image.copy(), **readings}


def _info(view: View) -> dict[str, Any]:
    """The operator's box comes with the first view, and after each handover."""
    return {"t_s": view.t_s} | ({"box": np.array(view.box)} if view.box else {})
