"""Values that stay where they are between runs."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from ferrule._allocator import Allocator
from ferrule._dtypes import Array, dtype_code, numpy_dtype
from ferrule._errors import InputError
from ferrule._tensor import Tensor
from ferrule.ort._metadata import element_name
from ferrule.ort._providers import open_device

ElementType = DTypeLike | int
"""NumPy's type, or ONNX's code for one."""


def as_dtype(element_type: ElementType) -> np.dtype[Any]:
    return numpy_dtype(element_type) if isinstance(element_type, int) else np.dtype(element_type)


class OrtValue:
    """A tensor on any device, or whatever else a run gave."""

    def __init__(self, content: Any) -> None:
        self._content = Tensor(content) if isinstance(content, np.ndarray | np.generic) else content

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0
    ) -> Self:
        """On the CPU, it shares the array's memory."""
        return cls(Tensor(numpy_obj).to(open_device(device_type, device_id)))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> Self:
        """Takes the array's bits as elements of that type."""
        return cls(data.view(numpy_dtype(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> Self:
        allocator = Allocator(open_device(device_type, device_id))
        return cls(Tensor.zeros(shape, as_dtype(element_type), allocator))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        return cls(Tensor.from_dlpack(data))

    @property
    def _tensor(self) -> Tensor:
        if not isinstance(self._content, Tensor):
            raise InputError("this OrtValue holds no tensor")
        return self._content

    def numpy(self) -> Array:
        return self._tensor.numpy()

    def shape(self) -> list[int]:
        return list(self._tensor.shape)

    def data_type(self) -> str:
        return f"tensor({element_name(self._tensor.dtype)})"

    def element_type(self) -> int:
        return dtype_code(self._tensor.dtype)

    def tensor_size_in_bytes(self) -> int:
        return self._tensor.nbytes

    def device_name(self) -> str:
        return self._tensor.device.partition(":")[0]

    def data_ptr(self) -> int:
        """The address of a tensor on the CPU."""
        return self._tensor.__array__(copy=False).ctypes.data

    def has_value(self) -> bool:
        return self._content is not None

    def is_tensor(self) -> bool:
        return isinstance(self._content, Tensor)

    def is_tensor_sequence(self) -> bool:
        content = self._content
        return isinstance(content, list) and not any(isinstance(item, dict) for item in content)

    def is_sparse_tensor(self) -> bool:
        return False

    def update_inplace(self, data: "Array | OrtValue") -> None:
        self._tensor.copy_from(content_of(data))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return self._tensor.__array__(dtype, copy)

    def __dlpack__(self, **keywords: Any) -> object:
        return self._tensor.__dlpack__(**keywords)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor.__dlpack_device__()


def content_of(given: Any) -> Any:
    """What Ferrule takes for something that ONNX Runtime takes."""
    return given._content if isinstance(given, OrtValue) else given
