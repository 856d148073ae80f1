"""Compress, NonZero, Unique, TopK, Pack and Unpack."""

import numpy as np
import pytest

import ferrule
from tests.support import check_node, random, run_node


@pytest.mark.parametrize("axis", [{}, {"axis": 0}, {"axis": -1}])
@pytest.mark.parametrize("condition", [[True, False, True], [False, True], [False]])
def test_compress_keeps_what_the_condition_marks(axis, condition):
    check_node("Compress", [random(3, 2, 3), condition], **axis)


def test_compress_cannot_pick_past_the_end():
    with pytest.raises(ferrule.InputError, match="position 2 of only 2"):
        run_node("Compress", [random(2), [True, False, True]])


@pytest.mark.parametrize("dtype", [bool, np.float32, np.int64, np.float16, np.complex64])
@pytest.mark.parametrize("shape", [(3, 1, 4), (0, 2), (5,)])
def test_non_zero_lists_positions(dtype, shape):
    x = random(*shape, dtype=bool).astype(dtype)
    check_node("NonZero", [x], expected=np.array(np.nonzero(x)))


@pytest.mark.parametrize("axis", [{}, {"axis": 0}, {"axis": 1}])
@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique_gives_values_positions_and_counts(axis, is_sorted):
    x = random(9, 7, dtype=np.int64, low=-1, high=2)[[0, 1, 0, 2, 1]][:, [3, 1, 3, 0]]
    check_node("Unique", [x], 4, sorted=is_sorted, **axis)


def test_unique_orders_strings_and_special_floats():
    check_node("Unique", [["b", "", "ab", "a", "b"]], 3)
    x = np.array([np.nan, 0.0, -np.inf, -0.0, np.nan, 1], np.float32)
    check_node("Unique", [x], expected=np.unique(x))
    check_node("Unique", [random(0)], expected=random(0))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.uint64])
@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize(("axis", "k"), [(0, 3), (1, 1), (1, 37), (1, 300), (-1, 0)])
def test_top_k_prefers_the_earlier_of_equals(dtype, largest, axis, k):
    x = random(3, 300, 2, dtype=np.int8, low=0, high=100)
    order = np.argsort(-x if largest else x, axis, kind="stable").take(np.arange(k), axis)
    expected = np.take_along_axis(x, order, axis).astype(dtype), order
    check_node("TopK", [x.astype(dtype), [k]], 2, axis=axis, largest=largest, expected=expected)


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_scans_long_rows_with_ties_and_nans(largest):
    x = random(3, 999).round(1)
    x[1, [0, 500]] = np.nan
    ranked = np.nan_to_num(x, nan=np.inf)
    order = np.argsort(-ranked if largest else ranked, kind="stable")[:, :20]
    check_node(
        "TopK", [x, [20]], 2, largest=largest, expected=(np.take_along_axis(x, order, 1), order)
    )


def test_top_k_ranks_nan_highest_and_large_integers_exactly():
    check_node("TopK", [[1.0, np.nan, np.inf], [2]], 2, expected=([np.nan, np.inf], [1, 2]))
    check_node("TopK", [[2**60, 2**60 + 1], [1]], 2, expected=([2**60 + 1], [1]))
    check_node("TopK", [random(2, 5)], 2, opset=9, k=2)


@pytest.mark.parametrize("k", [-1, 4])
def test_top_k_refuses_a_wrong_count(k):
    with pytest.raises(ferrule.Error, match="K"):
        run_node("TopK", [random(3), [k]], 2)


@pytest.mark.parametrize("output_type", [2, 12])
@pytest.mark.parametrize(
    "coding",
    [{"bits": 3}, {"bits": 8}, {"radix": 3, "group_size": 5}, {"radix": 7, "group_size": 22}],
)
def test_unpack_undoes_pack(output_type, coding):
    x = random(2, 47, 3, dtype=np.uint8, high=coding.get("radix") or 2 ** coding["bits"] - 1)
    arguments = {"axis": 1, "opset": 29, **coding}
    check_node("Pack", [x], output_type=output_type, reference="onnx", **arguments)
    (packed,) = run_node("Pack", [x], output_type=output_type, **arguments)
    check_node("Unpack", [packed, 47], expected=x, **arguments)


def test_packing_refuses_codes_that_do_not_fit():
    with pytest.raises(ferrule.InputError, match="below 4"):
        run_node("Pack", [np.array([4], np.uint8)], bits=2, opset=29)
    with pytest.raises(ferrule.InputError, match="below 243"):
        run_node("Unpack", [np.array([255], np.uint8), 5], radix=3, group_size=5, opset=29)
    with pytest.raises(ferrule.Error, match="words"):
        run_node("Unpack", [np.array([1], np.uint8), 9], bits=1, opset=29)
    with pytest.raises(ferrule.ModelError, match="radix"):
        run_node("Pack", [np.array([1], np.uint8)], radix=2, group_size=63, opset=29)
