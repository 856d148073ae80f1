"""The steps of a Python operator, which the extension calls.

Inputs are copied: an array that a callback or a traceback keeps must outlive the run's memory.
"""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ferrule import _native
from ferrule._arrays import encode_string
from ferrule._dtypes import Array, dtype_code, is_packed, numpy_dtype, pack, unpack
from ferrule._shape_rule import ShapeRule, apply_rule

_LISTS = {
    _native.ATTRIBUTE_TYPE_INTS,
    _native.ATTRIBUTE_TYPE_FLOATS,
    _native.ATTRIBUTE_TYPE_STRINGS,
}


@dataclass(frozen=True)
class Callback:
    """A registered operator."""

    compute: Callable[..., Any]
    rule: ShapeRule
    dynamic: bool

    def shape(self, call: _native.OpCall) -> None:
        apply_rule(self.rule, call, _attributes(call))

    def create(self, call: _native.OpCall) -> "Node":
        return Node(self, _attributes(call))


@dataclass(frozen=True)
class Node:
    """One use of an operator in a model."""

    operator: Callback
    attributes: dict[str, Any]

    def run(self, call: _native.OpCall) -> None:
        info = _native.op_call_get_info(call)
        inputs = [_input(call, index) for index in range(info.input_count)]
        given = self.operator.compute(*inputs, **self.attributes)
        results = given if isinstance(given, tuple | list) else [given]
        for index in range(info.output_count):
            if _native.op_call_get_output(call, index).dtype == _native.DTYPE_UNKNOWN:
                continue
            if index >= len(results) or results[index] is None:
                raise ValueError(f"the callback returned nothing for output {index}")
            array = np.asarray(results[index])
            if self.operator.dynamic:
                _native.op_call_set_output(call, index, dtype_code(array.dtype), array.shape)
            _write_output(call, index, array)


def _decode(text: bytes) -> str:
    return text.decode("utf-8", "surrogateescape")


def _copy_of(info: _native.OperandInfo, get_string: Callable[[int], bytes]) -> Array:
    shape = info.shape or ()
    if info.dtype == _native.DTYPE_STRING:
        texts = [_decode(get_string(position)) for position in range(info.count)]
        return np.array(texts, dtype=object).reshape(shape)
    data = np.empty(info.size, np.uint8)
    ctypes.memmove(data.ctypes.data, info.data, info.size)
    if is_packed(info.dtype):
        return unpack(data, info.dtype, info.count).reshape(shape)
    return data.view(numpy_dtype(info.dtype)).reshape(shape)


def _input(call: _native.OpCall, index: int) -> Array | None:
    info = _native.op_call_get_input(call, index)
    if info.dtype == _native.DTYPE_UNKNOWN:
        return None
    return _copy_of(info, lambda position: _native.op_call_get_input_string(call, index, position))


def _write_output(call: _native.OpCall, index: int, array: Array) -> None:
    info = _native.op_call_get_output(call, index)
    dtype = numpy_dtype(info.dtype)
    if dtype_code(array.dtype) != info.dtype or array.shape != info.shape:
        raise ValueError(
            f"output {index} is {array.dtype}{list(array.shape)}, "
            f"but the shape rule gave {dtype}{list(info.shape or ())}"
        )
    if info.dtype == _native.DTYPE_STRING:
        for position, item in enumerate(array.flat):
            _native.op_call_set_output_string(call, index, position, encode_string(item))
        return
    data = pack(array, info.dtype) if is_packed(info.dtype) else np.ascontiguousarray(array, dtype)
    ctypes.memmove(info.data, data.ctypes.data, info.size)


def _attribute_item(call: _native.OpCall, info: _native.AttributeInfo, position: int) -> Any:
    match info.type:
        case _native.ATTRIBUTE_TYPE_INT | _native.ATTRIBUTE_TYPE_INTS:
            return _native.op_call_get_integer(call, info.name, position, 0)
        case _native.ATTRIBUTE_TYPE_FLOAT | _native.ATTRIBUTE_TYPE_FLOATS:
            return _native.op_call_get_float(call, info.name, position, 0)
        case _native.ATTRIBUTE_TYPE_STRING | _native.ATTRIBUTE_TYPE_STRINGS:
            return _decode(_native.op_call_get_string(call, info.name, position))
        case _native.ATTRIBUTE_TYPE_TENSOR:
            tensor = _native.op_call_get_tensor(call, info.name)
            array = _copy_of(tensor, lambda at: _native.op_call_get_string(call, info.name, at))
            array.flags.writeable = False
            return array
        case _:
            raise TypeError(f'attribute "{info.name}" is of a kind that a callback cannot take')


def _attributes(call: _native.OpCall) -> dict[str, Any]:
    """Every run of a node shares these values, so none can be changed."""
    attributes: dict[str, Any] = {}
    for index in range(_native.op_call_get_info(call).attribute_count):
        info = _native.op_call_get_attribute(call, index)
        items = tuple(_attribute_item(call, info, position) for position in range(info.count))
        attributes[info.name] = items if info.type in _LISTS else items[0]
    return attributes
