"""Identity, Shape, Size, Reshape, Flatten, Squeeze and Unsqueeze."""

import ml_dtypes
import numpy as np
import pytest

import ferrule
from tests.support import check_model, check_node, make_model, node, random, run_node


@pytest.mark.parametrize("value", [random(2, 3), ["a", ""], [random(2), random(1, 3)]])
def test_identity_passes_any_value(value):
    check_node("Identity", [value])


@pytest.mark.parametrize("bounds", [{}, {"start": -2}, {"start": 2, "end": 1}, {"end": 2**62}])
def test_shape_clamps_its_bounds(bounds):
    x = random(2, 0, 4)
    expected = np.array(x.shape[bounds.get("start") : bounds.get("end")], np.int64)
    check_node("Shape", [x], expected=expected, **bounds)


@pytest.mark.parametrize("shape", [(), (2, 3), (4, 0)])
def test_size_counts_elements(shape):
    check_node("Size", [random(*shape)])


@pytest.mark.parametrize("target", [[24], [0, -1], [-1, 0, 2], [1, 4, 1, 6]])
def test_reshape_copies_and_infers_sizes(target):
    check_node("Reshape", [random(2, 3, 4), target])


def test_reshape_infers_a_size_beside_an_empty_batch():
    check_node("Reshape", [random(0, 3, 4), [0, -1]], expected=random(0, 12))


def test_reshape_takes_zero_literally_when_allowed():
    check_node("Reshape", [random(0, 3), [3, 0]], allowzero=1)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.float8_e5m2, np.complex64])
def test_reshape_moves_every_type(dtype):
    x = np.arange(6).astype(dtype)
    check_node("Reshape", [x, [2, 3]], expected=x.reshape(2, 3))


def test_reshape_takes_an_attribute_before_opset_5():
    x = random(2, 3)
    check_node("Reshape", [x], opset=1, shape=[3, -1], expected=x.reshape(3, 2))


@pytest.mark.parametrize(
    "target", [[5], [-1, -1], [-1, 4], [-2, 3], [1, 1, 0], [2**40, 2**40], [1] * 17, [-(2**62)]]
)
@pytest.mark.parametrize("constants", [[], [1]])
def test_reshape_refuses_a_target_that_does_not_fit(target, constants):
    with pytest.raises(ferrule.Error, match="Reshape"):
        run_node("Reshape", [random(2, 3), target], constants=constants)


@pytest.mark.parametrize("axis", [0, 1, 3, -1, -3])
def test_flatten_cuts_at_any_axis(axis):
    check_node("Flatten", [random(2, 3, 4)], axis=axis)


def test_squeeze_and_unsqueeze_take_axes_either_way():
    x = random(1, 3, 1, 2)
    check_node("Squeeze", [x])
    check_node("Squeeze", [x, [-2]])
    check_node("Squeeze", [x], opset=11, axes=[2, 0])
    check_node("Unsqueeze", [x, [5, -6]])
    check_node("Unsqueeze", [random()], opset=11, axes=[1, 0])


@pytest.mark.parametrize(
    ("op", "axes"), [("Squeeze", [1]), ("Squeeze", [2]), ("Unsqueeze", [0, -4]), ("Unsqueeze", [3])]
)
def test_wrong_axes_are_refused(op, axes):
    with pytest.raises(ferrule.Error, match="axis"):
        run_node(op, [random(1, 3), axes])


def test_head_sizes_stay_known_through_shape_arithmetic():
    nodes = [
        node("Shape", "x", "shape"),
        node("Gather", "shape zero", "batch"),
        node("Unsqueeze", "batch start", "batches"),
        node("Slice", "shape one two", "tokens"),
        node("Concat", "batches tokens heads", "target", axis=0),
        node("Reshape", "x target", "split"),
        node("Transpose", "split", "moved", perm=[0, 2, 1, 3]),
        node("Shape", "moved", "moved_shape"),
        node("Gather", "moved_shape odd", "y"),
    ]
    constants = {"zero": 0, "start": [0], "one": [1], "two": [2], "heads": [-1, 4], "odd": [1, 3]}
    model = make_model(nodes, {"x": (np.float32, ["batch", "tokens", 12])}, "y", constants)
    session = check_model(model, {"x": random(2, 5, 12)}, [3, 4])
    assert session.placement() == []
