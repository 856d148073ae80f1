"""What ends up on the disk: whole files or none, and never harm to the source."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest

import ferrule
from ferrule.cli import main
from tests.support import random, run_reference
from tests.support.optimizing import layers_model, relative_error, run_onnxruntime


def command(arguments):
    return main(["optimize", *arguments.split()])


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def save_with_data(model, path, location):
    path.parent.mkdir(parents=True, exist_ok=True)
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    onnx.save(copy, path, save_as_external_data=True, location=location)


@pytest.fixture
def model(tmp_path, monkeypatch):
    """Also saved as m.onnx and m.onnx.data, in the working folder."""
    monkeypatch.chdir(tmp_path)
    made = layers_model(width=96)
    save_with_data(made, tmp_path / "m.onnx", "m.onnx.data")
    return made


def assert_runs_as(path, model, tolerance=1e-3):
    feeds = {"x": random(2, 96)}
    error = relative_error(run_onnxruntime(path, feeds)["y"], run_reference(model, feeds)[0])
    assert error < tolerance


def test_external_data_is_read_by_onnx_runtime(model, tmp_path):
    report = ferrule.optimize("m.onnx", "模型 é.onnx", fp16=True, external_data=True)
    assert report.data_path == "模型 é.onnx.data"
    assert report.size == os.path.getsize(report.path) + os.path.getsize(report.data_path)
    assert report.source_size == os.path.getsize("m.onnx") + os.path.getsize("m.onnx.data")
    assert_runs_as(report.path, model)


def test_writing_again_leaves_one_data_file(model, tmp_path):
    for _ in range(3):
        report = ferrule.optimize("m.onnx", "o.onnx", external_data=True)
        assert sorted(map(str, tmp_path.glob("o.*"))) == [
            str(tmp_path / each) for each in (report.path, report.data_path)
        ]
        assert_runs_as("o.onnx", model)


@pytest.mark.parametrize("external_data", [False, True])
def test_the_output_may_be_the_input(model, external_data, tmp_path):
    before, feeds = contents(tmp_path), {"x": random(1, 96)}
    os.chmod("m.onnx", 0o640)
    session = ferrule.Session("m.onnx")
    ferrule.optimize("m.onnx", "m.onnx", fp16=True, external_data=external_data)
    assert contents(tmp_path)["m.onnx.data"] == before["m.onnx.data"]
    assert os.stat("m.onnx").st_mode & 0o777 == 0o640
    assert_runs_as("m.onnx", model)
    assert relative_error(session.run(feeds)["y"], run_reference(model, feeds)[0]) < 1e-5


def test_the_data_of_the_source_is_never_replaced(model, tmp_path):
    os.rename("m.onnx", "renamed.onnx")
    before = contents(tmp_path)
    with pytest.raises(ferrule.ArgumentError, match="part of the source"):
        ferrule.optimize("renamed.onnx", "m.onnx.data")
    for _ in range(2):
        ferrule.optimize("renamed.onnx", "m.onnx", fp16=True, external_data=True)
    assert before.items() <= contents(tmp_path).items()


@pytest.mark.parametrize(("path", "reason"), [("missing/o.onnx", "No such"), (".", "a folder")])
def test_a_path_that_cannot_be_written_is_named(model, path, reason):
    with pytest.raises(ferrule.FileError, match=f'cannot write "{path}": .*{reason}'):
        ferrule.optimize("m.onnx", path)


def test_stopping_at_any_step_leaves_the_files_as_they_were(model, tmp_path):
    steps = []
    settings = {"weights": "int8", "external_data": True, "threads": 1}
    with pytest.raises(ZeroDivisionError):
        ferrule.optimize("m.onnx", "m.onnx", progress=lambda *_: 1 / 0, **settings)
    ferrule.optimize("m.onnx", "o.onnx", progress=lambda *step: steps.append(step), **settings)
    assert all(done <= total for _, done, total in steps)
    before = contents(tmp_path)
    for allowed in range(len(steps)):

        def stop(*_, left=iter(range(allowed))):  # noqa: B008
            if next(left, None) is None:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            ferrule.optimize("m.onnx", "m.onnx", progress=stop, **settings)
        assert contents(tmp_path) == before


def run_python(*lines):
    code = "\n".join(["import os, resource, ferrule", *lines])
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def test_a_full_disk_leaves_the_files_as_they_were(model, tmp_path):
    before = contents(tmp_path)
    process = run_python(
        "resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))",
        "ferrule.optimize('m.onnx', 'm.onnx')",
    )
    assert 'FileError: cannot write "m.onnx"' in process.stderr
    assert contents(tmp_path) == before


def test_a_kill_leaves_the_files_as_they_were(model, tmp_path):
    before = contents(tmp_path)
    process = run_python(
        "def die(stage, done, total):",
        "    if stage == 'writing' and done: os.kill(os.getpid(), 9)",
        "ferrule.optimize('m.onnx', 'm.onnx', progress=die)",
    )
    assert process.returncode == -signal.SIGKILL
    # Where files cannot be without a name, hidden drafts remain.
    assert {name: data for name, data in contents(tmp_path).items() if name[0] != "."} == before


def test_the_command_reports_and_shows_progress(model, capsys):
    np.save("x.npy", random(3, 96))
    assert command("m.onnx o.onnx --weights int8 x=x.npy --max-error 0.005") == 0
    captured = capsys.readouterr()
    for word in ("Wrote o.onnx", "size", "nodes", "memory", "Relative error", "Kept at higher"):
        assert word in captured.out
    assert "writing\n" in captured.err
    assert command("m.onnx o.onnx --shape x=1x96 --fp16 --quiet --json") == 0
    captured = capsys.readouterr()
    assert 0 < json.loads(captured.out)["error"] < 1e-3 and captured.err == ""
    assert ferrule.Model("o.onnx").inputs[0].shape == (1, 96)
    assert command("m.onnx o.param --quiet") == 1
    assert "only an ncnn model" in capsys.readouterr().err


@pytest.fixture
def pipeline(model, tmp_path):
    folder = tmp_path / "pipeline"
    save_with_data(model, folder / "unet/model.onnx", "weights.pb")
    save_with_data(model, folder / "vae_decoder/model.onnx", "model.onnx_data")
    (folder / "tokenizer").mkdir()
    (folder / "tokenizer/vocab.json").symlink_to(folder / "model_index.json")
    (folder / "model_index.json").write_text("{}")
    return folder


@pytest.mark.parametrize("output", ["small", "pipeline"])
def test_a_folder_is_taken_whole(model, pipeline, output, tmp_path, capsys):
    assert command(f"pipeline {output} --weights int8 --shape batch=2 --json") == 0
    models = json.loads(capsys.readouterr().out)["models"]
    assert list(models) == ["unet/model.onnx", "vae_decoder/model.onnx"]
    assert set(contents(tmp_path / output)) == {*models, "model_index.json", "tokenizer/vocab.json"}
    assert {path.name for path in tmp_path.iterdir() if path.is_dir()} == {"pipeline", output}
    for result in models.values():
        assert result["size"] < 0.3 * result["source_size"]
        assert_runs_as(result["path"], model, 0.03)


def test_a_folder_that_fails_leaves_nothing(pipeline, tmp_path):
    before = contents(tmp_path)

    def stop(stage, done, total):
        if stage.startswith("vae_decoder"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ferrule.optimize_folder(pipeline, pipeline, fp16=True, progress=stop)
    with pytest.raises(ferrule.InputError, match='"height"'):
        ferrule.optimize_folder(pipeline, "small", shapes={"height": 8})
    with pytest.raises(ferrule.ArgumentError, match="in use"):
        ferrule.optimize_folder(pipeline, tmp_path)
    with pytest.raises(ferrule.ModelError, match="optimum-cli export onnx"):
        ferrule.optimize_folder(pipeline / "tokenizer", "small")
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_a_model_over_2_gib_is_written_in_little_memory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    count, width = 66, 2900
    large = layers_model(count, 1)
    # A shift by one place, so that the answer is known. Each layer maps it for itself.
    np.roll(np.eye(width, dtype=np.float32), 1, axis=1).tofile("weights")
    for tensor in large.graph.initializer:
        tensor.dims[:] = [width, width]
        onnx.external_data_helper.set_external_data(tensor, f"{tensor.name}.bin")
        tensor.ClearField("raw_data")
        os.link("weights", f"{tensor.name}.bin")
    for port in [*large.graph.input, *large.graph.output]:
        port.type.tensor_type.shape.dim[1].dim_value = width
    (tmp_path / "large.onnx").write_bytes(large.SerializeToString())
    process = run_python(
        "import re",
        "report = ferrule.optimize('large.onnx', 'o.onnx')",
        "peak = re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]",
        "print(report.size, report.error, int(peak) * 1024)",
    )
    size, error, peak = map(float, process.stdout.split())
    assert size > 2**31 and error == 0 and peak < 8 * os.path.getsize("weights")
    x = random(1, width)
    assert (run_onnxruntime("o.onnx", {"x": x})["y"] == np.roll(x, count)).all()
    os.remove("o.onnx.data")
