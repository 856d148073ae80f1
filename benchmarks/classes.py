"""Times oneDNN beside the built-in kernels on one layer of each class of shapes.

`backends/cpu/onednn/choice.c` gives oneDNN the classes in which it is as fast.
"""

import argparse
import math
import statistics
import time
import timeit
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import ferrule

CHOICES = ("onednn", "builtin")


@dataclass(frozen=True)
class Layer:
    op: str
    x: tuple[int, ...]
    weights: tuple[int, ...]
    attributes: dict[str, Any] = field(default_factory=dict)


def convolution(
    x: tuple[int, ...],
    outputs: int,
    kernel: int,
    stride: int = 1,
    group: int = 1,
    dilation: int = 1,
) -> Layer:
    rank = len(x) - 1
    window = {"strides": [stride] * rank, "dilations": [dilation] * rank, "group": group}
    pads = [kernel // 2 * dilation] * 2 * rank
    weights = (outputs, x[0] // group, *[kernel] * rank)
    return Layer("Conv", (1, *x), weights, {"pads": pads, **window})


def transposed(
    x: tuple[int, ...], outputs: int, kernel: int, stride: int, group: int = 1, dilation: int = 1
) -> Layer:
    rank = len(x) - 1
    window = {"strides": [stride] * rank, "pads": [(kernel - stride) // 2] * 2 * rank}
    window["dilations"] = [dilation] * rank
    weights = (x[0], outputs // group, *[kernel] * rank)
    return Layer("ConvTranspose", (1, *x), weights, {"group": group, **window})


LAYERS = {
    "first layer, 7x7": convolution((3, 224, 224), 64, 7, stride=2),
    "pointwise, large image": convolution((64, 56, 56), 256, 1),
    "pointwise, small image": convolution((1024, 14, 14), 256, 1),
    "3x3, large image": convolution((64, 56, 56), 64, 3),
    "3x3, small image": convolution((256, 14, 14), 256, 3),
    "3x3, stride 2": convolution((128, 56, 56), 128, 3, stride=2),
    "3x3, dilated": convolution((128, 28, 28), 128, 3, dilation=2),
    "3x3, few outputs": convolution((128, 32, 32), 3, 3),
    "depthwise 3x3": convolution((144, 56, 56), 144, 3, group=144),
    "depthwise 7x7": convolution((192, 28, 28), 192, 7, group=192),
    "depthwise, two outputs each": convolution((32, 56, 56), 64, 3, group=32),
    "groups of 4": convolution((128, 56, 56), 128, 3, group=32),
    "groups of 32": convolution((256, 28, 28), 256, 3, group=8),
    "one axis": convolution((128, 1000), 128, 7),
    "one axis, depthwise": convolution((256, 500), 256, 31, group=256),
    "three axes": convolution((32, 16, 16, 16), 32, 3),
    "transposed": transposed((128, 28, 28), 64, 4, 2),
    "transposed, one axis": transposed((256, 200), 128, 16, 8),
    "transposed, few outputs": transposed((64, 64, 64), 3, 4, 2),
    "transposed, depthwise": transposed((64, 28, 28), 64, 4, 2, group=64),
    "transposed, dilated": transposed((128, 28, 28), 64, 3, 1, dilation=2),
    "MatMul, one row": Layer("MatMul", (1, 2048), (2048, 1000)),
    "MatMul, 128 rows": Layer("MatMul", (128, 768), (768, 3072)),
}


def model_of(layer: Layer) -> bytes:
    weights = np.random.default_rng(0).standard_normal(layer.weights, np.float32)
    graph = helper.make_graph(
        [helper.make_node(layer.op, ["x", "w"], ["y"], **layer.attributes)],
        "layer",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, layer.x)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(weights / math.sqrt(math.prod(layer.weights[1:])), "w")],
    )
    return bytes(helper.make_model(graph).SerializeToString())


def measure(layer: Layer, threads: int, seconds: float) -> list[str]:
    """Gives the cells of the layer's row."""
    model = model_of(layer)
    feeds = {"x": np.random.default_rng(1).standard_normal(layer.x, np.float32)}

    def node_of(session: ferrule.Session) -> ferrule.NodeProfile:
        return max(session.profile(feeds), key=lambda entry: entry.operations)

    sessions = [ferrule.Session(model, threads=threads, cpu_kernels=each) for each in CHOICES]
    first_runs = [timeit.timeit(partial(each.run, feeds), number=1) for each in sessions]
    onednn, builtin = (session.run(feeds)["y"] for session in sessions)
    np.testing.assert_allclose(builtin, onednn, atol=1e-4 * np.abs(onednn).max())
    times: list[list[float]] = [[], []]
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        for session, samples in zip(sessions, times, strict=True):
            # The first runs of a turn share the cores with the other session's spinning threads.
            samples += [node_of(session).seconds for _ in range(6)][3:]
    medians = [statistics.median(samples) for samples in times]
    return [
        *(f"{each * 1e3:.2f}" for each in medians),
        *(f"{theirs / ours:.2f}x" for theirs, ours in (medians, first_runs)),
        f"`{node_of(ferrule.Session(model, threads=threads)).kernel}`",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.classes", description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each class")
    arguments = parser.parse_args()
    cpu = ferrule.devices()[0]
    if "onednn" not in cpu.features:
        parser.error("this build has no oneDNN")
    print(f"{cpu.description}; {arguments.threads} threads\n")
    print("| Class | oneDNN, ms | Built-in, ms | Built-in's speed | In a first run | Default |")
    print("| --- | ---: | ---: | ---: | ---: | --- |")
    for name, layer in LAYERS.items():
        cells = measure(layer, arguments.threads, arguments.seconds)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
