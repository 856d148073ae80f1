import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

import ferrule
from tests.support import check_node, random, run_node

NARROW_INTEGERS = [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]
NARROW_FLOATS = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2fnuz, ml_dtypes.float4_e2m1fn]
GRANULARITIES = [
    ((), {}),
    ((1,), {}),
    ((3,), {"axis": 0}),
    ((21,), {}),
    ((19,), {"axis": -1}),
    ((3, 6, 19), {"block_size": 4}),
    ((3, 21, 3), {"axis": 2, "block_size": 8}),
    ((3, 21, 19), {"axis": 2, "block_size": 1}),
]


def parameters(shape, dtype):
    zero = random(*shape, dtype=np.int8, low=0, high=2).astype(dtype)
    return random(*shape, low=0.01, high=0.1), zero


@pytest.mark.parametrize(("shape", "attributes"), GRANULARITIES)
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16, ml_dtypes.int4])
def test_each_element_takes_its_own_scale(shape, attributes, dtype):
    scale, zero = parameters(shape, dtype)
    check_node("QuantizeLinear", [random(3, 21, 19), scale, zero], reference="onnx", **attributes)
    data = random(3, 21, 19, dtype=np.int8, low=-8, high=8).astype(dtype)
    check_node("DequantizeLinear", [data, scale, zero], reference="onnx", **attributes)


@pytest.mark.parametrize("dtype", NARROW_INTEGERS + NARROW_FLOATS)
def test_narrow_types_saturate_and_come_back(dtype):
    inputs = [random(5, 7) * 300, random(7, low=0.5, high=50), np.zeros(7, dtype)]
    check_node("QuantizeLinear", inputs, reference="onnx", opset=25)
    inputs[0] = run_node("QuantizeLinear", inputs, opset=25)[0]
    check_node("DequantizeLinear", inputs, reference="onnx", opset=25)


def test_ties_round_to_even_and_extremes_saturate():
    data = [0.5, 1.5, 2.5, -0.5, -1.5, 1e30, -1e30, np.inf, -np.inf]
    expected = np.int8([1, 3, 3, 1, -1, 127, -128, 127, -128])
    check_node("QuantizeLinear", [data, np.float32(1), np.int8(1)], expected=expected)


def test_the_output_type_comes_from_the_attribute_or_the_default():
    inputs = [random(40) * 100, np.float32(0.5)]
    check_node("QuantizeLinear", inputs, opset=10)
    check_node("QuantizeLinear", inputs, output_dtype=TensorProto.INT16)
    inputs = [random(40, dtype=np.int32), np.float32(0.5)]
    check_node("DequantizeLinear", inputs, opset=13)
    half = TensorProto.FLOAT16
    check_node("DequantizeLinear", inputs, opset=23, output_dtype=half, reference="onnx")


def test_the_division_has_the_precision_asked_for():
    inputs = [random(500) * 3000, np.float32(1.3), np.int16(0)]
    check_node("QuantizeLinear", inputs, opset=23, precision=TensorProto.FLOAT16, reference="onnx")


def test_empty_tensors_are_ordinary():
    check_node("QuantizeLinear", [random(0, 3), random(3), np.zeros(3, np.uint8)])
    expected = (np.zeros((0, 3), np.uint8), np.float32(1), np.uint8(0))
    check_node("DynamicQuantizeLinear", [random(0, 3)], 3, expected=expected)


@pytest.mark.parametrize("size", [1, 7, 67, 4097, 300_001])
@pytest.mark.parametrize(("low", "high"), [(-3, 5), (1, 2), (-2, -1), (0, 0)])
def test_dynamic_quantisation_covers_the_range_and_zero(size, low, high):
    check_node("DynamicQuantizeLinear", [random(size, low=low, high=high)], 3, reference="onnx")


@pytest.mark.parametrize(
    ("inputs", "attributes", "message"),
    [
        ([random(2, 3), random(2)], {}, "the scale"),
        ([random(2, 3), random(3)], {"axis": 2}, "axis"),
        ([random(2, 3), random(3), np.uint8([1, 2])], {}, "the zero point"),
        ([random(2, 3), np.float32(1), np.uint8([1, 2])], {}, "one scale"),
        ([random(2, 8), random(2, 3)], {"block_size": 4}, "the scale"),
        ([random(2, 8), random(2, 2)], {"block_size": -4}, "block_size"),
        ([random(2), np.float32(1), np.int8(0)], {"output_dtype": 2}, "output_dtype is uint8"),
        ([random(2), np.float32(1)], {"output_dtype": 8}, "cannot be string"),
    ],
)
def test_parameters_that_do_not_fit_are_refused(inputs, attributes, message):
    with pytest.raises(ferrule.ModelError, match=message):
        run_node("QuantizeLinear", inputs, **attributes)


FORMATS = (
    "q4_0 q4_1 q5_0 q5_1 q8_0 q8_1 q2_k q3_k q4_k q5_k q6_k q8_k iq2_xxs iq2_xs iq3_xxs iq1_s "
    "iq4_nl iq3_s iq2_s iq4_xs iq1_m tq1_0 tq2_0 mxfp4 nvfp4 q1_0 q2_0"
)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", FORMATS.split())
def test_packed_formats_decode_any_bytes_exactly(name):
    from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[f"gguf:{name}"]]
    data = random(12 * size, dtype=np.uint8, high=256)
    attributes = {"format": f"gguf:{name}", "shape": [6, 2 * elements], "opset": 29}
    check_node("DequantizePacked", [data], reference="onnx", rtol=0, atol=0, **attributes)


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        ("q4_0", [32], "not a packed format"),
        ("gguf:q4_0", [64], "the packed data"),
        ("gguf:q4_0", [2, 16], "whole blocks"),
        ("gguf:q4_0", [-1, 32], "whole blocks"),
        ("gguf:q4_0", [2**40, 2**40], "whole blocks"),
    ],
)
def test_packed_data_must_match_its_shape(name, shape, message):
    with pytest.raises(ferrule.ModelError, match=message):
        run_node("DequantizePacked", [np.zeros(18, np.uint8)], format=name, shape=shape, opset=29)
