"""Sharing an OpenCL context, its buffers and its queue with the application.

Handles are integers, such as PyOpenCL's `int_ptr`. docs/gpu-interop.md has the rules.
"""

import operator
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from ferrule import _native
from ferrule._allocator import Allocator, allocator_handle
from ferrule._device import Device, as_device
from ferrule._dtypes import dtype_code
from ferrule._run import Run
from ferrule._tensor import Range, Tensor

__all__ = [
    "Event",
    "Handles",
    "Range",
    "Semaphore",
    "adopt",
    "alignment",
    "enqueue",
    "handles",
    "range_of",
    "wrap_buffer",
    "wrap_image",
]


@dataclass(frozen=True)
class Handles:
    """What makes up an OpenCL device."""

    platform: int
    device: int
    context: int
    queue: int


def adopt(queue: int) -> Device:
    """Makes a device of the application's in-order queue and its context, and retains both."""
    return Device._of(_native.opencl_adopt_device(queue))


def handles(device: Device) -> Handles:
    """Gives the handles of any OpenCL device. They are valid while it lives."""
    info = _native.opencl_device_get_info(device._handle)
    return Handles(info.platform, info.device, info.context, info.queue)


def alignment(device: Device) -> int:
    """What the offset of a wrapped range must be a multiple of."""
    return _native.opencl_device_get_info(device._handle).alignment


def wrap_buffer(
    place: Device | Allocator,
    buffer: int,
    shape: Sequence[int],
    dtype: DTypeLike = np.float32,
    *,
    offset: int = 0,
) -> Tensor:
    """Makes a tensor from `offset` of a cl_mem, which it retains, without a copy."""
    code = dtype_code(np.dtype(dtype))
    allocator = allocator_handle(place)
    return Tensor._of(_native.opencl_wrap_buffer(allocator, buffer, offset, code, shape))


def wrap_image(place: Device | Allocator, image: int) -> Tensor:
    """Makes a uint8[height, width, 4] tensor over an RGBA8 or BGRA8 image, which it retains."""
    return Tensor._of(_native.opencl_wrap_image(allocator_handle(place), image))


def range_of(tensor: Tensor) -> Range:
    """Tells where a tensor on an OpenCL device lies. That holds while the tensor lives."""
    info = _native.opencl_tensor_get_range(tensor._handle)
    return Range(info.buffer, info.offset, info.size)


class Event:
    """The cl_event at the end of a queued run. It is released with this object."""

    def __init__(self, handle: int) -> None:
        self._handle = handle
        weakref.finalize(self, _native.opencl_release_event, handle)

    def __index__(self) -> int:
        """The cl_event."""
        return self._handle


class Semaphore:
    """A binary semaphore that another API has exported. Keep it while a queue uses it."""

    def __init__(self, device: str | Device, descriptor: int) -> None:
        """The opaque file descriptor stays the caller's."""
        self._handle = _native.opencl_semaphore_import(as_device(device)._handle, descriptor)

    def enqueue_wait(self) -> None:
        """Makes later work on the queue wait for a signal that has been submitted already."""
        _native.opencl_semaphore_enqueue_wait(self._handle)

    def enqueue_signal(self) -> None:
        """Signals it once earlier work on the queue is done."""
        _native.opencl_semaphore_enqueue_signal(self._handle)


def enqueue(run: Run, *, wait: Iterable[SupportsIndex] = ()) -> tuple[dict[str, Any], Event]:
    """Puts a run on its device's queue, behind the events in `wait`, and does not wait for it.

    Returns the outputs, which the GPU is yet to write, and the event of that. `run.wait()` waits.
    """
    events = list(wait)
    with run._lock:
        done = Event(_native.opencl_run_enqueue(run._handle, list(map(operator.index, events))))
        return run._results(), done
