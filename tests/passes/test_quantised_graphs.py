"""Statically quantised graphs stay in 8 bits. Scales are powers of two, so no level may differ."""

from collections import Counter

import numpy as np
import pytest

from tests.support import node, random
from tests.support.checks import check_model
from tests.support.graphs import make_model
from tests.support.quantised import random_bytes, small_weights

each_dtype = pytest.mark.parametrize("dtype", [np.uint8, np.int8])


class Graph:
    """A graph in the QDQ form, from the float input "x"."""

    def __init__(self, dtype=np.uint8):
        self.dtype, self.nodes, self.constants = dtype, [], {}

    def constant(self, value):
        name = f"c{len(self.constants)}"
        self.constants[name] = value
        return name

    def add(self, op, *inputs, **attributes):
        name = f"v{len(self.nodes)}"
        self.nodes.append(node(op, " ".join(inputs), name, **attributes))
        return name

    def rounded(self, value, scale=2**-5, offset=-3):
        zero = self.dtype(offset + (128 if self.dtype == np.uint8 else 0))
        parameters = self.constant(np.float32(scale)), self.constant(zero)
        levels = self.add("QuantizeLinear", value, *parameters)
        return self.add("DequantizeLinear", levels, *parameters)

    def weights(self, *shape, axis=0, zero=False):
        scales = 2 ** np.float32(random(shape[axis], dtype=np.int32, low=-10, high=-7))
        zeros = small_weights(shape[axis]) * np.int8(zero)
        inputs = map(self.constant, [small_weights(*shape), scales, zeros])
        return self.add("DequantizeLinear", *inputs, axis=axis)

    def bias(self, *shape):
        return self.constant(np.round(random(*shape) * 64) / 64)

    def convolution(self, value, *shape, zero=False, **attributes):
        weights = self.weights(*shape, zero=zero)
        return self.add("Conv", value, weights, self.bias(shape[0]), **attributes)

    def operators_left(self, shape, *outputs):
        feeds = {"x": random(*shape)}
        declared = {"x": (np.float32, ["batch", *shape[1:]])}
        model = make_model(self.nodes, declared, " ".join(outputs), self.constants)
        session = check_model(model, feeds, rtol=0, atol=0, threads=3)
        return Counter(entry.op.rpartition(".")[2] for entry in session.placement())


@each_dtype
@pytest.mark.parametrize("zero", [False, True])
def test_a_residual_network_has_no_floats_within(dtype, zero):
    graph = Graph(dtype)
    stem = graph.convolution(graph.rounded("x"), 40, 3, 3, 3, zero=zero, pads=[1] * 4)
    stem = graph.rounded(graph.add("Relu", stem))
    pool = graph.rounded(graph.add("MaxPool", stem, kernel_shape=[3, 2], pads=[1, 0, 1, 1]))
    wide = graph.convolution(pool, 70, 40, 1, 1, zero=zero)
    bounds = graph.constant(np.float32(-0.3)), graph.constant(np.float32(0.7))
    wide = graph.rounded(graph.add("Clip", wide, *bounds), 2**-6, 10)
    wide = graph.rounded(graph.convolution(wide, 70, 1, 3, 3, zero=zero, group=70, pads=[1] * 4))
    narrow = graph.rounded(graph.convolution(wide, 40, 35, 1, 1, zero=zero, group=2), 2**-4)
    y = graph.rounded(graph.add("Relu", graph.add("Add", narrow, pool)), 2**-4, -50)
    assert graph.operators_left((2, 3, 9, 11), y) == {
        "QuantizeLinear": 1,
        "Transpose": 2,
        "IntegerConv": 4,
        "Pooling": 1,
        "QuantisedAdd": 1,
        "DequantizeLinear": 1,
    }


@each_dtype
@pytest.mark.parametrize("columns", [9, 900])
def test_matrix_products_take_bytes(dtype, columns):
    graph = Graph(dtype)
    first = graph.add("MatMul", graph.rounded("x"), graph.weights(37, columns, axis=1))
    first = graph.rounded(graph.add("Add", first, graph.bias(columns)))
    y = graph.add("Gemm", first, graph.weights(5, columns), graph.bias(5), transB=1)
    left = graph.operators_left((7, 37), graph.add("Relu", y))
    assert left == {"QuantizeLinear": 1, "IntegerMatMul": 2}


@pytest.mark.parametrize(
    ("axis", "bias", "attributes"),
    [
        (0, (6,), {}),
        (1, (6, 1), {}),
        (1, (6,), {"alpha": 2.0}),
        (1, (6,), {"beta": 2.0}),
        (1, (6,), {"transA": 1}),
    ],
)
def test_other_products_stay_in_floats(axis, bias, attributes):
    graph = Graph()
    weights = graph.weights(6, 6, axis=axis)
    y = graph.add("Gemm", graph.rounded("x"), weights, graph.bias(*bias), **attributes)
    left = graph.operators_left((6, 6), y)
    assert (left["IntegerMatMul"], left["DequantizeLinear"]) == (0, 1)


def test_narrow_groups_stay_in_floats_with_folded_weights():
    graph = Graph()
    y = graph.convolution(graph.rounded("x"), 8, 2, 1, 1, group=2)
    left = graph.operators_left((1, 4, 5, 5), y)
    assert (left["Convolution"], left["DequantizeLinear"]) == (1, 1)


def test_a_float_with_another_reader_is_kept():
    graph = Graph()
    real = graph.convolution(graph.rounded("x"), 8, 4, 1, 1)
    left = graph.operators_left((1, 4, 5, 5), real, graph.rounded(real))
    assert (left["IntegerConv"], left["QuantizeLinear"]) == (1, 2)


def test_another_activation_keeps_its_quantisation_apart():
    graph = Graph()
    real = graph.convolution(graph.rounded("x"), 8, 4, 1, 1)
    y = graph.rounded(graph.add("LeakyRelu", real, alpha=0.25))
    left = graph.operators_left((1, 4, 5, 5), y)
    assert (left["LeakyRelu"], left["QuantizeLinear"]) == (0, 2)


def test_a_pool_that_changes_the_scale_and_a_sum_that_broadcasts_stay_in_floats():
    graph = Graph()
    image = graph.rounded(graph.convolution(graph.rounded("x"), 8, 4, 1, 1))
    pool = graph.rounded(graph.add("MaxPool", image, kernel_shape=[5, 5]), 2**-3)
    left = graph.operators_left((1, 4, 5, 5), graph.rounded(graph.add("Add", image, pool)))
    assert (left["Add"], left["QuantizeLinear"]) == (1, 3)


@each_dtype
def test_a_function_of_one_tensor_becomes_one_table(dtype):
    graph = Graph(dtype)
    x = graph.rounded("x", 2**-7)
    gate = graph.rounded(graph.add("HardSigmoid", x, alpha=0.5), 2**-8, -128)
    gated = graph.rounded(graph.add("Mul", x, gate), 2**-6)
    y = graph.rounded(graph.add("Sub", graph.add("Abs", gated), graph.bias(1, 1)), 2**-7)
    left = graph.operators_left((3, 5000), y)
    assert left == {"QuantizeLinear": 1, "MapBytes": 1, "DequantizeLinear": 1}


@pytest.mark.parametrize("shape", [(4,), (1, 1, 1), None])
def test_a_table_takes_no_second_tensor_and_adds_no_axis(shape):
    graph = Graph()
    other = graph.bias(*shape) if shape else graph.rounded("x", 2**-3)
    y = graph.rounded(graph.add("Mul", graph.rounded("x"), other))
    assert graph.operators_left((3, 4), y)["MapBytes"] == 0


@each_dtype
@pytest.mark.parametrize("channels", [5, 300])
def test_bytes_are_pooled_with_their_channels_last(dtype, channels):
    pool = {"kernel_shape": [3, 3], "strides": [2, 1], "pads": [1] * 4}
    nodes = [
        node("QLinearConv", "x one zero w one zero scale zero", "image"),
        node("MaxPool", "image", "y", **pool),
    ]
    constants = {"one": np.float32(1), "zero": dtype(0), "scale": np.float32(128)}
    constants["w"] = small_weights(channels, 3, 1, 1, dtype=dtype)
    feeds = {"x": random_bytes(2, 3, 7, 6, dtype=dtype)}
    session = check_model(make_model(nodes, feeds, "y", constants), feeds, atol=0)
    assert "ferrule.Pooling" in [entry.op for entry in session.placement()]
