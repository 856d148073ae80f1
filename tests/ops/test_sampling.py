"""Detection and sampling operators, and Det."""

import numpy as np
import pytest

import ferrule
from tests.support import check_node, random, run_node


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize(
    "limits", [[], [[0]], [[5]], [[2**62], [0.3]], [[20], [0.5], [0.6]], [9, 1.0, 0.0]]
)
def test_non_max_suppression(centred, limits):
    boxes, scores = random(2, 60, 4, low=0, high=1), np.round(random(2, 3, 60, low=0), 1)
    reference = "onnx" if limits[:1] == [[2**62]] else "onnxruntime"
    inputs = [boxes, scores, *limits]
    check_node("NonMaxSuppression", inputs, center_point_box=centred, reference=reference)


def test_non_max_suppression_of_no_boxes():
    inputs = [random(1, 0, 4), random(1, 2, 0), [3]]
    check_node("NonMaxSuppression", inputs, expected=np.zeros((0, 3), np.int64))


REGIONS = np.array([[1, 2, 13, 9], [-30, -4, 5, 60], [3, 3, 3.2, 3], [40, 40, 50, 50]], np.float32)


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 2, 9])
@pytest.mark.parametrize("opset", [10, 16])
def test_roi_align(mode, ratio, opset):
    inputs = [random(2, 9, 6, 8), REGIONS, [1, 0, 0, 1]]
    sizes = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    check_node("RoiAlign", inputs, opset=opset, mode=mode, sampling_ratio=ratio, **sizes)


def test_roi_align_visits_only_the_samples_inside_the_image():
    inputs = [np.ones((1, 1, 4, 4), np.float32), [[-(2.0**20), -(2.0**20), 2.0**20, 2.0**20]], [0]]
    check_node("RoiAlign", inputs, expected=[[[[36 / 2.0**42]]]], atol=0)


def test_max_roi_pool():
    regions = np.column_stack([[1, 0, 0, 1], REGIONS]).astype(np.float32)
    check_node("MaxRoiPool", [random(2, 2, 6, 8), regions], pooled_shape=[2, 3], spatial_scale=0.5)


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("aligned", [0, 1])
def test_grid_sample(mode, padding, aligned):
    attributes = {"mode": mode, "padding_mode": padding, "align_corners": aligned, "atol": 1e-4}
    grid = random(2, 20, 17, 2, low=-3, high=3)
    check_node("GridSample", [random(2, 11, 4, 5), grid], **attributes)
    if mode != "cubic":
        check_node("GridSample", [random(1, 2, 3, 4, 5), random(1, 2, 3, 4, 3)], **attributes)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_the_first_grid_sample_has_other_names_for_modes(mode):
    check_node("GridSample", [random(1, 2, 4, 5), random(1, 3, 3, 2)], opset=16, mode=mode)


@pytest.mark.parametrize("values", [["a", "b", ""], [2**62 + 1, 5, 0]])
def test_nearest_sampling_copies_any_type(values):
    inputs = [[[values[:2]]], [[[0.5], [-0.5], [9.0]]]]
    check_node("GridSample", inputs, mode="nearest", expected=[[[values[i] for i in (1, 0, 2)]]])


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
def test_a_grid_point_that_is_not_finite_is_outside(mode):
    grid = [[[[np.nan, 0.0], [0.0, np.inf], [-3e38, 3e38]]]]
    check_node("GridSample", [random(1, 1, 3, 3), grid], mode=mode, expected=[[[[0.0] * 3]]])


@pytest.mark.parametrize("size", [[2, 1, 3, 4], [2, 3, 2, 5, 3]])
@pytest.mark.parametrize("aligned", [0, 1])
def test_affine_grid(size, aligned):
    check_node("AffineGrid", [random(2, len(size) - 2, len(size) - 1), size], align_corners=aligned)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("extras", [False, True])
def test_deformable_convolution(dtype, extras):
    shapes = [(2, 4, 7, 6), (6, 2, 3, 2), (2, 24, 4, 5), (6,), (2, 12, 4, 5)][: 5 if extras else 3]
    window = {"strides": [2, 1], "pads": [1, 0, 1, 1], "dilations": [1, 2]}
    inputs = [random(*shape, dtype=dtype) for shape in shapes]
    check_node("DeformConv", inputs, group=2, offset_group=2, **window)


def test_deformable_convolution_without_offsets_is_a_convolution_of_any_rank():
    x, w = random(1, 2, 4, 4, 3), random(3, 2, 2, 2, 2)
    windows = np.lib.stride_tricks.sliding_window_view(x, (2, 2, 2), axis=(2, 3, 4))
    expected = np.einsum("ncxyzijk,mcijk->nmxyz", windows, w)
    check_node("DeformConv", [x, w, np.zeros((1, 24, 3, 3, 2), np.float32)], expected=expected)


@pytest.mark.parametrize(
    ("image", "block", "positions", "attributes"),
    [
        ([7], [3], 3, {"strides": [2]}),
        ([5, 6], [2, 3], 15, {"pads": [1, 2, 0, 2], "strides": [1, 2], "dilations": [1, 2]}),
        ([3, 4, 5], [2, 2, 2], 24, {}),
    ],
)
def test_col2im(image, block, positions, attributes):
    inputs = [random(2, 2 * np.prod(block), positions), image, block]
    check_node("Col2Im", inputs, **attributes)


def test_col2im_adds_integers_exactly():
    columns = np.full((1, 2, 2), 2**60 + 1)
    check_node("Col2Im", [columns, [3], [2]], expected=np.array([[[1, 2, 1]]]) * (2**60 + 1))


@pytest.mark.parametrize("shape", [(1, 1), (3, 2, 5, 5), (0, 2, 2), (2, 0, 0)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_determinant(shape, dtype):
    x = random(*shape, dtype=dtype)
    check_node("Det", [x], expected=np.asarray(np.linalg.det(x)))


def test_determinant_needs_pivots_and_may_be_zero():
    check_node("Det", [[[[0.0, 1], [1, 0]], [[0, 1], [0, 2]]]], expected=[-1.0, 0])


IMAGE = np.ones((1, 2, 4, 4), np.float32)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("NonMaxSuppression", [random(1, 3, 4), random(1, 1, 2)], {}, "scores"),
        ("NonMaxSuppression", [random(1, 3, 4), random(1, 1, 3), [1], [2.0]], {}, "iou_threshold"),
        ("RoiAlign", [IMAGE, REGIONS[:1], [1]], {}, "image 1, but the batch has 1"),
        ("RoiAlign", [IMAGE, [[0, 0, np.nan, 1]], [0]], {}, "corner"),
        ("RoiAlign", [IMAGE, REGIONS, [0]], {}, "batch_indices"),
        ("RoiAlign", [IMAGE, REGIONS[:1], [0]], {"output_height": 0}, "positive"),
        ("MaxRoiPool", [IMAGE, [[-1.0, 0, 0, 1, 1]]], {"pooled_shape": [1, 1]}, "image -1"),
        ("GridSample", [IMAGE, random(1, 2, 2, 3)], {}, "grid"),
        ("GridSample", [IMAGE, random(1, 2, 2, 2)], {"mode": "area"}, "cubic"),
        ("AffineGrid", [random(1, 2, 3), [2, 1, 3, 3]], {}, "theta"),
        ("AffineGrid", [random(1, 2, 3), [1, 1, -3, 3]], {}, "-3"),
        ("DeformConv", [IMAGE, random(1, 2, 2, 2), random(1, 8, 2, 2)], {}, "offset"),
        ("DeformConv", [IMAGE, IMAGE, random(1, 32, 1, 1)], {"offset_group": 3}, "offset_group"),
        ("Col2Im", [random(1, 4, 5), [3, 3], [2, 2]], {}, r"\[1,4,4\]"),
        ("Col2Im", [random(1, 4, 5), [2**40] * 2, [2, 2]], {}, "Col2Im"),
        ("Det", [random(2, 3)], {}, "square"),
    ],
)
def test_refuses(op, inputs, attributes, message):
    with pytest.raises(ferrule.Error, match=message):
        run_node(op, inputs, **attributes)
