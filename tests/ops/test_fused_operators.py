"""A file can name the operators that rewrites make, so they check their operands as others do."""

import numpy as np
import pytest

import ferrule
from tests.support import check_node, random, run_node
from tests.support.checks import run_reference
from tests.support.graphs import node_model

WINDOW = {"pads": [1, 0, 1, 1], "strides": [1, 2], "dilations": [1, 1]}


def reference(op, inputs, **attributes):
    return run_reference(*node_model(op, inputs, **attributes))[0]


def last(image):
    return np.ascontiguousarray(np.moveaxis(image, 1, -1))


@pytest.mark.parametrize("fused, op", [("Convolution", "Conv"), ("Deconvolution", "ConvTranspose")])
@pytest.mark.parametrize("group", [1, 4])
def test_a_convolution_adds_its_residual(fused, op, group):
    x, weights, bias = random(1, 4, 5, 6), random(4, 4 // group, 3, 3), random(4)
    y = last(reference(op, [x, weights, bias], group=group, **WINDOW))
    residual = random(*y.shape)
    inputs = [last(x), weights, bias, residual]
    check_node(fused, inputs, domain="ferrule", group=group, **WINDOW, expected=y + residual)


def test_a_product_adds_its_bias_and_residual():
    inputs = a, b, bias, residual = random(2, 3, 4), random(5, 4), random(5), random(2, 3, 5)
    y = 2 * a @ b.T + bias + residual
    check_node("MatMul", list(inputs), domain="ferrule", transB=1, alpha=2.0, expected=y)
    with pytest.raises(ferrule.ModelError):
        run_node("MatMul", [a, b, bias, residual[:, :2]], domain="ferrule", transB=1)


@pytest.mark.parametrize("mode, op", [("max", "MaxPool"), ("average", "AveragePool")])
def test_pooling_takes_channels_last(mode, op):
    x, window = random(1, 3, 5, 6), {"kernel_shape": [2, 3], **WINDOW}
    y = last(reference(op, [x], **window))
    check_node("Pooling", [last(x)], domain="ferrule", mode=mode, **window, expected=y)


@pytest.mark.parametrize(
    "fused, op, shapes",
    [
        ("IntegerMatMul", "MatMulInteger", [(3, 5), (5, 4)]),
        ("IntegerConv", "ConvInteger", [(1, 2, 4, 4), (4, 2, 2, 2)]),
    ],
)
def test_an_integer_product_is_scaled(fused, op, shapes):
    inputs = [random(*shape, dtype=np.uint8) for shape in [*shapes, (), ()]]
    y = reference(op, inputs).astype(np.float32) / 8 + 1
    check_node(fused, [*inputs, 0.5, 0.25, np.ones(4, np.float32)], domain="ferrule", expected=y)


def test_columns_without_offsets_hold_the_pixels():
    x = random(1, 2, 3, 3)
    inputs = [x, random(2, 2, 1, 1), np.zeros((1, 2, 3, 3), np.float32)]
    (columns,) = run_node("DeformedColumns", inputs, domain="ferrule")
    np.testing.assert_array_equal(columns.ravel(), x.ravel())


def test_map_values_refuses_a_tensor():
    with pytest.raises(ferrule.Error):
        run_node("MapValues", [random(2)], domain="ferrule")


def test_a_quantised_sum_checks_its_terms():
    a, b = np.uint8([0, 10, 250]), np.uint8([4, 30, 250])
    usual = {"domain": "ferrule", "scales": [1.0, 0.5, 1.0], "zeros": [0.0, 10.0, 1.0]}
    check_node("QuantisedAdd", [a, b], **usual, expected=np.uint8([0, 21, 255]))
    for terms, attributes in [
        ([a, b[:2]], {}),
        ([a, b], {"scales": [1.0]}),
        ([a, b], {"activation": "Tanh"}),
    ]:
        with pytest.raises(ferrule.ModelError):
            run_node("QuantisedAdd", terms, **usual | attributes)


def test_a_table_of_bytes_has_every_level():
    x, table = np.int8([0, 5, -1]), np.arange(256, dtype=np.uint8)[::-1].copy()
    check_node("MapBytes", [x, table], domain="ferrule", expected=np.uint8([255, 250, 0]))
    for wrong in (table[:255], np.float32(table)):
        with pytest.raises(ferrule.ModelError, match="the table"):
            run_node("MapBytes", [x, wrong], domain="ferrule")
