"""What joins a MatMul, and what only nearly may."""

import numpy as np
import pytest

from tests.support import check_model, make_model, node
from tests.support.rewrites import operators_left


def test_transposes_and_scales_join():
    nodes = [
        node("Transpose", "a", "at", perm=[0, 2, 1]),
        node("Mul", "half at", "am"),
        node("Div", "b three", "bd"),
        node("Transpose", "bd", "bt", perm=[0, 2, 1]),
        node("MatMul", "am bt", "p"),
        node("Div", "p three", "y"),
    ]
    inputs = {"a": (2, 5, 4), "b": (2, 7, 5)}
    left = operators_left(nodes, inputs, {"half": 0.5, "three": [3.0]}, symbolic=(0,))
    assert left == {"MatMul": 1}


def test_a_transpose_of_the_batch_stays():
    nodes = [node("Transpose", "a", "t", perm=[1, 0, 2]), node("MatMul", "t w", "y")]
    assert operators_left(nodes, {"a": (3, 3, 3)}, {"w": (3, 3)})["Transpose"] == 1


def test_a_transpose_that_moves_nothing_is_not_taken_for_one():
    a = np.float32([[1, 2], [3, 4]])
    nodes = [
        node("Transpose", "a", "t", perm=[0, 1]),
        node("MatMul", "t w", "p"),
        node("Add", "p b", "y"),
    ]
    model = make_model(nodes, {"a": a}, "y", {"w": np.eye(2, dtype=np.float32), "b": [10.0, 20]})
    check_model(model, {"a": a}, [[11.0, 22], [13, 24]])


@pytest.mark.parametrize(
    ("op", "operands", "factor"),
    [("Mul", "p k", (4,)), ("Mul", "p k", (1, 1, 1)), ("Div", "k p", 2.0), ("Div", "p k", 0.0)],
    ids=["a vector", "raises the rank", "reversed", "infinite"],
)
def test_other_factors_stay(op, operands, factor):
    nodes = [node("MatMul", "a w", "p"), node(op, operands, "y")]
    assert operators_left(nodes, {"a": (3, 4)}, {"w": (4, 4), "k": factor})[op] == 1


@pytest.mark.parametrize("bias", [(20,), (1, 1, 20)])
def test_a_scale_a_bias_a_residual_and_an_activation_join(bias):
    nodes = [
        node("MatMul", "a w", "p"),
        node("Mul", "p half", "h"),
        node("Add", "b h", "s"),
        node("Add", "s a", "r"),
        node("Gelu", "r", "y"),
    ]
    constants = {"w": (20, 20), "b": bias, "half": 0.5}
    assert operators_left(nodes, {"a": (2, 9, 20)}, constants, symbolic=(0, 1)) == {"MatMul": 1}


def test_a_scale_after_the_bias_stays():
    nodes = [node("Gemm", "a w b", "p"), node("Mul", "p half", "y")]
    left = operators_left(nodes, {"a": (3, 4)}, {"w": (4, 5), "b": (5,), "half": 0.5})
    assert left == {"MatMul": 1, "Mul": 1}


@pytest.mark.parametrize("term", [(4, 1), (1, 1, 4), (2, 4, 4)])
def test_other_terms_stay(term):
    nodes = [node("MatMul", "a w", "p"), node("Add", "p b", "y")]
    assert operators_left(nodes, {"a": (4, 4)}, {"w": (4, 4), "b": term})["Add"] == 1


def test_a_product_with_a_vector_has_no_columns_for_a_bias():
    nodes = [node("MatMul", "a w", "p"), node("Add", "p b", "y")]
    assert operators_left(nodes, {"a": (2, 4, 3)}, {"w": (3,), "b": (4,)})["Add"] == 1


def test_an_einsum_becomes_one_product():
    nodes = [node("Einsum", "q k", "y", equation="bhqd,bhkd->bhqk")]
    left = operators_left(nodes, {"q": (2, 3, 4, 5), "k": (2, 3, 6, 5)}, {}, symbolic=(0, 2))
    assert left == {"MatMul": 1}
