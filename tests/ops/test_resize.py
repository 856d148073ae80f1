"""Resize and Upsample."""

import numpy as np
import pytest

import ferrule
from tests.support import check_node, random, run_node

MAPPINGS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]


def test_one_element_is_stretched():
    ones = np.ones((1, 2, 2, 1), np.float32)
    check_node("Resize", [ones[:, :1, :1], None, None, [1, 2, 2, 1]], mode="linear", expected=ones)


def test_nearest_may_round_half_pixels_down():
    expected = [10.0, 10, 10, 20, 20, 30, 30, 40]
    inputs = [[10.0, 20, 30, 40], None, [2.0]]
    check_node("Resize", inputs, nearest_mode="floor", expected=expected)


@pytest.mark.parametrize("mapping", MAPPINGS)
@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_nearest_rounds_as_asked(mapping, rounding):
    arguments = {"coordinate_transformation_mode": mapping, "nearest_mode": rounding}
    check_node("Resize", [random(1, 2, 10, 7), None, [1, 1, 0.7, 2.0]], **arguments)
    check_node("Resize", [random(2, 6, 4, 3), None, None, [2, 15, 1, 3]], **arguments)


@pytest.mark.parametrize("mapping", MAPPINGS)
@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("extra", [{}, {"antialias": 1}, {"antialias": 1, "exclude_outside": 1}])
def test_filters_work_in_both_layouts(mapping, mode, extra):
    arguments = {"coordinate_transformation_mode": mapping, "mode": mode, "reference": "onnx"}
    check_node("Resize", [random(1, 2, 9, 5), None, [1, 1, 0.4, 1.5]], **arguments, **extra)
    check_node("Resize", [random(2, 4, 7, 5), None, None, [2, 9, 3, 5]], **arguments, **extra)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("scales", [[1, 1, 2.0, 2.0], [1, 2.0, 2.0, 1]])
def test_large_images_are_shared_by_threads(mode, scales):
    check_node("Resize", [random(2, 33, 35, 37), None, scales], mode=mode, options={"threads": 3})


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_a_crop_extrapolates_outside_the_input(mode):
    inputs = [random(2, 5, 6, 2), [-0.3, 0.25, 0.8, 1.4], None, [4, 7]]
    arguments = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    check_node("Resize", inputs, mode=mode, axes=[2, 1], reference="onnx", **arguments)


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
def test_the_aspect_ratio_can_be_kept(policy):
    inputs = [random(1, 2, 4, 6), None, None, [7, 5]]
    check_node("Resize", inputs, mode="linear", axes=[2, 3], keep_aspect_ratio_policy=policy)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32, np.float16, np.float64])
def test_other_types_are_rounded_once_and_saturate(dtype):
    x = (random(5, 4, dtype=bool) * (127 if dtype is np.int8 else 255)).astype(dtype)
    # Weights are found in float32, by the reference too, so a tie may round either way.
    atol = {np.float64: 1e-3, np.uint8: 1, np.int8: 1}.get(dtype)
    check_node("Resize", [x, None, None, [7, 11]], mode="cubic", reference="onnx", atol=atol)


def test_nearest_moves_strings_and_empty_tensors():
    check_node("Resize", [["a", "b"], None, [2.0]], expected=["a", "a", "b", "b"])
    check_node("Resize", [random(0, 3), None, [1.0, 2.0]], expected=random(0, 6))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_opsets_keep_their_meaning(mode):
    x = random(1, 2, 4, 5)
    check_node("Resize", [x, [1, 1, 0.6, 1.7]], mode=mode, opset=10)
    check_node("Resize", [x, [1, 1, 0.6, 0.6]], mode=mode, opset=10)
    check_node("Resize", [x, random(0), random(0), [1, 2, 6, 3]], mode=mode, opset=11)
    check_node("Upsample", [x, [1, 1, 2, 1.5]], mode=mode, opset=9)
    check_node("Upsample", [x], scales=[1.0, 1.0, 2.0, 3.0], mode=mode, opset=7)


def test_the_first_upsample_names_its_two_scales():
    x = random(1, 1, 2, 2)
    expected = x.repeat(2, 2).repeat(3, 3)
    check_node("Upsample", [x], height_scale=2.0, width_scale=3.0, opset=1, expected=expected)


@pytest.mark.parametrize(
    "inputs",
    [
        [random(2)],
        [random(2), None, [2.0], [4]],
        [random(2), None, [2.0, 2.0]],
        [random(2), None, [np.nan]],
        [random(2), None, [0.0]],
        [random(2), None, [1e30]],
        [random(2), None, None, [-1]],
        [random(0), None, None, [3]],
    ],
)
def test_impossible_sizes_are_errors(inputs):
    with pytest.raises(ferrule.Error, match="Resize"):
        run_node("Resize", inputs)
