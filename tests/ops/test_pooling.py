"""Pooling, channels-first and (after a convolution) channels-last."""

import numpy as np
import pytest

import ferrule
from tests.support import check_model, check_node, make_model, node, random, run_node

WINDOWS = {
    "1d": ((2, 3, 11), {"kernel_shape": [3], "strides": [2], "pads": [1, 2]}),
    "2d": ((2, 70, 7, 8), {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}),
    "3d": ((1, 5, 4, 5, 6), {"kernel_shape": [2, 3, 2], "pads": [1, 1, 0, 0, 1, 1]}),
    "many channels": ((1, 300, 3, 3), {"kernel_shape": [2, 2]}),
    "dilated": ((1, 9, 9, 9), {"kernel_shape": [3, 2], "dilations": [2, 3], "pads": [1] * 4}),
    "ceil": ((1, 2, 6, 7), {"kernel_shape": [3, 2], "strides": [2, 2], "ceil_mode": 1}),
    "same upper": ((1, 2, 6, 7), {"kernel_shape": [2, 4], "auto_pad": "SAME_UPPER"}),
    "same lower": ((1, 2, 6, 7), {"kernel_shape": [2, 4], "auto_pad": "SAME_LOWER"}),
}
KINDS = [
    ("MaxPool", {}),
    ("AveragePool", {}),
    ("AveragePool", {"count_include_pad": 1}),
    ("LpPool", {"p": 3}),
]


def check_both_layouts(op, shape, **attributes):
    x = random(*shape)
    check_node(op, [x], atol=1e-5, **attributes)
    channels = shape[1]
    model = make_model(
        [node("Conv", "x w", "c", group=channels), node(op, "c", "y", **attributes)],
        {"x": x},
        "y",
        {"w": random(channels, *[1] * (len(shape) - 1))},
    )
    session = check_model(model, {"x": x}, atol=1e-5)
    ops = {entry.op for entry in session.placement()}
    assert ops & {"ferrule.Pooling", "ferrule.ConvolutionChain"}


@pytest.mark.parametrize(("op", "settings"), KINDS)
@pytest.mark.parametrize(("shape", "window"), WINDOWS.values(), ids=WINDOWS)
def test_pooling_agrees_with_onnxruntime(op, settings, shape, window):
    check_both_layouts(op, shape, **window, **settings)


@pytest.mark.parametrize("op", ["GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"])
@pytest.mark.parametrize("shape", [(2, 3, 9), (2, 67, 5, 4), (1, 2, 3, 2, 4)])
def test_global_pooling_agrees_with_onnxruntime(op, shape):
    check_both_layouts(op, shape)


def test_four_spatial_axes():
    x = random(1, 2, 2, 4, 2, 4)
    expected = x.reshape(1, 2, 1, 2, 2, 2, 1, 2, 2, 2).max(axis=(3, 5, 7, 9))
    check_node("MaxPool", [x], kernel_shape=[2] * 4, strides=[2] * 4, expected=expected)


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("window", ["1d", "2d", "3d", "dilated"])
def test_max_pool_gives_indices(window, order):
    shape, attributes = WINDOWS[window]
    check_node("MaxPool", [random(*shape)], outputs=2, storage_order=order, **attributes)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.float16, np.float64])
def test_max_pool_of_other_types(dtype):
    check_node("MaxPool", [random(1, 2, 5, 5, dtype=dtype)], kernel_shape=[2, 2], pads=[1] * 4)


def test_an_average_never_counts_what_lies_past_the_padding():
    attributes = {"kernel_shape": [2], "strides": [2], "ceil_mode": 1, "count_include_pad": 1}
    x = [[[1.0, 2, 3, 4, 5]]]
    check_node("AveragePool", [x], opset=19, expected=[[[1.5, 3.5, 5]]], **attributes)


def test_no_window_starts_past_the_input():
    attributes = {"kernel_shape": [1, 1], "strides": [2, 2], "ceil_mode": 1}
    check_node("MaxPool", [[[[[1.0, 2], [3, 4]]]]], opset=22, expected=[[[[1.0]]]], **attributes)


def test_the_first_opset_has_a_real_exponent():
    expected = np.float32([[[(1 + 4**1.5) ** (1 / 1.5)]]])
    check_node("GlobalLpPool", [[[[1.0, -4]]]], opset=1, p=1.5, expected=expected)


def test_a_huge_window_costs_no_more_than_its_input():
    size = 2**31 - 1
    attributes = {"kernel_shape": [size] * 3, "pads": [size - 2] * 3 + [0] * 3}
    x = random(1, 1, 2, 2, 2)
    check_node("MaxPool", [x], expected=x.max(keepdims=True), **attributes)


def test_an_empty_batch_stays_empty():
    check_node("MaxPool", [random(0, 2, 4)], kernel_shape=[2], expected=random(0, 2, 3))


def test_max_unpool_puts_maxima_back():
    inputs = [[[[5.0, 7]]], [[[1, 2]]]]
    attributes = {"kernel_shape": [2], "strides": [2]}
    check_node("MaxUnpool", inputs, expected=[[[0.0, 5, 7, 0]]], **attributes)
    check_node("MaxUnpool", [*inputs, [1, 1, 5]], expected=[[[0.0, 5, 7, 0, 0]]], **attributes)


@pytest.mark.parametrize("index", [-1, 4])
def test_max_unpool_checks_its_indices(index):
    with pytest.raises(ferrule.InputError, match="outside the output"):
        run_node("MaxUnpool", [[[[5.0, 7]]], [[[0, index]]]], kernel_shape=[2], strides=[2])


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        ("MaxPool", {}, "kernel_shape"),
        ("MaxPool", {"kernel_shape": [2]}, "kernel_shape has 1 values"),
        ("AveragePool", {"kernel_shape": [0, 2]}, "kernel_shape holds 0"),
        ("LpPool", {"kernel_shape": [2, 2], "p": 0}, "p is 0"),
    ],
)
def test_a_malformed_pool_is_refused(op, attributes, message):
    with pytest.raises(ferrule.ModelError, match=message):
        run_node(op, [random(1, 1, 4, 4)], **attributes)
