"""DLPack for tensors on any device. On a GPU, a capsule's data is the VkBuffer or the cl_mem."""

import math
from functools import partial
from typing import Any

from ferrule import _native
from ferrule._allocator import Allocator, allocator_handle
from ferrule._device import Device

VERSION = (1, 1)
CPU, OPENCL, VULKAN = 1, 4, 7
HOST = (CPU, 0)
_TYPES = {"cpu": CPU, "opencl": OPENCL, "vulkan": VULKAN}
_WORD_BITS = 32


def device_of(tensor: _native.Tensor) -> tuple[int, int]:
    """DLPack's type and number. The number of the device "adopted-1" is -1."""
    kind, _, number = _native.tensor_get_info(tensor).device.partition(":")
    return _TYPES[kind], int(number.removeprefix("adopted") or 0)


def _buffer_and_offset(tensor: _native.Tensor, kind: int) -> tuple[int, int]:
    if kind == CPU:
        return 0, 0
    locate = _native.vulkan_tensor_get_range if kind == VULKAN else _native.opencl_tensor_get_range
    found = locate(tensor)
    return found.buffer, found.offset


def export_tensor(
    tensor: _native.Tensor, wanted: tuple[int, int] | None, copy: bool | None, versioned: bool
) -> object:
    here = device_of(tensor)
    target = wanted or here
    if target not in {here, HOST} or (target != here and copy is False):
        name = _native.tensor_get_info(tensor).device
        raise BufferError(f"a tensor on {name} is shared there, and copied only to the CPU")
    copied = bool(copy) or target != here
    if copied:
        allocator = None if target == HOST else _native.tensor_get_allocator(tensor)
        tensor = _native.tensor_clone(tensor, allocator)
    place = _buffer_and_offset(tensor, target[0])
    return _native.tensor_to_dlpack(tensor, target, place, versioned, copied)


def _wrap(
    device: Device | Allocator | None,
    kind: int,
    buffer: int,
    offset: int,
    dtype: int,
    shape: tuple[int, ...],
) -> _native.Tensor:
    if device is None:
        raise BufferError(
            "DLPack does not tell whose GPU buffer this is; adopt that device, and give it to "
            "Tensor.from_dlpack"
        )
    allocator = allocator_handle(device)
    if kind == OPENCL:
        return _native.opencl_wrap_buffer(allocator, buffer, offset, dtype, shape)
    words = -(-math.prod(shape) * _native.dtype_get_bits(dtype) // _WORD_BITS)
    return _native.vulkan_wrap_buffer(allocator, buffer, offset, 4 * words, dtype, shape)


def import_tensor(producer: Any, device: Device | Allocator | None = None) -> _native.Tensor:
    try:
        capsule = producer.__dlpack__(max_version=VERSION)
    except TypeError:
        capsule = producer.__dlpack__()
    return _native.tensor_from_dlpack(capsule, partial(_wrap, device))
