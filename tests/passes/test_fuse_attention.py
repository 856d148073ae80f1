"""Attention as exporters spell it becomes one node, and what only resembles it keeps its answer."""

from collections import Counter

import numpy as np
import pytest

from tests.support import check_model, make_model, node, random

LOWEST = np.finfo(np.float32).min
HEADS = 3


def split(name, order=(0, 2, 1, 3)):
    return [
        node("Reshape", f"{name} by_head", f"{name}_split"),
        node("Transpose", f"{name}_split", f"{name}_heads", perm=order),
    ]


OPERANDS = [*split("q"), *split("k", (0, 2, 3, 1)), *split("v")]
PRODUCT = [node("MatMul", "q_heads k_heads", "raw"), node("Div", "raw root", "scores")]
BIASED = [*PRODUCT, node("Add", "scores bias", "masked"), node("Softmax", "masked", "weights")]
SOFTMAX = node("Softmax", "scores", "weights")
MERGE = [
    node("MatMul", "weights v_heads", "mixed"),
    node("Transpose", "mixed", "turned", perm=[0, 2, 1, 3]),
    node("Reshape", "turned merged", "y"),
]
GUARDED = [
    *BIASED[:-1],
    node("Softmax", "masked", "unguarded"),
    node("IsNaN", "unguarded", "invalid"),
    node("Where", "invalid zero unguarded", "weights"),
]
CONSTANTS = {
    "by_head": np.array([0, 0, HEADS, -1]),
    "merged": np.array([0, 0, -1]),
    "root": np.float32(2.5),
    "half": np.array([0.5], np.float32),
    "zero": np.float32(0),
    "fill": np.float32(-3),
}


def operators(nodes, feeds, outputs="y", constants=None):
    """Checks against ONNX Runtime with the first two axes of every input unknown."""
    read = {name for each in nodes for name in each.input}
    feeds = {name: value for name, value in feeds.items() if name in read}
    declared = {
        name: (value.dtype, [f"{name}{i}" if i < 2 else size for i, size in enumerate(value.shape)])
        for name, value in feeds.items()
    }
    values = {
        name: value for name, value in (CONSTANTS | (constants or {})).items() if name in read
    }
    session = check_model(make_model(nodes, declared, outputs, values), feeds, rtol=1e-4, atol=1e-5)
    return Counter(entry.op for entry in session.placement())


def tokens(queries=7, keys=9, size=8, batch=2, **more):
    width = HEADS * size
    shapes = {"q": queries, "k": keys, "v": keys}
    return {name: random(batch, count, width) for name, count in shapes.items()} | more


def assert_fused(nodes, feeds, **arguments):
    left = operators([*nodes, *MERGE], feeds, **arguments)
    assert left["ferrule.Attention"] == 1
    assert set(left) <= {"ferrule.Attention", "Reshape"}


@pytest.mark.parametrize(
    ("queries", "keys", "size"),
    [(1, 1, 1), (1, 300, 16), (3, 17, 5), (25, 65, 33), (49, 513, 80), (400, 31, 4)],
)
def test_awkward_sizes(queries, keys, size):
    bias = random(2, 1, queries, keys, low=-9, high=9)
    assert_fused([*OPERANDS, *BIASED], tokens(queries, keys, size, bias=bias))


@pytest.mark.parametrize("shape", [(), (9,), (7, 1), (3, 7, 9), (2, 1, 1, 9), (2, 3, 7, 9)])
def test_a_bias_broadcasts(shape):
    assert_fused([*OPERANDS, *BIASED], tokens(bias=np.asarray(random(*shape))))


def test_a_bias_may_enlarge_the_batch_and_the_queries():
    assert_fused([*OPERANDS, *BIASED], tokens(queries=1, batch=1, bias=random(4, 1, 6, 9)))


@pytest.mark.parametrize("scores", [BIASED, GUARDED], ids=["plain", "guarded"])
@pytest.mark.parametrize("hidden", [LOWEST, -np.inf, np.inf, np.nan])
def test_fully_masked_rows_give_what_the_unfused_graph_gives(scores, hidden):
    bias = np.zeros((2, 1, 7, 300), np.float32)
    bias[0, 0, 2] = hidden
    bias[1, 0, 3, :270] = min(hidden, 0)
    assert_fused([*OPERANDS, *scores], tokens(keys=300, bias=bias))


@pytest.mark.parametrize("inputs", ["keep scores fill", "keep fill scores"])
def test_a_where_replaces_scores_before_the_bias(inputs):
    steps = [node("Where", inputs, "kept"), node("Add", "bias kept", "masked"), BIASED[-1]]
    feeds = tokens(keep=random(1, 1, 7, 9) > 0, bias=random(2, 1, 1, 9))
    assert_fused([*OPERANDS, *PRODUCT, *steps], feeds)


def test_scales_on_both_operands():
    steps = [
        node("Mul", "q_heads half", "left"),
        node("Mul", "half k_heads", "right"),
        node("MatMul", "left right", "scores"),
    ]
    assert_fused([*OPERANDS, *steps, SOFTMAX], tokens())


def test_a_scale_before_the_heads_are_split():
    nodes = [node("Mul", "x half", "q"), *OPERANDS, *PRODUCT, SOFTMAX]
    feeds = tokens()
    feeds["x"] = feeds.pop("q")
    assert_fused(nodes, feeds)


@pytest.mark.parametrize("shared", ["q", "q_split", "q_heads"])
def test_a_scaled_query_that_is_also_an_output_stays_scaled(shared):
    nodes = [node("Mul", "x half", "q"), *OPERANDS, *PRODUCT, SOFTMAX, *MERGE]
    feeds = tokens()
    feeds["x"] = feeds.pop("q")
    assert operators(nodes, feeds, f"y {shared}")["ferrule.Attention"] == 1


def test_keys_that_are_swapped_with_their_heads_folded_into_the_batch():
    nodes = [
        node("Reshape", "k whole", "k_split"),
        node("Transpose", "k_split", "k_turned", perm=[0, 2, 1, 3]),
        node("Reshape", "k_turned fold", "folded"),
        node("Transpose", "folded", "swapped", perm=[0, 2, 1]),
        node("Reshape", "swapped unfold", "k_heads"),
        *split("q"),
        *split("v"),
    ]
    shapes = {"whole": [2, 9, HEADS, 8], "fold": [-1, 9, 8], "unfold": [2, HEADS, 8, 9]}
    constants = {name: np.array(shape) for name, shape in shapes.items()}
    assert_fused([*nodes, *PRODUCT, SOFTMAX], tokens(), constants=constants)


@pytest.mark.parametrize("bias", [(9,), (2, 7, 9)])
def test_three_axes(bias):
    nodes = [*BIASED, node("MatMul", "weights v", "y")]
    feeds = {"q_heads": random(2, 7, 8), "k_heads": random(2, 8, 9), "v": random(2, 9, 5)}
    assert operators(nodes, feeds | {"bias": random(*bias)})["ferrule.Attention"] == 1


def test_keys_stored_by_channel_and_shared_between_heads():
    nodes = [*PRODUCT, SOFTMAX, node("MatMul", "weights v", "y")]
    feeds = {"q_heads": random(2, 3, 7, 8), "k_heads": random(2, 1, 8, 9), "v": random(1, 1, 9, 5)}
    assert operators(nodes, feeds)["ferrule.Attention"] == 1


@pytest.mark.parametrize("shared", ["raw", "scores", "masked", "unguarded", "invalid", "weights"])
def test_a_step_that_is_also_an_output_is_not_fused(shared):
    left = operators([*OPERANDS, *GUARDED, *MERGE], tokens(bias=random(9)), f"y {shared}")
    assert left["Softmax"] == 1


NEAR_MISSES = {
    "another axis": [*PRODUCT, node("Softmax", "scores", "weights", axis=2)],
    "logarithm": [*PRODUCT, node("LogSoftmax", "scores", "weights")],
    "scale of each key": [PRODUCT[0], node("Mul", "raw bias", "scores"), SOFTMAX],
    "divides the constant": [PRODUCT[0], node("Div", "root raw", "scores"), SOFTMAX],
    "fill of each key": [*PRODUCT, node("Where", "keep scores bias", "masked"), BIASED[-1]],
    "guard is not zero": [*GUARDED[:-1], node("Where", "invalid fill unguarded", "weights")],
    "guard is reversed": [*GUARDED[:-1], node("Where", "invalid unguarded zero", "weights")],
    "scale after the bias": [
        PRODUCT[0],
        node("Add", "raw bias", "masked"),
        node("Div", "masked root", "scores"),
        SOFTMAX,
    ],
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_is_not_fused(name):
    feeds = tokens(bias=random(9), keep=random(9) > 0)
    assert "ferrule.Attention" not in operators([*OPERANDS, *NEAR_MISSES[name], *MERGE], feeds)


def test_weights_on_the_right_of_the_second_product_are_not_fused():
    nodes = [*OPERANDS, *PRODUCT, SOFTMAX, node("MatMul", "v_heads weights", "y")]
    assert "ferrule.Attention" not in operators(nodes, tokens(queries=8))
