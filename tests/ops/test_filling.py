"""ConstantOfShape, Range, EyeLike, OneHot and Trilu."""

import ml_dtypes
import numpy as np
import pytest

import ferrule
from tests.support import check_node, random, run_node


@pytest.mark.parametrize("dtype", [np.float32, np.int64, bool, ml_dtypes.bfloat16, ml_dtypes.int4])
@pytest.mark.parametrize("shape", [(), (3, 5), (2, 0)])
def test_constant_of_shape_repeats_its_value(dtype, shape):
    value = np.array([3]).astype(dtype)
    expected = np.full(shape, value[0])
    check_node("ConstantOfShape", [np.array(shape, np.int64)], value=value, expected=expected)


def test_constant_of_shape_defaults_to_float_zeros():
    check_node("ConstantOfShape", [[2, 3]])


@pytest.mark.parametrize("shape", [[-1], [2**41], [2**30, 2**30]])
def test_constant_of_shape_refuses_what_is_no_size(shape):
    with pytest.raises(ferrule.Error, match="ConstantOfShape"):
        run_node("ConstantOfShape", [shape])


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64, np.float32, np.float64])
@pytest.mark.parametrize("values", [(1, 10, 3), (10, -3, -4), (5, 5, 1), (5, 0, 1)])
def test_range_counts_in_either_direction(dtype, values):
    check_node("Range", [dtype(value) for value in values])


def test_range_keeps_large_integers_exact():
    check_node("Range", [2**60, 2**60 + 3, 2], expected=[2**60, 2**60 + 2])


@pytest.mark.parametrize(
    "values", [(0, 1, 0), (0.0, 1.0, 0.0), (0.0, np.inf, 1.0), (np.nan, 1.0, 1.0), (0, 2**62, 1)]
)
def test_an_endless_range_is_an_error(values):
    with pytest.raises(ferrule.Error, match="Range"):
        run_node("Range", list(values))


@pytest.mark.parametrize("k", [0, 2, -1, 9, -(2**63)])
def test_diagonals_may_lie_anywhere(k):
    x, near = random(2, 3, 4), max(k, -9)
    check_node("EyeLike", [x[0]], k=k, dtype=7, expected=np.eye(3, 4, near, np.int64))
    check_node("Trilu", [x, k], expected=np.triu(x, near))
    check_node("Trilu", [x, k], upper=0, expected=np.tril(x, near))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_one_hot_wraps_negative_indices_and_ignores_others(axis):
    check_node("OneHot", [[[0, -1, 4], [2, -4, -5]], 4, [2.0, 5.0]], axis=axis)


def test_one_hot_takes_real_indices_and_strings():
    check_node("OneHot", [[1.0], 2.0, ["off", "on"]], expected=[["off", "on"]])
