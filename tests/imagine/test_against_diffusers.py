"""Pipelines that PyTorch exports, against the pictures that diffusers makes with them."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.optimizer import FusionOptions, optimize_model
from PIL import Image

import ferrule
from benchmarks.models.torch_environment import torch_python
from ferrule.imagine import Pipeline
from tests.imagine import cases
from tests.imagine.toy import difference
from tests.support import REPOSITORY

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipelines")
    command = [torch_python(), "-E", "-W", "ignore", "-m", "tests.imagine.reference", folder]
    subprocess.run(command, cwd=REPOSITORY, check=True)
    return folder


def test_the_recorded_answers_are_those_of_diffusers(exports):
    recorded = json.loads(Path(__file__).with_name("recorded.json").read_text())
    fresh = json.loads((exports / "recorded.json").read_text())
    assert recorded == {key: pytest.approx(value, abs=1e-4) for key, value in fresh.items()}


@pytest.mark.parametrize("kind", cases.PICTURES)
def test_a_small_pipeline_gives_diffusers_picture(exports, kind, device):
    picture = Pipeline(exports / kind, device, fallback=False).generate(**cases.PICTURES[kind])
    assert difference(picture, Image.open(exports / f"{kind}.png")).max() <= 1


@pytest.mark.parametrize("kind", ["sd1", "sd2", "sdxl", "taiyi"])
def test_the_prompt_matters_to_those_pictures(exports, kind):
    picture = Pipeline(exports / kind).generate(**cases.PICTURES[kind] | {"prompt": "a cat"})
    assert difference(picture, Image.open(exports / f"{kind}.png")).max() > 3


@pytest.mark.parametrize("index", range(len(cases.TRAINED_PICTURES)))
def test_trained_weights_give_diffusers_picture(exports, index):
    request = dict(cases.TRAINED_PICTURES[index])
    picture = Pipeline(exports / "trained", scheduler=request.pop("scheduler")).generate(**request)
    assert difference(picture, Image.open(exports / f"trained-{index}.png")).max() <= 1


def test_a_chinese_model_in_8_bits_runs_in_the_memory_that_it_asks_for(exports, device, tmp_path):
    folder = shutil.copytree(exports / "taiyi", tmp_path / "int8")
    for path in folder.glob("*/model.onnx"):
        quantize_dynamic(path, path, weight_type=QuantType.QUInt8)
    request = cases.PICTURES["taiyi"]
    with pytest.raises(ferrule.OutOfMemoryError) as caught:
        Pipeline(folder, device, memory_limit=1).generate(**request)
    picture = Pipeline(folder, device, memory_limit=caught.value.needed).generate(**request)
    assert difference(picture, Image.open(exports / "taiyi.png")).mean() < 8


def test_a_folder_that_ferrule_has_shrunk_gives_nearly_the_same_picture(exports, tmp_path):
    ferrule.optimize_folder(exports / "sdxl", tmp_path / "int8", weights="int8", compare=False)
    picture = Pipeline(tmp_path / "int8").generate(**cases.PICTURES["sdxl"])
    assert difference(picture, Image.open(exports / "sdxl.png")).mean() < 8


def test_onnx_runtimes_fused_operators_give_the_same_picture(exports, tmp_path):
    folder = shutil.copytree(exports / "sd1", tmp_path / "fused")
    operators = set()
    for part, kind in [("unet", "unet"), ("vae_decoder", "vae")]:
        path = str(folder / part / "model.onnx")
        options = FusionOptions(kind)
        options.enable_attention = False  # That fusion raises a TypeError under NumPy 2.4.
        fused = optimize_model(path, kind, optimization_options=options, opt_level=0)
        fused.save_model_to_file(path)
        operators |= {node.op_type for node in fused.nodes()}
    assert {"GroupNorm", "NhwcConv"} <= operators
    picture = Pipeline(folder).generate(**cases.PICTURES["sd1"])
    assert difference(picture, Image.open(exports / "sd1.png")).max() <= 1


def test_a_repository_of_pytorch_weights_gets_the_export_command():
    command = f"optimum-cli export onnx --model {cases.TRAINED_REPOSITORY}"
    with pytest.raises(ferrule.ModelError, match=command):
        Pipeline(f"hf://{cases.TRAINED_REPOSITORY}")
