"""Real ncnn models against the ncnn package."""

import numpy as np
import pytest
from PIL import Image

import ferrule
from benchmarks.models.ncnn_models import NCNN_MODELS
from tests.support import shared_model
from tests.support.ncnn.nets import assert_same_outputs, run_ncnn
from tests.support.optimizing import run_onnxruntime
from tests.support.paths import path_or_skip

CONVERTED = ("resnet50-ncnn", "mobilenetv2-ncnn")


def check_exports(path, feeds, expected, folder):
    for name, run in [("out.onnx", run_onnxruntime), ("out.param", run_ncnn)]:
        ferrule.optimize(path, folder / name, inputs=feeds, compare=False)
        assert_same_outputs(run(folder / name, feeds), expected)
    halved = ferrule.optimize(path, folder / "half.param", fp16=True, compare=False)
    assert halved.size < 0.6 * (folder / "out.bin").stat().st_size
    assert_same_outputs(run_ncnn(halved.path, feeds), expected, 0.02)


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name in CONVERTED)) for name in NCNN_MODELS],
)
def test_a_model_and_its_exports_agree_with_ncnn(name, tmp_path):
    model = NCNN_MODELS[name]
    path = path_or_skip(model.path)
    feeds = model.inputs()
    expected = run_ncnn(path, feeds)
    assert_same_outputs(ferrule.Session(path).run(feeds), expected)
    check_exports(path, feeds, expected, tmp_path)


@pytest.mark.parametrize("size", [(320, 320), (288, 192)])
def test_yolo_finds_the_cat_that_ncnn_finds(size, tmp_path):
    path = path_or_skip(NCNN_MODELS["yolo-fastest-ncnn"].path)
    pixels = np.asarray(Image.open(shared_model("images/chelsea.png")).convert("RGB").resize(size))
    feeds = {"data": np.ascontiguousarray(pixels.transpose(2, 0, 1) / 255, np.float32)}
    expected = run_ncnn(path, feeds)
    assert len(expected["output"]) > 0
    assert_same_outputs(ferrule.Session(path).run(feeds), expected)
    check_exports(path, feeds, expected, tmp_path)
