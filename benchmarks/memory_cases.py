"""Measurements of memory, for the benchmark that prints them and the tests that bound them."""

import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import ferrule
from benchmarks.models.inputs import Feeds

THREADS = 2


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def _model(nodes: list[onnx.NodeProto], shape: list[int | str], **weights: np.ndarray) -> bytes:
    """Takes "x", and gives what the last node makes."""
    graph = helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_empty_tensor_value_info(nodes[-1].output[0])],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    return bytes(model.SerializeToString())


def image_network() -> bytes:
    """A small residual network over float32[batch,3,height,width]."""
    generator = np.random.default_rng(0)
    shapes = {"stem": (32, 3, 3, 3), "block": (32, 32, 3, 3), "head": (32, 8192)}
    weights = {key: generator.normal(0, 0.1, size).astype("f") for key, size in shapes.items()}
    nodes = [
        helper.make_node("Conv", ["x", "stem"], ["a"], pads=[1] * 4),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("Conv", ["b", "block"], ["c"], pads=[1] * 4),
        helper.make_node("Add", ["b", "c"], ["d"]),
        helper.make_node("GlobalAveragePool", ["d"], ["e"]),
        helper.make_node("Flatten", ["e"], ["f"]),
        helper.make_node("MatMul", ["f", "head"], ["y"]),
    ]
    return _model(nodes, ["batch", 3, "height", "width"], **weights)


def image(batch: int, height: int, width: int) -> Feeds:
    return {"x": np.ones((batch, 3, height, width), np.float32)}


def resident_around_a_huge_batch() -> tuple[int, int, int]:
    """Before it, after it, and after a small one and a trim."""
    session = ferrule.Session(image_network(), threads=THREADS)
    session.run(image(1, 64, 64))
    before = resident_bytes()
    session.run(image(64, 128, 128))
    during = resident_bytes()
    session.run(image(1, 64, 64))
    session.trim()
    return before, during, resident_bytes()


def resident_over_image_sizes(count: int) -> list[int]:
    """After each fifth of `count` different sizes, which come in no order."""
    session = ferrule.Session(image_network(), threads=THREADS)
    sides = range(4, 5 + int(count**0.5))
    sizes = np.random.default_rng(0).permutation(list(itertools.product(sides, sides)))[:count]
    marks = []
    for part in np.array_split(sizes, 5):
        for height, width in part:
            session.run(image(1, height, width))
        marks.append(resident_bytes())
    return marks


def _chain(count: int) -> Iterator[onnx.NodeProto]:
    for index in range(count):
        op = ("Sin", "Add", "Relu", "Mul")[index % 4]
        inputs = [f"v{index - 1}" if index else "x", *(["w"] if op in ("Add", "Mul") else [])]
        yield helper.make_node(op, inputs, [f"v{index}"])


def _wide(count: int) -> Iterator[onnx.NodeProto]:
    """Half of the values are alive at once."""
    half = count // 2
    for index in range(half):
        yield helper.make_node("LeakyRelu", ["x"], [f"v{index}"], alpha=float(index))
    for index in range(half):
        before = f"s{index - 1}" if index else "x"
        yield helper.make_node("Add", [before, f"v{index}"], [f"s{index}"])


def _stretches(count: int) -> Iterator[onnx.NodeProto]:
    """Every other node has a shape that depends on data."""
    for index in range(count // 2):
        yield helper.make_node("Unique", [f"v{index - 1}" if index else "x"], [f"u{index}"])
        yield helper.make_node("Sin", [f"u{index}"], [f"v{index}"])


LARGE_GRAPHS: dict[str, Callable[[int], Iterator[onnx.NodeProto]]] = {
    "chain": _chain,
    "wide": _wide,
    "stretches": _stretches,
}
LARGE_GRAPH_FEEDS = {"x": np.array([0.5, 1, 2, 3], np.float32)}


def large_graph(kind: str, count: int) -> bytes:
    return _model(list(LARGE_GRAPHS[kind](count)), ["n"], w=np.array(1.5, np.float32))


def largest_live_set(model: onnx.ModelProto, feeds: Feeds) -> int:
    """The most bytes in computed values at once, with the file's nodes run in the file's order.

    The sizes are ONNX Runtime's. What happens within subgraphs is not counted.
    """
    import onnxruntime

    varying = set(feeds)
    nodes = []
    for node in model.graph.node:
        if varying.intersection(node.input) or any(each.HasField("g") for each in node.attribute):
            varying.update(node.output)
            nodes.append(node)
    names = [name for node in nodes for name in node.output if name]
    last_use = {
        name: step for step, node in enumerate(nodes) for name in (*node.output, *node.input)
    }
    last_use |= {output.name: len(nodes) for output in model.graph.output}
    opened = onnx.ModelProto()
    opened.CopyFrom(model)
    del opened.graph.output[:]
    opened.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    values = onnxruntime.InferenceSession(opened.SerializeToString(), options).run(names, feeds)
    sizes = {name: value.nbytes for name, value in zip(names, values, strict=True)}
    changes = np.zeros(len(nodes) + 2, np.int64)
    for step, node in enumerate(nodes):
        for name in filter(None, node.output):
            changes[step] += sizes[name]
            changes[last_use[name] + 1] -= sizes[name]
    return int(changes.cumsum().max())


@dataclass(frozen=True)
class Footprint:
    estimate: ferrule.MemoryEstimate
    peak: int
    activations: int
    """The arena and the tensors outside it, at their peaks."""
    steady_allocations: int


def footprint(model: Path | bytes, feeds: Feeds) -> Footprint:
    """Measures a session under a limit equal to the estimate, and raises if that is too low."""
    with ferrule.Session(model, threads=THREADS) as session:
        estimate = session.estimate({name: value.shape for name, value in feeds.items()})
    allocator = ferrule.Allocator(limit=estimate.total)
    session = ferrule.Session(model, threads=THREADS, allocators=allocator)
    outputs = {name: value.copy() for name, value in session.run(feeds).items()}
    first = allocator.stats()
    with session.create_run(feeds) as run:
        for name, value in outputs.items():
            run.bind_output(name, value)
        run.execute()
        before = allocator.stats().allocations
        run.execute()
        steady = allocator.stats().allocations - before
    activations = first.by_purpose["activations"].peak + first.by_purpose["tensors"].peak
    return Footprint(estimate, first.peak, activations, steady)
