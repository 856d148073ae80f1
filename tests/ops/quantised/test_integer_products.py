import itertools
import os
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import ferrule
from tests.support import REPOSITORY, check_node, node_model, random, run_node, run_reference
from tests.support.quantised import random_bytes, random_scales, small_weights

PAIRINGS = list(itertools.product([np.uint8, np.int8], repeat=2))


def exact_product(a, b, a_zero=0, b_zero=0):
    return ((a.astype(np.int64) - a_zero) @ (b.astype(np.int64) - b_zero)).astype(np.int32)


def test_pairs_of_products_do_not_saturate():
    inputs = [np.full((1, 64), 255, np.uint8), np.full((64, 1), 127, np.int8)]
    check_node("MatMulInteger", inputs, expected=np.int32([[2072640]]))


@pytest.mark.parametrize(("a_dtype", "b_dtype"), PAIRINGS)
@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 1, 1), (9, 67, 17), (151, 130, 131)])
def test_matmul_is_exact(a_dtype, b_dtype, rows, depth, columns):
    a, b = random_bytes(rows, depth, dtype=a_dtype), random_bytes(depth, columns, dtype=b_dtype)
    check_node("MatMulInteger", [a, b], expected=exact_product(a, b))
    a_zero, b_zero = random_bytes(rows, dtype=a_dtype), random_bytes(columns, dtype=b_dtype)
    expected = exact_product(a, b, a_zero[:, None], b_zero)
    check_node("MatMulInteger", [a, b, a_zero, b_zero], expected=expected, options={"threads": 3})


@pytest.mark.parametrize(
    "shapes",
    [
        [(2, 3, 5), (5, 4), (2, 3, 1), ()],
        [(3, 5), (2, 5, 4), (3, 1), (2, 1, 4)],
        [(2, 1, 3, 5), (3, 5, 4), (2, 1, 3, 1), (4,)],
        [(5,), (2, 5, 4), (), (1, 4)],
        [(2, 3, 5), (5,), (1,), ()],
        [(16, 0), (0, 16), (), ()],
        [(0, 3), (3, 2), (), (2,)],
    ],
)
def test_matmul_broadcasts_with_its_zero_points(shapes):
    inputs = [random_bytes(*shape) for shape in shapes]
    check_node("MatMulInteger", inputs, expected=exact_product(*inputs))


CONVOLUTIONS = [
    ((2, 3, 9, 8), (5, 3, 3, 2), {"pads": [1, 0, 2, 1], "strides": [2, 1]}),
    ((1, 70, 160), (67, 70, 3), {"dilations": [3], "pads": [3, 3]}),
    ((2, 6, 5, 5), (4, 3, 3, 3), {"group": 2, "auto_pad": "SAME_LOWER", "strides": [2, 2]}),
    ((2, 70, 9, 7), (70, 1, 3, 3), {"group": 70, "pads": [1, 1, 1, 1]}),
    ((1, 3, 6, 6), (6, 1, 3, 3), {"group": 3}),
    ((1, 2, 4, 5, 3), (3, 2, 2, 3, 1), {"pads": [1, 0, 1, 0, 2, 0]}),
    ((2, 24, 13, 14), (40, 24, 1, 1), {}),
    ((1, 13, 5, 6), (7, 13, 1, 1), {}),
    ((1, 8, 5, 6), (7, 8, 1, 1), {"pads": [0, 0, 1, 2]}),
    ((2, 21, 31, 17), (21, 1, 5, 3), {"group": 21, "strides": [2, 3], "dilations": [2, 1]}),
    ((2, 19, 6, 3), (19, 1, 1, 1), {"group": 19}),
    ((1, 5, 2, 2), (5, 1, 3, 3), {"group": 5, "pads": [4] * 4}),
    ((0, 3, 4, 4), (2, 3, 1, 1), {}),
]


@pytest.mark.parametrize(("x_shape", "w_shape", "attributes"), CONVOLUTIONS)
@pytest.mark.parametrize(("x_dtype", "w_dtype"), PAIRINGS[1:3])
def test_conv_is_exact(x_shape, w_shape, attributes, x_dtype, w_dtype):
    x, w = random_bytes(*x_shape, dtype=x_dtype), random_bytes(*w_shape, dtype=w_dtype)
    x_zero, w_zero = random_bytes(dtype=x_dtype), random_bytes(len(w), dtype=w_dtype)
    centred = [np.float32(x) - x_zero, (np.float32(w).T - w_zero).T]
    (expected,) = run_reference(*node_model("Conv", centred, **attributes))
    check_node("ConvInteger", [x, w, x_zero, w_zero], expected=np.int32(expected), **attributes)


@pytest.mark.parametrize(("x_shape", "w_shape", "attributes"), CONVOLUTIONS[:-1])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_conv_requantises_by_channel(x_shape, w_shape, attributes, dtype):
    channels = w_shape[0]
    x = [random_bytes(*x_shape, dtype=dtype), random_scales(), random_bytes(dtype=dtype)]
    w = [small_weights(*w_shape), random_scales(channels), np.zeros(channels, np.int8)]
    bias = random(channels, dtype=np.int32, low=-999, high=999)
    check_node("QLinearConv", [*x, *w, np.float32(0.4), dtype(9), bias], atol=1, **attributes)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_matmul_requantises_by_row_and_column(dtype):
    a = [random_bytes(2, 7, 33, dtype=dtype), random_scales(7, 1), random_bytes(7, 1, dtype=dtype)]
    b = [random_bytes(33, 70, dtype=np.int8), random_scales(70), small_weights(70)]
    check_node("QLinearMatMul", [*a, *b, np.float32(0.5), dtype(3)], reference="onnx", atol=1)


def test_matmul_takes_eight_bit_floats():
    dtype = ml_dtypes.float8_e4m3fn
    a, b, zero = random(4, 6).astype(dtype), random(6, 5).astype(dtype), np.zeros((), dtype)
    inputs = [a, np.float32(0.5), zero, b, np.float32(4), zero, np.float32(0.25), zero]
    expected = (np.float32(a) @ np.float32(b) * 8).astype(dtype)
    check_node("QLinearMatMul", inputs, expected=expected)


@pytest.mark.parametrize(
    ("op", "shapes", "message"),
    [
        ("MatMulInteger", [(2, 3), (4, 2)], "cannot multiply"),
        ("MatMulInteger", [(2, 3), (3, 4), (3,)], "the data's zero point"),
        ("MatMulInteger", [(2, 3), (3, 4), (), (0,)], "the weights' zero point"),
        ("MatMulInteger", [(2, 3), (3, 4), (), (3, 4)], "the weights' zero point"),
        ("ConvInteger", [(1, 2, 4), (3, 2, 1), (2,)], "the data's zero point"),
        ("ConvInteger", [(1, 2, 4), (3, 2, 1), (), (2,)], "the weights' zero point"),
    ],
)
@pytest.mark.parametrize("symbolic", [False, True])
def test_operands_that_do_not_fit_are_refused(op, shapes, message, symbolic):
    with pytest.raises(ferrule.Error, match=message):
        run_node(op, [random_bytes(*shape) for shape in shapes], symbolic=symbolic)


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["portable", "avx2"])
def test_older_processors_pass_the_same_tests(limit):
    folders = [f"tests/ops/{name}" for name in ("quantised", "vendor", "test_recurrent.py")]
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-m", "not slow", *folders]
    environment = {**os.environ, "FERRULE_MAX_ISA": limit}
    assert subprocess.run(command, cwd=REPOSITORY, env=environment, check=False).returncode == 0
