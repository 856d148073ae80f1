"""Conv and ConvTranspose: the plain kernels (rewrites off) and oneDNN (on, constant weights)."""

import numpy as np
import pytest

import ferrule
from tests.support import check_model, check_node, make_model, node, random, run_node

CONVOLUTIONS = {
    "1d": ((2, 3, 70), (5, 3, 4), {"pads": [2, 1], "strides": [2]}),
    "2d": ((2, 5, 9, 11), (19, 5, 3, 2), {"pads": [1, 0, 2, 1], "strides": [1, 2]}),
    "3d": ((1, 2, 5, 6, 7), (3, 2, 2, 3, 2), {"pads": [1, 0, 1, 0, 1, 1]}),
    "4d": ((1, 2, 3, 4, 3, 4), (3, 2, 2, 2, 1, 3), {"strides": [1, 2, 1, 1]}),
    "pointwise": ((1, 150, 7, 7), (33, 150, 1, 1), {}),
    "strided pointwise": ((1, 8, 7, 8), (8, 8, 1, 1), {"strides": [2, 2]}),
    "grouped": ((2, 6, 8, 8), (9, 2, 3, 3), {"group": 3}),
    "depthwise": ((1, 21, 9, 9), (21, 1, 3, 3), {"group": 21, "pads": [1] * 4}),
    "depth multiplier": ((1, 4, 6, 6), (8, 1, 3, 3), {"group": 4}),
    "dilated": ((1, 3, 12, 12), (4, 3, 3, 3), {"dilations": [2, 3], "pads": [2, 3, 2, 3]}),
    "same upper": ((1, 2, 7, 8), (2, 2, 2, 3), {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    "same lower": ((1, 2, 7, 8), (2, 2, 2, 3), {"auto_pad": "SAME_LOWER", "strides": [2, 2]}),
    "valid": ((1, 2, 7, 8), (2, 2, 3, 3), {"auto_pad": "VALID", "kernel_shape": [3, 3]}),
    "pads wider than the kernel": ((1, 2, 3, 3), (17, 2, 2, 2), {"pads": [4, 3, 3, 5]}),
    "kernel wider than the input": ((1, 16, 2, 2), (16, 16, 5, 5), {"pads": [2] * 4}),
    "empty batch": ((0, 2, 5, 5), (3, 2, 3, 3), {}),
}

DECONVOLUTIONS = {
    "1d": ((2, 4, 30), (4, 3, 16), {"strides": [8], "pads": [4, 4]}),
    "2d": ((2, 5, 4, 6), (5, 17, 3, 2), {"strides": [2, 3], "pads": [1, 0, 0, 1]}),
    "3d": ((1, 2, 3, 4, 3), (2, 3, 2, 3, 2), {"strides": [2, 1, 2]}),
    "grouped": ((1, 6, 4, 4), (6, 2, 3, 3), {"group": 3, "strides": [2, 2]}),
    "depthwise": ((1, 8, 9), (8, 1, 3), {"group": 8, "strides": [2], "output_padding": [1]}),
    "inverse stft": ((1, 5, 70), (5, 1, 1024), {"strides": [256]}),
    "many channels": ((1, 3, 3, 70), (3, 31, 3, 3), {"strides": [2, 2], "dilations": [1, 3]}),
    "dilated": ((1, 2, 4, 4), (2, 2, 3, 3), {"dilations": [2, 3], "strides": [1, 2]}),
    "gaps": ((1, 2, 3, 3), (2, 2, 1, 2), {"strides": [3, 3], "output_padding": [2, 1]}),
    "output shape": ((1, 1, 3, 3), (1, 2, 3, 3), {"strides": [3, 2], "output_shape": [10, 8]}),
    "cropped": ((1, 1, 4, 4), (1, 2, 3, 3), {"strides": [2, 2], "output_shape": [8, 6]}),
    "same upper": ((1, 2, 3, 4), (2, 2, 3, 4), {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    "same lower": ((1, 2, 3, 4), (2, 2, 3, 4), {"auto_pad": "SAME_LOWER", "strides": [2, 2]}),
}


@pytest.mark.parametrize(("x", "w", "attributes"), CONVOLUTIONS.values(), ids=CONVOLUTIONS)
def test_conv_agrees_with_onnxruntime(x, w, attributes):
    check_node("Conv", [random(*x), random(*w), random(w[0])], atol=2e-5, **attributes)


@pytest.mark.parametrize(("x", "w", "attributes"), DECONVOLUTIONS.values(), ids=DECONVOLUTIONS)
def test_conv_transpose_agrees_with_onnxruntime(x, w, attributes):
    bias = random(w[1] * attributes.get("group", 1))
    check_node("ConvTranspose", [random(*x), random(*w), bias], atol=2e-5, **attributes)


def test_same_upper_crops_the_end_of_a_transposed_convolution():
    inputs = [[[[1.0, 2, 3]]], [[[1.0, 10, 100]]]]
    expected = [[[1.0, 10, 102, 20, 203, 30]]]
    check_node("ConvTranspose", inputs, strides=[2], auto_pad="SAME_UPPER", expected=expected)


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_other_float_types(op, dtype):
    inputs = [random(1, 2, 5, 5, dtype=dtype), random(2, 2, 3, 3, dtype=dtype)]
    check_node(op, inputs, reference="onnx", atol=5e-3 if dtype == np.float16 else 1e-12)


def test_no_input_channels_give_the_bias():
    expected = np.broadcast_to(np.float32([1, 2])[:, None], (1, 2, 3)).copy()
    check_node("Conv", [random(1, 0, 4), random(2, 0, 2), [1.0, 2]], expected=expected)


def test_one_session_follows_changing_image_sizes():
    model = make_model(
        [node("Conv", "x w", "y", pads=[1] * 4, strides=[2, 2])],
        {"x": (np.float32, ["n", 8, "h", "w"])},
        "y",
        {"w": random(24, 8, 3, 3)},
    )
    session = ferrule.Session(model.SerializeToString())
    for shape in [(1, 8, 1, 1), (3, 8, 40, 33), (1, 8, 7, 64)]:
        feeds = {"x": random(*shape)}
        check_model(model, feeds, session.run(feeds)["y"], atol=2e-5)
        check_model(model, feeds, atol=2e-5)


@pytest.mark.parametrize(
    ("x", "w", "attributes", "message"),
    [
        ((1, 3, 5, 5), (2, 4, 3, 3), {}, "channels"),
        ((1, 4, 5, 5), (3, 2, 3, 3), {"group": 2}, "channels"),
        ((1, 3, 5, 5), (2, 3, 3), {}, "same rank"),
        ((1, 3, 5, 5), (2, 3, 3, 3), {"group": 0}, "group is 0"),
        ((1, 3, 5, 5), (2, 3, 3, 3), {"strides": [0, 1]}, "strides holds 0"),
        ((1, 3, 5, 5), (2, 3, 3, 3), {"dilations": [2**62, 1]}, "dilations holds"),
        ((1, 3, 5, 5), (2, 3, 3, 3), {"pads": [1, 1]}, "pads has 2 values"),
        ((1, 3, 5, 5), (2, 3, 3, 3), {"pads": [-1, 0, 0, 0]}, "pads holds -1"),
        ((1, 3, 5, 5), (2, 3, 3, 3), {"kernel_shape": [2, 2]}, "kernel_shape"),
        ((1, 3, 5, 5), (2, 3, 3, 3), {"auto_pad": "SAME"}, "SAME_UPPER"),
        ((1, 3, 2, 5), (2, 3, 3, 3), {}, "does not fit"),
        ((1, 3, 5, 5), (2, 3, 0, 3), {}, "kernel has size 0"),
    ],
)
def test_a_malformed_conv_is_refused(x, w, attributes, message):
    with pytest.raises(ferrule.ModelError, match=message):
        run_node("Conv", [random(*x), random(*w)], **attributes)


@pytest.mark.parametrize(
    ("rest", "attributes", "message"),
    [
        ([(3,)], {}, "bias"),
        ([(2,), (1, 3, 3, 1)], {}, "residual"),
        ([], {"activation": "Exp"}, "unknown activation"),
    ],
)
def test_a_malformed_fused_convolution_is_refused(rest, attributes, message):
    inputs = [random(*shape) for shape in [(1, 5, 5, 3), (2, 3, 3, 3), *rest]]
    with pytest.raises(ferrule.ModelError, match=message):
        run_node("Convolution", inputs, domain="ferrule", **attributes)
