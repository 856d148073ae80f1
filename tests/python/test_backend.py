import numpy as np
import onnx
import pytest

import ferrule.backend

X = np.float32([[1, 2, 3]])


@pytest.mark.parametrize("inputs", [X, [X], {"x": X}], ids=["array", "list", "dict"])
def test_outputs_are_indexed_by_position_and_by_name(adder, inputs):
    outputs = ferrule.backend.prepare(onnx.load_from_string(adder), "CPU").run(inputs)
    assert outputs[0].tolist() == [[11, 22, 33]]
    assert outputs["negated"].tolist() == [[-1, -2, -3]]


def test_too_many_inputs_are_refused(adder):
    with pytest.raises(ferrule.InputError, match="2 inputs"):
        ferrule.backend.run_model(adder, [X, X])


def test_one_node_runs_at_the_opset_asked_for():
    softmax = onnx.helper.make_node("Softmax", ["x"], ["y"], axis=1)
    zeros = np.zeros((1, 2, 3), np.float32)
    assert np.allclose(ferrule.backend.run_node(softmax, [zeros])[0], 1 / 2)
    assert np.allclose(ferrule.backend.run_node(softmax, [zeros], opset_version=11)[0], 1 / 6)


def test_it_knows_what_it_can_run_and_where(adder, unrunnable):
    assert ferrule.backend.is_compatible(onnx.load_from_string(adder))
    assert not ferrule.backend.is_compatible(onnx.load_from_string(unrunnable))
    assert ferrule.backend.supports_device("CPU")
    assert not ferrule.backend.supports_device("CUDA")
