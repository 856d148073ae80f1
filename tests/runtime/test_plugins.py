"""Plug-in libraries, and the example that uses all three kinds of custom operator."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import ferrule
from ferrule.cli import main
from tests.support import check_node, node_model, random, run_reference
from tests.support.paths import REPOSITORY

EXAMPLE = REPOSITORY / "examples/custom_operators"
GEGLU = "SliceTransGeluMul"


def build(folder, source):
    """Compiles beside a copy of ferrule.h alone, and leaves no symbol for the loader to find."""
    shutil.copy(REPOSITORY / "capi/include/ferrule.h", folder)
    (folder / "plugin.c").write_text(source)
    flags = [
        "-std=c99",
        "-Wall",
        "-Werror",
        "-shared",
        "-fPIC",
        "-fvisibility=hidden",
        "-Wl,-z,defs",
    ]
    command = [os.environ.get("CC", "cc"), *flags, "plugin.c", "-lm", "-o", "plugin.so"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "plugin.so"


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return build(tmp_path_factory.mktemp("模型 é"), (EXAMPLE / "geglu_plugin.c").read_text())


def geglu(x):
    values, gates = np.split(x, 2, axis=-1)
    return values * run_reference(*node_model("Gelu", [gates]))[0]


def test_a_plugin_supplies_an_operator(plugin, monkeypatch):
    monkeypatch.chdir(plugin.parent)
    ops = ferrule.OpRegistry()
    ops.load_plugin(plugin.name)
    x = random(3, 200, 128)
    check_node(GEGLU, [x], expected=geglu(x), options={"ops": ops, "threads": 2})
    odd = node_model(GEGLU, [random(3)])[0].SerializeToString()
    with pytest.raises(ferrule.ModelError, match=f'"node" .{GEGLU}.: .*even size'):
        ferrule.Session(odd, ops=ops)


def test_the_command_takes_a_plugin(plugin, tmp_path, capsys):
    x = random(2, 4)
    model = tmp_path / "model.onnx"
    model.write_bytes(node_model(GEGLU, [x])[0].SerializeToString())
    assert main(["run", str(model)]) != 0
    assert "--plugin" in capsys.readouterr().err
    assert main(["run", str(model), "--plugin", str(plugin)]) == 0
    assert "float32[2,2]" in capsys.readouterr().out
    main(["inspect", str(model), "--plugin", str(plugin), "--json"])
    assert json.loads(capsys.readouterr().out)["runnable"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('return api->error_raise(FER_OPERATOR_FAILED, "no licence");', "plugin.so.*no licence"),
        ("return 77;", "status 77 and no message"),
    ],
)
def test_a_plugin_that_fails_says_why(tmp_path, body, message):
    entry = "fer_status ferrule_plugin_register(const fer_plugin_api* api, fer_registry* registry)"
    library = build(tmp_path, f'#include "ferrule.h"\n{entry} {{ {body} }}')
    with pytest.raises(ferrule.OperatorError, match=message):
        ferrule.OpRegistry().load_plugin(library)


def test_what_is_no_plugin_is_refused(tmp_path):
    ops = ferrule.OpRegistry()
    with pytest.raises(ferrule.ArgumentError, match="export a function ferrule_plugin_register"):
        ops.load_plugin(build(tmp_path, "int unrelated;"))
    for name in ("absent.so", "plugin.c"):
        with pytest.raises(ferrule.FileError, match=name):
            ops.load_plugin(tmp_path / name)


@pytest.mark.parametrize("with_plugin", [False, True])
def test_the_example_goes_from_the_error_to_a_match(plugin, with_plugin):
    command = [sys.executable, EXAMPLE / "attention_block.py", *["--plugin", plugin] * with_plugin]
    shown = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert shown.count("unknown operator") == 5
    assert shown.count("matches NumPy") == 2
