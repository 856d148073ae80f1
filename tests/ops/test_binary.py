import numpy as np
import pytest

import ferrule
from tests.support import check_model, check_node, make_model, node, random, run_node

ARITHMETIC = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Min": np.minimum,
    "Max": np.maximum,
}
COMPARISONS = {
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
}
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
SHAPES = [
    ((), ()),
    ((5, 37), (5, 37)),
    ((5, 37), ()),
    ((5, 37), (37,)),
    ((2, 3, 4, 5), (3, 1, 1)),
    ((301, 3), (3,)),
    ((301, 2), (301, 1)),
    ((4, 1, 3, 1, 2), (5, 1, 7, 1)),
    ((3, 130, 257), (3, 1, 257)),
    ((2, 0, 3), (1, 3)),
    ((1, 1), (1, 1, 1)),
]


def edge_values(dtype):
    if np.dtype(dtype).kind == "f":
        return np.array([np.nan, -np.inf, -2.5, 0, 1, 3, np.inf], dtype)
    limits = np.iinfo(dtype)
    return np.array([limits.min, limits.min + 1, 0, 1, 3, limits.max - 1, limits.max], dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize(("first", "second"), SHAPES)
def test_operands_broadcast_either_way(first, second, dtype):
    a, b = random(*first, dtype=dtype), random(*second, dtype=dtype)
    for x, y in ((a, b), (b, a)):
        check_node("Sub", [x, y], expected=np.asarray(x - y), options={"threads": 2})
        check_node("Less", [x, y], expected=np.asarray(x < y))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, *INTEGERS])
def test_every_pair_of_edge_values_matches_numpy(dtype):
    b = edge_values(dtype)
    a = b[:, None]
    for op, function in (ARITHMETIC | COMPARISONS).items():
        with np.errstate(all="ignore"):
            check_node(op, [a, b], expected=function(a, b))


def test_integer_division_rounds_towards_zero():
    check_node("Div", [[8, -8, 7, -7], [-3, 3, -2, 2]], expected=[-2, -2, -3, -3])


def test_int64_is_never_narrowed():
    check_node("Mod", [[1234567890, 2**53 + 1], 13], expected=[10, 7])
    check_node("Pow", [[3, -3], 39], expected=[3**39, -(3**39)])


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_integer_division_never_traps(dtype):
    lowest = np.iinfo(dtype).min
    a, b = np.array([7, lowest], dtype), np.array([0, -1], dtype)
    check_node("Div", [a, b], expected=np.array([0, lowest], dtype))
    for fmod in (0, 1):
        check_node("Mod", [a, b], expected=np.zeros(2, dtype), fmod=fmod)


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
def test_remainders_take_the_sign_that_fmod_asks_for(dtype):
    a, b = np.array([[7], [-7], [6]], dtype), np.array([3, -3], dtype)
    check_node("Mod", [a, b], expected=np.mod(a, b), opset=28)
    check_node("Mod", [a, b], expected=np.fmod(a, b), fmod=1)


@pytest.mark.parametrize("exponent", [2.0, 3.0, 0.5, -1.0, 2, [1.5, 2.0, 3.0]])
def test_powers_of_floats(exponent):
    check_node("Pow", [random(21, 3), exponent])


def test_powers_of_integers():
    check_node("Pow", [[2, 1, -1, -1, 0], [-1, -5, -3, -4, 0]], expected=[0, 1, -1, 1, 1])
    check_node("Pow", [np.array([4, 10], np.int32), 0.5], expected=np.array([2, 3], np.int32))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_bits(dtype):
    a = edge_values(dtype)[:, None]
    b = np.array([0, 1, 7, 8, 31, 64, 127], dtype)
    for op, expected in {"BitwiseAnd": a & b, "BitwiseOr": a | b, "BitwiseXor": a ^ b}.items():
        check_node(op, [a, b], expected=expected)
    for direction in ("LEFT", "RIGHT"):
        check_node("BitShift", [a, b], direction=direction, reference="onnx", opset=28)


@pytest.mark.parametrize("op", ["And", "Or", "Xor", "Equal"])
def test_logic(op):
    check_node(op, [[[False], [True]], [False, True]])


def test_strings_compare_and_are_chosen():
    a, b = [["ab"], [""], ["é"]], ["ab", "", "a"]
    check_node("Equal", [a, b], expected=np.array(a) == np.array(b))
    check_node("Where", [[True, False, True], a, b])


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int64, np.uint8, np.complex128])
def test_where_broadcasts_all_three(dtype):
    for pattern in range(8):
        shapes = [(3, 67) if pattern >> bit & 1 else (3, 1) for bit in range(3)]
        condition = random(*shapes[0], dtype=bool)
        yes, no = (random(*shape, dtype=dtype) for shape in shapes[1:])
        check_node("Where", [condition, yes, no], expected=np.where(condition, yes, no))


@pytest.mark.parametrize("op", ["Min", "Max", "Sum", "Mean"])
@pytest.mark.parametrize("count", [1, 2, 4])
def test_any_number_of_inputs(op, count):
    check_node(op, [random(*shape) for shape in [(2, 3), (3,), (2, 1), ()][:count]])


def test_a_mean_of_halves_does_not_overflow():
    x = np.full(2, 60000, np.float16)
    check_node("Mean", [x, x, x], expected=x)


def test_prelu_slopes():
    x, slope = random(2, 3, 4, 3), random(3)
    check_node("PRelu", [x, slope])
    check_node("PRelu", [x, slope], expected=np.where(x < 0, x * slope[:, None, None], x), opset=6)


def test_old_opsets_broadcast_along_an_axis():
    a, b = random(2, 3, 4, 3), random(3)
    check_node("Add", [a, b], expected=a + b[:, None, None], opset=6, broadcast=1, axis=1)
    check_node("Add", [a, b], expected=a + b, opset=1, broadcast=1, consumed_inputs=[0])


def test_bad_operands_are_named():
    with pytest.raises(ferrule.ModelError, match=r"\[2,3\].*\[2\]"):
        run_node("Add", [random(2, 3), random(2)])
    with pytest.raises(ferrule.ModelError, match="slope"):
        run_node("PRelu", [random(1), random(2)])
    with pytest.raises(ferrule.ModelError, match="direction"):
        run_node("BitShift", [[1], [1]], direction="UP")
    with pytest.raises(ferrule.ModelError, match="exponent"):
        run_node("Pow", [[1.0], ["2"]])


def test_shape_arithmetic_is_followed_through_the_operators():
    nodes = [
        node("Shape", "x", "shape"),
        node("Equal", "shape minus_one", "is_free"),
        node("Where", "is_free minus_one shape", "chosen"),
        node("Cast", "chosen", "narrow", to=6),
        node("Cast", "narrow", "wide", to=7),
        node("Mul", "wide factors", "scaled"),
        node("Div", "scaled factors", "restored"),
        node("Reshape", "x restored", "same"),
        node("Relu", "same", "y"),
    ]
    constants = {"minus_one": np.array(-1), "factors": np.array([2, 3])}
    model = make_model(nodes, {"x": (np.float32, ["n", "m"])}, "y", constants)
    session = check_model(model, {"x": random(2, 5)})
    assert [place.op for place in session.placement()] == ["Relu"]
