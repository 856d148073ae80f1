"""The real models in ncnn's format. Their tensors have no batch axis."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.conversions import converted
from benchmarks.models.catalogue import MODELS, Model
from benchmarks.models.inputs import Feeds, picture
from benchmarks.models.sources import shared


def one_picture(name: str, height: int, width: int, low: float = 0) -> Callable[[], Feeds]:
    return lambda: {name: picture(1, 3, height, width, low=low, high=1)[0]}


def through_pnnx(name: str) -> Model:
    original = MODELS[name]

    def path() -> Path:
        return converted("ncnn", original.path(), original.inputs())

    def inputs() -> Feeds:
        (batch,) = original.inputs().values()
        return {"in0": np.ascontiguousarray(batch[0])}

    return Model(path, inputs)


def from_shared(file: str, inputs: Callable[[], Feeds]) -> Model:
    return Model(partial(shared, f"ncnn/{file}.param"), inputs)


NCNN_MODELS = {
    "resnet50-ncnn": through_pnnx("resnet50"),
    "mobilenetv2-ncnn": through_pnnx("mobilenetv2"),
    "ultraface-ncnn": from_shared("ultraface-rfb-320/RFB-320", one_picture("input", 240, 320, -1)),
    "fastestdet-ncnn": from_shared("fastestdet/FastestDet", one_picture("input.1", 352, 352)),
    "yolo-fastest-ncnn": from_shared(
        "yolo-fastest-1.1/yolo-fastest-1.1", one_picture("data", 320, 320)
    ),
    "waifu2x-ncnn": from_shared("waifu2x-upconv7/scale2.0x_model", one_picture("Input1", 156, 156)),
}
