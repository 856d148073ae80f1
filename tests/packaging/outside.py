"""Runs programs in a folder outside the checkout, and with no path into it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support import assert_same, make_model, node, random, run_reference


def needs(program):
    """Returns its name. Without it the test is skipped, except under CI=true."""
    if shutil.which(program) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {program}")
    return program


def run(*command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {name: str(value) for name, value in variables.items()}
    return subprocess.run(
        command, cwd=cwd, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def check_model_runs(python, folder, emulator=(), **variables):
    """Runs a convolution under `python`, checks it, and returns what run_model.py prints."""
    x = random(1, 16, 20, 20)
    nodes = [node("Conv", "x w", "c", strides=[2, 2]), node("Relu", "c", "y")]
    model = make_model(nodes, {"x": x}, {"y": (np.float32, None)}, {"w": random(32, 16, 5, 5)})
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "x.npy", x)
    script = shutil.copy(Path(__file__).with_name("run_model.py"), folder)
    facts = run(*emulator, python, script, "model.onnx", "x.npy", "y.npy", cwd=folder, **variables)
    assert_same(np.load(folder / "y.npy"), run_reference(model, {"x": x})[0], atol=1e-3)
    return json.loads(facts)


def uses_onednn(facts):
    return any(kernel.startswith("onednn:") for kernel in facts["kernels"])
