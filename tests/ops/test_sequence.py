"""Sequences and optionals."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import ferrule
from tests.support import assert_same, check_model, check_node, make_model, node, random, run_node


def items():
    return [random(2), random(3, 1), random()]


@pytest.mark.parametrize("position", [0, 2, -1, -3])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_positions_count_from_either_end(position, dtype):
    check_node("SequenceAt", [items(), dtype(position)])
    check_node("SequenceErase", [items(), dtype(position)])
    check_node("SequenceInsert", [items(), random(4), dtype(position)])


def test_the_default_position_is_the_end():
    check_node("SequenceErase", [items()])
    check_node("SequenceInsert", [items(), random(4)])
    check_node("SequenceInsert", [items(), random(4), 3])


def test_sequences_are_built_and_measured():
    check_node("SequenceConstruct", [random(2), random(0, 3)])
    check_node("SequenceLength", [items()])
    nodes = [
        node("SequenceEmpty", [], "none", dtype=TensorProto.STRING),
        node("SequenceInsert", "none x", "one"),
        node("SequenceInsert", "one x", "two"),
        node("ConcatFromSequence", "two", "y", axis=0),
    ]
    check_model(make_model(nodes, {"x": ["a", "é"]}, "y one"), {"x": ["a", "é"]})


@pytest.mark.parametrize("split", [None, 1, 2, 9, [2, 0, 3]])
@pytest.mark.parametrize("axis", [0, -1])
def test_split_to_sequence(split, axis):
    check_node("SplitToSequence", [random(5, 2, 5), split], axis=axis)


def test_split_to_sequence_can_drop_the_axis():
    check_node("SplitToSequence", [random(2, 3, dtype=np.int64)], axis=1, keepdims=0)


@pytest.mark.parametrize("axis", [0, 1, -1, -3])
def test_concat_from_sequence_stacks(axis):
    check_node("ConcatFromSequence", [[random(2, 3), random(2, 3)]], axis=axis, new_axis=1)


def test_concat_from_sequence_joins():
    check_node("ConcatFromSequence", [[random(2, 3), random(2, 0), random(2, 1)]], axis=-1)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("SequenceAt", [items(), 3], {}, "position 3 is out of range"),
        ("SequenceAt", [items(), [0, 1]], {}, "one element"),
        ("SequenceAt", [random(2), 0], {}, "must be a sequence"),
        ("SequenceErase", [items(), -4], {}, "position -4"),
        ("SequenceInsert", [items(), [1]], {}, "cannot insert int64"),
        ("SplitToSequence", [random(4), 0], {}, "positive"),
        ("SplitToSequence", [random(4), [5, -1]], {}, "add up to 4"),
        ("SplitToSequence", [random(4), [2**63 - 1] * 2], {}, "add up to 4"),
        ("SplitToSequence", [random()], {}, "axis 0"),
        ("ConcatFromSequence", [items()], {"axis": 0}, r"cannot join \[2\] and \[3,1\]"),
    ],
)
def test_refuses(op, inputs, attributes, message):
    with pytest.raises(ferrule.Error, match=message):
        run_node(op, inputs, **attributes)


def test_an_optional_is_tested_and_opened():
    tensor = helper.make_tensor_type_proto(TensorProto.FLOAT, [2])
    optional = helper.make_value_info("x", helper.make_optional_type_proto(tensor))
    nodes = [node("OptionalHasElement", "x", "has"), node("OptionalGetElement", "x", "y")]
    session = ferrule.Session(make_model(nodes, [optional], "has y").SerializeToString())
    x = random(2)
    assert_same(list(session.run({"x": x}).values()), [np.array(True), x])
    assert not session.run({"x": None}, ["has"])["has"]
    with pytest.raises(ferrule.InputError, match='optional "x" is empty'):
        session.run({"x": None})


def test_an_optional_is_made_full_or_empty():
    tensor = helper.make_tensor_type_proto(TensorProto.FLOAT, [2])
    nodes = [node("Optional", "x", "full"), node("Optional", [], "empty", type=tensor)]
    x = random(2)
    check_model(make_model(nodes, {"x": x}, "full empty"), {"x": x}, (x, None))
