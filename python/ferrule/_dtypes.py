"""ONNX's element types as NumPy's. Those that NumPy lacks come from ml_dtypes."""

from functools import cache
from typing import Any

import numpy as np

from ferrule import _native
from ferrule._constants import codes_by_name, names_by_code
from ferrule._errors import InputError

Array = np.ndarray[Any, np.dtype[Any]]

_NAMES = names_by_code("DTYPE_")
_CODES = codes_by_name("DTYPE_")
_TEXT_KINDS = "OSTU"


@cache
def numpy_dtype(code: int) -> np.dtype[Any]:
    """Strings are Python objects, as in the `onnx` package."""
    if code == _native.DTYPE_STRING:
        return np.dtype(object)
    if code < _native.DTYPE_BFLOAT16:
        return np.dtype(_NAMES[code])
    import ml_dtypes

    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, _NAMES[code]))
    return dtype


@cache
def dtype_code(dtype: np.dtype[Any]) -> int:
    if dtype.kind in _TEXT_KINDS:
        return _native.DTYPE_STRING
    if dtype.name not in _CODES:
        raise InputError(f"ONNX has no element type {dtype}")
    return _CODES[dtype.name]


def dtype_name(dtype: np.dtype[Any] | None) -> str:
    return _NAMES[_native.DTYPE_UNKNOWN if dtype is None else dtype_code(dtype)]


def is_packed(code: int) -> bool:
    return 0 < _native.dtype_get_bits(code) < 8


def pack(array: Array, code: int) -> Array:
    """Turns elements that take a byte each into ONNX's stream of bits, low bits first."""
    codes = np.ascontiguousarray(array).reshape(-1, 1).view(np.uint8)
    bits = np.unpackbits(codes, axis=1, count=_native.dtype_get_bits(code), bitorder="little")
    return np.packbits(bits, bitorder="little")


def unpack(packed: Array, code: int, count: int) -> Array:
    width = _native.dtype_get_bits(code)
    bits = np.unpackbits(packed, count=count * width, bitorder="little").reshape(count, width)
    return np.packbits(bits, axis=1, bitorder="little").view(numpy_dtype(code))
