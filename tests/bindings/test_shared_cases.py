"""Runs the cases that every binding shares. make_cases.py describes them."""

import numpy as np
import pytest

import ferrule
from tests.bindings.make_cases import CASES
from tests.support import assert_same


def read_tensors(path, role):
    tensors = {}
    for line in path.read_text("utf-8").splitlines():
        line_role, name, dtype, rank, *rest = line.split(" ")
        shape, elements = [int(size) for size in rest[: int(rank)]], rest[int(rank) :]
        if dtype != "string":
            elements = [(float if dtype == "float32" else int)(word) for word in elements]
        if line_role == role:
            array = np.array(elements, object if dtype == "string" else dtype)
            tensors[name] = array.reshape(shape)
    return tensors


@pytest.mark.parametrize("path", sorted(CASES.glob("*.txt")), ids=lambda path: path.stem)
def test_python_gives_the_shared_answers(path):
    outputs = ferrule.Session(path.with_suffix(".onnx")).run(read_tensors(path, "input"))
    expected = read_tensors(path, "output")
    assert list(outputs) == list(expected)
    for name, array in expected.items():
        tolerance = 1e-4 if array.dtype == np.float32 else 0
        assert_same(outputs[name], array, rtol=tolerance, atol=tolerance, label=name)
