"""Models that convert between pictures and a model's tensors."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from ferrule import _native
from ferrule._constants import codes_by_name
from ferrule._dtypes import dtype_code
from ferrule._errors import ArgumentError
from ferrule._model import Model
from ferrule._recipe import recipe_of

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
    choices = {"pixels": pixels, "layout": layout, "colours": colours}
    return _create(picture_to_tensor, choices, dtype, (height, width), mean, scale)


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
    choices = {"pixels": pixels, "layout": layout, "colours": colours}
    return _create(tensor_to_picture, choices, dtype, (height, width), mean, scale)


def _create(
    maker: Callable[..., Model],
    choices: dict[str, str],
    dtype: DTypeLike,
    size: tuple[int, int],
    mean: Factors,
    scale: Factors,
) -> Model:
    create: Callable[..., _native.Model] = (
        _native.model_create_picture_to_tensor
        if maker is picture_to_tensor
        else _native.model_create_tensor_to_picture
    )
    codes = [_code(keyword, name) for keyword, name in choices.items()]
    factors = (np.ravel(mean).tolist(), np.ravel(scale).tolist())
    handle = create(*codes, dtype_code(np.dtype(dtype)), *size, *factors, None)
    recipe = recipe_of(maker, *size, mean=factors[0], scale=factors[1], dtype=dtype, **choices)
    return Model._of(handle, recipe)


def _code(keyword: str, name: str) -> int:
    codes = codes_by_name(f"{keyword.upper()}_")
    if name not in codes:
        raise ArgumentError(f"{keyword}: expected one of {list(codes)}, got {name!r}")
    return codes[name]
