"""Opens GPUs with lowered limits, and compares their answers with the CPU's."""

import copy
import gc
import os
from contextlib import contextmanager
from unittest import mock

import numpy as np

import ferrule
from tests.support.checks import run_ferrule
from tests.support.compare import assert_same
from tests.support.graphs import node, node_model


@contextmanager
def limited_device(name, limits=""):
    """Keeps a device open, and with it its pipelines, and gives its name.

    A process has one object for a device, whose limits are read when it is first opened.
    """
    gc.collect()
    with mock.patch.dict(os.environ, FERRULE_GPU_LIMITS=limits):
        device = ferrule.Device(name)
    assert "phone" not in limits or "int64" not in device.features, f"{name} was still open"
    try:
        yield name
    finally:
        del device


def _is_float32(value):
    return isinstance(value, np.ndarray) and value.dtype == np.float32


def _between_negations(model, feeds, results):
    """Only values inside a graph are stored as float16, so the node gets neighbours."""
    (inner,) = model.graph.node
    before, after = [], []
    for index, name in enumerate(inner.input):
        if _is_float32(feeds.get(name)):
            inner.input[index] = f"{name}_inside"
            before.append(node("Neg", name, inner.input[index]))
    for index, name in enumerate(inner.output):
        if _is_float32(results[index]):
            inner.output[index] = f"{name}_inside"
            after.append(node("Neg", inner.output[index], name))
    nodes = [*before, copy.deepcopy(inner), *after]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return {name: -value if _is_float32(value) else value for name, value in feeds.items()}


def check_against_cpu(device, precision, op, inputs, outputs=1, **arguments):
    """Checks that one node runs on the device, and agrees. Takes the arguments of node_model."""
    halves = precision == "fp16"
    model, feeds = node_model(op, inputs, outputs, **arguments)
    if halves:
        feeds = {
            name: value.astype(np.float16).astype(np.float32) if _is_float32(value) else value
            for name, value in feeds.items()
        }
        feeds = _between_negations(model, feeds, run_ferrule(model, feeds, optimize=False))
    wanted = run_ferrule(model, feeds, optimize=False)
    options = {"device": device, "precision": precision, "fallback": False, "optimize": False}
    with ferrule.Session(model.SerializeToString(), **options) as session:
        for _ in range(2):
            for actual, expected in zip(session.run(feeds).values(), wanted, strict=True):
                if halves and _is_float32(expected):
                    saturated = np.where(np.isinf(expected), expected, expected.clip(-65504, 65504))
                    assert_same(actual, saturated, rtol=2e-3, atol=1e-4, label=op)
                else:
                    assert_same(actual, expected, label=op)
