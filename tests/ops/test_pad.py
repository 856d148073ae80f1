"""Pad and CenterCropPad."""

import numpy as np
import pytest

import ferrule
from tests.support import check_node, random, run_node

MODES = ["constant", "reflect", "edge", "wrap"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "pads",
    [[0] * 6, [1, 2, 3, 2, 0, 4], [0, 0, 2, 0, 0, 0], [2, 0, 0, 1, 0, 0], [0, -1, 1, 1, 2, -2]],
)
def test_pad_fills_every_margin_and_corner(mode, pads):
    check_node("Pad", [random(3, 4, 5), pads, 7.0], mode=mode, reference="onnx")


def test_a_negative_pad_crops():
    check_node("Pad", [[1, 2, 3, 4], [-1, 2], 9], expected=[2, 3, 4, 9, 9])
    check_node("Pad", [[1, 2], [-3, 3], 9], expected=[9, 9])


def test_wrap_goes_round_many_times():
    x = random(2, 3)
    check_node("Pad", [x, [5, 7, 0, 8]], mode="wrap", expected=np.pad(x, [(5, 0), (7, 8)], "wrap"))


def test_pad_takes_axes_in_any_order():
    check_node("Pad", [random(2, 3, 4), [1, 2, 0, 3], None, [-1, 0]])


def test_pad_takes_strings_scalars_and_empty_tensors():
    check_node("Pad", [["a"], [1, 1]], expected=["", "a", ""])
    check_node("Pad", [["a"], [0, 1], "b"], expected=["a", "b"])
    check_node("Pad", [random(0, 2), [1, 0, 0, 0], 3.0], expected=[[3.0, 3.0]])
    check_node("Pad", [2.0, np.zeros(0, np.int64)], expected=2.0)


def test_old_pads_are_attributes():
    x = random(2, 3)
    expected = np.pad(x, [(1, 0), (0, 2)], constant_values=1.5)
    check_node("Pad", [x], opset=7, pads=[1, 0, 0, 2], value=1.5, expected=expected)
    check_node("Pad", [x], opset=1, paddings=[1, 0, 0, 2], value=1.5, expected=expected)


@pytest.mark.parametrize(
    ("size", "pads", "mode"),
    [
        (3, [3, 0], "reflect"),
        (3, [2, -1], "reflect"),
        (0, [1, 0], "edge"),
        (3, [-3, 1], "wrap"),
        (3, [-2, -2], "constant"),
        (3, [2**63 - 1, 2**63 - 1], "constant"),
        (3, [1], "constant"),
        (3, [1, 1], "mirror"),
    ],
)
def test_impossible_padding_is_an_error(size, pads, mode):
    with pytest.raises(ferrule.Error, match="Pad"):
        run_node("Pad", [random(size), pads], mode=mode)


def test_center_crop_pad_leaves_the_odd_element_at_the_end():
    check_node("CenterCropPad", [random(7, 2, 4), [4, 5, 4]], reference="onnx")
    sizes = np.array([1, 8], np.int32)
    check_node("CenterCropPad", [random(7, 2, 4), sizes], axes=[-1, 0], reference="onnx")
