"""Real models run wholly on a GPU, and agree with ONNX Runtime."""

import pytest

import ferrule
from benchmarks.engines import load_oracle
from benchmarks.models.agreement import FLOAT16, FLOAT32
from benchmarks.models.catalogue import MODELS
from tests.support.gpu import limited_device, shared_device
from tests.support.paths import path_or_skip


def run(name, api, precision):
    is_quick = name in ("ultraface", "fastestdet") and (api, precision) == ("vulkan", "fp32")
    return pytest.param(name, api, precision, marks=[] if is_quick else [pytest.mark.slow])


@pytest.mark.parametrize(
    ("name", "api", "precision"),
    [
        run(name, api, precision)
        for name in ("ultraface", "fastestdet", "mobilenetv2", "minilm")
        for api in ("vulkan", "opencl")
        for precision in ("fp32", "fp16")
    ],
)
def test_model_agrees_without_the_cpu(name, api, precision):
    """Emulated cooperative matrices are slow. One model has them, and the rest a phone's limits."""
    is_emulated = shared_device(api).software
    if is_emulated and (api, precision) == ("vulkan", "fp16") and name != "ultraface":
        with limited_device(api, "phone"):
            check_model(name, api, precision)
    else:
        check_model(name, api, precision)


def check_model(name, device, precision):
    path, feeds = path_or_skip(MODELS[name].path), MODELS[name].inputs()
    with ferrule.Session(path, device, precision=precision, fallback=False) as session:
        actual = list(session.run(feeds).values())
    agreement = FLOAT32 if precision == "fp32" else FLOAT16
    assert agreement.error(actual, list(load_oracle(str(path), 1).run(feeds))) <= agreement.limit
