"""Tiny graphs with the real networks' interfaces. They find a square that is bright in red."""

import numpy as np
import onnx
import pytest

# From `mask`, 16 by 16 cells from 0 to 1: the centroid and side of what is near each cell.
MOMENTS = """
    mass = AveragePool<kernel_shape=[9,9], pads=[4,4,4,4], count_include_pad=1>(mask)
    weighted = Mul(mask, grid)
    moment = AveragePool<kernel_shape=[9,9], pads=[4,4,4,4], count_include_pad=1>(weighted)
    some = Add(mass, tiny)
    centroid = Div(moment, some)
    offset = Sub(centroid, grid)
    root = Sqrt(some)
    side = Mul(root, nine)
    filled = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(mask)
"""
RED_MASK = """
    red = Gather<axis=1>({picture}, first)
    is_bright = Greater(red, bright)
    {mask} = Cast<to=1>(is_bright)
"""


def save(path, signature, body, **constants):
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 13]> tiny {signature} {{ {body} }}'
    )
    constants |= {
        "grid": np.indices((16, 16))[None, ::-1],
        "tiny": 1e-6,
        "nine": np.full((2, 1, 1), 9),
    }
    tensors = {name: np.asarray(value, np.float32) for name, value in constants.items()}
    for name, value in (tensors | {"first": np.array([0])}).items():
        if any(name in node.input for node in model.graph.node):
            model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    onnx.save(model, path)


@pytest.fixture(scope="session")
def lightfc(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lightfc")
    save(
        folder / "b.onnx",
        "(float[1,3,128,128] template) => (float[1,3,8,8] template_features)",
        "template_features = AveragePool<kernel_shape=[16,16], strides=[16,16]>(template)",
    )
    save(
        folder / "a.onnx",
        "(float[1,3,8,8] template_features, float[1,3,256,256] search) => (float[1,1,16,16] "
        "score_map, float[1,2,16,16] size_map, float[1,2,16,16] offset_map)",
        RED_MASK.format(picture="search", mask="fine")
        + "mask = AveragePool<kernel_shape=[16,16], strides=[16,16]>(fine)"
        + MOMENTS
        + "score_map = Identity(filled) size_map = Div(side, cells) offset_map = Add(offset, half)",
        bright=(150 / 255 - 0.485) / 0.229,
        cells=16,
        half=0.5,
    )
    return folder


@pytest.fixture(scope="session")
def nanotrack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nanotrack")
    save(
        folder / "backbone.onnx",
        "(float[1,3,255,255] input) => (float[1,3,16,16] output)",
        """above = Sub(input, bright) steep = Sigmoid(above)
        output = AveragePool<kernel_shape=[15,15], strides=[16,16]>(steep)""",
        bright=150,
    )
    save(
        folder / "head.onnx",
        "(float[1,3,8,8] input1, float[1,3,16,16] input2) => "
        "(float[1,2,16,16] output1, float[1,4,16,16] output2)",
        "mask = Gather<axis=1>(input2, first)"
        + MOMENTS
        + """centred = Sub(filled, half) output1 = Mul(centred, logits)
        reach = Mul(side, half) shift = Add(offset, half)
        before = Sub(reach, shift) after = Add(reach, shift)
        edges = Concat<axis=1>(before, after) output2 = Mul(edges, stride)""",
        half=0.5,
        logits=np.reshape([-5, 5], (2, 1, 1)),
        stride=16,
    )
    return folder
