"""What joins a convolution, and what only nearly may."""

import numpy as np
import pytest

from tests.support import check_model, make_model, node, random
from tests.support.rewrites import operators_left

X = {"x": (2, 4, 6, 6)}
CONV = node("Conv", "x w b", "c", pads=[1] * 4)
WEIGHTS = {"w": (4, 4, 3, 3), "b": (4,)}


def statistics(channels):
    variance = random(channels, low=0.5, high=2)
    return {"scale": (channels,), "shift": (channels,), "mean": (channels,), "variance": variance}


def test_a_chain_of_channel_scales_and_shifts_folds_into_the_weights():
    nodes = [
        CONV,
        node("BatchNormalization", "c scale shift mean variance", "n"),
        node("Mul", "k n", "m"),
        node("Sub", "m k", "s"),
        node("Div", "s two", "d"),
        node("Add", "d k", "y"),
    ]
    constants = {**WEIGHTS, **statistics(4), "k": (4, 1, 1), "two": 2.0}
    assert set(operators_left(nodes, X, constants)) == {"Transpose", "Convolution"}


def test_batch_norm_folds_into_a_grouped_transposed_convolution():
    nodes = [
        node("ConvTranspose", "x w", "c", group=2, strides=[2, 2]),
        node("BatchNormalization", "c scale shift mean variance", "y"),
    ]
    left = operators_left(nodes, X, {"w": (4, 3, 2, 2), **statistics(6)})
    assert set(left) == {"Transpose", "Deconvolution"}


@pytest.mark.parametrize(
    ("op", "operands", "constant"),
    [
        ("Mul", "c k", (6,)),
        ("Mul", "c k", (2, 1, 1, 1)),
        ("Mul", "c k", (1, 1, 4, 1, 1)),
        ("Sub", "k c", (4, 1, 1)),
        ("Div", "c k", np.zeros((4, 1, 1), np.float32)),
    ],
    ids=["along the width", "along the batch", "raises the rank", "reversed", "infinite"],
)
def test_other_arithmetic_stays(op, operands, constant):
    assert operators_left([CONV, node(op, operands, "y")], X, {**WEIGHTS, "k": constant})[op] == 1


def test_a_result_that_is_also_an_output_keeps_its_value():
    nodes = [CONV, node("Mul", "c k", "y")]
    assert operators_left(nodes, X, {**WEIGHTS, "k": (4, 1, 1)}, "y c")["Mul"] == 1
    assert operators_left([CONV, node("Relu", "c", "y")], X, WEIGHTS, "y c")["Relu"] == 1


def test_shared_weights_are_not_scaled_for_their_other_reader():
    nodes = [CONV, node("Mul", "c k", "m"), node("Conv", "m w", "y")]
    assert operators_left(nodes, X, {**WEIGHTS, "k": (4, 1, 1)})["Mul"] == 0


@pytest.mark.parametrize(
    ("inputs", "pads", "attributes", "reader", "folded"),
    [
        ("x p", [0, 0, 1, 2, 0, 0, 0, 1], {}, {"pads": [1] * 4}, True),
        ("x p zero axes", [1, 2], {}, {"auto_pad": "VALID"}, True),
        ("x p one", [0, 0, 1, 1] * 2, {}, {}, False),
        ("x p", [0, 0, 1, 1] * 2, {"mode": "edge"}, {}, False),
        ("x p", [0, 0, -1, 1] * 2, {}, {}, False),
        ("x p", [1, 0, 1, 1] * 2, {}, {}, False),
        ("x p", [0, 0, 1, 1] * 2, {}, {"auto_pad": "SAME_UPPER", "strides": [2, 2]}, False),
    ],
)
def test_only_zeros_round_the_image_become_padding(inputs, pads, attributes, reader, folded):
    nodes = [node("Pad", inputs, "padded", **attributes), node("Conv", "padded w", "y", **reader)]
    constants = {"w": (4, 4, 3, 3), "p": pads, "zero": 0.0, "one": 1.0, "axes": [-1]}
    assert operators_left(nodes, X, constants)["Pad"] == (0 if folded else 1)


@pytest.mark.parametrize(
    ("op", "attributes", "folded"),
    [
        ("AveragePool", {}, True),
        ("AveragePool", {"pads": [1] * 4, "count_include_pad": 1}, True),
        ("AveragePool", {"pads": [1] * 4}, False),
        ("AveragePool", {"ceil_mode": 1, "strides": [2, 2]}, False),
        ("MaxPool", {}, False),
    ],
)
def test_a_pads_zeros_are_data_to_a_pool(op, attributes, folded):
    nodes = [node("Pad", "x p", "z"), node(op, "z", "y", kernel_shape=[3, 3], **attributes)]
    assert operators_left(nodes, X, {"p": [0, 0, 1, 1] * 2})["Pad"] == (0 if folded else 1)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Relu", {}),
        ("LeakyRelu", {"alpha": 0.3}),
        ("HardSigmoid", {"alpha": 0.3, "beta": 0.4}),
        ("HardSwish", {}),
        ("Sigmoid", {}),
        ("Tanh", {}),
        ("Gelu", {}),
        ("Gelu", {"approximate": "tanh"}),
        ("Elu", {"alpha": 0.7}),
        ("Mish", {}),
        ("Selu", {}),
        ("Softplus", {}),
    ],
)
def test_a_residual_and_an_activation_join(op, attributes):
    nodes = [CONV, node("Add", "x c", "s"), node(op, "s", "y", **attributes)]
    left = operators_left(nodes, X, WEIGHTS, symbolic=(0, 2, 3))
    assert set(left) == {"Transpose", "Convolution"}


@pytest.mark.parametrize(("low", "high"), [(0.0, 6.0), (1.0, -1.0)])
def test_a_clip_joins(low, high):
    nodes = [CONV, node("Clip", "c low high", "y")]
    assert operators_left(nodes, X, {**WEIGHTS, "low": low, "high": high})["Clip"] == 0


def test_a_residual_that_is_read_again_is_not_overwritten():
    nodes = [CONV, node("Conv", "c w", "d", pads=[1] * 4), node("Add", "d c", "s")]
    assert operators_left([*nodes, node("Mul", "s c", "y")], X, WEIGHTS)["Add"] == 0


def test_an_addition_after_the_activation_stays():
    nodes = [CONV, node("Relu", "c", "r"), node("Add", "r x", "y")]
    assert operators_left(nodes, X, WEIGHTS)["Add"] == 1


def test_an_addition_that_may_broadcast_stays():
    nodes = [CONV, node("Add", "c z", "y")]
    assert operators_left(nodes, {**X, "z": (1, 4, 6, 6)}, WEIGHTS, symbolic=(0,))["Add"] == 1


def test_a_result_added_to_its_own_activation():
    x = np.float32([-1, -2, -3, -4]).reshape(1, 1, 2, 2)
    nodes = [node("Conv", "x w", "p"), node("Relu", "p", "r"), node("Add", "p r", "y")]
    model = make_model(nodes, {"x": x}, "y", {"w": np.ones_like(x)})
    check_model(model, {"x": x}, [[[[-10.0]]]])
