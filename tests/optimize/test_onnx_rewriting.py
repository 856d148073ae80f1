"""The written file is standard ONNX of the source's opset, and means what the source does."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import ferrule
from tests.conformance.cases import check_case, load_cases
from tests.support import assert_same, make_graph, make_model, node, random, run_reference
from tests.support.optimizing import check_optimized, layers_model, optimized, run_onnxruntime
from tests.support.pitfalls import REWRITES
from tests.support.random_graphs import random_graph

FLOAT = np.float32


def test_constants_fold_and_a_batch_norm_joins_its_convolution(tmp_path):
    nodes = [
        node("Add", "w1 w2", "w"),
        node("Identity", "x", "same"),
        node("Pad", "same pads", "padded"),
        node("Conv", "padded w", "c"),
        node("BatchNormalization", "c scale bias mean variance", "n"),
        node("Dropout", "n", "d"),
        node("Relu", "d", "y"),
        node("Neg", "x", "unread"),
    ]
    constants = {name: random(4, low=0.5, high=2) for name in ("scale", "bias", "mean", "variance")}
    constants |= {"w1": random(4, 3, 3, 3), "w2": random(4, 3, 3, 3), "pads": [0, 0, 1, 1] * 2}
    feeds = {"x": random(1, 3, 6, 6)}
    result = check_optimized(make_model(nodes, feeds, "y", constants, opset=13), feeds, tmp_path)
    assert (result.operators, result.opset) == (["Conv", "Relu"], 13)
    report = result.report
    assert (report.source_nodes, report.nodes, report.opset) == (8, 2, 13)
    assert report.size == (tmp_path / "optimized.onnx").stat().st_size < report.source_size
    assert report.error < 1e-6 and report.cosine > 0.999999
    assert ferrule.Session(report.path, threads=1, memory_limit=report.memory).run(feeds)


@pytest.mark.parametrize(
    ("opset", "fused"),
    [(13, []), (17, ["LayerNormalization"]), (20, ["LayerNormalization", "Gelu"])],
)
def test_fusions_keep_to_the_operators_of_the_opset(opset, fused, tmp_path):
    def mean(source, result):
        if opset < 18:
            return node("ReduceMean", source, result, axes=[-1])
        return node("ReduceMean", f"{source} last", result)

    nodes = [
        mean("x", "m"),
        node("Sub", "x m", "d"),
        node("Pow", "d two", "squares"),
        mean("squares", "variance"),
        node("Add", "variance epsilon", "raised"),
        node("Sqrt", "raised", "deviation"),
        node("Div", "d deviation", "n"),
        node("Div", "n root", "scaled"),
        node("Erf", "scaled", "erf"),
        node("Add", "erf one", "gate"),
        node("Mul", "n gate", "gated"),
        node("Mul", "gated half", "y"),
    ]
    constants = {"last": [-1], "two": 2.0, "epsilon": 1e-5, "root": 2**0.5, "one": 1.0, "half": 0.5}
    model = make_model(nodes, {"x": (FLOAT, ["n", 8])}, "y", constants, opset=opset)
    result = check_optimized(model, {"x": random(3, 8)}, tmp_path)
    assert result.opset == opset
    assert [each for each in result.operators if each in ("LayerNormalization", "Gelu")] == fused


def old_model(opset):
    """Has the operators whose form changed after opset 9."""
    constants = {"w": random(16, 16), "scales": [1.0, 1, 2, 2], "at": np.zeros((1, 1, 1, 2), int)}
    nodes = [
        node("MatMul", "x w", "p"),
        node("Clip", "p", "clipped", min=-2.0, max=3.0),
        node("Pad", "clipped", "padded", pads=[0, 1, 0, 0, 1, 0], value=0.5),
        node("Unsqueeze", "padded", "image", axes=[0]),
        node("Upsample" if opset == 9 else "Resize", "image scales", "large"),
        node("Split", "large", "left right", axis=3),
        node("Softmax", "left", "shares", axis=2),
        node("ReduceSum", "right", "sums", axes=[3]),
        node("ReduceMax", "right", "peaks", axes=[2]),
        node("Sum", "shares sums peaks", "total"),
        node("ReduceMean", "total", "means", axes=[1, 2]),
        node("Slice", "means", "pair", starts=[0], ends=[2], axes=[3])
        if opset == 9
        else node("Slice", "means zero two three", "pair"),
        node("Scatter", "total at pair", "scattered", axis=2),
        node("Squeeze", "scattered", "y", axes=[0]),
    ]
    constants |= {"zero": [0], "two": [2], "three": [3], "at": np.int64([[[[0, 1]]]])}
    return make_model(nodes, {"x": (FLOAT, [2, 3, 16])}, "y", constants, opset=opset)


@pytest.mark.parametrize("opset", [9, 10])
@pytest.mark.parametrize(("weights", "needed"), [(None, 0), ("int8", 13), ("int4", 21)])
def test_old_operators_get_the_form_of_the_written_opset(opset, weights, needed, tmp_path):
    tolerance = {None: 1e-5, "int8": 0.01, "int4": 0.1}[weights]
    feeds = {"x": random(2, 3, 16)}
    result = check_optimized(old_model(opset), feeds, tmp_path, tolerance, weights=weights)
    assert result.opset == max(opset, needed)


def test_an_opset_that_onnx_runtime_has_dropped_is_raised(tmp_path):
    nodes = [node("Add", "x b", "y", broadcast=1, axis=0)]
    model = make_model(nodes, {"x": (FLOAT, [2, 3])}, "y", {"b": [10.0, 20]}, opset=6)
    path = optimized(model, tmp_path).report.path
    assert run_onnxruntime(path, {"x": np.ones((2, 3), FLOAT)})["y"].tolist() == [
        [11] * 3,
        [21] * 3,
    ]


def test_shapes_are_fixed_by_input_or_by_dimension(tmp_path):
    nodes = [node("Add", "a b", "s"), node("Shape", "s", "dims"), node("Expand", "one dims", "e")]
    nodes += [node("Mul", "s e", "y")]
    ports = {name: (FLOAT, ["batch", "length"]) for name in "aby"}
    model = make_model(nodes, {"a": ports["a"], "b": ports["b"]}, {"y": ports["y"]}, {"one": 2.0})
    feeds = {"a": random(2, 5), "b": random(2, 5)}
    result = check_optimized(model, feeds, tmp_path, shapes={"a": [2, 5]})
    written = ferrule.Model(result.report.path)
    assert [port.shape for port in [*written.inputs, *written.outputs]] == [(2, 5)] * 3
    assert result.operators == ["Add", "Mul"]
    result = check_optimized(model, feeds, tmp_path, shapes={"batch": 2})
    assert ferrule.Model(result.report.path).outputs[0].shape == (2, "length")


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"x": [1, 1, 64]}, r'"x": expected float32\[\?,64\], got float32\[1,1,64\]'),
        ({"x": [1, 65]}, r"got float32\[1,65\]"),
        ({"z": [1]}, 'neither an input nor.*the inputs are "x"'),
        ({"batch": 2**39}, "too many values"),
    ],
)
def test_a_shape_that_does_not_fit_is_refused(shapes, message, tmp_path):
    with pytest.raises(ferrule.InputError, match=message):
        optimized(layers_model(), tmp_path, shapes=shapes)
    assert list(tmp_path.iterdir()) == []


def test_outputs_keep_their_names_when_their_nodes_go(tmp_path):
    nodes = [
        node("Identity", "x", "same"),
        node("Relu", "x", "first"),
        node("Relu", "x", "second"),
        node("Neg", "c", "constant"),
    ]
    feeds = {"x": random(3)}
    outputs = dict.fromkeys(["same", "first", "second", "constant", "x"], feeds["x"])
    model = make_model(nodes, feeds, outputs, {"c": random(3)})
    result = check_optimized(model, feeds, tmp_path, inputs={"x": feeds["x"][::-1]})
    assert result.report.error == 0


def test_subgraphs_keep_what_they_take_from_outside(tmp_path):
    row = (FLOAT, [1, 32])
    branches = {
        "then_branch": make_graph([node("MatMul", "state w", "a")], {}, {"a": row}),
        "else_branch": make_graph([node("Identity", "x", "b")], {}, {"b": row}),
    }
    body = make_graph(
        [
            node("Less", "step two", "early"),
            node("If", "early", "next", **branches),
            node("Identity", "go", "go_on"),
            node("Identity", "next", "listed"),
        ],
        {"step": (np.int64, []), "go": (np.bool_, []), "state": row},
        {"go_on": (np.bool_, []), "next": row, "listed": row},
    )
    nodes = [node("MatMul", "x w", "p"), node("Loop", "steps yes p", "y all", body=body)]
    constants = {"w": random(32, 32), "two": 2, "steps": 3, "yes": True}
    model = make_model(nodes, {"x": row}, {"y": row, "all": (FLOAT, [3, 1, 32])}, constants)
    check_optimized(model, {"x": random(1, 32)}, tmp_path)
    result = check_optimized(model, {"x": random(1, 32)}, tmp_path, 0.03, weights="int8")
    assert len(result.stored(TensorProto.INT8)) == 1
    check_optimized(model, {"x": random(1, 32)}, tmp_path, 0.3, weights="int4")


def vendor_model():
    attributes = {"count": 3, "gain": 0.5, "mode": "é", "sizes": [1, 2], "table": random(2)}
    nodes = [
        node("Identity", "x", "same"),
        node("Mystery", "same", "m", domain="vendor.example", name="mystery", **attributes),
        node("MatMul", "m w", "p"),
        node("Unsqueeze", "p", "y", axes=[0]),
    ]
    ports = [{"x": (FLOAT, [2, 32])}, {"y": (FLOAT, [1, 2, 32])}]
    model = make_model(nodes, *ports, {"w": random(32, 32)}, opset=11, opsets={"vendor.example": 4})
    model.doc_string, model.graph.doc_string, model.domain = "About it", "Its graph", "org.example"
    model.producer_name, model.producer_version, model.model_version = "maker", "2.1", 7
    helper.set_model_props(model, {"labels": "cat,dog", "模型": "é"})
    return model


@pytest.mark.parametrize("weights", [None, "int8"])
def test_unknown_operators_and_metadata_pass_through(weights, tmp_path):
    source = vendor_model()
    result = optimized(source, tmp_path, weights=weights)
    written = result.model
    onnx.checker.check_model(written)
    mystery = written.graph.node[0]
    assert (mystery.domain, mystery.name, mystery.input) == ("vendor.example", "mystery", ["x"])
    assert mystery.attribute == source.graph.node[1].attribute
    assert helper.make_opsetid("vendor.example", 4) in written.opset_import
    for field in ("doc_string", "domain", "producer_name", "model_version", "metadata_props"):
        assert getattr(written, field) == getattr(source, field)
    assert (written.graph.doc_string, written.graph.output) == ("Its graph", source.graph.output)
    assert "unknown operator Mystery" in result.report.not_compared
    assert len(result.stored(TensorProto.INT8)) == (weights is not None)


def test_a_registered_operator_lets_the_models_be_compared(tmp_path):
    ops = ferrule.OpRegistry()
    ops.add_callback("Mystery", lambda x, **_: x * 2, domain="vendor.example")
    result = optimized(vendor_model(), tmp_path, weights="int8", ops=ops)
    assert 0 < result.report.error < 0.02 and "Mystery" in result.operators
    with pytest.raises(ferrule.UnsupportedError, match="cannot be bounded"):
        optimized(vendor_model(), tmp_path, weights="int8", max_error=0.1)


def test_an_attribute_that_would_be_lost_is_refused(tmp_path):
    model = vendor_model()
    tensors = helper.make_attribute("tables", [numpy_helper.from_array(random(2))])
    model.graph.node[1].attribute.append(tensors)
    with pytest.raises(ferrule.UnsupportedError, match=r'"tables".*would be lost'):
        optimized(model, tmp_path)


def test_operators_of_onnx_runtime_stay_as_they_are(tmp_path):
    nodes = [node("BiasGelu", "x b", "g", domain="com.microsoft"), node("Identity", "g", "y")]
    feeds = {"x": random(2, 8)}
    result = check_optimized(make_model(nodes, feeds, "y", {"b": random(8)}), feeds, tmp_path)
    assert result.operators == ["BiasGelu"]


def test_an_input_with_a_default_stays_unless_all_weights_are_inputs(tmp_path):
    for count, kept in [(2, ["w0", "w1"]), (8, [])]:
        model = layers_model(count, 16)
        model.graph.input.extend(
            helper.make_tensor_value_info(each.name, each.data_type, each.dims)
            for each in model.graph.initializer
        )
        path = check_optimized(model, {"x": random(1, 16)}, tmp_path).report.path
        assert [port.name for port in ferrule.Model(path).overridable_inputs] == kept


@pytest.mark.parametrize(("pad", "operators"), [(1, ["AveragePool"]), (2, ["Pad", "AveragePool"])])
def test_a_pool_takes_only_padding_that_onnx_runtime_allows(pad, operators, tmp_path):
    nodes = [node("Pad", "x pads", "p"), node("AveragePool", "p", "y", kernel_shape=[2, 2])]
    feeds = {"x": random(1, 1, 4, 4)}
    path = optimized(
        make_model(nodes, feeds, "y", {"pads": [0, 0, pad, pad] * 2}), tmp_path
    ).report.path
    assert [each.op_type for each in onnx.load(path).graph.node] == operators
    expected = np.pad(feeds["x"][0, 0], pad)
    expected = (expected[:-1, :-1] + expected[1:, :-1] + expected[:-1, 1:] + expected[1:, 1:]) / 4
    assert_same(run_onnxruntime(path, feeds)["y"][0, 0], expected)


def test_folding_does_not_make_the_file_larger(tmp_path):
    nodes = [node("ConstantOfShape", "dims", "zeros"), node("Max", "x zeros", "y")]
    feeds = {"x": random(256, 256)}
    model = make_model(nodes, feeds, "y", {"dims": [256, 256]})
    assert check_optimized(model, feeds, tmp_path).report.size < 500


def test_an_invalid_model_is_refused(tmp_path):
    model = make_model([node("MatMul", "x w", "y")], {"x": random(2, 3)}, "y", {"w": random(4, 5)})
    with pytest.raises(ferrule.ModelError, match="MatMul"):
        optimized(model, tmp_path, compare=False)


@pytest.mark.parametrize("pitfall", REWRITES.values(), ids=REWRITES)
def test_no_rewrite_changes_the_answer(pitfall, tmp_path):
    first, *others = pitfall.operands
    feeds = {first: np.asarray(pitfall.operands[first], FLOAT)}
    constants = {name: pitfall.operands[name] for name in others}
    model = make_model(pitfall.nodes, feeds, list(pitfall.expected), constants, opset=pitfall.opset)
    check_optimized(model, feeds, tmp_path)


@pytest.mark.parametrize(
    "seeds", [range(60), pytest.param(range(60, 600), marks=pytest.mark.slow)], ids=str
)
def test_random_graphs_keep_their_answers_in_onnx_runtime(seeds, tmp_path):
    for seed in seeds:
        model, all_feeds = random_graph(seed)
        written = optimized(model, tmp_path, compare=False).model
        for feeds in all_feeds:
            pairs = zip(run_reference(written, feeds), run_reference(model, feeds), strict=True)
            for actual, expected in pairs:
                sizes = np.abs(expected, dtype=np.float64)
                scale = max(1, sizes[sizes < 1e30].max(initial=0))
                assert_same(actual, expected, rtol=1e-4, atol=1e-4 * scale, label=f"seed {seed}")


@pytest.mark.slow
def test_every_node_case_stays_valid_and_right(tmp_path):
    failures = {}
    for case in load_cases():
        try:
            check_case(case, "plain", threads=1)
        except (AssertionError, ferrule.Error):
            continue  # a listed miss
        try:
            case.model = optimized(case.model, tmp_path, compare=False).model
            onnx.checker.check_model(case.model)
            check_case(case, "plain", threads=1)
        except (AssertionError, ferrule.Error, onnx.checker.ValidationError) as error:
            failures[case.name] = str(error)[:200]
    assert failures == {}
