"""Each rewrite of arithmetic fires where it should, and leaves each near miss right."""

import numpy as np
import pytest

from tests.support import check_model, make_model, node, random

ROOT_2 = 2**0.5
SLOPE = (2 / np.pi) ** 0.5


class Formula:
    """Builds a model from nested calls: f.Add("x", 1.0). Numbers and arrays become constants."""

    def __init__(self):
        self.nodes = []
        self.constants = {}

    def _name(self, operand):
        if isinstance(operand, str):
            return operand
        name = f"c{len(self.constants)}"
        self.constants[name] = np.float32(operand) if isinstance(operand, float) else operand
        self.constants[name] = np.asarray(self.constants[name])
        return name

    def __getattr__(self, op):
        def add(*operands, **attributes):
            name = f"v{len(self.nodes)}"
            self.nodes.append(node(op, [self._name(item) for item in operands], name, **attributes))
            return name

        return add


def rewritten(build, shape=(2, 3, 8), declared=("n", "m", 8), x=None, opset=17, **arguments):
    """Checks the formula against ONNX Runtime, and returns the operators that are left."""
    f = Formula()
    outputs = build(f)
    x = random(*shape) * 2 if x is None else x
    inputs = {"x": (x.dtype, declared and list(declared))}
    model = make_model(f.nodes, inputs, outputs, f.constants, opset=opset)
    session = check_model(model, {"x": x}, **arguments)
    return [place.op.removeprefix("ferrule.") for place in session.placement()]


def erf_gate(f, divisor=ROOT_2, one=1.0):
    return f.Add(f.Erf(f.Div("x", divisor)), one)


def tanh_gate(f, cube, factor=0.044715):
    return f.Add(1.0, f.Tanh(f.Mul(SLOPE, f.Add("x", f.Mul(cube, factor)))))


def factored_tanh_gate(f):
    inner = f.Mul(f.Mul("x", SLOPE), f.Add(1.0, f.Mul(f.Mul("x", 0.044715), "x")))
    return f.Add(1.0, f.Tanh(inner))


@pytest.mark.parametrize(
    ("op", "build"),
    [
        ("Gelu", lambda f: f.Mul(f.Mul("x", erf_gate(f)), 0.5)),
        ("Gelu", lambda f: f.Mul(f.Mul("x", 0.5), erf_gate(f))),
        ("Gelu", lambda f: f.Mul("x", f.Div(erf_gate(f), 2.0))),
        ("Gelu", lambda f: f.Mul(f.Add(f.Mul(f.Erf(f.Mul("x", 1 / ROOT_2)), 0.5), 0.5), "x")),
        ("Gelu", lambda f: f.Mul(f.Mul("x", 0.5), tanh_gate(f, f.Pow("x", 3.0)))),
        ("Gelu", lambda f: f.Mul(0.5, f.Mul("x", tanh_gate(f, f.Mul(f.Mul("x", "x"), "x"))))),
        ("Gelu", lambda f: f.Mul(f.Mul("x", 0.5), factored_tanh_gate(f))),
        ("Swish", lambda f: f.Mul("x", f.Sigmoid("x"))),
        ("Swish", lambda f: f.Mul(f.Sigmoid(f.Mul("x", 1.702)), "x")),
        ("HardSwish", lambda f: f.Mul("x", f.HardSigmoid("x", alpha=1 / 6))),
        ("HardSwish", lambda f: f.Div(f.Mul("x", f.Clip(f.Add("x", 3.0), 0.0, 6.0)), 6.0)),
        ("Mish", lambda f: f.Mul("x", f.Tanh(f.Softplus("x")))),
    ],
)
def test_gated_activations_fuse_in_any_spelling(op, build):
    assert rewritten(build) == [op]
    assert rewritten(build, declared=None) == [op]


@pytest.mark.parametrize(
    "build",
    [
        lambda f: f.Mul(f.Mul("x", erf_gate(f, divisor=1.414)), 0.5),
        lambda f: f.Mul(f.Mul("x", erf_gate(f, one=1.1)), 0.5),
        lambda f: f.Mul(f.Mul("x", erf_gate(f)), 0.6),
        lambda f: f.Div(2.0, f.Mul("x", erf_gate(f, one=3.0))),
        lambda f: f.Mul(f.Mul(f.Neg("x"), erf_gate(f)), 0.5),
        lambda f: f.Mul(f.Mul("x", erf_gate(f, one=np.ones((1, 1, 1, 1), np.float32))), 0.5),
        lambda f: f.Mul(f.Mul("x", erf_gate(f)), np.full((1, 1, 1, 1), 0.5, np.float32)),
        lambda f: f.Mul(f.Mul("x", 0.5), tanh_gate(f, f.Pow("x", 2.0))),
        lambda f: f.Mul(f.Mul("x", 0.5), tanh_gate(f, f.Pow("x", 3.0), 0.05)),
        lambda f: f.Mul("x", f.Sigmoid(f.Add("x", 1.0))),
        lambda f: f.Mul("x", f.Sigmoid(f.Mul("x", random(8)))),
        lambda f: [gate := f.Sigmoid("x"), f.Mul("x", gate)],
        lambda f: f.Mul("x", f.HardSigmoid("x")),
        lambda f: f.Div(f.Mul("x", f.Clip(f.Add("x", 3.0), 0.0, 5.0)), 6.0),
        lambda f: f.Div(f.Mul("x", f.Clip(f.Add("x", 3.0), 1.0, 6.0)), 6.0),
        lambda f: f.Mul("x", f.Tanh(f.Softplus(f.Neg("x")))),
    ],
)
def test_near_misses_of_activations_stay(build):
    assert not {"Gelu", "Swish", "HardSwish", "Mish"} & set(rewritten(build))


def variance(f, d, axes=(-1,), epsilon=1e-5, **attributes):
    return f.Add(f.ReduceMean(f.Pow(d, 2.0), axes=axes, **attributes), epsilon)


def centred(f, axes=(-1,)):
    return f.Sub("x", f.ReduceMean("x", axes=axes))


def normalized(f, d, *arguments, **attributes):
    return f.Div(d, f.Sqrt(variance(f, d, *arguments, **attributes)))


def affine(f, y, shape=(8,)):
    return f.Add(f.Mul(y, random(*shape)), random(*shape))


def keras_norm(f, other=None):
    mean = f.ReduceMean("x", axes=[2])
    k = f.Mul(f.Reciprocal(f.Sqrt(variance(f, f.Sub("x", mean), [2]))), random(8))
    return f.Add(f.Mul(other or "x", k), f.Sub(random(8), f.Mul(mean, k)))


@pytest.mark.parametrize(
    ("op", "build"),
    [
        ("Layer", lambda f: affine(f, normalized(f, centred(f)))),
        ("Layer", lambda f: affine(f, normalized(f, centred(f, [1, 2]), [-1, -2]))),
        ("Layer", lambda f: normalized(f, centred(f))),
        ("Layer", lambda f: f.Div(centred(f), f.Sqrt(variance(f, centred(f))))),
        ("Layer", keras_norm),
        ("RMS", lambda f: f.Mul(random(8), normalized(f, "x", epsilon=0.5))),
        ("RMS", lambda f: f.Mul("x", f.Div(1.0, f.Sqrt(variance(f, "x"))))),
        ("RMS", lambda f: f.Mul(f.Pow(variance(f, "x"), -0.5), "x")),
    ],
)
def test_norms_fuse_in_any_spelling(op, build):
    assert rewritten(build) == [f"{op}Normalization"]


@pytest.mark.parametrize(
    "build",
    [
        lambda f: normalized(f, centred(f, [1]), [1]),
        lambda f: normalized(f, centred(f, [1])),
        lambda f: normalized(f, centred(f), keepdims=0),
        lambda f: normalized(f, centred(f), epsilon=random(8, low=0.1)),
        lambda f: f.Div("x", f.Sqrt(variance(f, centred(f)))),
        lambda f: f.Div(f.Sqrt(variance(f, d := centred(f))), d),
        lambda f: normalized(f, f.Sub(f.ReduceMean("x", axes=[-1]), "x")),
        lambda f: keras_norm(f, f.Abs("x")),
    ],
)
def test_near_misses_of_layer_norm_stay(build):
    assert "LayerNormalization" not in rewritten(build, shape=(8, 8, 8), rtol=1e-2)


def test_a_product_that_enlarges_is_no_scale():
    def build(f):
        return f.Mul(normalized(f, "x"), np.float32([2, 5]))

    for declared in ([1, 1], ["n", "m"]):
        ops = rewritten(build, declared=declared, x=np.float32([[3]]), expected=[[2.0, 5.0]])
        assert ops == ["RMSNormalization", "Mul"]


def test_a_norm_that_is_read_unscaled_keeps_its_value():
    ops = rewritten(lambda f: [y := normalized(f, centred(f)), affine(f, y)])
    assert ops == ["LayerNormalization", "Mul", "Add"]


def test_a_skip_joins_its_norm_and_is_still_given():
    def build(f, axis=-1):
        total = f.Add("x", f.Sin("x"))
        return [f.Cos(total), f.LayerNormalization(total, random(8), axis=axis)]

    assert rewritten(build) == ["Sin", "AddLayerNorm", "Cos"]
    assert "AddLayerNorm" not in rewritten(lambda f: build(f, axis=1))


def grouped_norm(f, split=(0, 2, -1), join=None):
    groups = split[1]
    y = f.InstanceNormalization(f.Reshape("x", np.array(split)), random(groups), random(groups))
    return f.Reshape(y, f.Shape("x") if join is None else np.array(join))


IMAGE = {"shape": (2, 4, 4, 4), "declared": ("n", 4, "h", 4)}


def test_group_norm_fuses_with_its_parameters_and_activation():
    def build(f):
        y = affine(f, grouped_norm(f), (4, 1, 1))
        return f.Mul(y, f.Sigmoid(y))

    assert rewritten(build, **IMAGE) == ["GroupNorm"]
    assert rewritten(lambda f: affine(f, grouped_norm(f), (4,)), **IMAGE)[-2:] == ["Mul", "Add"]


@pytest.mark.parametrize(
    "arguments", [{"split": (1, 2, -1)}, {"split": (0, 8, -1)}, {"join": (0, 2, -1, 4)}]
)
def test_near_misses_of_group_norm_stay(arguments):
    assert "InstanceNormalization" in rewritten(lambda f: grouped_norm(f, **arguments), **IMAGE)


def test_a_norm_that_is_read_unactivated_keeps_its_value():
    assert rewritten(lambda f: [y := grouped_norm(f), f.Relu(y)], **IMAGE) == ["GroupNorm", "Relu"]


def test_neutral_operands_are_dropped():
    def build(f):
        y = f.Div(f.Sub(f.Add(np.zeros(8, np.float32), f.Mul("x", 1.0)), 0.0), 1.0)
        return f.Pow(f.Pow(y, 1.0), 2.0)

    assert rewritten(build) == ["Mul"]


@pytest.mark.parametrize(
    ("op", "operands"),
    [
        ("Sub", (0.0, "x")),
        ("Div", (1.0, "x")),
        ("Pow", (2.0, "x")),
        ("Add", ("x", np.zeros((3, 1), np.float32))),
        ("Mul", ("x", np.ones((1, 1, 1, 1), np.float32))),
        ("Mul", ("x", np.float32([1] * 7 + [2]))),
        ("Pow", ("x", np.full((3, 1), 2, np.float32))),
    ],
)
def test_operands_that_only_look_neutral_stay(op, operands):
    assert rewritten(lambda f: getattr(f, op)(*operands), shape=(2, 1, 8)) == [op]


@pytest.mark.parametrize(
    ("x", "through", "to", "casts"),
    [
        (np.float32([0.1, 7]), 11, 1, 0),
        (np.int32([2**31 - 1, -5]), 7, 1, 1),
        (np.array([True, False]), 7, 1, 1),
        (np.float32([-0.2, 0, 0.2]), 6, 9, 2),
        (np.float32([0.1, 1e6]), 10, 1, 2),
        (np.int32([2**24 + 1]), 1, 6, 2),
        (np.int8([-3]), 4, 6, 2),
        (np.uint8([200]), 3, 6, 2),
        (np.int64([2]), 9, 7, 2),
    ],
)
def test_a_cast_is_skipped_only_if_it_keeps_every_value(x, through, to, casts):
    def build(f):
        return f.Cast(f.Cast("x", to=through), to=to)

    assert rewritten(build, x=x, declared=["n"], rtol=0, atol=0).count("Cast") == casts
