import itertools

import numpy as np
import pytest

import ferrule
from tests.support import check_node, random, run_node

REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceProd": np.prod,
    "ReduceL1": lambda x, **how: np.sum(np.abs(x), **how),
    "ReduceL2": lambda x, **how: np.sqrt(np.sum(x * x, **how)),
    "ReduceSumSquare": lambda x, **how: np.sum(x * x, **how),
    "ReduceLogSum": lambda x, **how: np.log(np.sum(x, **how)),
    "ReduceLogSumExp": lambda x, **how: np.log(np.sum(np.exp(x), **how)),
}
SUBSETS = [axes for count in range(1, 5) for axes in itertools.combinations(range(4), count)]


def check_reduction(op, x, axes, keepdims=1, **arguments):
    with np.errstate(all="ignore"):
        wide = x.astype(np.float64) if x.dtype.kind == "f" else x
        expected = np.asarray(REDUCTIONS[op](wide, axis=axes, keepdims=bool(keepdims)))
        expected = expected.astype(x.dtype)
    check_node(op, [x, np.array(axes)], expected=expected, keepdims=keepdims, **arguments)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("axes", SUBSETS)
def test_any_set_of_axes(axes, dtype):
    check_reduction("ReduceSum", random(2, 3, 5, 19, dtype=dtype), axes, keepdims=len(axes) % 2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, np.int64])
@pytest.mark.parametrize("op", REDUCTIONS)
def test_each_reduction_along_rows_and_columns(op, dtype):
    x = random(3, 1, 5, 9, low=1, high=3, dtype=dtype)
    check_reduction(op, x, (-1,))
    check_reduction(op, x, (2, 0), keepdims=0)


@pytest.mark.parametrize(("shape", "axis"), [((9, 9001), 1), ((301, 301), 0), ((9001, 3), 1)])
@pytest.mark.parametrize("op", ["ReduceMean", "ReduceMin", "ReduceL2"])
def test_sizes_beyond_one_block(op, shape, axis):
    check_reduction(op, random(*shape), (axis,), options={"threads": 2})


def test_long_sums_do_not_drift():
    x = np.full((1 << 20, 2), 0.1, np.float32)
    check_reduction("ReduceSum", x, (0,), rtol=1e-5)
    check_reduction("ReduceSum", x, (0, 1), rtol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_finite_mean_or_norm_does_not_overflow(dtype):
    large = np.finfo(dtype).max / 2
    x = np.full(4, large, dtype)
    check_node("ReduceMean", [x], expected=x[:1])
    check_node("ReduceL2", [x / 4], expected=x[:1] / 2)


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin", "ReduceLogSumExp"])
def test_nans_and_infinities_pass_through(op):
    x = random(4, 70)
    x[0, 3], x[1, 69], x[2] = np.nan, np.inf, -np.inf
    for axis in (0, 1):
        check_reduction(op, x, (axis,))


@pytest.mark.parametrize("op", REDUCTIONS)
def test_no_axes_means_all_or_none(op):
    x = random(2, 3, low=1, high=2)
    check_node(op, [x], keepdims=0)
    check_node(op, [random(low=1, high=2)])
    unreduced = REDUCTIONS[op](x, axis=())
    check_node(op, [x, np.zeros(0, np.int64)], noop_with_empty_axes=1, expected=unreduced)


@pytest.mark.parametrize(
    ("op", "dtype", "identity"),
    [
        ("ReduceSum", np.float32, 0),
        ("ReduceProd", np.int64, 1),
        ("ReduceMax", np.float32, -np.inf),
        ("ReduceMax", np.int8, -128),
        ("ReduceMin", np.uint64, 2**64 - 1),
        ("ReduceMin", bool, True),
        ("ReduceLogSumExp", np.float32, -np.inf),
    ],
)
def test_an_empty_axis_gives_the_identity(op, dtype, identity):
    check_node(op, [np.zeros((2, 0, 3), dtype), [1]], expected=np.full((2, 1, 3), identity, dtype))


@pytest.mark.parametrize("op", ["ReduceSum", "ReduceMean", "ReduceLogSumExp"])
def test_old_opsets_have_axes_as_an_attribute(op):
    check_node(op, [random(2, 3, 4)], opset=11, axes=[0, -1], keepdims=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
def test_ties_go_to_the_first_or_last_position(op, dtype):
    x = random(3, 4, 131, dtype=np.int64, low=-2, high=3).astype(dtype)
    for axis, last in itertools.product((1, -1), (0, 1)):
        check_node(op, [x], axis=axis, select_last_index=last, keepdims=last)


def test_a_nan_is_the_extreme_as_in_numpy():
    x = np.array([[1, np.nan, 5], [2, 0, np.nan]], np.float32)
    for axis in (0, 1):
        check_node("ArgMax", [x], axis=axis, keepdims=0, expected=x.argmax(axis))


def test_bad_axes_are_refused():
    with pytest.raises(ferrule.Error, match="axis 2"):
        run_node("ReduceSum", [random(2, 3), [2]])
    with pytest.raises(ferrule.ModelError, match="empty"):
        run_node("ArgMax", [random(2, 0)], axis=1)
