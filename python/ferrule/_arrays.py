"""Native tensors from arrays, and arrays from them."""

from itertools import accumulate

import numpy as np

from ferrule import _native
from ferrule._dtypes import Array, dtype_code, is_packed, numpy_dtype, pack, unpack
from ferrule._errors import InputError


def share_array(array: Array) -> _native.Tensor | None:
    """Returns a tensor over the array's own memory, or None if it needs converting."""
    if not array.dtype.isnative:
        return None
    return _native.tensor_wrap_array(array, dtype_code(array.dtype))


def tensor_of_array(array: Array) -> _native.Tensor:
    """Shares the array's memory where it can, and else copies what the array shows."""
    code = dtype_code(array.dtype)
    if code == _native.DTYPE_STRING:
        return _tensor_of_strings(array)
    if is_packed(code):
        return _native.tensor_create_from(None, code, array.shape, pack(array, code).data)
    shared = share_array(array)
    if shared is not None:
        return shared
    return _native.tensor_create_from(
        None, code, array.shape, array.astype(numpy_dtype(code)).tobytes()
    )


def encode_string(item: object) -> bytes:
    if isinstance(item, str):
        return item.encode("utf-8", "surrogateescape")
    if isinstance(item, bytes):
        return item
    raise InputError(f"an array of objects must hold str or bytes, got {type(item).__name__}")


def _tensor_of_strings(array: Array) -> _native.Tensor:
    strings = [encode_string(item) for item in array.flat]
    offsets = list(accumulate(map(len, strings), initial=0))
    return _native.tensor_create_strings(None, array.shape, offsets, b"".join(strings))


def array_of_tensor(tensor: _native.Tensor) -> Array:
    """Shares the tensor's memory, except for strings and packed types."""
    info = _native.tensor_get_info(tensor)
    if info.dtype == _native.DTYPE_STRING:
        strings = (_native.tensor_get_string(tensor, index) for index in range(info.count))
        texts = [string.decode("utf-8", "surrogateescape") for string in strings]
        return np.array(texts, dtype=object).reshape(info.shape)
    bits = np.asarray(memoryview(_native.TensorBuffer(tensor, True)))
    if is_packed(info.dtype):
        return unpack(bits, info.dtype, info.count).reshape(info.shape)
    return bits.view(numpy_dtype(info.dtype))
