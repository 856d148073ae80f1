"""Tensors."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from ferrule import _native
from ferrule._allocator import Allocator
from ferrule._arrays import array_of_tensor, tensor_of_array, tensor_of_dlpack
from ferrule._constants import codes_by_name
from ferrule._device import Device, as_device
from ferrule._dtypes import Array, dtype_code, dtype_name, is_packed, numpy_dtype

_DLPACK_CPU = (1, 0)
_ROUTES = {code: name for name, code in codes_by_name("COPY_").items()}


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
        if self.device != "cpu":
            raise BufferError(f'the tensor is on {self.device}; use to("cpu") for a copy')
        if stream is not None or dl_device not in {None, _DLPACK_CPU}:
            raise BufferError("a tensor in host memory goes only to the CPU, and has no stream")
        handle = _native.tensor_clone(self._handle, None) if copy else self._handle
        versioned = max_version is not None and max_version[0] >= 1
        return _native.tensor_to_dlpack(handle, versioned, bool(copy))

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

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
        return tensor_of_dlpack(data)
    return tensor_of_array(np.asarray(data))
