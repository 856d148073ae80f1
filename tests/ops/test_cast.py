import ml_dtypes
import numpy as np
import pytest

import ferrule
from tests.support import check_node, run_node
from tests.support.graphs import element_type

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
COMMON = [bool, np.float16, ml_dtypes.bfloat16, np.float32, np.float64, *INTEGERS]
NARROW = [
    np.float16,
    ml_dtypes.bfloat16,
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
    ml_dtypes.float6_e2m3fn,
    ml_dtypes.float6_e3m2fn,
    ml_dtypes.float4_e2m1fn,
]


def cast(x, dtype, **attributes):
    return run_node("Cast", [x], to=element_type(dtype), opset=28, **attributes)[0]


def assert_exact(actual, expected):
    assert actual.dtype == expected.dtype
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(actual.astype(np.float64), expected.astype(np.float64))


def every_value(dtype):
    codes = np.arange(1 << ml_dtypes.finfo(dtype).bits)
    return codes.astype(f"u{np.dtype(dtype).itemsize}").view(dtype)


@pytest.mark.parametrize("source", COMMON)
def test_common_types_convert_as_in_numpy(source):
    x = (np.arange(301) % 101 * 1.25).astype(source)
    for target in COMMON:
        assert_exact(cast(x, target), x.astype(np.float64).astype(target))


@pytest.mark.parametrize("dtype", [*NARROW, ml_dtypes.float8_e8m0fnu])
def test_every_narrow_code_widens_exactly(dtype):
    x = every_value(dtype)
    with np.errstate(invalid="ignore"):
        for wide in (np.float32, np.float64):
            assert_exact(cast(x, wide), x.astype(wide))


@pytest.mark.parametrize("source", [np.float32, np.float64])
@pytest.mark.parametrize("dtype", NARROW)
def test_narrowing_rounds_ties_to_even(dtype, source):
    with np.errstate(all="ignore"):
        values = every_value(dtype).astype(np.float32)
        values = np.unique(values[np.isfinite(values)])
        ties = values[:-1] / 2 + values[1:] / 2
        beyond = values[-1] * np.float32([1.01, 1.1, 2, -2, np.inf])
        x = np.concatenate([values, ties, beyond, *(np.nextafter(ties, ties * k) for k in (0, 2))])
        assert_exact(cast(x.astype(source), dtype, saturate=0), x.astype(dtype))


@pytest.mark.parametrize("dtype", NARROW[2:6])
def test_eight_bit_floats_saturate_by_default(dtype):
    largest = float(ml_dtypes.finfo(dtype).max)
    expected = np.array([largest, -largest, np.nan]).astype(dtype)
    assert_exact(cast([1e9, -np.inf, np.nan], dtype), expected)


@pytest.mark.parametrize(
    ("mode", "expected"), [("up", [1, 2, 2, 4]), ("down", [1, 1, 1, 2]), ("nearest", [1, 1, 2, 2])]
)
def test_powers_of_two_round_as_asked(mode, expected):
    result = cast([1.0, 1.4, 1.5, 2.1], ml_dtypes.float8_e8m0fnu, round_mode=mode)
    assert result.astype(np.float32).tolist() == expected


def test_integers_keep_their_low_bits():
    x = np.array([2**53 + 1, -1, 200, -(2**63)])
    for dtype in [*INTEGERS, ml_dtypes.int4, ml_dtypes.uint2]:
        assert cast(x, dtype).tolist() == x.astype(dtype).tolist()
    assert cast(np.array([2**64 - 1], np.uint64), np.float32).tolist() == [2.0**64]


def test_floats_out_of_range_have_a_defined_integer():
    x = [np.nan, np.inf, -1e30, -2.9]
    check_node("Cast", [x], to=7, expected=[0, 2**63 - 1, -(2**63), -2])
    check_node("Cast", [x], to=9, expected=[True] * 4)


def test_packed_types_cross_thread_boundaries():
    x = (np.arange(100003) % 16 - 8).astype(np.int8)
    for dtype in (ml_dtypes.int4, ml_dtypes.float6_e3m2fn):
        assert_exact(cast(cast(x, dtype), np.int8), x)


def test_strings_become_numbers():
    texts = [
        "3.14",
        "-1e-5",
        " 1E8 ",
        ".5",
        "5.",
        "+INF",
        "-inf",
        "NaN",
        "0." + "0" * 900 + "1e901",
    ]
    texts += ["1e999", "9007199254740993." + "0" * 900 + "1", "-0", "000.0"]
    assert_exact(cast(texts, np.float64), np.array([float(text) for text in texts]))
    assert cast(["9007199254740993", "-7", "100.5"], np.int64).tolist() == [2**53 + 1, -7, 100]
    assert cast(["18446744073709551615"], np.uint64).tolist() == [2**64 - 1]


@pytest.mark.parametrize("text", ["", "1,5", "1e", "--1", "0x10", "one"])
def test_other_text_is_refused(text):
    with pytest.raises(ferrule.InputError, match=f'element 1, "{text}"'):
        cast(["1", text], np.float32)


def test_numbers_become_strings_that_give_them_back():
    assert cast([0.3, -2.0, 1e-7, np.nan], object).tolist() == ["0.3", "-2", "1e-07", "NaN"]
    assert cast(np.array([2**64 - 1], np.uint64), object).tolist() == [str(2**64 - 1)]
    for dtype in (np.float32, np.float64):
        x = (np.arange(1, 200) / 7).astype(dtype) ** 9
        assert_exact(cast(cast(x, object), dtype), x)


def test_the_first_opset_names_the_type():
    check_node("Cast", [[1.5]], to="INT64", opset=1, expected=[1])


def test_cast_like_takes_the_second_inputs_type():
    check_node("CastLike", [[1.5, -2.5], np.zeros(0, np.int16)])


def test_bit_cast_keeps_the_bits():
    x = np.array([1.5, -0.0], np.float32)
    check_node("BitCast", [x], to=6, opset=26, expected=x.view(np.int32))
    with pytest.raises(ferrule.ModelError, match="float32 as int64"):
        run_node("BitCast", [x], to=7, opset=26)


@pytest.mark.parametrize("to", [0, 14, 99, -1])
def test_impossible_types_are_refused(to):
    with pytest.raises(ferrule.ModelError):
        run_node("Cast", [[1.0]], to=to)
