"""MatMul, Gemm, GroupedMatMul and Einsum."""

import numpy as np
import pytest

import ferrule
from tests.support import check_node, random, run_node


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((7, 5), (5, 3)),
        ((101, 131), (131, 135)),
        ((1, 70), (70, 33)),
        ((5,), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5), (5,)),
        ((2, 3, 4, 5), (5, 6)),
        ((4, 5), (2, 3, 5, 6)),
        ((2, 1, 4, 5), (3, 5, 6)),
        ((2, 3, 4, 5), (1, 1, 5, 6)),
        ((2, 1, 2, 1, 2, 3, 4), (2, 1, 2, 1, 4, 2)),
        ((0, 4), (4, 3)),
        ((16, 0), (0, 16)),
    ],
)
def test_matmul_agrees_with_numpy(a, b):
    left, right = random(*a), random(*b)
    check_node("MatMul", [left, right], expected=np.asarray(left @ right), atol=5e-5)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint32, np.uint64, np.float64])
def test_matmul_keeps_every_bit_of_wide_types(dtype):
    a = np.array([[2**27 + 1, 3]], dtype)
    b = np.array([[2**27 + 1 if dtype != np.float64 else 5], [7]], dtype)
    check_node("MatMul", [a, b], expected=a @ b, rtol=0, atol=0)


@pytest.mark.parametrize("transpose_a", [0, 1])
@pytest.mark.parametrize("transpose_b", [0, 1])
def test_gemm_transposes_and_scales(transpose_a, transpose_b):
    a = random(9, 7) if transpose_a else random(7, 9)
    b = random(35, 9) if transpose_b else random(9, 35)
    attributes = {"transA": transpose_a, "transB": transpose_b, "alpha": 0.5, "beta": -2.0}
    check_node("Gemm", [a, b, random(35)], atol=1e-5, **attributes)


@pytest.mark.parametrize("c", [None, (), (1,), (4,), (1, 4), (3, 1), (3, 4)])
def test_gemm_broadcasts_c(c):
    check_node("Gemm", [random(3, 5), random(5, 4), None if c is None else random(*c)], atol=1e-5)


@pytest.mark.parametrize(
    ("a", "c"), [((5,), (4,)), ((2, 5, 3), (2, 1, 4)), ((2, 3, 5, 2), (3, 2, 1))]
)
def test_gemm_takes_a_of_any_rank(a, c):
    left, right, term = random(*a), random(5, 4), random(*c)
    expected = (left.swapaxes(-1, -2) if left.ndim > 1 else left) @ right + term
    check_node("Gemm", [left, right, term], opset=29, transA=1, expected=expected, atol=1e-5)


def test_gemm_ignores_c_when_beta_is_zero():
    check_node("Gemm", [[[2.0]], [[3.0]], [np.nan]], beta=0.0, expected=[[6.0]])


def test_gemm_of_integers():
    check_node("Gemm", [[[2**53 + 1]], [[1]], [2]], expected=[[2**53 + 3]])
    check_node("Gemm", [[[3]], [[4]], [5]], alpha=2.0, beta=3.0, expected=[[39]])


@pytest.mark.parametrize(
    ("op", "shapes", "message"),
    [
        ("MatMul", [(2, 3), (4, 5)], r"cannot multiply \[2,3\] by \[4,5\]"),
        ("MatMul", [(2, 2, 3), (3, 3, 5)], "cannot multiply"),
        ("MatMul", [(), (3,)], "cannot multiply"),
        ("Gemm", [(2, 3), (2, 3, 5)], "rank 2"),
        ("Gemm", [(2, 3), (3, 5), (4,)], "does not broadcast"),
    ],
)
def test_operands_that_do_not_fit_are_refused(op, shapes, message):
    with pytest.raises(ferrule.ModelError, match=message):
        run_node(op, [random(*shape) for shape in shapes])


@pytest.mark.parametrize("transposed", [0, 1])
def test_grouped_matmul_selects_weights_for_each_row(transposed):
    x, weights, bias = random(3, 5), random(4, 5, 37), random(4, 37)
    groups = np.array([[0, 3], [2, 2], [1, 0]])
    expected = np.einsum("mk,mskn->msn", x, weights[groups]) + bias[groups]
    stored = weights.transpose(0, 2, 1).copy() if transposed else weights
    inputs = [x, stored, groups, bias]
    check_node("GroupedMatMul", inputs, opset=29, transB=transposed, expected=expected, atol=1e-5)


@pytest.mark.parametrize("group", [-1, 4])
def test_grouped_matmul_checks_its_indices(group):
    with pytest.raises(ferrule.InputError, match="outside"):
        run_node("GroupedMatMul", [random(1, 5), random(4, 5, 2), [[group]]], opset=29)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk", [(2, 3), (3, 4)]),
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("bqhd, hdo -> obq", [(2, 3, 4, 5), (4, 5, 6)]),
        ("abk,cdk->dacb", [(2, 3, 4), (5, 2, 4)]),
        ("...ij,...j->...i", [(2, 1, 3, 4), (5, 4)]),
        ("i,i", [(5,), (5,)]),
        ("i,j->ji", [(2,), (3,)]),
        ("ij,kl->", [(2, 3), (4, 2)]),
        ("ij,jk,kl,l->i", [(2, 3), (3, 4), (4, 5), (5,)]),
        ("ij,ij,ij->j", [(2, 3)] * 3),
        ("ba", [(2, 3)]),
        ("aB", [(2, 3)]),
        ("ij->ij", [(2, 3)]),
        ("...ii->...i", [(2, 3, 3)]),
        ("ii", [(3, 3)]),
        (",i->i", [(), (3,)]),
        ("ijk,jkl->il", [(2, 0, 3), (0, 3, 4)]),
    ],
)
def test_einsum_agrees_with_numpy(equation, shapes, dtype):
    inputs = [random(*shape, dtype=dtype, low=-3, high=3) for shape in shapes]
    expected = np.asarray(np.einsum(equation, *inputs))
    check_node("Einsum", inputs, equation=equation, expected=expected, atol=1e-4)


@pytest.mark.parametrize(
    "equation", ["ij", "ij,jk,k", "ijk,jk", "ij,ik", "ij,jk->ii", "ij,jk->z", "......,jk", "i$,jk"]
)
def test_a_malformed_equation_is_refused(equation):
    with pytest.raises(ferrule.ModelError, match="equation"):
        run_node("Einsum", [random(2, 3), random(3, 4)], equation=equation)
