import json
import os
import re
import signal
import subprocess
import sys

import pytest
from PIL import Image

from ferrule.cli import main
from tests.imagine import toy
from tests.imagine.toy import difference, expected_picture
from tests.runtime.test_plugins import EXAMPLE, GEGLU, build
from tests.support import node


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


def test_the_command_writes_the_picture_and_shows_progress(folder, capsys):
    flags = "-o cat.png --steps 2 --guidance 3 --size 256x192 --seed 9 --memory-limit 2MiB --json"
    assert main(["imagine", str(folder), "", "--negative", "a cat", *flags.split()]) == 0
    expected = expected_picture((24, 32), 3, 9, (toy.NOTHING, toy.A_CAT))
    assert difference(Image.open("cat.png"), expected).max() <= 1
    assert os.listdir() == ["cat.png"]
    output, errors = capsys.readouterr()
    assert "denoising: 100%" in errors
    assert "ferrule: decoding in " in errors
    result = json.loads(output)
    assert (result["width"], result["height"], result["scheduler"]) == (256, 192, "euler")
    assert 0 < result["peak_memory"]["cpu"] <= 2 * 2**20


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o absent/cat.png", "no writable folder"),
        ("-o .", "it is a folder"),
        ("-o cat.txt", "such as in .png"),
        ("--memory-limit 1KiB", "needs a memory limit of 1MiB"),
        ("--scheduler heun", "expected one of ddim"),
        ("--plugin absent.so", "absent.so"),
    ],
)
def test_a_failure_comes_before_the_first_step(folder, flags, message, capsys):
    assert main(["imagine", str(folder), "a cat", *flags.split()]) == 1
    errors = capsys.readouterr().err
    assert message in errors
    assert "denoising" not in errors
    assert os.listdir() == []


def test_a_plugin_supplies_an_operator_of_any_part(folder, tmp_path, capsys):
    encoder = toy.text_encoder()
    encoder.graph.node[0].output[0] = "rows"
    encoder.graph.node.append(node("Concat", "rows rows", "pairs", axis=-1))
    encoder.graph.node.append(node(GEGLU, "pairs", "last_hidden_state"))
    toy.put(folder / "text_encoder/model.onnx", encoder)
    command = ["imagine", str(folder), "a cat", "--steps", "2"]
    assert main(command) == 1
    assert re.search(f"text_encoder: .*{GEGLU}", capsys.readouterr().err, re.DOTALL)
    plugin = build(tmp_path, (EXAMPLE / "geglu_plugin.c").read_text())
    assert main([*command, "--plugin", str(plugin)]) == 0
    assert os.listdir() == ["out.png"]


def test_a_missing_extra_is_named(folder, monkeypatch, capsys):
    for name in [name for name in sys.modules if name.startswith("ferrule.imagine")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    assert main(["imagine", str(folder), "a cat"]) == 1
    assert "pip install 'ferrule[imagine]'" in capsys.readouterr().err


def test_ctrl_c_while_saving_keeps_the_old_file(folder, monkeypatch):
    save = Image.Image.save

    def interrupted(picture, file, *arguments):
        save(picture, file, *arguments)
        if picture.width > 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Image.Image, "save", interrupted)
    with open("out.png", "w+") as old:
        print("old", end="", file=old, flush=True)
    assert main(["imagine", str(folder), "a cat", "--steps", "2"]) == 130
    assert os.listdir() == ["out.png"]
    assert os.path.getsize("out.png") == len("old")


def test_ctrl_c_stops_the_steps_and_leaves_no_file(folder):
    command = [sys.executable, "-m", "ferrule", "imagine", folder, "a cat"]
    with subprocess.Popen(
        [*command, "--steps", "1000", "--size", "4096"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert b"denoising" in process.stderr.read(20)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert os.listdir() == []


def test_a_repository_comes_from_the_hubs_cache(tmp_path):
    commit = "0" * 40
    repository = tmp_path / "hub/models--owner--toy"
    toy.write(repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/onnx").write_text(commit)
    subprocess.run(
        [
            sys.executable,
            "-m",
            "ferrule",
            "imagine",
            "hf://owner/toy@onnx",
            "a cat",
            "--steps",
            "2",
        ],
        env=os.environ | {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"},
        check=True,
    )
    assert difference(Image.open("out.png"), expected_picture()).max() <= 1
