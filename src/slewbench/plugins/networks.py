"""A tracking network from the user's folder of ONNX files, known by their inputs and outputs."""

import hashlib
import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
from pydantic import BeforeValidator, Field

from slewbench.scenarios.files import network_files
from slewbench.tracker.core.errors import InputError, PluginFault
from slewbench.tracker.core.settings import Settings
from slewbench.tracker.core.types import Box, Floats
from slewbench.tracker.vision.networks.models import LightFc, NanoTrack, Network, Template

MAX_FILES, MAX_FILE_BYTES = 8, 256 << 20
_REMEDY = "Give a folder that holds LightFC's two .onnx files, or NanoTrack's two."
_Folder = Annotated[str, BeforeValidator(lambda at: str(at) if isinstance(at, os.PathLike) else at)]


class NetworkError(InputError):
    """`tracker.network` cannot be used. The message follows the key's name."""


class TrackingNetworkSettings(Settings):
    """The settings of a tracker that can use a network."""

    network: _Folder | None = Field(
        None,
        min_length=1,
        description="A folder that holds LightFC's or NanoTrack's ONNX files. It needs the "
        "`networks` extra.",
    )


class _Graph:
    """One file, on one thread, so that it repeats exactly and leaves the other cores alone."""

    def __init__(self, name: str, model: bytes) -> None:
        try:
            import onnxruntime
        except ImportError:
            raise NetworkError(
                "a network needs onnxruntime. Run `pip install 'slewbench[networks]'`."
            ) from None
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 4  # errors are raised, so need not be printed too
        self.name, self.model, self.sha256 = name, model, hashlib.sha256(model).hexdigest()
        try:
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors have no base class of their own
            raise NetworkError(
                f"onnxruntime cannot load {name}. Fetch the file again; a Git LFS pointer or a "
                f"web page is not the model. It said: {str(error).strip():.200}"
            ) from None
        self.inputs = {each.name: each.shape for each in self._session.get_inputs()}
        self.outputs = {each.name: each.shape for each in self._session.get_outputs()}

    def taking(self, inputs: Sequence[str], outputs: Sequence[str]) -> Callable[..., list[Floats]]:
        def run(*tensors: Floats) -> list[Floats]:
            try:
                results = self._session.run(outputs, dict(zip(inputs, tensors, strict=True)))
            except Exception as error:
                raise PluginFault(f"{self.name} failed: {str(error).strip():.300}") from None
            if not all(np.isfinite(each).all() for each in results):
                raise PluginFault(f"{self.name} gave numbers that are not finite.")
            return list(results)

        return run

    def is_backbone(self, side_px: int) -> bool:
        """Whether it turns one picture of that size into one set of features."""
        shapes = list(self.inputs.values())
        return len(shapes) == len(self.outputs) == 1 and _fits(shapes[0], (1, 3, side_px, side_px))


def _fits(declared: Sequence[Any], shape: Sequence[int]) -> bool:
    """A dimension that has a name, or none, takes any size."""
    return len(declared) == len(shape) and all(
        not isinstance(want, int) or want == size
        for want, size in zip(declared, shape, strict=True)
    )


def _lightfc(backbone: _Graph, head: _Graph, checksum: str) -> Network | None:
    inputs, outputs = ("template_features", "search"), ("score_map", "size_map", "offset_map")
    is_head = set(inputs) == head.inputs.keys() and set(outputs) <= head.outputs.keys()
    if not (is_head and backbone.is_backbone(LightFc.template_px)):
        return None
    features = backbone.taking([*backbone.inputs], [*backbone.outputs])
    return LightFc(features, head.taking(inputs, outputs), checksum)


def _nanotrack(backbone: _Graph, head: _Graph, checksum: str) -> Network | None:
    inputs, outputs = ("input1", "input2"), ("output1", "output2")
    is_head = set(inputs) == head.inputs.keys() and set(outputs) <= head.outputs.keys()
    if not (is_head and backbone.is_backbone(NanoTrack.search_px)):
        return None
    of_search = backbone.taking([*backbone.inputs], [*backbone.outputs])

    def features(picture: Floats) -> list[Floats]:
        if picture.shape[-1] == NanoTrack.search_px:
            return of_search(picture)
        # The file declares the search's size alone. onnxruntime insists on that, and OpenCV not.
        try:
            net = cv2.dnn.readNetFromONNX(np.frombuffer(backbone.model, np.uint8))
            net.setInput(picture)
            return [np.asarray(net.forward(), np.float32)]
        except cv2.error as error:
            raise PluginFault(f"{backbone.name} failed: {str(error).strip():.300}") from None

    return NanoTrack(features, head.taking(inputs, outputs), checksum)


def load_network(name: str | None) -> Network:
    if name is None:
        raise NetworkError(f"is missing. {_REMEDY}")
    folder = Path(name)
    if not folder.is_dir():
        raise NetworkError(f"{folder} is not a folder. {_REMEDY}")
    files = network_files(folder)
    if not files:
        inner = [each.name for each in sorted(folder.glob("*/")) if network_files(each)]
        remedy = f"Name one of its folders: {', '.join(inner):.200}." if inner else _REMEDY
        raise NetworkError(f"{folder} holds no .onnx file. {remedy}")
    if len(files) > MAX_FILES or any(file.stat().st_size > MAX_FILE_BYTES for file in files):
        raise NetworkError(
            f"{folder} holds over {MAX_FILES} .onnx files, or one over {MAX_FILE_BYTES >> 20} MB. "
            + _REMEDY
        )
    try:
        return _recognised(folder, tuple((file.name, file.read_bytes()) for file in files))
    except OSError as error:
        raise NetworkError(f"cannot read {error.filename}: {error.strerror}.") from None


@lru_cache(maxsize=2)  # a campaign builds a tracker for each run
def _recognised(folder: Path, files: tuple[tuple[str, bytes], ...]) -> Network:
    graphs = [_Graph(str(folder / name), model) for name, model in files]
    found = [
        network
        for backbone in graphs
        for head in graphs
        for kind in (_lightfc, _nanotrack)
        if (network := kind(backbone, head, _checksum(backbone, head)))
    ]
    if len(found) != 1:
        held = "; ".join(
            f"{name} takes {', '.join(graph.inputs):.80} and gives {', '.join(graph.outputs):.80}"
            for (name, _), graph in zip(files, graphs, strict=True)
        )
        count = "several networks" if found else "no whole network of a known kind"
        raise NetworkError(f"{folder} holds {count} ({held}). {_REMEDY}")
    try:
        blank, box = np.zeros((16, 16), np.uint8), Box(4, 4, 8, 8)
        Template(found[0], blank, box).search(blank, box)
    except (PluginFault, ValueError) as error:
        raise NetworkError(
            f"the files in {folder} do not work together as {found[0].name}. Take both from one "
            f"version. {error}"
        ) from None
    return found[0]


def _checksum(*graphs: _Graph) -> str:
    """The start of each file's SHA-256."""
    return "+".join(graph.sha256[:8] for graph in graphs)
