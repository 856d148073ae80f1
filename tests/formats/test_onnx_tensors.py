"""Every way in which a file can hold a tensor."""

import struct

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import ferrule
from tests.support import make_model, node, random, run_ferrule

NUMERIC_TYPES = sorted(helper.get_all_tensor_dtypes() - {TensorProto.STRING})


def model_of(tensor):
    model = make_model([], {}, "w")
    sparse = isinstance(tensor, onnx.SparseTensorProto)
    (model.graph.sparse_initializer if sparse else model.graph.initializer).append(tensor)
    return model


def read(tensor):
    return run_ferrule(model_of(tensor), {})[0]


def assert_identical(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tolist() == expected.tolist()


def sample(code, *shape):
    dtype = helper.tensor_dtype_to_np_dtype(code)
    values = np.resize(np.array([1, 0.5, -2, 1, -1, -2, 1.5]), shape)
    unsigned = "uint" in dtype.name or "e8m0" in dtype.name
    return (np.abs(values) if unsigned else values).astype(dtype)


@pytest.mark.parametrize("shape", [(), (0, 3), (3, 3), (7, 1301)])
@pytest.mark.parametrize("code", NUMERIC_TYPES)
def test_raw_and_typed_data_give_the_same_elements(code, shape):
    array = sample(code, *shape)
    assert_identical(read(numpy_helper.from_array(array, "w")), array)
    typed = helper.make_tensor("w", code, shape, array.flatten())
    assert not typed.raw_data
    assert_identical(read(typed), numpy_helper.to_array(typed))


def test_integers_keep_their_extremes():
    for dtype in (np.int8, np.int32, np.int64, np.uint32, np.uint64):
        array = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        assert_identical(read(helper.make_tensor("w", code, [2], array)), array)


def test_strings_may_be_empty_or_hold_a_nul():
    array = np.array([["", "模型"], ["a\0b", "é"]], object)
    assert_identical(read(numpy_helper.from_array(array, "w")), array)


def test_packed_and_unpacked_numbers_mix():
    header = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[4]).SerializeToString()
    single, packed = b"\x25", b"\x22\x08"
    data = struct.pack("<cf2s2fcf", single, 1, packed, 2, 3, single, 4)
    # Protobuf would repack the numbers, so they replace a placeholder of their size.
    placeholder = TensorProto(doc_string="x" * (len(header + data) - 2))
    serialized = model_of(placeholder).SerializeToString()
    serialized = serialized.replace(placeholder.SerializeToString(), header + data)
    assert ferrule.Session(serialized).run({})["w"].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("padding", range(4))
def test_mapped_weights_may_lie_at_any_alignment(tmp_path, padding):
    x, w = random(5, 64), random(64, 64)
    model = make_model(
        [node("MatMul", "x w", "p"), node("Add", "w w", "s")], {"x": x}, "p s", {"w": w}
    )
    model.doc_string = "x" * (padding + 1)
    onnx.save(model, tmp_path / "model.onnx")
    for optimize in (False, True):
        outputs = ferrule.Session(tmp_path / "model.onnx", optimize=optimize).run({"x": x})
        np.testing.assert_allclose(outputs["p"], x @ w, atol=1e-4)
        np.testing.assert_array_equal(outputs["s"], w + w)


def sparse(values, indices, shape):
    values = numpy_helper.from_array(values, "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), shape)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
@pytest.mark.parametrize("dtype", [np.float32, np.int64, ml_dtypes.int4])
def test_sparse_initializers_become_dense(indices, dtype):
    expected = np.array([[0, 3, 0], [0, 0, -4]], dtype)
    assert_identical(read(sparse(np.array([3, -4], dtype), indices, [2, 3])), expected)


def test_sparse_strings_are_empty_elsewhere():
    assert read(sparse(np.array(["a"], object), [1], [3])).tolist() == ["", "a", ""]


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ({"value": np.array([[1, 2]], np.int16)}, np.array([[1, 2]], np.int16)),
        ({"value_float": 1.5}, np.array(1.5, np.float32)),
        ({"value_floats": [1.5, 2.0]}, np.array([1.5, 2], np.float32)),
        ({"value_int": -3}, np.array(-3)),
        ({"value_ints": [1, 2**60]}, np.array([1, 2**60])),
        ({"value_string": "é"}, np.array("é", object)),
        ({"value_strings": ["a", ""]}, np.array(["a", ""], object)),
        ({"sparse_value": sparse(np.array([7]), [2], [3])}, np.array([0, 0, 7])),
    ],
)
def test_constant_nodes_of_every_form(attribute, expected):
    model = make_model([node("Constant", "", "y", **attribute)], {}, "y")
    assert_identical(run_ferrule(model, {})[0], expected)


def floats(**fields):
    return TensorProto(**{"name": "w", "data_type": TensorProto.FLOAT, **fields})


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (floats(dims=[3], raw_data=bytes(8)), r"float32\[3\] needs 12 bytes, and the file has 8"),
        (floats(dims=[3], float_data=[1]), "needs 3 values, and the file has 1"),
        (floats(dims=[2**39]), "needs 549755813888 values"),
        (floats(dims=[2], data_type=TensorProto.STRING), "needs 2 strings"),
        (floats(dims=[-1]), "dimension 0 is -1"),
        (floats(dims=[2**62, 2**62, 0]), "limit of 1099511627776 elements"),
        (floats(dims=[1] * 17), "rank of 17 passes the limit of 16"),
        (floats(data_type=99), "element type 99"),
        (sparse(np.ones(1), [6], [2, 3]), r"index 6 lies outside \[2,3\]"),
        (sparse(np.ones(1), [[0, -1]], [2, 3]), "index -1 lies outside"),
        (sparse(np.ones(2), [0], [2, 3]), r"indices are int64\[1\]"),
        (sparse(np.ones(1), [0], [2**36]), "sparse tensors pass the limit"),
    ],
)
def test_a_bad_tensor_is_refused_by_name(tensor, message):
    with pytest.raises(ferrule.ModelError, match=f'initializer "w": .*{message}'):
        read(tensor)
