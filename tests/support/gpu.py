"""Opens GPUs with lowered limits, and compares their answers with the CPU's."""

import copy
import gc
import os
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest

import ferrule
from tests.support.checks import run_ferrule
from tests.support.compare import assert_same
from tests.support.graphs import node, node_model

# The largest error of a product, as a share of its largest result.
PRODUCT_LIMITS = {"fp32": 2e-5, "fp16": 4e-3}
APIS = ("vulkan", "opencl")

_shared_devices = {}


def _open_or_skip(api):
    try:
        return ferrule.Device(api)
    except ferrule.DeviceError as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(error))


def shared_device(api):
    """Keeps an API's first device open from test to test, and with it its pipelines."""
    if api not in _shared_devices:
        _shared_devices[api] = _open_or_skip(api)
    return _shared_devices[api]


def close_shared_device(api):
    _shared_devices.pop(api, None)
    gc.collect()


@contextmanager
def limited_device(api, limits=""):
    """Opens a device afresh, with no pipelines and with lowered limits, and gives its name.

    A process has one object for a device, whose limits are read when it is opened.
    """
    close_shared_device(api)
    try:
        with mock.patch.dict(os.environ, FERRULE_GPU_LIMITS=limits):
            assert shared_device(api).traffic() == (0, 0), f"something still holds {api}"
        yield api
    finally:
        close_shared_device(api)


def paths(*quick):
    """Each API in each precision. Those that are not named are slow."""
    names = [f"{api}-{precision}" for api in APIS for precision in PRODUCT_LIMITS]
    return [pytest.param(name, marks=[] if name in quick else pytest.mark.slow) for name in names]


def quick_on(*names):
    """For a test of the `path` fixture whose pipelines take software drivers seconds to compile."""
    return pytest.mark.parametrize("path", paths(*names), indirect=True)


def check_each(checks):
    """Calls every function of a dict, and then fails with the names of all that did."""
    failures = []
    for name, check in checks.items():
        try:
            check()
        except (AssertionError, ferrule.Error) as error:
            failures.append(f"{name}: {' '.join(str(error).split())[:600]}")
    assert not failures, "\n".join(failures)


def _is_float32(value):
    return isinstance(value, np.ndarray) and value.dtype == np.float32


def _rounded(value):
    with np.errstate(over="ignore"):
        return value.astype(np.float16).astype(np.float32) if _is_float32(value) else value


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


def check_against_cpu(device, precision, op, inputs, outputs=1, *, spread=0, **arguments):
    """Checks that one node runs on the device, and agrees. Takes the arguments of node_model.

    `spread` is the size of the values within a node, such as a product's terms.
    """
    halves = precision == "fp16"
    model, feeds = node_model(op, inputs, outputs, **arguments)
    if halves:
        feeds = {name: _rounded(value) for name, value in feeds.items()}
        feeds = _between_negations(model, feeds, run_ferrule(model, feeds, optimize=False))
    wanted = run_ferrule(model, feeds, optimize=False)
    options = {"device": device, "precision": precision, "fallback": False, "optimize": False}
    with ferrule.Session(model.SerializeToString(), **options) as session:
        for _ in range(2):
            for actual, expected in zip(session.run(feeds).values(), wanted, strict=True):
                if halves and _is_float32(expected):
                    saturated = np.where(np.isinf(expected), expected, expected.clip(-65504, 65504))
                    assert_same(actual, saturated, rtol=2e-3, atol=1e-4 + 2e-3 * spread, label=op)
                else:
                    assert_same(actual, expected, atol=1e-5 * spread or None, label=op)
