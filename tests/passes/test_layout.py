"""Between two convolutions, tensors stay channels-last: one Transpose in, and one out."""

import numpy as np
import pytest

from tests.support import node
from tests.support.rewrites import operators_left

SHAPE = (2, 6, 4, 5)


def transposes(middle, constants=(), *, channels=6, rank=4, inputs=(), **arguments):
    """Counts them for Conv -> "a", `middle` -> "b", Conv."""
    nodes = [node("Conv", "x w", "a"), *middle, node("Conv", "b v", "y")]
    weights = {"w": (6, 6, 1, 1), "v": (3, channels, *[1] * (rank - 2)), **dict(constants)}
    return operators_left(nodes, {"x": SHAPE, **dict(inputs)}, weights, **arguments)["Transpose"]


POSITIVE = np.linspace(1, 2, 6, dtype=np.float32)
SUNK = {
    "channel operand": ([node("PRelu", "a k", "b")], {"k": (6, 1, 1)}, {}),
    "row operand": ([node("Max", "k a", "b")], {"k": (5,)}, {}),
    "condition": ([node("Less", "a k", "m"), node("Where", "m a k", "b")], {"k": 0.1}, {}),
    "excitation": (
        [node("GlobalAveragePool", "a", "g"), node("Sigmoid", "g", "s"), node("Mul", "a s", "b")],
        {},
        {},
    ),
    "concat": ([node("Concat", "a a", "b", axis=-3)], {}, {"channels": 12}),
    "concat rows": ([node("Concat", "a k", "b", axis=2)], {"k": (2, 6, 1, 5)}, {}),
    "split": (
        [node("Split", "a", "p q", axis=1, num_outputs=2), node("Mul", "p q", "b")],
        {},
        {"channels": 3},
    ),
    "slice": (
        [node("Slice", "a s e x_", "b")],
        {"s": [1, 1], "e": [4, 3], "x_": [-1, 1]},
        {"channels": 2},
    ),
    "slice without axes": (
        [node("Slice", "a s e", "b")],
        {"s": [0, 2, 1], "e": [2, 5, 3]},
        {"channels": 3},
    ),
    "pad": ([node("Pad", "a p", "b", mode="reflect")], {"p": [0, 0, 1, 2, 0, 0, 3, 0]}, {}),
    "nearest resize": ([node("Resize", ["a", "", "s"], "b")], {"s": [1.0, 1, 2, 3]}, {}),
    "linear resize": (
        [node("Resize", ["a", "", "", "s"], "b", mode="linear", axes=[2, 3])],
        {"s": [7, 3]},
        {},
    ),
    "reduction": ([node("ReduceMean", "a k", "m"), node("Sub", "a m", "b")], {"k": [1, -1]}, {}),
    "reduction of an axis": ([node("ReduceMax", "a k", "b", keepdims=0)], {"k": [2]}, {"rank": 3}),
    "softmax": ([node("Softmax", "a", "b", axis=1)], {}, {}),
    "gather": ([node("Gather", "a k", "b", axis=1)], {"k": [5, 0]}, {"channels": 2}),
    "batch norm": (
        [node("Relu", "a", "r"), node("BatchNormalization", "r k k k p", "b")],
        {"k": (6,), "p": POSITIVE},
        {},
    ),
    "instance norm": ([node("InstanceNormalization", "a k k", "b")], {"k": (6,)}, {}),
    "group norm": ([node("GroupNormalization", "a k k", "b", num_groups=2)], {"k": (6,)}, {}),
    "flattened image": ([node("Reshape", "a k", "b")], {"k": [0, 0, -1]}, {"rank": 3}),
    "new axis": ([node("Unsqueeze", "a k", "b")], {"k": [3]}, {"rank": 5}),
    "quantisation": (
        [node("QuantizeLinear", "a k", "q"), node("DequantizeLinear", "q k", "b")],
        {"k": 0.5},
        {},
    ),
    "last-axis norm": (
        [
            node("Transpose", "a", "t", perm=[0, 2, 3, 1]),
            node("LayerNormalization", "t k", "n"),
            node("Transpose", "n", "b", perm=[0, 3, 1, 2]),
        ],
        {"k": (6,)},
        {},
    ),
    "shuffle": (
        [
            node("Reshape", "a p", "r"),
            node("Transpose", "r", "t", perm=[0, 2, 1, 3, 4]),
            node("Reshape", "t q", "b"),
        ],
        {"p": [2, 2, 3, 4, 5], "q": [2, -1, 4, 5]},
        {},
    ),
    "dealt channels": (
        [
            node("Reshape", "a p", "r"),
            node("Transpose", "r", "t", perm=[1, 0, 2]),
            node("Reshape", "t q", "d"),
            node("Gather", "d one", "b"),
        ],
        {"p": [6, 2, 20], "q": [2, -1, 3, 4, 5], "one": 1},
        {"channels": 3},
    ),
}

KEPT = {
    "softmax along rows": ([node("Softmax", "a", "b")], {}, {}),
    "reshape across channels": (
        [node("Reshape", "a k", "b")],
        {"k": [2, 3, 8, 5]},
        {"channels": 3},
    ),
    "gather of a matrix": (
        [node("Gather", "a k", "b", axis=2)],
        {"k": [[0, 1], [3, 2]]},
        {"rank": 5},
    ),
    "new channel axis": ([node("Unsqueeze", "a k", "b")], {"k": [1]}, {"rank": 5, "channels": 1}),
    "scales by channel": (
        [node("QuantizeLinear", "a k", "q"), node("DequantizeLinear", "q k", "b")],
        {"k": POSITIVE},
        {},
    ),
    "shuffle into rows": (
        [
            node("Reshape", "a p", "r"),
            node("Transpose", "r", "t", perm=[0, 2, 1, 3]),
            node("Reshape", "t q", "b"),
        ],
        {"p": [2, 3, 4, 10], "q": [2, 6, 4, 5]},
        {},
    ),
    "dealt rows": (
        [
            node("Reshape", "a p", "r"),
            node("Transpose", "r", "t", perm=[1, 0, 2]),
            node("Reshape", "t q", "d"),
            node("Gather", "d one", "b"),
        ],
        {"p": [12, 2, 10], "q": [2, -1, 3, 4, 5], "one": 1},
        {"channels": 3},
    ),
}


@pytest.mark.parametrize(("middle", "constants", "arguments"), SUNK.values(), ids=SUNK)
def test_transposes_sink_through(middle, constants, arguments):
    assert transposes(middle, constants, **arguments) == 2


@pytest.mark.parametrize(("middle", "constants", "arguments"), KEPT.values(), ids=KEPT)
def test_transposes_stay_around(middle, constants, arguments):
    assert transposes(middle, constants, **arguments) > 2


def test_reading_a_shape_keeps_no_transpose():
    middle = [
        node("Shape", "a", "s"),
        node("Reshape", "a k", "flat"),
        node("Abs", "flat", "r"),
        node("Reshape", "r s", "b"),
    ]
    assert transposes(middle, {"k": [0, 6, -1]}, symbolic=(0, 2, 3)) == 2


def test_an_input_for_each_channel_is_not_transposed_twice():
    assert transposes([node("Mul", "a z", "b")], inputs={"z": (2, 6, 1, 1)}) <= 3


def test_max_pool_indices_count_in_the_models_order():
    nodes = [node("Conv", "x w", "a"), node("MaxPool", "a", "y i", kernel_shape=[2, 2])]
    assert operators_left(nodes, {"x": SHAPE}, {"w": (6, 6, 1, 1)}, "y i")["MaxPool"] == 1


@pytest.mark.parametrize(
    "reduction",
    [
        node("ArgMax", "a", "y", axis=1, keepdims=0),
        node("ReduceSum", "a spatial", "y", keepdims=0),
    ],
)
def test_nothing_is_transposed_back_once_the_layouts_agree(reduction):
    nodes = [node("Conv", "x w", "a"), reduction]
    left = operators_left(nodes, {"x": SHAPE}, {"w": (6, 6, 1, 1), "spatial": [2, 3]})
    assert left["Transpose"] == 1
