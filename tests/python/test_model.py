import shutil

import huggingface_hub
import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import ferrule
from tests.support import make_model, node

WEIGHTS = np.arange(4096, dtype=np.float32)


@pytest.fixture
def split_model(tmp_path):
    """The path of a model whose weights lie beside it in weights.bin."""
    folder = tmp_path / "模型 é 😀"
    folder.mkdir()
    model = make_model([node("Add", "x w", "y")], {"x": [0.0]}, "y", {"w": WEIGHTS})
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights.bin")
    return folder / "model.onnx"


def check_weights(model, **options):
    assert_array_equal(ferrule.Session(model, **options).run({"x": [1]})["y"], WEIGHTS + 1)


def test_metadata_is_what_the_file_says(adder):
    proto = onnx.load_from_string(adder)
    proto.producer_name = "exporter"
    proto.model_version = 7
    onnx.helper.set_model_props(proto, {"labels": "cat,dog"})
    model = ferrule.Model(bytearray(proto.SerializeToString()))
    assert (model.producer, model.version, model.ir_version) == ("exporter", 7, proto.ir_version)
    assert (model.metadata, model.opsets, model.weight_bytes) == (
        {"labels": "cat,dog"},
        {"": 21},
        12,
    )
    assert model.problems() == []


def test_a_model_that_cannot_run_can_be_inspected(unrunnable):
    model = ferrule.Model(unrunnable)
    assert model.inputs[0].shape == (2,)
    assert sorted(problem.op for problem in model.problems()) == ["FindMax", "Relux"]


def test_a_range_of_an_open_file_loads(adder, tmp_path):
    path = tmp_path / "archive"
    path.write_bytes(b"header" + adder + b"trailer")
    with path.open("rb") as file:
        model = ferrule.Model.from_descriptor(file, 6, len(adder))
        with pytest.raises(ferrule.Error):
            ferrule.Model.from_descriptor(file.fileno(), 6, 10**6)
    assert ferrule.Session(model).run({"x": [[1, 2, 3]]})["y"].tolist() == [[11, 22, 33]]


def test_what_is_no_model_is_explained(adder, tmp_path):
    for damaged in (adder[:-9], b""):
        with pytest.raises(ferrule.ModelError):
            ferrule.Session(damaged)
    with pytest.raises(ferrule.ModelError, match=r"absent\.onnx") as caught:
        ferrule.Session(tmp_path / "absent.onnx")
    assert isinstance(caught.value, OSError)
    with pytest.raises(TypeError, match="SerializeToString"):
        ferrule.Session(onnx.load_from_string(adder))


def test_external_data_comes_from_beside_the_model_a_folder_or_a_reader(split_model):
    def read(location, offset, size):
        return (split_model.parent / location).read_bytes()[offset : offset + size]

    check_weights(split_model)
    check_weights(split_model.read_bytes(), external_data=split_model.parent)
    check_weights(ferrule.Model(split_model.read_bytes(), external_data=read))
    with pytest.raises(ferrule.ModelError, match=r"weights\.bin"):
        ferrule.Model(split_model.read_bytes())


def test_a_readers_failure_comes_out_of_the_load(split_model):
    with pytest.raises(KeyError, match=r"weights\.bin"):
        ferrule.Model(split_model, external_data=lambda location, *_: {}[location])
    with pytest.raises(ValueError, match="gave 5 bytes"):
        ferrule.Model(split_model, external_data=lambda *_: b"short")


def test_a_hub_model_brings_its_data_files(split_model, tmp_path, monkeypatch):
    requests = []

    def download(repository, path, revision):
        requests.append((repository, path, revision))
        return shutil.copy(split_model.with_name(path.removeprefix("onnx/")), tmp_path)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    check_weights("hf://owner/name@v2/onnx/model.onnx")
    assert requests == [("owner/name", f"onnx/{x}", "v2") for x in ("model.onnx", "weights.bin")]
    with pytest.raises(ferrule.ModelError, match=r"cannot download hf://owner/name/absent\.onnx"):
        ferrule.Model("hf://owner/name/absent.onnx")
    with pytest.raises(ferrule.ModelError, match="hf://owner/repository/"):
        ferrule.Model("hf://owner/name")
