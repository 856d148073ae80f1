"""The shared library and its header, as a C programmer meets them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import ferrule
from tests.support import REPOSITORY, make_model, node

LIBRARY = Path(ferrule.__file__).with_name("libferrule.so")
HEADER = REPOSITORY / "capi/include/ferrule.h"


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_the_committed_header_and_reference_are_current():
    assert output_of(sys.executable, "-B", REPOSITORY / "capi/generate.py", "--check") == ""


def test_the_library_exports_what_the_headers_declare_under_a_version_and_nothing_else():
    lines = output_of("nm", "--dynamic", "--defined-only", LIBRARY).splitlines()
    symbols = [line.split()[2] for line in lines if line.split()[1] != "A"]
    headers = "".join(path.read_text() for path in HEADER.parent.glob("*.h"))
    declared = re.findall(r"^FER_API [^(]*?(fer_\w+)\(", headers, re.MULTILINE)
    assert all(re.fullmatch(r"fer_\w+@@FERRULE_[\d.]+", symbol) for symbol in symbols)
    assert sorted(symbol.partition("@")[0] for symbol in symbols) == sorted(declared)


@pytest.mark.parametrize("language", [["-xc", "-std=c99"], ["-xc++", "-std=c++11"]])
def test_the_header_stands_alone(language):
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only"]
    assert output_of("cc", *language, *strict, HEADER) == ""


def test_the_c_example_is_short_and_runs_a_model(tmp_path):
    source = REPOSITORY / "examples/run_model.c"
    assert len(source.read_text().splitlines()) < 60
    program = tmp_path / "run_model"
    link = [f"-L{LIBRARY.parent}", f"-Wl,-rpath,{LIBRARY.parent}", "-lferrule"]
    output_of("cc", "-Wall", "-Werror", f"-I{HEADER.parent}", source, "-o", program, *link)

    model = make_model([node("Add", "x w", "y")], {"x": ("f4", ["n", 3])}, "y", {"w": [1.5, 2, 3]})
    path = tmp_path / "模型 é 😀.onnx"
    path.write_bytes(model.SerializeToString())
    assert output_of(program, path) == "3 float32 values: 1.5 2 3\n"

    failure = subprocess.run([program, tmp_path / "absent.onnx"], capture_output=True, text=True)
    assert failure.returncode == 1
    assert "absent.onnx" in failure.stderr
