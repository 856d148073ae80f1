import itertools

import numpy as np
import pytest

import ferrule
from tests.support import check_node, random, run_node

SOFTMAXES = ["Softmax", "LogSoftmax", "Hardmax"]


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((3, 4, 131), 1), ((3, 67), -1), ((300, 2), 1), ((9, 5000), 1), ((2, 0, 3), 1), ((1,), 0)],
)
@pytest.mark.parametrize("op", SOFTMAXES)
def test_softmax_along_any_axis(op, shape, axis):
    check_node(op, [random(*shape) * 10], axis=axis, options={"threads": 2})


@pytest.mark.parametrize("dtype", [np.float64, np.float16])
@pytest.mark.parametrize("op", SOFTMAXES)
def test_softmax_in_other_types(op, dtype):
    check_node(op, [random(3, 4, 5, dtype=dtype)], axis=1, reference="onnx")


def test_old_softmax_joins_the_trailing_axes():
    x = np.zeros((1, 2, 3), np.float32)
    check_node("Softmax", [x], axis=1, opset=11, expected=x + 1 / 6)
    check_node("Softmax", [x], axis=1, opset=13, expected=x + 1 / 2)
    for op, shape in itertools.product(SOFTMAXES, [(2, 3, 4), (2, 5, 1, 1), (0, 2, 2)]):
        check_node(op, [random(*shape)], opset=11)


@pytest.mark.parametrize("length", [3, 40])
def test_masked_scores_get_no_weight(length):
    x = np.full((2, length), -np.inf, np.float32)
    x[0, 1] = 3e38
    expected = np.float32([np.arange(length) == 1, np.full(length, np.nan)])
    check_node("Softmax", [x], expected=expected, atol=0)


@pytest.mark.parametrize("length", [2, 40])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_near_certainty_keeps_its_logarithm(dtype, length):
    x = np.array([0] + [-45] * (length - 1), dtype)
    expected = x - np.log1p(np.exp(x[1:]).sum())
    check_node("LogSoftmax", [x], expected=expected, atol=0)


@pytest.mark.parametrize("p", [1, 2])
def test_lp_normalization_at_any_scale(p):
    check_node("LpNormalization", [random(3, 4, 5)], p=p, axis=1)
    x = np.float32([[3, 4]]) * np.float32([[1e30], [1e-30], [0]])
    expected = np.float32([[3, 4], [3, 4], [0, 0]]) / (7 if p == 1 else 5)
    check_node("LpNormalization", [x], p=p, expected=expected)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("shape", [(2, 300, 1), (2, 70, 3), (2, 3, 131), (2, 0, 2)])
def test_running_sums(shape, dtype):
    x = random(*shape, dtype=dtype)
    for exclusive, reverse in itertools.product((0, 1), repeat=2):
        check_node("CumSum", [x, np.int32(-2)], exclusive=exclusive, reverse=reverse)


def test_running_products_and_log_sums():
    x = random(3, 9)
    check_node("CumProd", [x, 1], expected=np.cumprod(x, 1), opset=26)
    check_node("CumProd", [[2, 3, 4], 0], expected=[12, 4, 1], exclusive=1, reverse=1, opset=26)
    x[0, :2], x[1, 4], x[2, 5] = -np.inf, np.inf, 1e4
    check_node("LogCumSumExp", [x], expected=np.logaddexp.accumulate(x, 1), axis=1, opset=29)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_losses_weigh_and_ignore_classes(reduction):
    inputs = [random(3, 5, 4), random(3, 4, dtype=np.int64, low=0, high=5), random(5, low=0.5)]
    for op, outputs in (("NegativeLogLikelihoodLoss", 1), ("SoftmaxCrossEntropyLoss", 2)):
        check_node(op, inputs, outputs, reduction=reduction, ignore_index=2, reference="onnx")


def test_bad_settings_are_named():
    with pytest.raises(ferrule.InputError, match="label 1 is 5, but there are 3 classes"):
        run_node("SoftmaxCrossEntropyLoss", [random(2, 3), [0, 5]])
    with pytest.raises(ferrule.ModelError, match="labels"):
        run_node("NegativeLogLikelihoodLoss", [random(2, 3), [0, 1, 2]])
    with pytest.raises(ferrule.ModelError, match="axis 2"):
        run_node("Softmax", [random(2, 3)], axis=2)
    with pytest.raises(ferrule.ModelError, match="p must be"):
        run_node("LpNormalization", [random(2, 3)], p=3)
