import math

import ml_dtypes
import numpy as np
import pytest

import ferrule
from tests.support import check_node, random, run_node

SPECIAL = np.array([0, -0.0, np.inf, -np.inf, np.nan, 0.5, -0.5, 1.5, 2.5, 1e30, -1e30], np.float32)
FUNCTIONS = {
    "Abs": np.abs,
    "Neg": np.negative,
    "Sign": np.sign,
    "Reciprocal": np.reciprocal,
    "Sqrt": np.sqrt,
    "Floor": np.floor,
    "Ceil": np.ceil,
    "Round": np.rint,
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Log": np.log,
    "Log1p": np.log1p,
    "Erf": np.vectorize(math.erf),
    "Sin": np.sin,
    "Cos": np.cos,
    "Tan": np.tan,
    "Asin": np.arcsin,
    "Acos": np.arccos,
    "Atan": np.arctan,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Tanh": np.tanh,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
    "Relu": lambda x: np.maximum(x, 0),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Softplus": lambda x: np.logaddexp(x, 0),
}
ACTIVATIONS = [
    ("LeakyRelu", {"alpha": 0.3}),
    ("ThresholdedRelu", {"alpha": 0.5}),
    ("HardSigmoid", {"alpha": 0.4, "beta": 0.1}),
    ("HardSwish", {}),
    ("Gelu", {}),
    ("Gelu", {"approximate": "tanh"}),
    ("Elu", {"alpha": 2.0}),
    ("Celu", {"alpha": 0.7}),
    ("Selu", {}),
    ("Selu", {"alpha": 1.5, "gamma": 3.0}),
    ("Mish", {}),
    ("Softsign", {}),
    ("Shrink", {"bias": 0.25, "lambd": 1.0}),
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16])
@pytest.mark.parametrize("op", FUNCTIONS)
def test_functions_match_numpy_at_ordinary_and_special_values(op, dtype):
    with np.errstate(all="ignore"):
        x = np.concatenate([random(290) * 3, SPECIAL]).astype(dtype)
        expected = FUNCTIONS[op](x.astype(np.float64)).astype(dtype)
    check_node(op, [x], expected=expected, opset=29)


@pytest.mark.parametrize(("op", "attributes"), ACTIVATIONS)
def test_activations_match_onnx_runtime(op, attributes):
    check_node(op, [random(7, 43) * 4], **attributes)


def test_swish_scales_its_gate():
    x = random(50)
    check_node("Swish", [x], expected=x / (1 + np.exp(-1.7 * x)), alpha=1.7, opset=24)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_tanh_gelu_survives_large_inputs(dtype):
    x = np.array([-1500, -14, 1, 100], dtype)
    check_node("Gelu", [x], expected=np.array([0, 0, 0.8412, 100], dtype), approximate="tanh")


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (70001,)])
def test_any_size_is_ordinary(shape):
    check_node("Tanh", [random(*shape)], options={"threads": 2})


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64])
def test_integers_stay_exact_and_wrap(dtype):
    limits = np.iinfo(dtype)
    x = np.array([limits.min, limits.min + 1, -1, 0, 1, limits.max], dtype)
    for op in ("Abs", "Neg", "Sign", "Relu"):
        check_node(op, [x], expected=FUNCTIONS[op](x))
    check_node("BitwiseNot", [x], expected=~x)


def test_large_unsigned_values_are_not_negative():
    x = np.array([0, 2**63 + 1], np.uint64)
    check_node("Abs", [x], expected=x)
    check_node("Sign", [x], expected=np.sign(x))
    check_node("Clip", [x, np.uint64(5)], expected=np.maximum(x, 5))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("bounds", [(-2, 3), (None, 3), (-2, None), (None, None), (4, -4)])
def test_clip_takes_either_bound(dtype, bounds):
    x = random(40, dtype=np.int64).astype(dtype)
    low, high = (None if bound is None else np.array(bound, dtype) for bound in bounds)
    check_node("Clip", [x, low, high])


def test_old_clip_has_its_bounds_as_attributes():
    check_node("Clip", [random(9)], opset=10, min=-0.5, max=0.25)
    check_node("Clip", [random(9)], opset=10, max=0.25)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, ml_dtypes.float8_e5m2])
def test_infinities_and_nans_are_found(dtype):
    x = np.array([1, np.inf, -np.inf, np.nan]).astype(dtype)
    check_node("IsNaN", [x], expected=[False, False, False, True])
    check_node("IsInf", [x], expected=[False, True, True, False])
    check_node("IsInf", [x], expected=[False, True, False, False], detect_negative=0)


@pytest.mark.parametrize("op", ["GeGLU", "SwiGLU"])
def test_gated_units_multiply_by_the_value(op):
    check_node(op, [random(3, 5), random(3, 5)], reference="onnx", opset=29)
    with pytest.raises(ferrule.ModelError, match=r"\[3,5\]"):
        run_node(op, [random(3, 5), random(3, 4)], opset=29)


def test_bad_settings_are_named():
    with pytest.raises(ferrule.ModelError, match="approximate"):
        run_node("Gelu", [random(2)], approximate="quick")
    with pytest.raises(ferrule.ModelError, match="min"):
        run_node("Clip", [random(2), random(2)])


def test_not_inverts_truth_values():
    x = random(3, 5, dtype=bool)
    check_node("Not", [x], expected=~x)
