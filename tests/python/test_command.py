import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ferrule.cli import main
from tests.support import REPOSITORY, make_model, node


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, adder, unrunnable):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "adder.onnx").write_bytes(adder)
    (tmp_path / "cut.onnx").write_bytes(adder[:-9])
    (tmp_path / "vendor.onnx").write_bytes(unrunnable)
    np.save("x.npy", np.float32([[1, 2, 3], [4, 5, np.inf]]))
    np.save("double.npy", np.zeros((2, 3)))


@pytest.fixture
def text_of(capsys):
    def run(line):
        assert main(line.split()) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture
def json_of(text_of):
    return lambda line: json.loads(text_of(f"{line} --json"), parse_constant=pytest.fail)


def test_run_reads_inputs_and_saves_outputs(text_of, json_of):
    assert "y        float32[2,3]  11 22 33 14 25 inf" in text_of("run adder.onnx -o o.npz x=x.npy")
    assert np.load("o.npz")["negated"].tolist() == [[-1, -2, -3], [-4, -5, -np.inf]]
    (output,) = json_of("run adder.onnx x=x.npy --only y")["outputs"]
    assert (output["shape"], output["min"], output["max"]) == ([2, 3], 11, "inf")


def test_inputs_that_are_not_given_follow_the_seed_and_the_shape(json_of):
    def outputs(options):
        return json_of(f"run adder.onnx {options}")["outputs"]

    assert outputs("")[0]["shape"] == [1, 3]
    assert outputs("--shape n=4") == outputs("--shape x=4,3") != outputs("--shape n=4 --seed 1")


def test_a_file_settles_the_dimensions_of_seeded_inputs(json_of, tmp_path):
    inputs = {"x": (np.float32, ["n", 3]), "other": (np.float32, ["n", 3])}
    model = make_model([node("Concat", "x other", "y", axis=1)], inputs, "y")
    (tmp_path / "pair.onnx").write_bytes(model.SerializeToString())
    assert json_of("run pair.onnx x=x.npy")["outputs"][0]["shape"] == [2, 6]


def test_inspect_estimates_memory_for_the_given_shapes(text_of, json_of):
    result = json_of("inspect adder.onnx --shape n=100000")
    assert result["inputs"][0]["shape"] == ["n", 3]
    assert {each["op"] for each in result["placement"]} == {"Add", "Neg"}
    assert result["estimate"]["activations"] >= 2 * 100000 * 3 * 4
    assert "Memory for x=[1,3]" in text_of("inspect adder.onnx")
    assert "negate" in text_of("inspect adder.onnx --nodes --device cpu")


def test_inspect_works_on_a_model_that_cannot_run(text_of, json_of):
    text = text_of("inspect vendor.onnx")
    assert "float32[2]" in text
    assert "FindMax" in text
    result = json_of("inspect vendor.onnx")
    assert not result["runnable"]
    assert {each["op"]: each["count"] for each in result["problems"]} == {"FindMax": 2, "Relux": 1}


def test_bench_profiles_each_node(text_of, json_of):
    result = json_of("bench adder.onnx --runs 3 --threads 1")
    assert (result["runs"], result["threads"]) == (3, 1)
    assert {each["node"] for each in result["profile"]} == {"add", "negate"}
    assert min(result["cpu_peak"].values()) > 1e6
    assert "of peak" in text_of("bench adder.onnx --runs 1 --trace trace.json")
    with open("trace.json") as file:
        first, second = json.load(file)["traceEvents"]
    assert (first["args"]["node"], second["args"]["node"]) == ("add", "negate")
    assert first["ts"] + first["dur"] <= second["ts"]


def test_devices_start_with_the_cpu(json_of, monkeypatch):
    monkeypatch.delenv("VK_LOADER_LAYERS_ENABLE")  # They print a greeting.
    assert json_of("devices")["devices"][0]["name"] == "cpu"
    command = [sys.executable, "-m", "ferrule", "devices"]
    assert subprocess.check_output(command, text=True).startswith("cpu: ")


@pytest.mark.parametrize(
    ("line", "error", "part"),
    [
        ("run absent.onnx", "FileError", "absent.onnx"),
        ("inspect cut.onnx", "ModelError", "cut.onnx"),
        ("bench vendor.onnx", "UnsupportedError", "FindMax"),
        ("run adder.onnx x=double.npy", "InputError", "float64[2,3]"),
        ("run adder.onnx x=adder.onnx", "InputError", ".npy"),
        ("run adder.onnx z=x.npy", "InputError", '"z"'),
        ("run adder.onnx --shape batch=2", "InputError", "['n']"),
        ("inspect adder.onnx --shape x=2,4", "InputError", "[2,4]"),
        ("run adder.onnx --device tpu", "DeviceError", "tpu"),
        ("run adder.onnx --shape n=1000000 --memory-limit 2MiB", "OutOfMemoryError", "2.0 MiB"),
        ("run adder.onnx -o absent/o.npz", "FileError", "absent/o.npz"),
    ],
)
def test_a_failure_is_one_message_and_exit_status_one(capsys, line, error, part):
    assert main([*line.split(), "--json"]) == 1
    captured = capsys.readouterr()
    assert captured.err.startswith("ferrule: ")
    assert part in captured.err
    assert json.loads(captured.out)["error"]["type"] == error


@pytest.mark.slow
def test_the_demo_ranks_the_sentences_about_memory_first():
    lines = subprocess.check_output([sys.executable, REPOSITORY / "examples/demo.py"], text=True)
    assert all("memory" in line for line in lines.splitlines()[-5:-3])


def test_a_failure_on_guessed_sizes_points_to_the_shape_option(capsys):
    nodes = [node("Reshape", "x pairs", "y")]
    model = make_model(nodes, {"x": (np.float32, ["n"])}, "y", {"pairs": [-1, 2]})
    Path("pairs.onnx").write_bytes(model.SerializeToString())
    assert main(["run", "pairs.onnx"]) == 1
    assert "(x=1); set them with --shape" in capsys.readouterr().err
    assert main(["run", "pairs.onnx", "--shape", "n=4"]) == 0
