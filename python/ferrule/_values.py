"""What runs take and give, between Python objects and native values.

A sequence is a list, a map is a dict, and an empty optional is None.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ferrule import _native
from ferrule._arrays import array_of_tensor
from ferrule._dtypes import dtype_code
from ferrule._errors import InputError
from ferrule._ports import Port
from ferrule._tensor import Tensor, tensor_handle

_LITERALS = (bool, int, float, complex, list, tuple)


def to_value(port: Port, given: Any) -> _native.Value:
    """Converts what was given for an input. The run then checks its type and shape."""
    try:
        return _convert(port, given)
    except (TypeError, ValueError, OverflowError, BufferError) as error:
        raise InputError(f'input "{port.name}": expected {port.type}; {error}') from error


def _convert(port: Port, given: Any) -> _native.Value:
    if given is None:
        return _native.value_create_nothing(None)
    if port.kind == "map" and isinstance(given, Mapping):
        return _map_value(port, given)
    if port.kind == "map_sequence" and isinstance(given, list | tuple):
        items = [_map_value(port, item) for item in given]
        return _sequence_value(port, _native.VALUE_MAP_SEQUENCE, items)
    if port.kind == "sequence" and isinstance(given, list | tuple):
        items = [_native.value_from_tensor(_tensor(item, port.dtype)) for item in given]
        return _sequence_value(port, _native.VALUE_SEQUENCE, items)
    return _native.value_from_tensor(_tensor(given, port.dtype))


def _tensor(given: Any, dtype: np.dtype[Any] | None) -> _native.Tensor:
    """Python's numbers have no type of their own, so they take `dtype`. Arrays are never cast."""
    if dtype is not None and type(given) in _LITERALS:
        natural = np.asarray(given)
        fits = natural.dtype.kind in _literal_kinds(dtype) or natural.size == 0
        given = np.asarray(given, dtype) if fits else natural
    return tensor_handle(given)


def _literal_kinds(dtype: np.dtype[Any]) -> str:
    """The kinds of Python value that keep their meaning as `dtype`."""
    if "int" in dtype.name:
        return "biu"
    if "float" in dtype.name:
        return "biuf"
    return {"c": "biufc", "O": "SU"}.get(dtype.kind, "b")


def _map_value(port: Port, given: Any) -> _native.Value:
    if not isinstance(given, Mapping):
        raise TypeError(f"got {type(given).__name__} in place of a dict")
    keys = _tensor(list(given.keys()), port.key_dtype)
    return _native.value_create_map(None, keys, _tensor(list(given.values()), port.dtype))


def _sequence_value(port: Port, kind: int, items: Sequence[_native.Value]) -> _native.Value:
    code = _native.DTYPE_UNKNOWN if port.dtype is None else dtype_code(port.dtype)
    return _native.value_create_sequence(None, kind, code, items)


def from_value(value: _native.Value) -> Any:
    kind = _native.value_get_kind(value)
    if kind == _native.VALUE_TENSOR:
        tensor = _native.value_get_tensor(value)
        on_host = _native.tensor_get_info(tensor).device == "cpu"
        return array_of_tensor(tensor) if on_host else Tensor._of(tensor)
    if kind == _native.VALUE_MAP:
        keys, values = (array_of_tensor(part).tolist() for part in _native.value_get_map(value))
        return dict(zip(keys, values, strict=True))
    if kind == _native.VALUE_NOTHING:
        return None
    count = _native.value_get_item_count(value)
    return [from_value(_native.value_get_item(value, index)) for index in range(count)]
