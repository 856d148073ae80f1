import numpy as np
import pytest

import ferrule
from tests.support import check_node, node_model, random, run_node, run_reference
from tests.support.quantised import random_scales, small_weights

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer_inputs(op, steps=5, batch=3, width=7, hidden=19, directions=1, lengths=None):
    rows = GATES[op] * hidden
    inputs = [
        random(steps, batch, width),
        random(directions, rows, width) / np.float32(width**0.5),
        random(directions, rows, hidden) / np.float32(hidden**0.5),
        random(directions, 2 * rows),
        None if lengths is None else np.int32(lengths),
        random(directions, batch, hidden),
    ]
    if op == "LSTM":
        inputs += [random(directions, batch, hidden), random(directions, 3 * hidden)]
    return inputs


def output_count(op):
    return 3 if op == "LSTM" else 2


def check_layer(op, inputs, **attributes):
    """Checks float32 and float64, each in both layouts, against ONNX Runtime's one form."""
    attributes["hidden_size"] = inputs[2].shape[2]
    count = output_count(op)
    expected = run_reference(*node_model(op, inputs, count, **attributes))
    swapped = [
        value.swapaxes(0, 1) if index in (0, 5, 6) and value is not None else value
        for index, value in enumerate(inputs)
    ]
    batch_first = [expected[0].transpose(2, 0, 1, 3), *(y.swapaxes(0, 1) for y in expected[1:])]
    for layout, (given, wanted) in enumerate([(inputs, expected), (swapped, batch_first)]):
        for dtype in (np.float32, np.float64):
            typed = [x if x is None or x.dtype == np.int32 else x.astype(dtype) for x in given]
            results = tuple(y.astype(dtype) for y in wanted)
            tolerances = {"rtol": 1e-4, "atol": 2e-5}
            check_node(
                op, typed, count, expected=results, layout=layout, **tolerances, **attributes
            )


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("lengths", [None, [5, 2, 0]])
def test_each_direction_stops_at_each_length(op, direction, lengths):
    directions = 2 if direction == "bidirectional" else 1
    check_layer(op, layer_inputs(op, directions=directions, lengths=lengths), direction=direction)


@pytest.mark.parametrize("op", GATES)
def test_optional_inputs_default_to_zeros(op):
    check_layer(op, layer_inputs(op)[:3])


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize(("steps", "batch", "hidden"), [(1, 1, 128), (15, 9, 70)])
def test_sizes_past_one_strip_and_one_block(op, steps, batch, hidden):
    inputs = layer_inputs(op, steps, batch, 65, hidden, directions=2)
    attributes = {"hidden_size": hidden, "direction": "bidirectional", "options": {"threads": 3}}
    check_node(op, inputs, output_count(op), atol=5e-5, **attributes)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("RNN", {"clip": 0.5}),
        ("GRU", {"clip": 0.5}),
        ("LSTM", {"clip": 0.5}),
        ("LSTM", {"input_forget": 1}),
        ("GRU", {"linear_before_reset": 1}),
        ("RNN", {"activations": ["Relu"]}),
        ("GRU", {"activations": ["Sigmoid", "Softsign"]}),
        ("GRU", {"activations": ["Sigmoid", "LeakyRelu"], "activation_alpha": [0.3]}),
        ("GRU", {"activations": ["Sigmoid", "ThresholdedRelu"], "activation_alpha": [0.3]}),
        (
            "LSTM",
            {
                "activations": ["HardSigmoid", "Elu", "ScaledTanh"],
                "activation_alpha": [0.3, 0.7, 1.2],
                "activation_beta": [0.4, 0.8],
            },
        ),
        (
            "LSTM",
            {
                "activations": ["Sigmoid", "Softplus", "Affine"],
                "activation_alpha": [0.3],
                "activation_beta": [0.1],
            },
        ),
    ],
)
def test_attributes_shape_the_cell(op, attributes):
    check_layer(op, layer_inputs(op), **attributes)


def test_old_opsets_and_halves_run():
    inputs = layer_inputs("LSTM")
    expected = tuple(run_reference(*node_model("LSTM", inputs, 3, hidden_size=19)))
    check_node("LSTM", inputs, 3, expected=expected, opset=1, output_sequence=1)
    halves = [None if value is None else np.float16(value) for value in inputs]
    check_node("LSTM", halves, 3, expected=tuple(np.float16(y) for y in expected), atol=1e-2)


@pytest.mark.parametrize(("steps", "batch"), [(0, 2), (2, 0)])
def test_empty_sequences_give_zero_states(steps, batch):
    expected = (np.zeros((steps, 1, batch, 19), np.float32), np.zeros((1, batch, 19), np.float32))
    check_node("GRU", layer_inputs("GRU", steps, batch), 2, expected=expected)


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("shape", [(2,), (2, 76)])
def test_the_quantised_lstm_agrees(batch, dtype, shape):
    inputs = layer_inputs("LSTM", batch=batch, directions=2)
    inputs[1:3] = [small_weights(2, depth, 76, dtype=dtype) for depth in (7, 19)]
    for _ in range(2):
        inputs += [random_scales(*shape) / 4, np.full(shape, 0 if dtype == np.int8 else 32, dtype)]
    attributes = {"hidden_size": 19, "direction": "bidirectional", "domain": "com.microsoft"}
    # A state that differs in its last bit may round to the next of the 256 levels.
    check_node("DynamicQuantizeLSTM", inputs, 3, atol=5e-3, **attributes)


@pytest.mark.parametrize("length", [-1, 6])
def test_a_length_out_of_range_is_refused(length):
    with pytest.raises(ferrule.InputError, match=rf"sequence_lens\[1\] is {length}"):
        run_node("LSTM", layer_inputs("LSTM", lengths=[1, length, 1]))


@pytest.mark.parametrize("index", [1, 2, 3, 4, 5, 6, 7])
def test_an_input_of_another_size_is_refused(index):
    inputs = layer_inputs("LSTM", lengths=[1, 1, 1])
    inputs[index] = inputs[index][..., 1:]
    with pytest.raises(ferrule.Error, match="shape"):
        run_node("LSTM", inputs, hidden_size=19, symbolic=True)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"direction": "up"}, "direction"),
        ({"layout": 2}, "layout"),
        ({"clip": -1.0}, "clip"),
        ({"hidden_size": -19}, "hidden_size"),
        ({"activations": ["Tanh"]}, "expected 2 activations"),
        ({"activations": ["Tanh", "Cosine"]}, "Cosine"),
    ],
)
def test_bad_attributes_are_refused(attributes, message):
    with pytest.raises(ferrule.ModelError, match=message):
        run_node("GRU", layer_inputs("GRU"), **attributes)
