"""Slice, Split and Concat."""

import itertools

import numpy as np
import pytest

import ferrule
from tests.support import check_model, check_node, make_model, node, random, run_node

LARGEST = 2**63 - 1


def test_slice_steps_backwards():
    check_node("Slice", [np.arange(10), [9], [0], [0], [-3]], expected=[9, 6, 3])


@pytest.mark.parametrize("step", [1, 2, -1, -3, LARGEST, -LARGEST - 1])
def test_slice_clamps_every_start_and_end(step):
    x = random(2, 5)
    declared = {"x": x, "start": [0], "end": [0]}
    nodes = [node("Slice", "x start end axis step", "y")]
    model = make_model(nodes, declared, "y", {"axis": [1], "step": [step]})
    session = ferrule.Session(model.SerializeToString())
    places = [-LARGEST - 1, -(2**62), -6, -5, -1, 0, 2, 5, 6, LARGEST]
    for start, end in itertools.product(places, places):
        # Unlike NumPy, ONNX clamps a backward start that lies before the data to its first element.
        first = max(start, -5) if step < 0 else start
        actual = session.run({"x": x, "start": np.array([start]), "end": np.array([end])})["y"]
        np.testing.assert_array_equal(actual, x[:, first:end:step], strict=True)


def test_slice_takes_several_axes_and_int32():
    lists = [np.array(each, np.int32) for each in ([1, -1], [2**31 - 1, -9], [-1, 0], [2, -1])]
    check_node("Slice", [random(3, 4, 6), *lists])
    check_node("Slice", [random(3, 4, 6), [1, 1], [2, 3]])
    check_node("Slice", [random(0, 4), [-1], [-9], [0], [-1]], expected=random(0, 4))
    check_node("Slice", [random(3, 4)], opset=9, starts=[1], ends=[1000], axes=[1])


@pytest.mark.parametrize(
    "lists", [([0], [1, 1]), ([0], [1], [2]), ([0, 0], [1, 1], [1, -1]), ([0], [1], [0], [0])]
)
def test_slice_refuses_wrong_lists(lists):
    with pytest.raises(ferrule.Error, match="Slice"):
        run_node("Slice", [random(2, 3), *lists])


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_split_cuts_by_sizes_or_evenly(axis):
    x = random(7, 7, 7)
    check_node("Split", [x, [2, 0, 5]], 3, axis=axis)
    check_node("Split", [x], 3, axis=axis, num_outputs=3)
    check_node("Split", [x], 2, axis=axis, opset=11, split=[6, 1])
    check_node("Split", [x], 7, axis=axis, opset=13)


def test_split_may_omit_an_output():
    x = random(2, 6)
    nodes = [node("Split", "x", ["a", "", "c"], axis=1, num_outputs=3)]
    check_model(make_model(nodes, {"x": x}, "a c"), {"x": x}, (x[:, :2], x[:, 4:]))


@pytest.mark.parametrize(
    ("sizes", "arguments"),
    [([2, 2], {}), ([6, -1], {}), ([5], {}), (None, {"opset": 13}), (None, {"num_outputs": 3})],
)
def test_split_refuses_parts_that_are_not_the_whole(sizes, arguments):
    with pytest.raises(ferrule.Error, match="Split"):
        run_node("Split", [random(5), sizes], 2, **arguments)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("dtype", [np.float32, np.uint8, str])
def test_concat_joins_parts_of_any_length(axis, dtype):
    whole = np.arange(216).reshape(6, 6, 6).astype(dtype)
    check_node("Concat", np.split(whole, [1, 1, 4], axis), axis=axis, expected=whole)


def test_large_parts_are_shared_by_threads():
    x = random(3, 50_001)
    parts = np.split(x, [20_000], 1)
    check_node("Concat", parts, axis=1, expected=x, options={"threads": 3})
    check_node("Split", [x, [20_000, 30_001]], 2, axis=1, options={"threads": 3})


def test_concat_refuses_other_shapes():
    with pytest.raises(ferrule.ModelError, match=r"\[2,3\] and \[3,3\]"):
        run_node("Concat", [random(2, 3), random(3, 3)], axis=1)


def test_views_and_parts_do_not_overwrite_each_other():
    nodes = [
        node("Neg", "x", "a"),
        node("Split", "a", "left right", axis=1, num_outputs=2),
        node("Relu", "left", "b"),
        node("Concat", "right b b a x", "joined", axis=1),
        node("Concat", "b left", "again", axis=1),
        node("Abs", "joined", "y"),
        node("Sub", "again a", "z"),
    ]
    x = random(1, 64)
    check_model(make_model(nodes, {"x": x}, "y z right"), {"x": x})
