"""Compares an answer with the expected one."""

import numpy as np

# (rtol, atol) by element type. Every type that is not here must match exactly.
TOLERANCES = {
    "float64": (1e-7, 1e-9),
    "complex128": (1e-7, 1e-9),
    "float32": (1e-4, 1e-5),
    "complex64": (1e-4, 1e-5),
    "float16": (4e-3, 2e-3),
    "bfloat16": (2e-2, 2e-2),
}


def _assert_same_tensor(actual, expected, rtol, atol, label):
    assert isinstance(actual, np.ndarray), f"{label}: got a {type(actual).__name__}, not an array"
    assert actual.shape == expected.shape, f"{label}: shape {actual.shape}, not {expected.shape}"
    if expected.dtype.kind in "OUT":
        assert actual.tolist() == expected.tolist(), label
        return
    assert actual.dtype == expected.dtype, f"{label}: type {actual.dtype}, not {expected.dtype}"
    if expected.dtype.kind in "biu" and not rtol and not atol:
        np.testing.assert_array_equal(actual, expected, err_msg=label)
        return
    default_rtol, default_atol = TOLERANCES.get(expected.dtype.name, (0, 0))
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    np.testing.assert_allclose(
        actual.astype(wide),
        expected.astype(wide),
        rtol=default_rtol if rtol is None else rtol,
        atol=default_atol if atol is None else atol,
        err_msg=label,
    )


def assert_same(actual, expected, *, rtol=None, atol=None, label="value"):
    """Checks type, shape and values of a tensor, a sequence, a map or an empty optional."""
    if expected is None:
        assert actual is None, f"{label}: got a value for an empty optional"
    elif isinstance(expected, dict):
        assert actual.keys() == expected.keys(), f"{label}: other keys"
        for key, value in expected.items():
            pair = np.asarray(actual[key], np.float32), np.asarray(value, np.float32)
            _assert_same_tensor(*pair, rtol, atol, f"{label}[{key!r}]")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), f"{label}: {len(actual)} items, not {len(expected)}"
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_same(*pair, rtol=rtol, atol=atol, label=f"{label}[{index}]")
    else:
        _assert_same_tensor(actual, np.asarray(expected), rtol, atol, label)
