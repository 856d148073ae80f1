"""Real ncnn models against the ncnn package."""

import numpy as np
import pytest
from PIL import Image

import ferrule
from benchmarks.models.ncnn_models import NCNN_MODELS
from tests.support import shared_model
from tests.support.ncnn.nets import assert_same_outputs, run_ncnn
from tests.support.paths import path_or_skip

CONVERTED = ("resnet50-ncnn", "mobilenetv2-ncnn")


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name in CONVERTED)) for name in NCNN_MODELS],
)
def test_a_model_agrees_with_ncnn(name):
    model = NCNN_MODELS[name]
    path = path_or_skip(model.path)
    feeds = model.inputs()
    assert_same_outputs(ferrule.Session(path).run(feeds), run_ncnn(path, feeds))


@pytest.mark.parametrize("size", [(320, 320), (288, 192)])
def test_yolo_finds_the_cat_that_ncnn_finds(size):
    path = path_or_skip(NCNN_MODELS["yolo-fastest-ncnn"].path)
    pixels = np.asarray(Image.open(shared_model("images/chelsea.png")).convert("RGB").resize(size))
    feeds = {"data": np.ascontiguousarray(pixels.transpose(2, 0, 1) / 255, np.float32)}
    expected = run_ncnn(path, feeds)
    assert len(expected["output"]) > 0
    assert_same_outputs(ferrule.Session(path).run(feeds), expected)
