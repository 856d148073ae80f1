"""Optimises a model, and judges the file with the onnx package and ONNX Runtime."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

import ferrule
from benchmarks.engines import onnxruntime_session
from benchmarks.models.agreement import norm_error
from tests.support.checks import run_reference
from tests.support.graphs import make_model, node, random


def relative_error(actual, expected):
    return norm_error(np.float64(actual), np.float64(expected))


def run_onnxruntime(path, feeds):
    """The outputs by name, with the rewrites that its users have."""
    session = onnxruntime_session(str(path), 1)
    names = [port.name for port in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


@dataclass
class Optimized:
    report: ferrule.Optimization
    model: onnx.ModelProto

    @property
    def operators(self):
        return [each.op_type for each in self.model.graph.node]

    @property
    def opset(self):
        return next(each.version for each in self.model.opset_import if each.domain == "")

    def stored(self, dtype):
        """The initializers of an element type."""
        return [each for each in self.model.graph.initializer if each.data_type == dtype]


def optimized(model, folder, **settings):
    path = Path(folder, "optimized.onnx")
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return Optimized(ferrule.optimize(source, path, threads=1, **settings), onnx.load(path))


def check_optimized(model, feeds, folder, tolerance=1e-5, **settings):
    """The file must pass the checker, and give the source's answers in both runtimes."""
    result = optimized(model, folder, **settings)
    path = result.report.path
    onnx.checker.check_model(path, full_check=True)
    expected = run_reference(model, feeds)
    for outputs in (run_onnxruntime(path, feeds), ferrule.Session(path, threads=1).run(feeds)):
        assert list(outputs) == [port.name for port in model.graph.output]
        for actual, wanted in zip(outputs.values(), expected, strict=True):
            assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
            assert relative_error(actual, wanted) <= tolerance
    return result


def layers_model(count=4, width=64, **options):
    """Products of `width` by `width`, named layer0 and so on, from x to y."""
    names = ["x", *(f"h{index}" for index in range(1, count)), "y"]
    nodes = [
        node("MatMul", [names[i], f"w{i}"], [names[i + 1]], name=f"layer{i}") for i in range(count)
    ]
    weights = {f"w{i}": random(width, width) / np.float32(width**0.5) for i in range(count)}
    ports = [{name: (np.float32, ["batch", width])} for name in "xy"]
    return make_model(nodes, *ports, weights, **options)
