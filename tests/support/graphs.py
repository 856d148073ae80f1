"""Short ways to write ONNX graphs."""

import itertools
import os
import zlib

import numpy as np
import onnx
from onnx import helper, numpy_helper

DEFAULT_OPSET = 21
ML_OPSET = 3

_draws_by_test = {}


def random(*shape, dtype=np.float32, low=None, high=None):
    """Returns values that differ from call to call, and are the same each time a test runs.

    Floats are standard normal, or uniform when given bounds. Integers default to -10..10.
    """
    test = os.environ.get("PYTEST_CURRENT_TEST", "")
    draw = next(_draws_by_test.setdefault(test, itertools.count()))
    generator = np.random.default_rng([zlib.crc32(test.encode()), draw])
    kind = np.dtype(dtype).kind
    if kind == "b":
        values = generator.random(shape) < 0.5
    elif kind in "iu":
        lowest = 0 if kind == "u" else -10
        bounds = (lowest if low is None else low, 11 if high is None else high)
        values = generator.integers(*bounds, shape, dtype=dtype)
    elif low is None and high is None:
        values = generator.standard_normal(shape)
    else:
        values = generator.uniform(0 if low is None else low, 1 if high is None else high, shape)
    return np.asarray(values).astype(dtype)


def as_array(value):
    """Python floats become float32, integers int64 and strings objects. Arrays keep their type."""
    array = np.asarray(value)
    if array.dtype.kind == "U":
        return array.astype(object)
    if array.dtype == np.float64 and not isinstance(value, np.ndarray | np.generic):
        return array.astype(np.float32)
    return array


def is_sequence(value):
    return isinstance(value, list) and bool(value) and isinstance(value[0], np.ndarray)


def as_value(value):
    """A list of arrays is an ONNX sequence. Anything else is a tensor."""
    return value if is_sequence(value) else as_array(value)


def element_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def tensor_info(name, dtype=np.float32, shape=None):
    """A dimension is a number, a name or None. A shape of None leaves the rank unknown."""
    return helper.make_tensor_value_info(name, element_type(dtype), shape)


def _value_info(name, description):
    if isinstance(description, tuple):
        return tensor_info(name, *description)
    value = as_value(description)
    if is_sequence(value):
        return helper.make_tensor_sequence_value_info(name, element_type(value[0].dtype), None)
    return tensor_info(name, value.dtype, value.shape)


def _value_infos(values):
    if isinstance(values, dict):
        return [_value_info(name, description) for name, description in values.items()]
    return [
        helper.make_empty_tensor_value_info(value) if isinstance(value, str) else value
        for value in _names(values)
    ]


def _names(names):
    return names.split() if isinstance(names, str) else list(names)


def node(op, inputs, outputs, **attributes):
    """As onnx.helper.make_node, but names may be one string ("a b") and attributes arrays."""
    attributes = {
        name: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for name, value in attributes.items()
    }
    return helper.make_node(op, _names(inputs), _names(outputs), **attributes)


def make_graph(nodes, inputs, outputs, initializers=None, *, name="graph"):
    """Returns a GraphProto, such as the body of an If or a Loop.

    `inputs` and `outputs` are each a dict from a name to an example value or to (dtype, shape),
    or a list of ValueInfoProtos and bare names. `initializers` is a dict of arrays.
    """
    tensors = [
        numpy_helper.from_array(as_array(value), key) for key, value in (initializers or {}).items()
    ]
    return helper.make_graph(nodes, name, _value_infos(inputs), _value_infos(outputs), tensors)


def _domains(nodes):
    for each in nodes:
        yield each.domain
        for attribute in each.attribute:
            yield from _domains(attribute.g.node)


def make_model(
    nodes, inputs, outputs, initializers=None, *, opset=DEFAULT_OPSET, opsets=None, functions=()
):
    """Returns a ModelProto; see make_graph. `opsets` gives the versions of other domains."""
    versions = {domain: ML_OPSET if domain == "ai.onnx.ml" else 1 for domain in _domains(nodes)}
    versions |= {"": opset, **(opsets or {})}
    imports = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
    # Before IR version 8 there are no functions, and before 4 initializers must be inputs.
    ir_version = max(8, helper.find_min_ir_version_for(imports, ignore_unknown=True))
    graph = make_graph(nodes, inputs, outputs, initializers)
    return helper.make_model(
        graph, opset_imports=imports, ir_version=ir_version, functions=functions
    )


def node_model(
    op, inputs, outputs=1, *, opset=None, domain="", constants=(), symbolic=False, **attributes
):
    """Returns a model of one node, and its feeds. Values are named x0, x1, ... and y0, y1, ...

    An input of None is left out. `constants` lists the positions that become initializers, and
    `symbolic` hides the sizes of the others. `opset` is the version of `domain`.
    """
    names = ["" if value is None else f"x{index}" for index, value in enumerate(inputs)]
    feeds = {name: as_value(value) for name, value in zip(names, inputs, strict=True) if name}
    initializers = {names[index]: feeds.pop(names[index]) for index in constants if names[index]}
    declared = {
        name: (value.dtype, [None] * value.ndim) if symbolic and not is_sequence(value) else value
        for name, value in feeds.items()
    }
    output_names = [f"y{index}" for index in range(outputs)]
    only_node = node(op, names, output_names, domain=domain, name="node", **attributes)
    opsets = None if opset is None else {domain: opset}
    return make_model([only_node], declared, output_names, initializers, opsets=opsets), feeds


def with_output_types(model, values):
    """Returns a copy whose untyped tensor outputs have the element types of `values`."""
    typed = onnx.ModelProto()
    typed.CopyFrom(model)
    for output, value in zip(typed.graph.output, values, strict=True):
        if isinstance(value, np.ndarray) and output.type.WhichOneof("value") is None:
            output.type.tensor_type.elem_type = element_type(value.dtype)
    return typed
