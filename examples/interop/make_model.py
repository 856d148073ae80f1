"""Writes the demo's image model, which outlines a picture in ink: make_model.py FILE"""

import sys

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SOBEL = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]) / 4
INK = 3


def outline_model() -> onnx.ModelProto:
    weights = {
        "across": np.stack([INK * SOBEL] * 3)[:, None],
        "down": np.stack([INK * SOBEL.T] * 3)[:, None],
    }
    nodes = [
        helper.make_node("Conv", ["image", "across"], ["slopes_across"], group=3, pads=[1] * 4),
        helper.make_node("Conv", ["image", "down"], ["slopes_down"], group=3, pads=[1] * 4),
        helper.make_node("Abs", ["slopes_across"], ["upright_edges"]),
        helper.make_node("Abs", ["slopes_down"], ["level_edges"]),
        helper.make_node("Add", ["upright_edges", "level_edges"], ["edges"]),
        helper.make_node("Sub", ["image", "edges"], ["outlined"]),
    ]
    source, target = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 3, "height", "width"])
        for name in ("image", "outlined")
    )
    constants = [numpy_helper.from_array(w.astype(np.float32), name) for name, w in weights.items()]
    graph = helper.make_graph(nodes, "outline", [source], [target], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])


if __name__ == "__main__":
    onnx.save(outline_model(), sys.argv[1])
