"""The gathers, the scatters and ReverseSequence."""

import numpy as np
import pytest

import ferrule
from tests.support import check_model, check_node, make_model, node, random, run_node
from tests.support.graphs import node_model


def indices(*shape, size, dtype=np.int64):
    return random(*shape, dtype=dtype, low=-size, high=size)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("shape", [(), (1,), (2, 3), (0,)])
def test_gather_takes_indices_of_any_shape(axis, shape):
    check_node("Gather", [random(4, 4, 4), indices(*shape, size=4)], axis=axis)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.int64, np.complex128, str])
def test_gather_moves_every_type(dtype):
    x = np.arange(12).reshape(3, 4).astype(dtype)
    picked = indices(5, size=4, dtype=np.int32)
    check_node("Gather", [x, picked], axis=1, expected=x[:, picked])


def test_a_large_gather_is_shared_by_threads():
    check_node("Gather", [random(7, 50, 96), indices(301, size=50)], axis=1, options={"threads": 3})


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_elements_are_addressed_by_smaller_indices(axis):
    data, picked = random(4, 4, 4), indices(2, 3, 2, size=4)
    check_node("GatherElements", [data, picked], axis=axis)
    check_node("ScatterElements", [data, picked, random(2, 3, 2)], axis=axis)
    check_node("Scatter", [data, abs(picked) % 4, random(2, 3, 2)], axis=axis, opset=9)


@pytest.mark.parametrize(
    ("batch_dims", "shape"), [(0, (2, 1)), (0, (3,)), (1, (3, 5, 2)), (2, (3, 3, 1))]
)
def test_gather_nd_takes_tuples(batch_dims, shape):
    check_node("GatherND", [random(3, 3, 3), indices(*shape, size=3)], batch_dims=batch_dims)


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min", "mean"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8, np.uint64])
def test_scatters_combine_repeated_indices(reduction, dtype):
    data = random(3, 4, dtype=dtype)
    arguments = {"reduction": reduction, "opset": 29, "reference": "onnx"}
    with np.errstate(over="ignore"):
        rows = [data, indices(5, 1, size=3), random(5, 4, dtype=dtype)]
        check_node("ScatterND", rows, **arguments)
        elements = [data, indices(5, 4, size=3), random(5, 4, dtype=dtype)]
        check_node("ScatterElements", elements, **arguments)


def test_a_mean_does_not_overflow():
    large = [2**63 - 1, -(2**63)]
    arguments = {"reduction": "mean", "opset": 29}
    check_node("ScatterElements", [large, [0, 1, 0, 1], large * 2], expected=large, **arguments)


def test_scatter_moves_strings_and_multiplies_complex_numbers():
    check_node("ScatterND", [["a", "b"], [[1]], ["c"]], expected=["a", "c"])
    data, update = np.array([1 + 2j], np.complex64), np.array([3 - 1j], np.complex64)
    check_node("ScatterND", [data, [[0]], update], reduction="mul", expected=data * update)


def test_a_scatter_leaves_its_data_to_other_readers():
    nodes = [
        node("Neg", "x", "a"),
        node("ScatterElements", "a where a", "b"),
        node("ScatterElements", "b where x", "c"),
        node("Sub", "c b", "y"),
    ]
    x = random(4)
    check_model(make_model(nodes, {"x": x}, "y", {"where": [3, 0, 1, 2]}), {"x": x})


@pytest.mark.parametrize("index", [3, -4, 2**62, -(2**63)])
@pytest.mark.parametrize(
    ("op", "updates"),
    [
        ("Gather", []),
        ("GatherElements", []),
        ("GatherND", []),
        ("ScatterElements", [random(1, 1)]),
        ("ScatterND", [random(1, 3)]),
    ],
)
def test_an_index_out_of_range_is_an_input_error_and_harmless(op, updates, index):
    model, feeds = node_model(op, [random(3, 3), [[1]], *updates])
    session = ferrule.Session(model.SerializeToString())
    before = session.run(feeds)["y0"]
    with pytest.raises(ferrule.InputError, match=f"index {index} is out of range"):
        session.run(feeds | {"x1": np.array([[index]])})
    np.testing.assert_array_equal(session.run(feeds)["y0"], before)


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        ("GatherElements", [(2, 2), (2, 3)]),
        ("GatherElements", [(2, 2), (2,)]),
        ("GatherND", [(2, 2), (1, 3)]),
        ("GatherND", [(2, 2), ()]),
        ("ScatterElements", [(2, 2), (2, 2), (2, 1)]),
        ("ScatterND", [(2, 2), (2, 1), (2, 3)]),
    ],
)
def test_shapes_that_disagree_are_refused(op, shapes):
    inputs = [np.zeros(shape, np.int64) for shape in shapes]
    with pytest.raises(ferrule.ModelError, match=op):
        run_node(op, inputs)


@pytest.mark.parametrize(
    ("mode", "starts"), [("linear", None), ("linear", [2, 0]), ("circular", [4, 13])]
)
def test_tensor_scatter_writes_each_sample_at_its_place(mode, starts):
    inputs = [random(2, 3, 5, 4), random(2, 3, 3, 4), starts]
    check_node("TensorScatter", inputs, mode=mode, opset=24, reference="onnx")


@pytest.mark.parametrize("start", [-1, 3])
def test_tensor_scatter_stays_within_the_cache(start):
    with pytest.raises(ferrule.InputError, match="cache of 5"):
        run_node("TensorScatter", [random(1, 5, 2), random(1, 3, 2), [start]], opset=24)


@pytest.mark.parametrize("batch_axis", [0, 1])
def test_reverse_sequence_reverses_each_prefix(batch_axis):
    axes = {"batch_axis": batch_axis, "time_axis": 1 - batch_axis}
    check_node("ReverseSequence", [random(4, 4, 2), [1, 4, 3, 2]], **axes)
    with pytest.raises(ferrule.InputError, match="holds 5"):
        run_node("ReverseSequence", [random(4, 4), [0, 5, 0, 0]], **axes)
