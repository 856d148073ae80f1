import numpy as np
import pytest
from onnx import TensorProto

from tests.support import node, random
from tests.support.quantised import random_scales, small_weights
from tests.support.rewrites import operators_left

QUANTISE = node("DynamicQuantizeLinear", "x", "q scale zero")
TO_FLOAT = node("Cast", "sum", "real", to=TensorProto.FLOAT)
SCALES = node("Mul", "scale w_scale", "scales")


def matmul_left(*tail, outputs="y", cast=TO_FLOAT, **constants):
    """`tail` follows the Cast. The product has five rows and five columns."""
    nodes = [QUANTISE, node("MatMulInteger", "q w zero w_zero", "sum"), cast, SCALES, *tail]
    usual = {"w": small_weights(8, 5), "w_zero": small_weights(5), "w_scale": random_scales(5)}
    constants = usual | {"bias": (5,)} | constants
    return operators_left(nodes, {"x": (2, 5, 8)}, constants, outputs, symbolic=[0])


SCALED = node("Mul", "real scales", "scaled")
BIASED = node("Add", "bias scaled", "y")


@pytest.mark.parametrize("shape", [(), (5,), (1, 1, 5)])
def test_scale_bias_and_activation_join_the_product(shape):
    tail = [
        node("Mul", "scales real", "scaled"),
        node("Add", "scaled bias", "z"),
        node("Gelu", "z", "y"),
    ]
    left = matmul_left(*tail, w_scale=random_scales(*shape), bias=shape)
    assert left == {"DynamicQuantizeLinear": 1, "Mul": 1, "IntegerMatMul": 1}


@pytest.mark.parametrize("shape", [(5, 1), (5, 5), (1, 1, 1, 5)])
def test_a_scale_that_is_not_by_column_stays(shape):
    assert matmul_left(SCALED, BIASED, w_scale=random_scales(*shape))["MatMulInteger"] == 1


@pytest.mark.parametrize("shape", [(5, 1), (5, 5), (1, 1, 1, 5)])
def test_a_bias_that_is_not_by_column_stays(shape):
    left = matmul_left(SCALED, BIASED, bias=shape)
    assert (left["IntegerMatMul"], left["Add"]) == (1, 1)


@pytest.mark.parametrize(("shared", "fused"), [("sum", 0), ("real", 0), ("scaled", 1)])
def test_a_value_with_another_reader_ends_the_chain(shared, fused):
    left = matmul_left(SCALED, BIASED, outputs=f"y {shared}")
    assert (left["IntegerMatMul"], left["Add"]) == (fused, 1)


def test_other_arithmetic_is_no_scale():
    assert matmul_left(node("Mul", "real real", "y"))["MatMulInteger"] == 1
    assert matmul_left(node("Div", "scales real", "y"))["MatMulInteger"] == 1
    to_double = node("Cast", "sum", "real", to=TensorProto.DOUBLE)
    left = matmul_left(node("Mul", "real two", "y"), cast=to_double, two=np.float64(2))
    assert left["MatMulInteger"] == 1


def test_a_bias_after_the_activation_stays():
    left = matmul_left(SCALED, node("Relu", "scaled", "z"), node("Add", "z bias", "y"))
    assert (left["Relu"], left["Add"]) == (0, 1)


def test_a_bias_that_is_computed_later_is_ready_in_time():
    left = matmul_left(SCALED, node("Mul", "scale bias", "late"), node("Add", "scaled late", "y"))
    assert left["Add"] == 0


@pytest.mark.parametrize(
    ("offset", "bias", "expected"),
    [
        ((1, 4, 1), (4, 1), {"IntegerConv": 1, "Add": 1}),
        (None, (4, 1), {"IntegerConv": 1, "Add": 0}),
        (None, (4,), {"IntegerConv": 1, "Add": 1}),
        ((4,), (4, 1), {"IntegerConv": 1, "Cast": 1, "Add": 2}),
    ],
)
def test_a_convolution_takes_one_bias_by_channel(offset, bias, expected):
    nodes = [QUANTISE, node("ConvInteger", "q w zero", "raw" if offset else "sum", pads=[1, 1])]
    constants = {"w": small_weights(4, 3, 3, dtype=np.uint8), "w_scale": random_scales(4, 1)}
    if offset:
        nodes.append(node("Add", "raw offset", "sum"))
        constants["offset"] = random(*offset, dtype=np.int32) * 100
    nodes += [TO_FLOAT, SCALES, SCALED, BIASED]
    left = operators_left(nodes, {"x": (2, 3, 4)}, constants | {"bias": bias}, symbolic=[2])
    assert {op: left[op] for op in expected} == expected
