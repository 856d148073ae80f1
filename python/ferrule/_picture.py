"""Models that convert between pictures and a model's tensors."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from ferrule import _native
from ferrule._constants import codes_by_name
from ferrule._dtypes import dtype_code
from ferrule._errors import ArgumentError
from ferrule._model import Model

Factors = float | Sequence[float]


def picture_to_tensor(
    height: int,
    width: int,
    *,
    mean: Factors = 0.0,
    scale: Factors = 1.0,
    pixels: str = "rgba8",
    colours: str = "rgb",
    layout: str = "nchw",
    dtype: DTypeLike = np.float32,
) -> Model:
    """Returns a model from "picture", uint8[any, any, 4], to a "tensor" of this height and width.

    It resizes bilinearly, and gives `(byte - mean) * scale`. Its session can be on any device.

    Args:
        mean, scale: One number, or one for each channel of the tensor.
        pixels: The picture's bytes: "rgba8" or "bgra8".
        colours: The tensor's channels: "rgb", "bgr" or "grey".
        layout: The tensor's axes: "nchw" or "nhwc", with a batch of 1.
        dtype: The tensor's: float32 or float16.
    """
    create = _native.model_create_picture_to_tensor
    return _create(create, (pixels, layout, colours), dtype, (height, width), mean, scale)


def tensor_to_picture(
    height: int,
    width: int,
    *,
    mean: Factors = 0.0,
    scale: Factors = 1.0,
    pixels: str = "rgba8",
    colours: str = "rgb",
    layout: str = "nchw",
    dtype: DTypeLike = np.float32,
) -> Model:
    """Returns a model from a "tensor" of any size to "picture", uint8[height, width, 4].

    It undoes `picture_to_tensor` with the same keywords. Bytes are clamped, and alpha is 255.
    """
    create = _native.model_create_tensor_to_picture
    return _create(create, (pixels, layout, colours), dtype, (height, width), mean, scale)


def _create(
    create: Callable[..., _native.Model],
    choices: tuple[str, str, str],
    dtype: DTypeLike,
    size: tuple[int, int],
    mean: Factors,
    scale: Factors,
) -> Model:
    codes = map(_code, ("pixels", "layout", "colours"), choices)
    factors = (np.ravel(mean).tolist(), np.ravel(scale).tolist())
    return Model._of(create(*codes, dtype_code(np.dtype(dtype)), *size, *factors, None))


def _code(keyword: str, name: str) -> int:
    codes = codes_by_name(f"{keyword.upper()}_")
    if name not in codes:
        raise ArgumentError(f"{keyword}: expected one of {list(codes)}, got {name!r}")
    return codes[name]
