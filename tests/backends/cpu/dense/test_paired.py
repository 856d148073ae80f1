"""Products by pairs against float64. Other processors run the same cases on the ordinary kernel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ferrule
from tests.support import check_model, make_model, node, random

GENERATOR = np.random.default_rng(0)


def normal(*shape):
    return GENERATOR.standard_normal(shape).astype(np.float32)


def product(x, w):
    model = make_model([node("MatMul", "x w", "y")], {"x": x}, "y", {"w": w})
    return ferrule.Session(model.SerializeToString(), threads=2).run({"x": x})["y"]


def check_each_result(x, w):
    """To within a few roundings of its own terms, as an ordinary sum would be."""
    x64, w64 = x.astype(float), w.astype(float)
    assert np.all(np.abs(product(x, w) - x64 @ w64) <= 2e-6 * (np.abs(x64) @ np.abs(w64)))


@pytest.mark.parametrize("activation", ["Relu", "Tanh"])
@pytest.mark.parametrize(
    ("rows", "depth", "columns"), [(12, 128, 128), (13, 136, 203), (34, 1544, 144), (523, 128, 400)]
)
def test_awkward_sizes_with_each_epilogue(rows, depth, columns, activation):
    nodes = [
        node("MatMul", "x w", "first"),
        node("Gemm", "x v b", "second", alpha=0.3, transB=1),
        node("Add", "second first", "sum"),
        node(activation, "sum", "y"),
    ]
    x = normal(rows, depth) / np.float32(depth**0.5)
    constants = {"w": normal(depth, columns), "v": normal(columns, depth), "b": random(columns)}
    model = make_model(nodes, {"x": x}, "y", constants)
    check_model(model, {"x": x}, rtol=1e-5, atol=1e-5, threads=3, cpu_kernels="builtin")


def test_small_integers_stay_exact():
    x = GENERATOR.integers(-9, 9, (17, 256)).astype(np.float32)
    w = GENERATOR.integers(-9, 9, (256, 128)).astype(np.float32)
    assert_array_equal(product(x, w), x.astype(int) @ w.astype(int))


@pytest.mark.parametrize("spread", [6, 30])
def test_rows_of_any_size_and_zeros_keep_their_precision(spread):
    x = normal(20, 256) * np.logspace(-spread, spread, 20, dtype=np.float32)[:, None]
    x[7] = 0
    check_each_result(x, normal(256, 128))


def test_positive_operands_keep_their_precision():
    check_each_result(np.abs(normal(15, 2048)), np.abs(normal(2048, 128)))


def test_features_in_unlike_units_keep_their_precision():
    units = np.ones(256, np.float32)
    units[[3, 100]] = 1e6
    check_each_result(normal(15, 256) * units, normal(256, 128) / units[:, None])


@pytest.mark.parametrize("factor", [0, 1e-6, 1e6])
@pytest.mark.parametrize("column", [0, 21])
def test_a_column_of_another_size_keeps_its_precision(factor, column):
    w = normal(128, 320)
    w[:, column] *= factor
    check_each_result(normal(15, 128), w)


def test_a_filter_bank_keeps_its_quiet_bands():
    spectrum = np.abs(normal(15, 128)) * np.logspace(6, -6, 128, dtype=np.float32)
    check_each_result(spectrum, np.tril(np.triu(normal(128, 128), -4), 4))


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_a_value_that_is_not_finite_reaches_only_its_own_results(side, value):
    operands = [normal(25, 128), normal(128, 320)]
    operands[side][20, 21] = value
    with np.errstate(invalid="ignore"):
        expected = operands[0].astype(float) @ operands[1].astype(float)
    assert_allclose(product(*operands), expected, atol=1e-4)
