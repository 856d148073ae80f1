"""Custom operators that are ONNX functions."""

import numpy as np
import pytest
from onnx import AttributeProto

import ferrule
from tests.support import check_model, check_node, make_graph, make_model, node, random, run_node
from tests.support.functions import make_function, referring

X = np.array([1, -2], np.float32)


def registry(*functions):
    ops = ferrule.OpRegistry()
    for function in functions:
        ops.add_function(function)
    return ops


def unary(name, op, domain="local", inner_domain=""):
    return make_function(name, "a", "b", [node(op, "a", "b", domain=inner_domain)], domain=domain)


def run_with(ops, op, domain="local"):
    model = make_model([node(op, "x", "y", domain=domain)], {"x": X}, "y")
    return ferrule.Session(model.SerializeToString(), ops=ops)


@pytest.mark.parametrize("domain", ["", "ai.onnx", "com.vendor"])
def test_a_function_works_in_any_domain(domain):
    ops = registry(unary("Flip", "Neg", domain))
    check_node("Flip", [X], domain=domain, expected=-X, options={"ops": ops})


def test_a_function_comes_from_a_proto_bytes_or_a_file(tmp_path):
    function = unary("Flip", "Neg")
    path = tmp_path / "flip.pb"
    path.write_bytes(function.SerializeToString())
    for source in (function, function.SerializeToString(), path, str(path)):
        assert run_with(registry(source), "Flip").run({"x": X})["y"].tolist() == [-1, 2]


def test_its_parts_are_ordinary_nodes_and_so_run_on_any_device():
    session = run_with(registry(unary("Flip", "Neg")), "Flip")
    assert [(entry.node, entry.op) for entry in session.placement()] == [("y/b", "Neg")]


def test_attributes_defaults_and_omitted_inputs():
    leaky = referring(node("LeakyRelu", "a", "l"), alpha=("slope", AttributeProto.FLOAT))
    function = make_function(
        "F", "a low high", "b", [leaky, node("Clip", "l low high", "b")], slope=2.0
    )
    common = {"domain": "local", "options": {"ops": registry(function)}}
    check_node("F", [X], expected=[1.0, -4.0], **common)
    check_node("F", [X, None, 0.5], slope=0.5, expected=[0.5, -1.0], **common)


def test_functions_call_each_other_and_callbacks_in_subgraphs():
    ops = registry(unary("Outer", "Inner", inner_domain="local"))
    ops.add_function(unary("Inner", "Twice", inner_domain="local"))
    ops.add_callback("Twice", lambda x: x * 2, domain="local")
    body = make_graph([node("Outer", "x", "t", domain="local")], {}, "t")
    feeds = {"x": X, "flag": np.array(True)}
    model = make_model([node("If", "flag", "y", then_branch=body, else_branch=body)], feeds, "y")
    check_model(model, feeds, 2 * X, ops=ops)


def test_a_built_in_operator_can_be_replaced_and_is_then_not_fused():
    x, w = random(4, 8), random(8, 8)
    model = make_model(
        [node("MatMul", "x w", "p"), node("Relu", "p", "y")], {"x": x}, "y", {"w": w}
    )
    check_model(model, {"x": x}, abs(x @ w), ops=registry(unary("Relu", "Abs", "")))


def test_a_session_keeps_the_operators_that_it_was_created_with():
    ops = registry(unary("F", "Neg"))
    model = ferrule.Model(
        make_model([node("F", "x", "y", domain="local")], {"x": X}, "y").SerializeToString()
    )
    first = ferrule.Session(model, ops=ops)
    ops.add_function(unary("F", "Abs"))
    second = ferrule.Session(model, ops=ops)
    del ops
    assert first.run({"x": X})["y"].tolist() == [-1, 2]
    assert second.run({"x": X})["y"].tolist() == [1, 2]


def test_recursion_is_refused_when_it_is_registered():
    ops = registry(unary("A", "B", inner_domain="local"))
    for function in (unary("B", "A", inner_domain="local"), unary("Relu", "Relu", "")):
        with pytest.raises(ferrule.ModelError, match="is recursive"):
            ops.add_function(function)
    ops.add_function(unary("B", "Neg"))
    assert run_with(ops, "A").run({"x": X})["y"].tolist() == [-1, 2]


def test_what_a_function_lacks_is_reported():
    with pytest.raises(ferrule.UnsupportedError, match=r'unknown operator Missing.*"y/b"'):
        run_with(registry(unary("F", "Missing")), "F")


def test_a_call_that_does_not_fit_is_reported_under_its_own_name():
    model = make_model([node("F", "x x", "y", domain="local")], {"x": X}, "y")
    [problem] = ferrule.Model(model.SerializeToString()).problems(registry(unary("F", "Neg")))
    assert (problem.kind, problem.domain, problem.op) == ("invalid", "local", "F")
    assert "it has 2 inputs" in problem.message


def test_what_is_no_function_is_refused(tmp_path):
    ops = ferrule.OpRegistry()
    serialized = unary("F", "Neg").SerializeToString()
    for damaged in (b"", serialized[:-1], make_model([], {"x": X}, "x")):
        with pytest.raises(ferrule.ModelError):
            ops.add_function(damaged)
    with pytest.raises(ferrule.FileError, match="absent"):
        ops.add_function(tmp_path / "absent")
    with pytest.raises(TypeError, match="add_callback"):
        ops.add_function(run_node)
