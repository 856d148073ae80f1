"""Models whose weights lie in other files, and files that are not what they seem."""

import os

import numpy as np
import onnx
import pytest

import ferrule
from tests.support import make_model, node

X = np.ones(2048, np.float32)
WEIGHTS = {"w": np.arange(2048, dtype=np.float32), "b": np.array([0.5], np.float32)}
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"


def save(folder, location="weights.bin"):
    model = make_model([node("Mul", "x w", "p"), node("Add", "p b", "y")], {"x": X}, "y", WEIGHTS)
    (folder / location).parent.mkdir(parents=True, exist_ok=True)
    path = folder / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location=location, size_threshold=0)
    return path


def edit(path, **entries):
    """Changes the external data entries of the first initializer."""
    model = onnx.load(path, load_external_data=False)
    for entry in model.graph.initializer[0].external_data:
        entry.value = entries.get(entry.key, entry.value)
    path.write_bytes(model.SerializeToString())


def assert_runs(model, **options):
    session = ferrule.Session(model, **options)
    np.testing.assert_array_equal(session.run({"x": X})["y"], WEIGHTS["w"] + 0.5)
    return session


@pytest.mark.parametrize("location", ["weights.bin", "data/a..b.bin"])
def test_data_is_mapped_from_beside_the_model(tmp_path, location):
    session = assert_runs(save(tmp_path / "模型 é 😀", location))
    assert session.memory()["cpu"].mapped == sum(array.nbytes for array in WEIGHTS.values())


def test_a_bare_file_name_finds_its_data(tmp_path, monkeypatch):
    save(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert_runs("model.onnx")


def test_links_into_a_hub_cache_load_from_another_folder(tmp_path, monkeypatch):
    snapshot, blobs = tmp_path / "snapshots/main", tmp_path / "blobs"
    save(snapshot)
    blobs.mkdir()
    for index, file in enumerate(list(snapshot.iterdir())):
        file.rename(blobs / str(index))
        file.symlink_to(f"../../blobs/{index}")
    monkeypatch.chdir(blobs)
    assert_runs("../snapshots/main/model.onnx")


@pytest.mark.parametrize("link", ["data", "data/weights.bin"])
@pytest.mark.parametrize("elsewhere", ["other", "model-beside", "blobs"])
def test_a_link_out_of_the_folder_is_refused(tmp_path, link, elsewhere):
    path = save(tmp_path / "model", "data/weights.bin")
    target = tmp_path / elsewhere / "moved"
    target.parent.mkdir()
    (path.parent / link).rename(target)
    (path.parent / link).symlink_to(target)
    with pytest.raises(ferrule.ModelError, match="link leads out of the model's folder"):
        ferrule.Model(path)
    with pytest.raises(ferrule.ModelError, match="link leads out of the model's folder"):
        ferrule.Model(path.read_bytes(), external_data=path.parent)


def test_a_linked_folder_or_a_linked_pair_of_files_loads(tmp_path):
    save(tmp_path / "real")
    (tmp_path / "alias").symlink_to("real")
    assert_runs(tmp_path / "alias/model.onnx")
    (tmp_path / "pair").mkdir()
    for name in ("model.onnx", "weights.bin"):
        (tmp_path / "pair" / name).symlink_to(f"../real/{name}")
    assert_runs(tmp_path / "pair/model.onnx")


@pytest.mark.parametrize(
    "location",
    ["{folder}/weights.bin", "../{name}/weights.bin", "a/../weights.bin", "..\\w", "C:w"],
)
def test_a_location_outside_the_folder_is_refused(tmp_path, location):
    path = save(tmp_path)
    edit(path, location=location.format(folder=tmp_path, name=tmp_path.name))
    asked = []
    for external_data in (None, lambda *request: asked.append(request)):
        with pytest.raises(ferrule.ModelError, match="must be relative to the model's folder"):
            ferrule.Model(path, external_data=external_data)
    assert not asked


def test_bytes_need_a_folder_or_a_reader(tmp_path):
    data = save(tmp_path).read_bytes()
    with pytest.raises(ferrule.ModelError, match=r'"weights\.bin".*folder.*reader'):
        ferrule.Session(data)
    assert_runs(data, external_data=tmp_path)
    assert_runs(data, external_data=lambda name, at, n: (tmp_path / name).read_bytes()[at : at + n])


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"offset": "8"}, "8192 bytes from offset 8 do not lie within the file's 8196"),
        ({"offset": str(2**63 - 1)}, "do not lie within"),
        ({"offset": str(2**64)}, "is no size"),
        ({"offset": "-1"}, 'offset "-1", which is no size'),
        ({"length": "4"}, "needs 8192 bytes"),
        ({"location": ""}, "no valid location"),
        ({"location": "weights.bin\0"}, "no valid location"),
        ({"location": "absent.bin"}, r"absent\.bin.*No such file"),
        ({"location": "."}, "is a folder"),
    ],
)
def test_a_bad_range_is_refused(tmp_path, entries, message):
    path = save(tmp_path)
    edit(path, **entries)
    with pytest.raises(ferrule.ModelError, match=f'initializer "w".*{message}'):
        ferrule.Model(path)


@pytest.mark.parametrize("name", ["model.onnx", "weights.bin"])
def test_a_git_lfs_pointer_is_recognised(tmp_path, name):
    path = save(tmp_path)
    (tmp_path / name).write_bytes(LFS_POINTER)
    with pytest.raises(ferrule.ModelError, match=f"{name}.*Git LFS pointer.*git lfs pull"):
        ferrule.Model(path)


def test_a_named_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ferrule.FileError, match="not a regular file"):
        ferrule.Model(tmp_path / "pipe")


def test_files_may_be_deleted_once_loaded(tmp_path):
    model = ferrule.Model(save(tmp_path))
    for file in list(tmp_path.iterdir()):
        file.unlink()
    assert_runs(model)
