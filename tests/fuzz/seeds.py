"""A pytest plug-in that keeps each small model that the tests run, as a seed for the fuzzers.

A seed is a plain ONNX file. The fuzzers make up its real-valued inputs, and read the size of a
dynamic dimension from its name. Other inputs, such as axes and indices, get what the test fed them
as their default.
"""

import hashlib
import os
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import ferrule

LARGEST_SEED = 6000
SEEDS_PER_KIND = 6
# Smaller inputs of reals may be scales or bounds, whose values matter.
SMALLEST_MADE_UP = 6
NCNN_MAGIC = b"7767517"

_counts = {}


def _describe_feed(graph, port, value):
    declared = port.type.tensor_type
    if value.dtype.kind != "f" or value.size < SMALLEST_MADE_UP:
        graph.initializer.append(numpy_helper.from_array(value, port.name))
        return
    while len(declared.shape.dim) < value.ndim:
        declared.shape.dim.add()
    for dimension, size in zip(declared.shape.dim, value.shape, strict=True):
        if not dimension.HasField("dim_value"):
            dimension.dim_param = str(size)


def _kind(model):
    """Tells apart models that are worth a seed each."""
    nodes = [(each.op_type, [item.name for item in each.attribute]) for each in model.graph.node]
    types = [port.type.tensor_type.elem_type for port in model.graph.input[:1]]
    return repr((nodes, types))


def _keep(serialized, feeds):
    model = onnx.load_from_string(serialized)
    kind = _kind(model)
    if _counts.get(kind, 0) >= SEEDS_PER_KIND:
        return
    defaults = {tensor.name for tensor in model.graph.initializer}
    for port in model.graph.input:
        value = feeds.get(port.name)
        if isinstance(value, np.ndarray) and port.name not in defaults:
            _describe_feed(model.graph, port, value)
    model.ClearField("producer_name")
    seed = model.SerializeToString()
    path = Path(os.environ["FERRULE_SEEDS"]) / hashlib.sha1(seed).hexdigest()
    if len(seed) <= LARGEST_SEED and not path.exists():
        _counts[kind] = _counts.get(kind, 0) + 1
        path.write_bytes(seed)


class _RecordingSession(ferrule.Session):
    def __init__(self, model, *arguments, **options):
        super().__init__(model, *arguments, **options)
        self._source = model if isinstance(model, bytes) and len(model) <= LARGEST_SEED else None

    def run(self, feeds, *arguments, **options):
        outputs = super().run(feeds, *arguments, **options)
        source, self._source = self._source, None
        if source is not None and not source.startswith(NCNN_MAGIC):
            _keep(source, feeds)
        return outputs


def pytest_configure():
    ferrule.Session = _RecordingSession
