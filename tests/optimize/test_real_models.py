"""Real models, optimised and then run by ONNX Runtime."""

import onnx
import pytest

import ferrule
from benchmarks.engines import load_oracle
from benchmarks.models.catalogue import MODELS
from benchmarks.shrinking import SAMPLES, shrink
from tests.support.optimizing import relative_error, run_onnxruntime
from tests.support.paths import path_or_skip

SMALL = ["ultraface", "fastestdet", "silero-vad", "mnist", "squeezenet-fp16"]
LARGE = ["basic-pitch", "mobilenetv2", "minilm", "minilm-quantised", "ddpm-unet", "piper"]


@pytest.mark.parametrize(
    "name", [*SMALL, *(pytest.param(name, marks=pytest.mark.slow) for name in LARGE)]
)
def test_a_model_keeps_its_opset_and_its_answers(name, tmp_path):
    source, feeds = path_or_skip(MODELS[name].path), MODELS[name].inputs()
    report = ferrule.optimize(source, tmp_path / "out.onnx", inputs=feeds)
    onnx.checker.check_model(report.path, full_check=True)
    assert report.opset == ferrule.Model(source).opsets[""]
    assert report.nodes <= report.source_nodes and report.size <= report.source_size
    assert report.error < 1e-4
    outputs = run_onnxruntime(report.path, feeds).values()
    for actual, expected in zip(outputs, load_oracle(str(source), 1).run(feeds), strict=True):
        assert relative_error(actual, expected) < (0.1 if "quantised" in name else 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLES)
def test_int8_is_small_and_close_on_real_inputs(name, tmp_path):
    shrunk = shrink(name, tmp_path / "int8.onnx", threads=2)
    assert shrunk.size <= 0.28 and shrunk.weights_in_memory <= 0.35
    assert shrunk.lowest_cosine > 0.99
