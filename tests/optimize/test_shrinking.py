"""Weights as halves and integers, and the bound on the error."""

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

import ferrule
from tests.support import make_model, node, random, run_reference
from tests.support.optimizing import check_optimized, layers_model, optimized, relative_error

# The settings, the type that is stored, the most of the size, and the most error.
FORMS = {
    "fp16": ({"fp16": True}, TensorProto.FLOAT16, 0.53, 1e-3),
    "int8": ({"weights": "int8"}, TensorProto.INT8, 0.32, 0.02),
    "int8 by block": ({"weights": "int8", "block_size": 32}, TensorProto.INT8, 0.34, 0.02),
    "int4": ({"weights": "int4"}, TensorProto.INT4, 0.22, 0.15),
    "int4 by channel": ({"weights": "int4", "block_size": 0}, TensorProto.INT4, 0.2, 0.2),
}

# The node, the shape of x, the shape of w, and the axis of w that counts the outputs.
LAYERS = {
    "MatMul": (node("MatMul", "x w", "y"), (3, 75), (75, 41), 1),
    "MatMul from the left": (node("MatMul", "w x", "y"), (75, 3), (41, 75), 0),
    "MatMul in a batch": (node("MatMul", "x w", "y"), (2, 3, 75), (2, 75, 41), 2),
    "Gemm": (node("Gemm", "x w", "y"), (3, 75), (75, 41), 1),
    "Gemm transposed": (node("Gemm", "x w", "y", transB=1), (3, 75), (41, 75), 0),
    "Conv": (node("Conv", "x w", "y"), (1, 56, 5, 5), (7, 56, 3, 3), 0),
    "ConvTranspose": (node("ConvTranspose", "x w", "y"), (1, 56, 3, 3), (56, 7, 3, 3), 1),
    "Gather": (node("Gather", "w x", "y"), None, (41, 75), 0),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("layer", LAYERS.values(), ids=LAYERS)
def test_a_layer_shrinks_and_each_channel_stays_accurate(layer, form, tmp_path):
    operator, x_shape, w_shape, axis = layer
    settings, dtype, most_size, most_error = form
    # Channels of very different sizes need scales of their own.
    sizes = np.float32(np.geomspace(0.01, 10, w_shape[axis]))
    weights = np.moveaxis(np.moveaxis(random(*w_shape), axis, -1) * sizes, -1, axis)
    feeds = {"x": random(*x_shape) if x_shape else np.arange(41)}
    model = make_model([operator], feeds, "y", {"w": weights}, opset=13)
    result = check_optimized(model, feeds, tmp_path, most_error, **settings)
    assert len(result.stored(dtype)) == 1
    assert result.report.size <= most_size * result.report.source_size
    assert 0 < result.report.error < most_error

    graph = result.model.graph
    graph.output[0].name = graph.node[0].output[0]
    graph.output[0].type.tensor_type.ClearField("shape")
    (restored,) = run_reference(result.model, feeds)
    for pair in zip(np.moveaxis(restored, axis, 0), np.moveaxis(weights, axis, 0), strict=True):
        assert relative_error(*pair) < most_error


def test_recurrent_weights_shrink(tmp_path):
    nodes = [node("LSTM", "x w r", "y", hidden_size=16)]
    feeds, constants = {"x": random(4, 1, 32)}, {"w": random(1, 64, 32), "r": random(1, 64, 16)}
    model = make_model(nodes, feeds, "y", {name: each / 8 for name, each in constants.items()})
    result = check_optimized(model, feeds, tmp_path, 0.02, weights="int8")
    assert len(result.stored(TensorProto.INT8)) == 2


def test_a_tied_table_is_stored_once(tmp_path):
    nodes = [node("Gather", "w x", "e"), node("Transpose", "w", "t"), node("MatMul", "e t", "y")]
    feeds = {"x": np.int64([5, 200])}
    model = make_model(nodes, feeds, "y", {"w": random(256, 64)})
    report = check_optimized(model, feeds, tmp_path, 0.02, weights="int8").report
    assert report.size < 0.28 * report.source_size


def test_a_float16_model_gets_integers_too(tmp_path):
    feeds = {"x": random(2, 64, dtype=np.float16)}
    weights = {"w": random(64, 64, dtype=np.float16)}
    model = make_model([node("MatMul", "x w", "y")], feeds, "y", weights, opset=14)
    result = check_optimized(model, feeds, tmp_path, 0.02, weights="int8")
    assert (result.opset, len(result.stored(TensorProto.INT8))) == (19, 1)


@pytest.mark.parametrize(
    ("settings", "value", "stored"),
    [
        ({"fp16": True}, 1e5, "unchanged"),
        ({"fp16": True}, 1e-9, "unchanged"),
        ({"weights": "int8"}, -np.inf, "fp16"),
        ({"weights": "int8"}, 0, "int8"),
        ({"weights": "int8"}, 3e38, "int8"),
        ({"weights": "int4"}, 0, "int4"),
    ],
)
def test_values_that_a_format_cannot_hold_stay_right(settings, value, stored, tmp_path):
    feeds, table = {"x": np.int64([3])}, np.full((32, 32), value, np.float32)
    result = optimized(
        make_model([node("Gather", "w x", "y")], feeds, "y", {"w": table}), tmp_path, **settings
    )
    assert [each.format for each in result.report.weights] == [stored]
    np.testing.assert_allclose(run_reference(result.model, feeds)[0], table[:1], rtol=1e-6)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_shrunk_model_stays_so_when_optimised_again(form, tmp_path):
    first = optimized(layers_model(), tmp_path, **form[0]).report
    again = optimized(first.path, tmp_path).report
    assert again.size <= first.size + 100 and again.error < 1e-6


def model_with_an_outlier():
    """Layer 2 has huge weights for a value that is always zero, which coarsen all its others."""
    model = layers_model()
    before, weights = (numpy_helper.to_array(model.graph.initializer[i]).copy() for i in (1, 2))
    before[:, 0], weights[0] = 0, 30
    model.graph.initializer[1].CopyFrom(numpy_helper.from_array(before, "w1"))
    model.graph.initializer[2].CopyFrom(numpy_helper.from_array(weights, "w2"))
    return model


def test_only_the_sensitive_layer_keeps_its_precision(tmp_path):
    model, feeds = model_with_an_outlier(), {"x": random(16, 64)}
    assert optimized(model, tmp_path, weights="int8", inputs=feeds).report.error > 0.1
    result = check_optimized(
        model, feeds, tmp_path, 0.03, weights="int8", inputs=feeds, max_error=0.02
    )
    raised = [(each.layer, each.format) for each in result.report.weights if each.raised]
    assert raised == [("layer2", "fp16")]
    measured = relative_error(run_reference(result.model, feeds), run_reference(model, feeds))
    assert result.report.error == pytest.approx(measured, rel=1e-3) and measured <= 0.02


def test_a_tighter_bound_takes_more_room(tmp_path):
    model, bounds = layers_model(), [1, 0.1, 1e-2, 1e-3, 1e-6]
    reports = [optimized(model, tmp_path, weights="int4", max_error=each).report for each in bounds]
    assert all(report.error <= bound for report, bound in zip(reports, bounds, strict=True))
    sizes = [report.size for report in reports]
    assert sizes == sorted(set(sizes))


def test_a_bound_that_cannot_hold_fails_and_writes_nothing(tmp_path):
    nodes = [node("Conv", "x w", "c"), node("Div", "c three", "y")]
    model = make_model(
        nodes, {"x": random(1, 16, 8, 8)}, "y", {"w": random(8, 16, 3, 3), "three": 3.0}
    )
    with pytest.raises(ferrule.UnsupportedError, match="above the bound of 1e-12"):
        optimized(model, tmp_path, weights="int8", max_error=1e-12)
    assert list(tmp_path.iterdir()) == []


def test_a_decoder_is_compared_with_an_empty_cache(tmp_path):
    nodes = [node("Concat", "past x", "all", axis=1), node("Add", "all mask", "masked")]
    lengths = {"x": "length", "past": "past_length", "mask": "past_length + length"}
    inputs = {name: (np.float32, ["batch", length, 16]) for name, length in lengths.items()}
    model = make_model(
        [*nodes, node("MatMul", "masked w", "y")], inputs, "y", {"w": random(16, 16)}
    )
    assert 0 < optimized(model, tmp_path, weights="int8").report.error < 0.02


def test_inputs_that_cannot_be_guessed_are_asked_for(tmp_path):
    model = make_model(
        [node("Reshape", "x dims", "y")], {"x": (np.float32, ["n"])}, "y", {"dims": [7, 11]}
    )
    report = optimized(model, tmp_path).report
    assert report.error is None and "give inputs or shapes" in report.not_compared
    assert optimized(model, tmp_path, inputs={"x": random(77)}).report.error == 0
    with pytest.raises(ferrule.InputError, match="given inputs"):
        optimized(model, tmp_path, inputs={"x": random(5)})


@pytest.mark.parametrize(
    "settings",
    [
        {"weights": "int3"},
        {"weights": "int4", "block_size": 20},
        {"block_size": 32},
        {"max_error": -1},
        {"max_error": float("nan")},
        {"max_error": 1, "compare": False},
    ],
    ids=str,
)
def test_wrong_settings_are_refused(settings, tmp_path):
    with pytest.raises(ferrule.ArgumentError):
        optimized(layers_model(), tmp_path, **settings)
