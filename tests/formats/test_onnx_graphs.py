"""Graphs as people have them, and as nobody should."""

import warnings

import numpy as np
import pytest
from onnx import helper

import ferrule
from tests.support import check_model, make_graph, make_model, node, random, run_ferrule

X = np.array([1, -2], np.float32)


def load(model, **options):
    return ferrule.Session(model.SerializeToString(), **options)


def relu_model(**arguments):
    return make_model([node("Relu", "x", "y")], {"x": X}, "y", **arguments)


def branch(nodes, output, initializers=None):
    return make_graph(nodes, {}, output, initializers)


def choose(output, then, otherwise):
    return node("If", "flag", output, then_branch=then, else_branch=otherwise)


def test_nodes_out_of_order_run():
    nodes = [node("Add", "a b", "y"), node("Neg", "a", "b2"), node("Abs", "b2", "b")]
    check_model(make_model([*nodes, node("Neg", "x", "a")], {"x": X}, "y"), {"x": X}, [0.0, 4.0])


def test_a_long_reversed_chain_needs_no_deep_stack():
    count = 100_000
    nodes = [helper.make_node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in reversed(range(count))]
    model = ferrule.Model(make_model(nodes, {"v0": X}, [f"v{count}"]).SerializeToString())
    assert [port.name for port in model.outputs] == [f"v{count}"]


def test_an_initializer_that_is_an_input_can_be_fed_for_one_run(capfd):
    model = make_model([node("Add", "x w", "y")], {"w": X, "x": X}, "y", {"w": [10.0, 20.0]})
    with warnings.catch_warnings(action="error"):
        session = load(model)
        assert session.run({"x": X})["y"].tolist() == [11, 18]
        assert session.run({"x": X, "w": X})["y"].tolist() == [2, -4]
        assert session.run({"x": X})["y"].tolist() == [11, 18]
    assert capfd.readouterr() == ("", "")


def test_a_newer_ir_version_and_unknown_fields_load():
    model = relu_model()
    model.ir_version = 99
    unknown_field = b"\xfa\x07\x03new"
    assert ferrule.Session(model.SerializeToString() + unknown_field).run({"x": X})["y"][1] == 0


def test_the_default_domain_may_be_spelt_out():
    model = make_model([node("Softmax", "x", "y", domain="ai.onnx")], {"x": random(1, 2, 3)}, "y")
    del model.opset_import[:]
    model.opset_import.append(helper.make_opsetid("ai.onnx", 11))
    y = run_ferrule(model, {"x": np.zeros((1, 2, 3), np.float32)})[0]
    np.testing.assert_allclose(y, 1 / 6, rtol=1e-6)


def test_attributes_of_the_oldest_files_have_no_kind():
    leaky = node("LeakyRelu", "x", "y", alpha=0.5)
    leaky.attribute[0].ClearField("type")
    assert run_ferrule(make_model([leaky], {"x": X}, "y"), {"x": X})[0].tolist() == [1, -1]


def test_named_negative_and_missing_dimensions_vary():
    model = make_model([node("Neg", "x", "y")], {"x": (np.float32, ["n", -1, None])}, "y")
    x = random(2, 3, 4)
    np.testing.assert_array_equal(run_ferrule(model, {"x": x})[0], -x)


def test_an_unnamed_node_takes_its_outputs_name():
    assert [entry.node for entry in load(relu_model()).placement()] == ["y"]


@pytest.mark.parametrize(("flag", "expected"), [(True, [12.0, 16.0]), (False, [-1.0, 2.0])])
def test_subgraphs_see_every_outer_level(flag, expected):
    inner = choose("t", branch([node("Add", "double w", "s")], "s"), branch([], "x"))
    nodes = [
        choose("y", branch([inner], "t"), branch([node("Mul", "x w", "m")], "m", {"w": -1.0})),
        node("Add", "x x", "double"),
    ]
    feeds = {"x": X, "flag": np.array(flag)}
    check_model(make_model(nodes, feeds, "y", {"w": [10.0, 20.0]}), feeds, expected)


def nested(depth):
    inner = node("Neg", "x", "y0")
    for level in range(depth):
        inner = choose(f"y{level + 1}", branch([inner], f"y{level}"), branch([], "x"))
    return inner


def test_nesting_has_a_limit():
    # Python's protobuf refuses such depth, so each level is wrapped by hand.
    def field(tag, payload):
        size, length = len(payload), b""
        while size >= 0x80:
            size, length = size >> 7, length + bytes([size & 0x7F | 0x80])
        return bytes([tag]) + length + bytes([size]) + payload

    graph = b""
    for _ in range(2000):
        graph = field(0x0A, field(0x22, b"If") + field(0x2A, field(0x32, graph)))
    graph += field(0x62, field(0x0A, b"y"))
    with pytest.raises(ferrule.ModelError, match="nesting of subgraphs passes the limit of 32"):
        ferrule.Model(field(0x3A, graph) + field(0x42, b"\x10\x12"))
    feeds = {"x": X, "flag": np.array(True)}
    assert run_ferrule(make_model([nested(20)], feeds, "y20"), feeds)[0].tolist() == [-1, 2]


def test_the_node_count_has_a_limit():
    model = relu_model()
    model.graph.MergeFromString(b"\x0a\x00" * 2_000_000)
    with pytest.raises(ferrule.ModelError, match="nodes pass the limit of 2000000"):
        load(model)


def twice(name):
    duplicated = node("LeakyRelu", "x", "y", alpha=0.5)
    duplicated.attribute.append(helper.make_attribute(name, 0.1))
    return duplicated


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node("Neg", "b", "y"), node("Neg", "y", "b")], "has a cycle"),
        ([node("Add", "x y", "y")], 'cycle: its input "y"'),
        ([choose("y", branch([], "y"), branch([], "x"))], "has a cycle"),
        ([node("Neg", "z", "y", name="n")], r'node "n" \(Neg\): "z" is not defined'),
        ([node("Neg", "x", "z")], 'output 0: "y" is not defined'),
        ([node("Neg", "x", "y"), node("Abs", "x", "y")], '"y" is defined twice'),
        ([node("Neg", "x", "x")], '"x" is defined twice'),
        ([twice("alpha")], '"alpha" is given twice'),
        ([node("Constant", "", "y")], "needs exactly one of value"),
        ([node("", "x", "y")], "no operator type"),
        ([node("Sum", ["x"] * 70_000, "y")], "70000 inputs pass the limit"),
    ],
)
def test_a_broken_graph_is_explained(nodes, message):
    with pytest.raises(ferrule.ModelError, match=message):
        load(make_model(nodes, {"x": X, "flag": np.array(True)}, "y"))


@pytest.mark.parametrize(
    ("shape", "message"), [([1] * 17, "rank of 17"), ([2**30, 2**30], "passes the limit")]
)
def test_an_input_beyond_the_limits_is_refused(shape, message):
    with pytest.raises(ferrule.ModelError, match=f'input "x": .*{message}'):
        load(make_model([node("Neg", "x", "y")], {"x": (np.float32, shape)}, "y"))


def test_a_file_cut_at_any_byte_is_a_model_error():
    serialized = make_model([node("Add", "x w", "y")], {"x": X}, "y", {"w": X}).SerializeToString()
    for size in range(len(serialized)):
        with pytest.raises(ferrule.ModelError):
            ferrule.Session(serialized[:size])


def test_a_corrupted_file_runs_or_raises():
    nodes = [node("MatMul", "x w", "p"), node("Softmax", "p", "s", axis=0), node("Tanh", "s", "y")]
    original = make_model(nodes, {"x": X}, "y", {"w": random(2, 3)}).SerializeToString()
    generator = np.random.default_rng(0)
    outcomes = set()
    for _ in range(500):
        damaged = bytearray(original)
        damaged[generator.integers(len(damaged))] = generator.integers(256)
        try:
            ferrule.Session(bytes(damaged), memory_limit="64MiB").run({"x": X})
            outcomes.add("ran")
        except ferrule.Error as error:
            outcomes.add(type(error))
    assert {"ran", ferrule.ModelError} <= outcomes
