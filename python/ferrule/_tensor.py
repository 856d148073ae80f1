"""Tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from ferrule import _dlpack, _native
from ferrule._allocator import Allocator, allocator_handle
from ferrule._arrays import array_of_tensor, tensor_of_array
from ferrule._constants import codes_by_name
from ferrule._device import Device, as_device
from ferrule._dtypes import Array, dtype_code, dtype_name, is_packed, numpy_dtype

_MAP_FOR_READING, _MAP_FOR_WRITING = 1, 2
_ROUTES = {code: name for name, code in codes_by_name("COPY_").items()}


@dataclass(frozen=True)
class Range:
    """Where a tensor lies in a buffer of a GPU's, in bytes."""

    buffer: int
    offset: int
    size: int


class Tensor(_native.TensorBuffer):
    """An array that Ferrule can read and write, with the buffer protocol and DLPack.

    `data` is a NumPy array, a DLPack producer or a buffer, whose memory is shared, or nested lists.
    Strings, elements below 8 bits and those in the other byte order are copied.
    """

    _handle: _native.Tensor

    def __new__(cls, data: Any) -> Self:
        return cls._of(tensor_handle(data))

    @classmethod
    def _of(cls, handle: _native.Tensor) -> Self:
        tensor = super().__new__(cls, handle)
        tensor._handle = handle
        return tensor

    @classmethod
    def zeros(
        cls, shape: Sequence[int], dtype: DTypeLike = np.float32, allocator: Allocator | None = None
    ) -> Self:
        """Creates a tensor in the memory of `allocator`, or else the system's."""
        source = None if allocator is None else allocator._handle
        return cls._of(_native.tensor_create(source, dtype_code(np.dtype(dtype)), shape))

    @classmethod
    def from_dlpack(cls, producer: Any, device: Device | Allocator | None = None) -> Self:
        """Shares a DLPack producer's memory.

        Another library's tensor on a GPU needs `device`, of which its data is a VkBuffer or cl_mem.
        """
        return cls._of(_dlpack.import_tensor(producer, device))

    @classmethod
    def exportable(
        cls, device: str | Device | Allocator, shape: Sequence[int], dtype: DTypeLike = np.float32
    ) -> Self:
        """Creates a tensor of zeros on a Vulkan device, for `export_fd`."""
        code = dtype_code(np.dtype(dtype))
        return cls._of(_native.tensor_create_exportable(allocator_handle(device), code, shape))

    @classmethod
    def from_fd(
        cls,
        device: str | Device | Allocator,
        descriptor: int,
        shape: Sequence[int],
        dtype: DTypeLike = np.float32,
        *,
        size: int,
        offset: int = 0,
    ) -> Self:
        """Opens an exported allocation of `size` bytes. The descriptor stays the caller's."""
        code = dtype_code(np.dtype(dtype))
        source = allocator_handle(device)
        return cls._of(_native.tensor_import(source, descriptor, size, offset, code, shape))

    def export_fd(self) -> tuple[int, int]:
        """Returns a new opaque file descriptor, which the caller closes, and its memory's size."""
        return _native.tensor_export(self._handle)

    @property
    def shape(self) -> tuple[int, ...]:
        return _native.tensor_get_info(self._handle).shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(_native.tensor_get_info(self._handle).dtype)

    @property
    def device(self) -> str:
        return _native.tensor_get_info(self._handle).device

    @property
    def nbytes(self) -> int:
        """The size of the elements as they are packed; 0 for strings."""
        return _native.tensor_get_info(self._handle).size

    @property
    def readonly(self) -> bool:
        return _native.tensor_get_info(self._handle).read_only

    def numpy(self) -> Array:
        """Returns an array over the same memory.

        It is a copy for a tensor on a GPU, for strings, and for elements below 8 bits.
        """
        return array_of_tensor(self.to("cpu")._handle)

    def map(self, *, writable: bool = False) -> memoryview:
        """Shows the elements to the host, wherever they are, and in place if it can reach them.

        The tensor is unmapped, and a copy written back, once the view and all arrays over it are
        released. Types that the buffer protocol lacks are shown as their bits.
        """
        if writable and self.readonly:
            raise BufferError("the tensor is read-only")
        access = _MAP_FOR_WRITING if writable else _MAP_FOR_READING
        return memoryview(_native.TensorBuffer(self._handle, True, access))

    def to(self, target: str | Device | Allocator) -> Self:
        """Returns this tensor if it is on that device, or else a copy there.

        Given an allocator, it always copies, into that allocator's memory.
        """
        if not isinstance(target, Allocator):
            device = as_device(target)
            if device.name == self.device:
                return self
            target = Allocator(device)
        return self._of(_native.tensor_clone(self._handle, target._handle))

    def copy_from(self, source: Any) -> str:
        """Overwrites the elements with those of `source`, which has the same type and shape.

        Returns the way that they took: "direct" within one device, "shared" between two APIs on
        one GPU, or "staged" to, from or through the host.
        """
        handle = tensor_handle(source)
        if self.device == _native.tensor_get_info(handle).device == "cpu":
            # The source may be another view of this memory, so it is read in full first.
            handle = _native.tensor_clone(handle, None)
        return _ROUTES[_native.tensor_copy(handle, self._handle)]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        code = dtype_code(self.dtype)
        if copy is False and self.device != "cpu":
            raise ValueError(f"an array of a tensor on {self.device} is always a copy")
        if copy is False and (code == _native.DTYPE_STRING or is_packed(code)):
            raise ValueError(f"an array of {dtype_name(self.dtype)} is always a copy")
        array = self.numpy()
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if stream is not None:
            raise BufferError(f"a tensor on {self.device} has no stream")
        versioned = max_version is not None and max_version[0] >= 1
        return _dlpack.export_tensor(self._handle, dl_device, copy, versioned)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.device_of(self._handle)

    def __reduce__(self) -> tuple[type[Self], tuple[Array]]:
        return type(self), (self.numpy(),)

    def __repr__(self) -> str:
        shape = ",".join(map(str, self.shape))
        return f"<ferrule.Tensor {dtype_name(self.dtype)}[{shape}] on {self.device}>"


def tensor_handle(data: Any) -> _native.Tensor:
    """Returns a native tensor for anything that `Tensor` takes."""
    if isinstance(data, Tensor):
        return data._handle
    if not isinstance(data, np.ndarray | np.generic) and hasattr(data, "__dlpack__"):
        return _dlpack.import_tensor(data)
    return tensor_of_array(np.asarray(data))
