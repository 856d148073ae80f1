"""If, Loop, Scan and SequenceMap."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import ferrule
from tests.support import check_model, make_graph, make_model, node, random, run_ferrule

FLOAT = (np.float32, None)
COUNTERS = {"i": (np.int64, []), "going": (np.bool_, [])}
GOING = {"still": (np.bool_, [])}


def branch(op, inputs, **attributes):
    return make_graph([node(op, inputs, f"{op}_out", **attributes)], {}, {f"{op}_out": FLOAT})


def loop(nodes, carried, results, initializers=None):
    """A body that always goes on."""
    nodes = [node("Identity", "going", "still"), *nodes]
    return make_graph(nodes, COUNTERS | carried, GOING | results, initializers)


@pytest.mark.parametrize("condition", [True, False])
@pytest.mark.parametrize("constant", [True, False])
def test_if_takes_a_branch_with_a_shape_of_its_own(condition, constant):
    choose = node(
        "If", "c", "y", then_branch=branch("Concat", "x x", axis=0), else_branch=branch("Neg", "x")
    )
    feeds = {"x": random(2, 3)} | ({} if constant else {"c": np.array(condition)})
    constants = {"c": np.array(condition)} if constant else {}
    check_model(make_model([choose, node("Shape", "y", "s")], feeds, "y s", constants), feeds)


def test_a_branch_that_cannot_run_matters_only_when_taken():
    choose = node(
        "If", "c", "y", then_branch=branch("MatMul", "x x"), else_branch=branch("Neg", "x")
    )
    x = random(2, 3)
    model = make_model([choose], {"x": x, "c": np.array(True)}, "y")
    session = check_model(model, {"x": x, "c": np.array(False)}, -x)
    with pytest.raises(ferrule.InputError, match="MatMul"):
        session.run({"x": x, "c": np.array(True)})


def test_if_refuses_branches_of_two_types():
    branches = {"then_branch": branch("Shape", "x"), "else_branch": branch("Neg", "x")}
    model = make_model([node("If", "c", "y", **branches)], {"x": random(2), "c": True}, "y")
    with pytest.raises(ferrule.ModelError, match="cannot be both int64"):
        run_ferrule(model, {})


def test_if_needs_one_condition():
    branches = {"then_branch": branch("Abs", "x"), "else_branch": branch("Neg", "x")}
    feeds = {"x": random(2), "c": np.array([True, False])}
    with pytest.raises(ferrule.InputError, match=r"one element, not shape \[2\]"):
        run_ferrule(make_model([node("If", "c", "y", **branches)], feeds, "y"), feeds)


@pytest.mark.parametrize("trips", [0, 1, 4])
def test_a_carried_value_may_grow(trips):
    body = loop(
        [node("Concat", "v x", "longer", axis=0), node("Shape", "v", "size")],
        {"v": (np.float32, [None, 3])},
        {"longer": FLOAT, "size": (np.int64, [2])},
    )
    feeds = {"n": np.array(trips), "x": random(1, 3)}
    nodes = [node("Loop", ["n", "", "x"], "y sizes", body=body), node("Shape", "y", "s")]
    check_model(make_model(nodes, feeds, "y sizes s"), feeds)


def test_a_loop_without_iterations_stacks_nothing_in_the_declared_shape():
    row = (np.float32, [3])
    body = loop([node("Neg", "v", "w"), node("Abs", "v", "a")], {"v": row}, {"w": row, "a": row})
    feeds = {"n": np.array(0), "x": random(3)}
    check_model(make_model([node("Loop", ["n", "", "x"], "y z", body=body)], feeds, "y z"), feeds)


def test_a_carried_value_may_change_its_rank():
    body = loop([node("Unsqueeze", "v zero", "w")], {"v": FLOAT}, {"w": FLOAT}, {"zero": [0]})
    feeds = {"n": np.array(3), "x": random(2)}
    model = make_model([node("Loop", ["n", "", "x"], "y", body=body)], feeds, "y")
    check_model(model, feeds, feeds["x"].reshape(1, 1, 1, 2))


@pytest.mark.parametrize("inputs", [["n", "c"], ["", "c"], ["n", ""]])
def test_the_body_can_end_the_loop(inputs):
    nodes = [node("Add", "v v", "w"), node("Less", "i limit", "still"), node("Neg", "i", "k")]
    outputs = GOING | {"w": FLOAT, "k": (np.int64, [])}
    body = make_graph(nodes, COUNTERS | {"v": FLOAT}, outputs, {"limit": 40})
    feeds = {"n": np.array(100), "c": np.array(True), "x": random(2)}
    check_model(make_model([node("Loop", [*inputs, "x"], "y z", body=body)], feeds, "y z"), feeds)


def test_nested_loops_see_all_outer_values():
    inner = loop([node("Add", "v x", "w")], {"v": FLOAT}, {"w": FLOAT})
    outer = make_graph(
        [node("Loop", ["j", "", "u"], "t", body=inner), node("Identity", "on", "next")],
        {"j": (np.int64, []), "on": (np.bool_, []), "u": FLOAT},
        {"next": (np.bool_, []), "t": FLOAT},
    )
    feeds = {"n": np.array(5), "x": random(4)}
    model = make_model([node("Loop", ["n", "", "x"], "y", body=outer)], feeds, "y")
    check_model(model, feeds, feeds["x"] * 11)


def test_a_scan_output_must_keep_its_shape():
    nodes = [node("Concat", "v v", "w", axis=0), node("Neg", "v", "z")]
    body = loop(nodes, {"v": FLOAT}, {"w": FLOAT, "z": FLOAT})
    feeds = {"n": np.array(2), "x": random(2)}
    model = make_model([node("Loop", ["n", "", "x"], "y all", body=body)], feeds, "y all")
    with pytest.raises(ferrule.InputError, match=r"from \[2\] to \[4\]"):
        run_ferrule(model, feeds)


def counting_session():
    body = loop([node("Neg", "v", "w")], {"v": FLOAT}, {"w": FLOAT})
    inputs = {"n": np.array(0), "x": random(256)}
    model = make_model([node("Loop", ["n", "", "x"], "y", body=body)], inputs, "y")
    return ferrule.Session(model.SerializeToString())


def test_a_long_loop_takes_no_more_memory_than_a_short_one():
    session = counting_session()
    peaks = []
    for trips in (10, 10, 20000):
        session.run({"n": np.array(trips), "x": random(256)})
        peaks.append(session.memory()["cpu"].peak)
    assert peaks[2] == peaks[1]


def test_an_endless_loop_can_be_cancelled():
    run = counting_session().create_run()
    run.bind_inputs({"n": np.array(2**62), "x": random(256)})
    run.submit()
    with pytest.raises(TimeoutError):
        run.wait(0.05)
    run.cancel()
    with pytest.raises(ferrule.CancelledError):
        run.wait(30)


def test_loop_refuses_a_body_with_other_inputs():
    body = loop([node("Neg", "v", "w")], {"v": FLOAT}, {"w": FLOAT})
    model = make_model([node("Loop", ["", "", "x", "x"], "y", body=body)], {"x": random(2)}, "y")
    with pytest.raises(ferrule.ModelError, match="must have 4 inputs, not 3"):
        run_ferrule(model, {})


def summing_body(shape=None):
    nodes = [node("Mul", "a b", "p"), node("Add", "s p", "t"), node("Neg", "t", "u")]
    value = (np.float32, shape)
    return make_graph(nodes, dict.fromkeys("sab", value), dict.fromkeys("tu", value))


def scan_model(feeds, **attributes):
    attributes = {"body": summing_body([2, 3]), "num_scan_inputs": 2} | attributes
    return make_model([node("Scan", "s0 a0 b0", "y z", **attributes)], feeds, "y z")


@pytest.mark.parametrize("output_axis", [0, 1, -1])
@pytest.mark.parametrize("directions", [[0, 0], [1, 0], [0, 1]])
def test_scan_follows_axes_and_directions(output_axis, directions):
    feeds = {"s0": random(2, 3), "a0": random(2, 4, 3), "b0": random(2, 3, 4)}
    model = scan_model(
        feeds,
        scan_input_axes=[1, -1],
        scan_input_directions=directions,
        scan_output_axes=[output_axis],
        scan_output_directions=directions[1:],
    )
    check_model(model, feeds)


def test_scan_over_nothing_keeps_its_state():
    feeds = {"s0": random(2, 3), "a0": random(0, 2, 3), "b0": random(0, 2, 3)}
    check_model(scan_model(feeds), feeds, (feeds["s0"], random(0, 2, 3)))


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"num_scan_inputs": 4}, "from 1 to 3, not 4"),
        ({"scan_input_axes": [0]}, "must have 2 items"),
        ({"scan_input_axes": [0, 3]}, "axis 3"),
        ({"scan_output_axes": [-4]}, "axis -4"),
        ({"scan_input_directions": [0, 2]}, "0 or 1"),
        ({}, "one length, not 4 and 5"),
    ],
)
def test_scan_refuses(attributes, message):
    feeds = {"s0": random(2, 3), "a0": random(4, 2, 3), "b0": random(5, 2, 3)}
    with pytest.raises(ferrule.Error, match=message):
        run_ferrule(scan_model(feeds, **attributes), feeds)


def test_a_scan_state_must_keep_its_shape():
    feeds = {"s0": random(1), "a0": random(4, 3), "b0": random(4, 3)}
    with pytest.raises(ferrule.InputError, match="must keep its shape"):
        run_ferrule(scan_model(feeds, body=summing_body()), feeds)


@pytest.mark.parametrize("lengths", [None, [4, 2, 1]])
def test_the_first_scan_has_a_batch_axis_and_lengths(lengths):
    feeds = {"s0": random(3, 2), "a0": random(3, 4, 2), "b0": random(3, 4, 2)}
    feeds |= {"n": np.array(lengths)} if lengths else {}
    inputs = ["n" if lengths else "", "s0", "a0", "b0"]
    scan = node("Scan", inputs, "y z", body=summing_body([2]), num_scan_inputs=2, directions=[0, 1])
    check_model(make_model([scan], feeds, "y z", opset=8), feeds)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, np.float16, object])
def test_scan_moves_any_element_type(dtype):
    x = np.arange(6).reshape(2, 3).astype(str if dtype is object else dtype).astype(dtype)
    body = make_graph([node("Identity", "a", "b")], "a", "b")
    scan = node("Scan", "x", "y", body=body, num_scan_inputs=1, scan_output_axes=[1])
    check_model(make_model([scan], {"x": x}, "y"), {"x": x}, x.T)


def test_sequence_map_takes_sequences_tensors_and_outer_values():
    nodes = [node("Add", "a b", "c"), node("Mul", "c t", "d"), node("Sub", "d w", "e")]
    body = make_graph(nodes, dict.fromkeys("abt", FLOAT), dict.fromkeys("ce", FLOAT))
    feeds = {"p": [random(2), random(3)], "q": [random(2), random(1)], "k": random(), "w": random()}
    outputs = [helper.make_tensor_sequence_value_info(y, TensorProto.FLOAT, None) for y in "yz"]
    model = make_model([node("SequenceMap", "p q k", "y z", body=body)], feeds, outputs)
    session = check_model(model, feeds)
    with pytest.raises(ferrule.InputError, match="one length, not 2 and 1"):
        session.run(feeds | {"q": [random(2)]})
