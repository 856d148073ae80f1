"""The rewrites that save a GPU dispatches, and their near misses, against ONNX Runtime."""

import numpy as np
import pytest

import ferrule
from benchmarks.models.agreement import largest_error
from tests.support import make_model, node, random
from tests.support.checks import run_reference
from tests.support.gpu import PRODUCT_LIMITS, quick_on


def operators_after_check(path, nodes, feeds, constants=None, outputs="y"):
    model = make_model(nodes, feeds, outputs, constants)
    session = ferrule.Session(model.SerializeToString(), fallback=False, **path)
    wanted = run_reference(model, feeds, "onnxruntime")
    for actual, expected in zip(session.run(feeds).values(), wanted, strict=True):
        assert largest_error(actual, expected) <= PRODUCT_LIMITS[path["precision"]]
    return [entry.op.removeprefix("ferrule.") for entry in session.placement()]


def test_arithmetic_and_activations_become_one_formula(path):
    feeds = {"x": random(2, 5, 7), "row": random(7), "column": random(5, 1, low=1, high=2)}
    nodes = [
        node("Sub", "row x", "difference"),
        node("Div", "difference column", "quotient"),
        node("Sigmoid", "quotient", "gate"),
        node("Add", "half gate", "raised"),
        node("Div", "x raised", "inverse"),
        node("Sub", "inverse half", "lowered"),
        node("Mul", "lowered row", "y"),
    ]
    assert operators_after_check(path, nodes, feeds, {"half": np.float32(0.5)}) == ["Formula"]


def test_a_formula_ends_at_a_fourth_input_and_at_a_value_that_is_read_again(path):
    feeds = {name: random(3, 4) for name in "abcd"}
    nodes = [
        node("Add", "a b", "sum"),
        node("Mul", "sum c", "product"),
        node("Sub", "product d", "shown"),
        node("Tanh", "shown", "y"),
    ]
    assert operators_after_check(path, nodes, feeds, outputs="y shown") == [
        "Formula",
        "Sub",
        "Tanh",
    ]


def halves_by_slices(axis, step=1):
    nodes = [
        node("Slice", "x zero middle axis step", "left"),
        node("Slice", "x back end axis step", "right"),
    ]
    numbers = {"zero": 0, "middle": 4, "back": -4, "end": 99, "axis": axis, "step": step}
    return nodes, {name: np.array([value]) for name, value in numbers.items()}


@pytest.mark.parametrize(
    ("cut", "is_absorbed"),
    [
        (halves_by_slices(-1), True),
        (([node("Split", "x", "left right", axis=1, num_outputs=2)], {}), True),
        (halves_by_slices(0), False),
        (halves_by_slices(1, step=2), False),
        (([node("Split", "x", "left right", axis=0, num_outputs=2)], {}), False),
    ],
)
def test_a_gated_unit_reads_the_halves_of_a_last_axis_in_place(path, cut, is_absorbed):
    nodes = [*cut[0], node("Gelu", "right", "gate"), node("Mul", "left gate", "y")]
    operators = operators_after_check(path, nodes, {"x": random(8, 8)}, cut[1])
    assert (operators == ["Formula"]) == is_absorbed


def test_a_formula_in_shape_arithmetic_runs_on_the_host(path):
    nodes = [
        node("Shape", "x", "shape"),
        node("Cast", "shape", "sizes", to=1),
        node("Mul", "sizes factors", "scaled"),
        node("Sub", "four scaled", "rest"),
        node("Relu", "rest", "kept"),
        node("Cast", "kept", "repeats", to=7),
        node("Tile", "x repeats", "y"),
    ]
    constants = {"factors": np.float32([1, 0.25]), "four": np.float32(4)}
    model = make_model(nodes, {"x": (np.float32, ["rows", "columns"])}, "y", constants)
    session = ferrule.Session(model.SerializeToString(), fallback=False, **path)
    x = np.arange(8, dtype=np.float32).reshape(2, 4)
    np.testing.assert_array_equal(session.run({"x": x})["y"], np.tile(x, (2, 3)))
    assert ("ferrule.Formula", "cpu") in {(each.op, each.device) for each in session.placement()}


@pytest.mark.parametrize(
    ("channels", "window", "outputs"),
    [
        (10, {"pads": [1, 0, 2, 1], "strides": [2, 1], "dilations": [1, 2]}, "y"),
        pytest.param(48, {"pads": [1, 1, 1, 1]}, "y", marks=pytest.mark.slow),
        pytest.param(10, {}, "y clipped", marks=pytest.mark.slow),
    ],
)
@quick_on("vulkan-fp16")
def test_a_pointwise_convolution_takes_in_a_depthwise_one(path, channels, window, outputs):
    constants = {
        "filters": random(channels, 1, 3, 3),
        "shift": random(channels),
        "weights": random(12, channels, 1, 1),
        "bias": random(12),
    }
    nodes = [
        node("Conv", "x filters shift", "filtered", group=channels, **window),
        node("HardSigmoid", "filtered", "clipped"),
        node("Conv", "clipped weights bias", "mixed"),
        node("Relu", "mixed", "y"),
    ]
    feeds = {"x": random(2, channels, 7, 9)}
    operators = operators_after_check(path, nodes, feeds, constants, outputs)
    assert ("ConvolutionChain" in operators) == (outputs == "y")


@quick_on("vulkan-fp16")
def test_a_first_layer_reads_planes_in_float32(path):
    """Neither 2049 nor 1 + 2^-12 is a float16."""
    feeds = {"x": np.float32([2049, 2048, 1024]).reshape(1, 3, 1, 1).repeat(6, axis=3)}
    constants = {"w": np.float32([1, -1 - 2**-12, 0]).reshape(1, 3, 1, 1).repeat(2, axis=3)}
    operators = operators_after_check(path, [node("Conv", "x w", "y")], feeds, constants)
    assert operators[0] == "Convolution"


@quick_on()
def test_a_narrow_pointwise_layer_keeps_its_weights_in_float32(path):
    feeds = {"x": np.full((1, 8, 3, 3), 1024, np.float32)}
    constants = {"w": np.float32([1, -1 - 2**-12] * 4).reshape(1, 8, 1, 1).repeat(4, axis=0)}
    operators_after_check(path, [node("Conv", "x w", "y")], feeds, constants)


@quick_on()
def test_a_nan_passes_through_a_fused_activation(path):
    x = np.float32([[np.nan, 1], [-1, 2], [3, 4], [5, 6], [7, 8]])
    nodes = [node("MatMul", "x w", "product"), node("Relu", "product", "y")]
    weights = np.float32([[1, 2, 3, 4], [0, 1, -1, 2]])
    model = make_model(nodes, {"x": x}, "y", {"w": weights})
    y = ferrule.Session(model.SerializeToString(), fallback=False, **path).run({"x": x})["y"]
    np.testing.assert_array_equal(y, np.maximum(x @ weights, 0))
