"""Writes the cases that every binding must agree on: python -m tests.bindings.make_cases

cases/NAME.txt goes with cases/NAME.onnx. Each line is one tensor, as words between spaces:

    input|output NAME DTYPE RANK DIMENSIONS... ELEMENTS...

The outputs are ONNX Runtime's. A float must be within 1e-4 * (1 + |expected|), and anything else
equal. A bool is 0 or 1, and a string is UTF-8 without spaces.
"""

from pathlib import Path

import numpy as np
import onnxruntime

from tests.support.graphs import as_array, make_graph, make_model, node, random

CASES = Path(__file__).with_name("cases")
FLOAT = (np.float32, None)


def weights(*shape):
    return random(*shape) / np.float32(np.prod(shape[1:]) ** 0.5)


def classifier():
    nodes = [
        node("Conv", "picture first bias", "a", pads=[1] * 4),
        node("Relu", "a", "b"),
        node("Conv", "b depthwise", "c", pads=[1] * 4, strides=[2, 2], group=10),
        node("Conv", "c pointwise", "d"),
        node("HardSwish", "d", "e"),
        node("GlobalAveragePool", "e", "f"),
        node("Flatten", "f", "features"),
        node("Gemm", "features last", "logits", transB=1),
        node("Softmax", "logits", "scores"),
    ]
    constants = {
        "first": weights(10, 3, 3, 3),
        "bias": random(10),
        "depthwise": weights(10, 1, 3, 3),
        "pointwise": weights(13, 10, 1, 1),
        "last": weights(5, 13),
    }
    inputs = {"picture": (np.float32, ["batch", 3, "height", "width"])}
    model = make_model(nodes, inputs, {"scores": FLOAT, "features": FLOAT}, constants)
    return model, {"picture": random(2, 3, 7, 6)}


def encoder():
    nodes = [
        node("Gather", "table tokens", "x"),
        *(node("MatMul", f"x w{name}", name) for name in "qkv"),
        node("Transpose", "k", "kt", perm=[0, 2, 1]),
        node("MatMul", "q kt", "scores"),
        node("Softmax", "scores", "attention"),
        node("MatMul", "attention v", "mixed"),
        node("Add", "mixed x", "sum"),
        node("LayerNormalization", "sum scale", "normal"),
        node("Gelu", "normal", "hidden"),
    ]
    constants = {f"w{name}": weights(12, 12) for name in "qkv"}
    constants |= {"table": random(9, 12), "scale": random(12)}
    model = make_model(nodes, {"tokens": (np.int64, [1, "length"])}, {"hidden": FLOAT}, constants)
    return model, {"tokens": as_array([[1, 8, 0, 3, 3]])}


def integers():
    nodes = [
        node("Mod", "large thirteen", "rest"),
        node("Neg", "large", "negated"),
        node("MatMulInteger", "bytes factors", "product"),
        node("Not", "flags", "inverted"),
    ]
    feeds = {
        "large": as_array([1234567890, 2**53 + 1]),
        "bytes": np.full((1, 64), 255, np.uint8),
        "flags": as_array([True, False, False]),
    }
    types = {"rest": np.int64, "negated": np.int64, "product": np.int32, "inverted": bool}
    outputs = {name: (dtype, None) for name, dtype in types.items()}
    constants = {"thirteen": 13, "factors": np.full((64, 2), 127, np.uint8)}
    return make_model(nodes, feeds, outputs, constants), feeds


def strings():
    feeds = {"文字": as_array(["é", "模型", "😀"])}
    nodes = [node("StringConcat", "文字 ending", "joined")]
    return make_model(nodes, feeds, {"joined": (object, None)}, {"ending": ["-ß"]}), feeds


def loop():
    steps = [node("Identity", "going", "still"), node("Sin", "before", "after")]
    inputs = {"step": (np.int64, []), "going": (bool, []), "before": FLOAT}
    body = make_graph(steps, inputs, {"still": (bool, []), "after": FLOAT})
    nodes = [node("Loop", ["count", "", "x"], "y", body=body), node("NonZero", "x", "places")]
    feeds = {"count": as_array(3), "x": as_array([0.0, 1.0, -2.0])}
    return make_model(nodes, feeds, {"y": FLOAT, "places": (np.int64, None)}), feeds


def empty():
    feeds = {"left": random(2, 0), "right": random(0, 3)}
    nodes = [node("MatMul", "left right", "zeros"), node("Relu", "left", "nothing")]
    return make_model(nodes, feeds, {"zeros": FLOAT, "nothing": FLOAT}), feeds


def line(role, name, array):
    dtype = "string" if array.dtype == object else array.dtype.name
    elements = array.astype(np.uint8) if dtype == "bool" else array
    return " ".join(map(str, [role, name, dtype, array.ndim, *array.shape, *elements.flat])) + "\n"


def main():
    for make in (classifier, encoder, integers, strings, loop, empty):
        model, feeds = make()
        data = model.SerializeToString()
        answers = onnxruntime.InferenceSession(data).run(None, feeds)
        lines = [line("input", name, array) for name, array in feeds.items()]
        for output, array in zip(model.graph.output, answers, strict=True):
            lines.append(line("output", output.name, array))
        (CASES / f"{make.__name__}.onnx").write_bytes(data)
        (CASES / f"{make.__name__}.txt").write_text("".join(lines), "utf-8")


if __name__ == "__main__":
    main()
