"""A model's own functions."""

import numpy as np
import pytest
from onnx import AttributeProto, helper

import ferrule
from tests.support import check_model, make_graph, make_model, node, run_ferrule
from tests.support.functions import make_function, referring

X = np.array([1, -2], np.float32)
FLOAT = AttributeProto.FLOAT


def call(op, inputs="x", outputs="y", **attributes):
    return node(op, inputs, outputs, domain="local", **attributes)


def model_of(nodes, functions, outputs="y", inputs=None):
    return make_model(nodes, inputs or {"x": X}, outputs, functions=functions)


def scale(**defaults):
    factor = referring(node("Constant", "", "k"), value_float=("factor", FLOAT))
    return make_function("Scale", "a", "b", [factor, node("Mul", "a k", "b")], **defaults)


def test_each_call_has_its_own_attributes_or_the_default():
    nodes = [call("Scale", "x", "y", factor=3.0), call("Scale", "x", "z")]
    check_model(model_of(nodes, [scale(factor=10.0)], "y z"), {"x": X}, (3 * X, 10 * X))


def test_a_reference_without_a_value_leaves_the_operators_default():
    leaky = referring(node("LeakyRelu", "a", "b"), alpha=("slope", FLOAT))
    model = model_of([call("Leaky")], [make_function("Leaky", "a", "b", [leaky])])
    check_model(model, {"x": X}, [1.0, -0.02])


def test_references_pass_through_nested_calls():
    inner = referring(call("Scale", "a", "b", name="inner"), factor=("gain", FLOAT))
    functions = [make_function("Outer", "a", "b", [inner]), scale()]
    model = model_of([call("Outer", gain=4.0, name="outer")], functions)
    session = check_model(model, {"x": X}, 4 * X)
    assert [entry.node for entry in session.placement()] == ["outer/inner/b"]


def test_overloads_are_told_apart():
    functions = [make_function("F", "a", "b", [node(op, "a", "b")]) for op in ("Neg", "Abs")]
    functions[1].overload = "abs"
    nodes = [call("F", "x", "y"), call("F", "x", "z", overload="abs")]
    check_model(model_of(nodes, functions, "y z"), {"x": X}, (-X, abs(X)))


def test_a_function_has_its_own_opsets():
    old = make_function("Old", "a", "b", [node("Softmax", "a", "b")], opset=11)
    x = np.zeros((1, 2, 3), np.float32)
    check_model(model_of([call("Old")], [old], inputs={"x": x}), {"x": x}, x + 1 / 6)


def test_outputs_may_be_inputs_or_be_left_out():
    swap = make_function("Swap", "a b", "b a", [])
    nodes = [node("Neg", "x", "n"), call("Swap", "x n", ["", "y"])]
    check_model(model_of(nodes, [swap]), {"x": X}, X)


@pytest.mark.parametrize(("inputs", "expected"), [("flag x", X), ("flag x low", [1.0, 0.0])])
def test_an_omitted_input_stays_omitted_inside_a_subgraph(inputs, expected):
    then = make_graph([node("Clip", "a least", "c")], {}, "c")
    otherwise = make_graph([call("Scale", "a", "s", factor=2.0)], {}, "s")
    body = [node("If", "go", "b", then_branch=then, else_branch=otherwise)]
    functions = [make_function("F", "go a least", "b", body), scale()]
    feeds = {"x": X, "low": np.float32(0), "flag": np.array(True)}
    model = model_of([call("F", inputs)], functions, inputs=feeds)
    check_model(model, feeds, expected)
    check_model(model, feeds | {"flag": np.array(False)}, 2 * X)


def chain(depth, calls):
    """Functions that each call the next one `calls` times."""
    for level in range(depth):
        nodes = [call(f"F{level + 1}", f"v{i}", f"v{i + 1}") for i in range(calls)]
        yield make_function(f"F{level}", "v0", f"v{calls}", nodes)
    yield make_function(f"F{depth}", "a", "b", [node("Neg", "a", "b")])


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ([make_function("F0", "a", "b", [call("F0", "a", "b")])], "local.F0 is recursive"),
        ([next(chain(1, 1)), make_function("F1", "a", "b", [call("F0", "a", "b")])], "recursive"),
        (list(chain(1000, 1)), "nesting of functions and subgraphs passes the limit of 32"),
        (list(chain(30, 10)), "nodes pass the limit of 2000000"),
        ([*chain(0, 0), *chain(0, 0)], "local.F0 is defined twice"),
        ([make_function("F0", "", "b", [node("Constant", "", "b", value_int=1)])], "has 1 inputs"),
        ([make_function("F0", "a c", "c", [])], 'leaves out the required input "c"'),
        (
            [make_function("F0", "a", "b", [node("Neg", "x", "b")])],
            'local.F0: .*"x" is not defined',
        ),
    ],
)
def test_bad_functions_are_refused_within_little_memory(functions, message):
    with pytest.raises(ferrule.ModelError, match=message):
        run_ferrule(model_of([call("F0")], functions), {"x": X}, memory_limit="8MiB")


def test_a_reference_outside_a_function_is_refused():
    leaky = node("LeakyRelu", "x", "y")
    leaky.attribute.append(helper.make_attribute_ref("alpha", FLOAT, ref_attr_name="slope"))
    with pytest.raises(ferrule.ModelError, match="outside a function"):
        run_ferrule(model_of([leaky], []), {"x": X})
