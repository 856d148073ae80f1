"""Ferrule leaves a process free to fork and to exit."""

import subprocess
import sys

import pytest

OPENING = """
import os, sys, threading, numpy as np, ferrule
session = ferrule.Session(sys.stdin.buffer.read())
forever = {"steps": np.array(2**62)}
"""
SCRIPTS = {
    "a submitted run": "run = session.create_run(forever); run.submit()",
    "a daemon thread": "threading.Thread(target=session.run, args=[forever], daemon=True).start()",
    "live tensors": "kept = [session.run({'steps': 1}), ferrule.Tensor(np.ones(3)).__dlpack__()]",
    "a fork": """
session.run({"steps": 3})
if os.fork() == 0:
    run = session.create_run({"steps": 5})
    run.submit()
    sys.exit(int(run.wait() != {"count": 5}))
assert os.wait()[1] == 0
""",
}


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_the_process_ends_cleanly(counter, script):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", OPENING + script]
    result = subprocess.run(command, input=counter, capture_output=True, timeout=15)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


def test_importing_loads_no_optional_package():
    script = "import sys, ferrule; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"asyncio", "huggingface_hub", "ml_dtypes", "onnx"} & set(loaded)
