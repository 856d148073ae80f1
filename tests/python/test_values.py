"""What goes into a run comes out of it unchanged."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper

import ferrule
from tests.support import make_model, node

NUMERIC_TYPES = sorted(set(TensorProto.DataType.keys()) - {"UNDEFINED", "STRING"})
BLOCK = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
VIEWS = {
    "transposed": BLOCK.T,
    "reversed": BLOCK[::-1, :, ::-2],
    "broadcast": np.broadcast_to(BLOCK[0, 0], (5, 4)),
    "empty": BLOCK[:, :0],
    "scalar": BLOCK[1, 2, 3],
    "big-endian": BLOCK.astype(">f4"),
    "misaligned": np.frombuffer(b"\0" + BLOCK.tobytes(), np.float32, offset=1),
    "field": np.array([(1, 2.5), (3, 4.5)], "u1,f4")["f1"],
    "subclass": np.ma.array(BLOCK),
    "buffer": memoryview(BLOCK),
    "tensor": ferrule.Tensor(BLOCK.T),
}
INTEGERS = helper.make_tensor_type_proto(TensorProto.INT64, None)
SCORES = helper.make_map_type_proto(
    TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, [])
)


def echo(value_type, value):
    """Runs a model whose output is its input."""
    info = helper.make_value_info("x", value_type)
    model = make_model([], [info], [info])
    return ferrule.Session(model.SerializeToString()).run({"x": value})["x"]


def echo_tensor(dtype, value):
    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return echo(helper.make_tensor_type_proto(element_type, None), value)


@pytest.mark.parametrize("name", NUMERIC_TYPES)
def test_every_element_type_passes_through(name):
    dtype = helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(name))
    x = np.array([[1, 0.5, 1], [0.5, 1, 1], [1, 1, 0.5]]).astype(dtype)[:, ::-1]
    result = echo_tensor(dtype, x)
    assert (result.dtype, result.shape, result.tobytes()) == (x.dtype, x.shape, x.tobytes())


@pytest.mark.parametrize("name", ["int4", "uint4", "int2", "float4_e2m1fn", "float6_e3m2fn"])
def test_small_types_are_packed_as_onnx_packs_them(name):
    x = np.array([1, -2, 0, -1, 1]).astype(getattr(ml_dtypes, name))
    packed = ferrule._native.TensorBuffer(ferrule.Tensor(x)._handle, True)
    assert bytes(packed) == onnx.numpy_helper.from_array(x).raw_data


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_view_is_read_as_what_it_shows(view):
    model = make_model([node("Neg", "x", "y")], {"x": (np.float32, None)}, "y")
    result = ferrule.Session(model.SerializeToString()).run({"x": view})["y"]
    assert_array_equal(result, -np.array(view, np.float32), strict=True)


def test_an_output_never_shares_memory_with_an_input():
    assert not np.shares_memory(echo_tensor(np.float32, BLOCK), BLOCK)


def test_python_numbers_take_the_inputs_type_where_they_keep_their_meaning():
    assert_array_equal(echo_tensor(np.float16, [1, 2.5]), np.float16([1, 2.5]), strict=True)
    assert_array_equal(echo_tensor(np.int32, 7), np.int32(7), strict=True)
    assert echo_tensor(np.uint8, []).dtype == np.uint8
    for value in ([1.5], [300], ["1"]):
        with pytest.raises(ferrule.InputError, match="uint8"):
            echo_tensor(np.uint8, value)


@pytest.mark.parametrize("dtype", [object, str, np.dtypes.StringDType()])
def test_strings_come_back_as_objects(dtype):
    x = np.array([["模型", ""], ["a\0b", "😀"]], dtype).T
    assert_array_equal(echo_tensor(object, x), x.astype(object), strict=True)


def test_bytes_that_are_no_utf8_survive_as_surrogates():
    (text,) = echo_tensor(object, np.array([b"\xff\xfe"], object))
    assert text.encode("utf-8", "surrogateescape") == b"\xff\xfe"


def test_a_sequence_is_a_list():
    sequence = helper.make_sequence_type_proto(INTEGERS)
    assert [x.tolist() for x in echo(sequence, [np.arange(3)[::-1], [[5]]])] == [[2, 1, 0], [[5]]]
    assert echo(sequence, []) == []
    with pytest.raises(ferrule.InputError, match=r"int64.*float32"):
        echo(sequence, [BLOCK])


def test_an_empty_optional_is_none():
    optional = helper.make_optional_type_proto(INTEGERS)
    assert echo(optional, None) is None
    assert echo(optional, [4]).tolist() == [4]


def test_a_map_is_a_dict():
    scores = {"cat": 0.25, "dog": 0.75}
    assert echo(SCORES, scores) == scores
    assert echo(helper.make_sequence_type_proto(SCORES), [scores, {}]) == [scores, {}]
    with pytest.raises(ferrule.InputError, match="string"):
        echo(SCORES, {1: 0.5})
