"""Sharing a Vulkan device, its buffers and its queue with the application.

Handles, formats and layouts are integers. docs/gpu-interop.md has the rules.
"""

import contextlib
import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from ferrule import _native
from ferrule._allocator import Allocator, allocator_handle
from ferrule._device import Device, as_device
from ferrule._dtypes import dtype_code
from ferrule._run import Run
from ferrule._tensor import Range, Tensor

__all__ = [
    "Handles",
    "Range",
    "Semaphore",
    "Wishes",
    "adopt",
    "alignment",
    "enqueue",
    "handles",
    "import_hardware_buffer",
    "locked_queue",
    "range_of",
    "record",
    "wishes",
    "wrap_buffer",
    "wrap_image",
]


@dataclass(frozen=True)
class Handles:
    """What makes up a Vulkan device."""

    get_instance_proc_addr: int
    instance: int
    physical_device: int
    device: int
    queue_family: int
    queue: int


@dataclass(frozen=True)
class Wishes:
    """What Ferrule would like enabled. None of it is required."""

    extensions: tuple[str, ...]
    features: tuple[str, ...]


class Lock(Protocol):
    def acquire(self) -> object: ...
    def release(self) -> object: ...


def wishes(get_instance_proc_addr: int, instance: int, physical_device: int) -> Wishes:
    """Lists what Ferrule would like of a device that is yet to be created."""
    found = _native.vulkan_wishes_create(get_instance_proc_addr, instance, physical_device)
    info = _native.vulkan_wishes_get_info(found)
    return Wishes(tuple(map(str, info.extensions)), tuple(map(str, info.features)))


def adopt(given: Handles, enabled: Iterable[str] = (), lock: Lock | None = None) -> Device:
    """Makes a device of the application's own, which must outlive all that is made on it.

    `enabled` names the extensions and features that it was created with. Ferrule holds `lock`
    around each use of the queue.
    """
    handle = _native.vulkan_adopt_device(
        given.get_instance_proc_addr,
        given.instance,
        given.physical_device,
        given.device,
        given.queue_family,
        given.queue,
        enabled if isinstance(enabled, str) else " ".join(enabled),
        None if lock is None else (lock.acquire, lock.release),
    )
    return Device._of(handle)


def handles(device: Device) -> Handles:
    """Gives the handles of any Vulkan device. They are valid while it lives."""
    info = _native.vulkan_device_get_info(device._handle)
    return Handles(
        info.get_instance_proc_addr,
        info.instance,
        info.physical_device,
        info.device,
        info.queue_family,
        info.queue,
    )


def alignment(device: Device) -> int:
    """What the offset of a wrapped range must be a multiple of."""
    return _native.vulkan_device_get_info(device._handle).alignment


@contextlib.contextmanager
def locked_queue(device: Device) -> Iterator[int]:
    """Gives the device's queue, which Ferrule leaves alone meanwhile. Call nothing of it inside."""
    queue = handles(device).queue
    _native.vulkan_device_lock_queue(device._handle)
    try:
        yield queue
    finally:
        _native.vulkan_device_unlock_queue(device._handle)


def wrap_buffer(
    place: Device | Allocator,
    buffer: int,
    shape: Sequence[int],
    dtype: DTypeLike = np.float32,
    *,
    offset: int = 0,
    size: int,
) -> Tensor:
    """Makes a tensor over `size` bytes from `offset` of a VkBuffer, without a copy."""
    code = dtype_code(np.dtype(dtype))
    handle = _native.vulkan_wrap_buffer(allocator_handle(place), buffer, offset, size, code, shape)
    return Tensor._of(handle)


def wrap_image(
    place: Device | Allocator, image: int, *, format: int, width: int, height: int, layout: int
) -> Tensor:
    """Makes a uint8[height, width, 4] tensor over an RGBA8 or BGRA8 VkImage, kept in `layout`."""
    return Tensor._of(
        _native.vulkan_wrap_image(allocator_handle(place), image, format, width, height, layout)
    )


def import_hardware_buffer(
    place: Device | Allocator, buffer: int, shape: Sequence[int], dtype: DTypeLike = np.float32
) -> Tensor:
    """Makes a tensor over an AHardwareBuffer of the format BLOB, which it keeps alive."""
    code = dtype_code(np.dtype(dtype))
    allocator = allocator_handle(place)
    return Tensor._of(_native.vulkan_import_hardware_buffer(allocator, buffer, code, shape))


def range_of(tensor: Tensor) -> Range:
    """Tells where a tensor on a Vulkan device lies. That holds while the tensor lives."""
    info = _native.vulkan_tensor_get_range(tensor._handle)
    return Range(info.buffer, info.offset, info.size)


class Semaphore:
    """A VkSemaphore that can be shared by file descriptor. Keep it while a queue uses it."""

    def __init__(self, device: str | Device, *, timeline: bool = False) -> None:
        self._handle = _native.vulkan_semaphore_create(as_device(device)._handle, timeline)

    @classmethod
    def from_fd(cls, device: str | Device, descriptor: int, *, timeline: bool = False) -> Self:
        """Opens one that was exported as an opaque descriptor, which stays the caller's."""
        self = cls.__new__(cls)
        owner = as_device(device)._handle
        self._handle = _native.vulkan_semaphore_import(owner, timeline, descriptor)
        return self

    def export_fd(self) -> int:
        """Returns a new opaque file descriptor, which the caller closes."""
        return _native.vulkan_semaphore_export(self._handle)

    def __index__(self) -> int:
        """The VkSemaphore."""
        return _native.vulkan_semaphore_get_handle(self._handle)


Point = SupportsIndex | tuple[SupportsIndex, int]
"""A binary semaphore, or a timeline semaphore and a value."""


def _split(points: Iterable[Point]) -> tuple[list[int], list[int]]:
    pairs = [point if isinstance(point, tuple) else (point, 0) for point in points]
    return [operator.index(pair[0]) for pair in pairs], [pair[1] for pair in pairs]


def enqueue(
    run: Run, *, wait: Iterable[Point] = (), signal: Iterable[Point] = ()
) -> dict[str, Any]:
    """Submits a run to its device's queue, between semaphores, and does not wait for it.

    Returns the outputs, which the GPU is yet to write. `run.wait()` waits for that.
    """
    with run._lock:
        _native.vulkan_run_enqueue(run._handle, *_split(wait), *_split(signal))
        return run._results()


def record(run: Run, command_buffer: int) -> dict[str, Any]:
    """Records a run into a VkCommandBuffer. Keep the run, untouched, until that has run."""
    with run._lock:
        _native.vulkan_run_record(run._handle, command_buffer)
        return run._results()
