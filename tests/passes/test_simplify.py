"""The rewrites that remove movement and repeated work, and the near misses of each."""

import numpy as np
import pytest

import ferrule
from tests.support import check_model, make_graph, make_model, node, random, run_ferrule


def remaining(nodes, x, constants=None, *, shape=None, outputs="y", expected=None):
    """Checks a graph of the input x, and returns the operators that are left in it."""
    model = make_model(nodes, {"x": (x.dtype, shape or x.shape)}, outputs, constants)
    return [row.op for row in check_model(model, {"x": x}, expected).placement()]


def transposes(*orders):
    names = ["x", *(f"t{index}" for index in range(len(orders) - 1)), "y"]
    return [
        node("Transpose", names[index], names[index + 1], **({"perm": order} if order else {}))
        for index, order in enumerate(orders)
    ]


@pytest.mark.parametrize(
    ("orders", "left"),
    [
        ([[1, 2, 0], [2, 0, 1]], 0),
        ([None, None], 0),
        ([[1, 2, 0]] * 3, 0),
        ([[1, 2, 0]] * 2, 1),
        ([[1, 0, 2], [0, 2, 1]], 1),
    ],
)
def test_transposes_merge_and_only_inverses_cancel(orders, left):
    assert remaining(transposes(*orders), random(3, 3, 3)) == ["Transpose"] * left


@pytest.mark.parametrize(
    ("cut", "axis", "outputs", "is_alone"),
    [(2, -1, "y", True), (1, -1, "y", False), (2, 0, "y", False), (2, 1, "y weights", False)],
)
def test_a_softmax_loses_the_reshapes_that_keep_its_rows(cut, axis, outputs, is_alone):
    nodes = [
        node("Shape", "x", "shape"),
        node("Flatten", "x", "rows", axis=cut),
        node("Softmax", "rows", "weights", axis=axis),
        node("Reshape", "weights shape", "y"),
    ]
    left = remaining(nodes, random(2, 3, 4), shape=[None, 3, None], outputs=outputs)
    assert (left == ["Softmax"]) == is_alone


def test_a_transpose_that_is_read_elsewhere_stays():
    assert remaining(transposes(None, None), random(2, 3), outputs="y t0") == ["Transpose"]


@pytest.mark.parametrize(
    ("only", "constants"),
    [
        (node("Reshape", "x a", "y"), {"a": [0, -1]}),
        (node("Slice", "x a b c", "y"), {"a": [0], "b": [2**63 - 1], "c": [0]}),
        (node("Expand", "x a", "y"), {"a": [1, 3]}),
        (node("Tile", "x a", "y"), {"a": [1, 1]}),
        (node("Pad", "x a", "y"), {"a": [0, 0, 0, 0]}),
        (node("Concat", "a x", "y", axis=0), {"a": random(0, 3)}),
        (node("Transpose", "x", "y", perm=[0, 1]), {}),
    ],
)
def test_movement_that_changes_nothing_goes(only, constants):
    assert remaining([only], random(3, 3), constants, shape=["n", 3]) == []


@pytest.mark.parametrize(
    ("only", "constants"),
    [
        (node("Slice", "x a b c a", "y"), {"a": [-1], "b": [-9], "c": [1]}),
        (node("Slice", "x a b a", "y"), {"a": [0], "b": [3]}),
        (node("Expand", "x a", "y"), {"a": [1, 1, 3]}),
        (node("Pad", "x a", "y"), {"a": [0, 1, 0, -1]}),
        (node("Concat", "a x", "y", axis=0), {"a": random(1, 3)}),
        (node("Transpose", "x", "y"), {}),
    ],
)
def test_movement_that_only_looks_idle_stays(only, constants):
    assert remaining([only], random(3, 3), constants, shape=["n", 3]) == [only.op_type]


def test_a_square_transpose_stays():
    assert remaining(transposes([1, 0]), random(3, 3)) == ["Transpose"]


@pytest.mark.parametrize(
    ("first", "second", "left"),
    [([-1], [4, -1], 1), ([-1, 2], [-1, 3, 4], 0), ([-1, 6], [0, 2, 3], 1), ([-1, 6], [0, 0], 1)],
)
def test_reshapes_merge_though_a_zero_names_the_shape_between(first, second, left):
    nodes = [node("Reshape", "x a", "between"), node("Reshape", "between b", "y")]
    ops = remaining(nodes, random(2, 3, 4), {"a": first, "b": second}, shape=["n", 3, 4])
    assert ops == ["Reshape"] * left


def test_reshapes_stay_apart_when_two_sizes_depend_on_the_shape_between():
    nodes = [node("Flatten", "x", "between", axis=2), node("Reshape", "between a", "y")]
    ops = remaining(nodes, random(2, 3, 4), {"a": [0, -1, 1]}, shape=["a", "b", "c"])
    assert ops == ["Flatten", "Reshape"]


@pytest.mark.parametrize(("axis", "left"), [(0, []), (2, ["Unsqueeze", "Squeeze"])])
def test_a_squeeze_cancels_only_its_own_unsqueeze(axis, left):
    nodes = [node("Unsqueeze", "x a", "between"), node("Squeeze", "between b", "y")]
    assert remaining(nodes, random(3, 1), {"a": [0], "b": [axis]}) == left


def reshape_by_own_sizes(picked, tail):
    nodes = [
        node("Shape", "x", "shape"),
        node("Gather", "shape picked", "sizes"),
        node("Concat", "sizes tail", "target", axis=0),
        node("Reshape", "x target", "y"),
    ]
    constants = {"picked": picked, "tail": tail}
    return remaining(nodes, random(2, 3, 8), constants, shape=["batch", "tokens", 8])


@pytest.mark.parametrize(("picked", "tail"), [([0, 1], [2, 4]), ([0], [-1, 4]), ([0, 2, 1], [1])])
def test_a_target_that_follows_from_the_input_becomes_constant(picked, tail):
    assert reshape_by_own_sizes(picked, tail) == ["Reshape"]


def test_a_target_that_swaps_two_sizes_is_still_computed():
    assert "Shape" in reshape_by_own_sizes([1, 0], [8])


def test_a_target_from_another_input_is_still_checked():
    nodes = [node("Shape", "other", "target"), node("Reshape", "x target", "y")]
    model = make_model(nodes, {"x": (np.float32, ["n"]), "other": (np.float32, ["n", 2])}, "y")
    check_model(model, {"x": random(6), "other": random(3, 2)})
    with pytest.raises(ferrule.Error, match="cannot reshape"):
        run_ferrule(model, {"x": random(6), "other": random(4, 2)})


def test_repeated_chains_merge_and_equal_constants_count_as_one():
    nodes = [
        node("Gather", "x a", "g1"),
        node("Gather", "x b", "g2"),
        node("Transpose", "g1", "y", perm=[1, 0]),
        node("Transpose", "g2", "z", perm=[1, 0]),
    ]
    ops = remaining(nodes, random(3, 3), {"a": [2, 0], "b": [2, 0]}, outputs="y z")
    assert ops == ["Gather", "Transpose"]


@pytest.mark.parametrize(
    ("first", "second", "constants"),
    [
        (node("Gather", "x a", "y"), node("Gather", "x b", "z"), {"a": [1], "b": [2]}),
        (node("Gather", "x a", "y"), node("Gather", "x b", "z"), {"a": [1], "b": 1}),
        (node("Gather", "x a", "y"), node("Gather", "x a", "z", axis=1), {"a": [1]}),
        (node("Sub", "x a", "y"), node("Sub", "a x", "z"), {"a": 1.0}),
        (node("Div", "x a", "y"), node("Div", "x b", "z"), {"a": 0.0, "b": -0.0}),
        (node("Unique", "x", ["y", ""]), node("Unique", "x", "unused z"), {}),
    ],
)
def test_nodes_that_differ_in_anything_stay_apart(first, second, constants):
    assert len(remaining([first, second], random(3, 3), constants, outputs="y z")) == 2


@pytest.mark.parametrize(("perm", "shapes"), [([0, 1], 1), ([1, 0], 2)])
def test_shapes_merge_only_if_they_are_equal_on_every_run(perm, shapes):
    nodes = [
        node("Relu", "x", "a"),
        node("Transpose", "a", "b", perm=perm),
        node("Shape", "x", "y"),
        node("Shape", "b", "z"),
    ]
    assert remaining(nodes, random(2, 3), shape=["n", "n"], outputs="y z").count("Shape") == shapes


def draw(name):
    return node("RandomUniformLike", "x", name)


def draw_in_branch(name):
    branch = make_graph([draw(f"{name}_inner")], [], f"{name}_inner")
    return node("If", "condition", name, then_branch=branch, else_branch=branch)


@pytest.mark.parametrize("make", [draw, draw_in_branch])
def test_random_nodes_are_never_merged(make):
    feeds = {"x": random(64), "condition": np.array(True)}
    first, second = run_ferrule(make_model([make("y"), make("z")], feeds, "y z"), feeds)
    assert not np.array_equal(first, second)
