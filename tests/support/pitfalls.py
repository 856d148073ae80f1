"""Small graphs on which other runtimes went wrong, each with its right answer.

Every operand is tried both as an input and as a constant, on any device.
"""

from dataclasses import dataclass, field

import numpy as np

from tests.support.checks import check_model
from tests.support.graphs import as_array, make_model, node


@dataclass
class Pitfall:
    nodes: list
    operands: dict
    expected: dict
    opset: int = 18
    tolerance: dict = field(default_factory=dict)

    def check(self, **options):
        operands = {name: as_array(value) for name, value in self.operands.items()}
        expected = tuple(as_array(value) for value in self.expected.values())
        for input_count in dict.fromkeys([len(operands), 1, 0]):
            feeds = dict(list(operands.items())[:input_count])
            constants = dict(list(operands.items())[input_count:])
            model = make_model(self.nodes, feeds, list(self.expected), constants, opset=self.opset)
            check_model(model, feeds, expected, **self.tolerance, **options)


def floats(values, *shape, dtype=np.float32):
    array = np.array(values, dtype)
    return array.reshape(shape) if shape else array


def one_node(op, operands, expected, opset=18, tolerance=None, **attributes):
    """An operand of None is left out."""
    names = ["" if value is None else f"x{index}" for index, value in enumerate(operands)]
    given = {name: value for name, value in zip(names, operands, strict=True) if name}
    nodes = [node(op, names, "y", **attributes)]
    return Pitfall(nodes, given, {"y": expected}, opset, tolerance or {})


NEGATIVE_SQUARE = floats([-1, -2, -3, -4], 1, 1, 2, 2)
CONVOLUTION_PLUS_ITS_RELU = [
    node("Conv", "x w", "p"),
    node("Relu", "p", "r"),
    node("Add", "p r", "y"),
]
MINUS_TEN = floats([-10], 1, 1, 1, 1)
ALTERNATING = np.tile([1, -1], 1024).reshape(1, 2048)
GELU_INPUT, GELU_OUTPUT = [-1500, -14, 1, 100], [0, 0, 0.8412, 100]

REWRITES = {
    "a_pads_zeros_are_data_to_max_pool": Pitfall(
        [
            node("Pad", "x pads", "padded"),
            node("MaxPool", "padded", "y", kernel_shape=[2, 2], strides=[2, 2]),
        ],
        {"x": NEGATIVE_SQUARE, "pads": [0, 0, 1, 1, 0, 0, 1, 1]},
        {"y": floats([0, 0, 0, 0], 1, 1, 2, 2)},
    ),
    "an_identity_transpose_transposes_nothing": Pitfall(
        [
            node("Transpose", "x", "t", perm=[0, 1]),
            node("MatMul", "t w", "product"),
            node("Add", "product b", "y"),
        ],
        {"x": floats([[1, 2], [3, 4]]), "w": floats(np.eye(2)), "b": floats([10, 20])},
        {"y": floats([[11, 22], [13, 24]])},
    ),
    "a_cast_through_an_integer_truncates": Pitfall(
        [node("Cast", "x", "whole", to=6), node("Cast", "whole", "y", to=9)],
        {"x": floats([-0.2, 0, 0.2])},
        {"y": np.zeros(3, bool)},
    ),
    "a_factor_that_enlarges_is_no_norms_scale": Pitfall(
        [
            node("Pow", "x two", "square"),
            node("ReduceMean", "square axes", "mean"),
            node("Add", "mean epsilon", "sum"),
            node("Sqrt", "sum", "root"),
            node("Div", "x root", "normal"),
            node("Mul", "normal scale", "y"),
        ],
        {"x": floats([[3]]), "two": 2.0, "axes": [-1], "epsilon": 1e-5, "scale": floats([2, 5])},
        {"y": floats([[2, 5]])},
    ),
    "a_convolution_is_also_read_before_its_relu": Pitfall(
        CONVOLUTION_PLUS_ITS_RELU,
        {"x": NEGATIVE_SQUARE, "w": np.ones_like(NEGATIVE_SQUARE)},
        {"y": MINUS_TEN},
    ),
    "a_convolution_is_also_an_output": Pitfall(
        CONVOLUTION_PLUS_ITS_RELU,
        {"x": NEGATIVE_SQUARE, "w": np.ones_like(NEGATIVE_SQUARE)},
        {"y": MINUS_TEN, "p": MINUS_TEN},
    ),
}

CORNERS = {
    "average_pool_counts_nothing_past_its_padding": one_node(
        "AveragePool",
        [floats([1, 2, 3, 4, 5], 1, 1, 5)],
        floats([1.5, 3.5, 5], 1, 1, 3),
        opset=19,
        kernel_shape=[2],
        strides=[2],
        ceil_mode=1,
        count_include_pad=1,
    ),
    "max_pool_has_no_window_without_input": one_node(
        "MaxPool",
        [floats([1, 2, 3, 4], 1, 1, 2, 2)],
        floats([1], 1, 1, 1, 1),
        opset=22,
        kernel_shape=[1, 1],
        strides=[2, 2],
        ceil_mode=1,
    ),
    "same_upper_deconvolution_cuts_the_end": one_node(
        "ConvTranspose",
        [floats([1, 2, 3], 1, 1, 3), floats([1, 10, 100], 1, 1, 3)],
        floats([1, 10, 102, 20, 203, 30], 1, 1, 6),
        strides=[2],
        auto_pad="SAME_UPPER",
    ),
    "linear_resize_spreads_a_single_value": one_node(
        "Resize",
        [floats([1], 1, 1, 1, 1), None, None, [1, 2, 2, 1]],
        floats([1, 1, 1, 1], 1, 2, 2, 1),
        mode="linear",
    ),
    "nearest_resize_floors_half_pixels": one_node(
        "Resize",
        [floats([10, 20, 30, 40]), None, floats([2])],
        floats([10, 10, 10, 20, 20, 30, 30, 40]),
        coordinate_transformation_mode="half_pixel",
        nearest_mode="floor",
    ),
    "a_negative_pad_crops": one_node(
        "Pad", [floats([1, 2, 3, 4]), [-1, 2], 9.0], floats([2, 3, 4, 9, 9])
    ),
    "a_backward_slice_excludes_its_end": one_node(
        "Slice", [floats(range(10)), [9], [0], [0], [-3]], floats([9, 6, 3])
    ),
    "a_product_over_nothing_is_zero": one_node(
        "MatMul", [floats([], 16, 0), floats([], 0, 16)], floats(np.zeros((16, 16)))
    ),
    "integer_division_truncates": one_node(
        "Div", [[8, -8, 7, -7], [-3, 3, -2, 2]], [-2, -2, -3, -3]
    ),
    "int64_is_never_narrowed": one_node("Mod", [[1234567890, 2**53 + 1], 13], [10, 7]),
    "integer_products_do_not_saturate": one_node(
        "MatMulInteger",
        [np.full((1, 64), 255, np.uint8), np.full((64, 1), 127, np.int8)],
        np.array([[2072640]], np.int32),
    ),
    "old_softmax_spans_the_later_axes": one_node(
        "Softmax", [floats([0] * 6, 1, 2, 3)], floats([1 / 6] * 6, 1, 2, 3), opset=11, axis=1
    ),
    "new_softmax_spans_one_axis": one_node(
        "Softmax", [floats([0] * 6, 1, 2, 3)], floats([1 / 2] * 6, 1, 2, 3), opset=13, axis=1
    ),
    "half_layer_norm_does_not_overflow": one_node(
        "LayerNormalization",
        [(300 * ALTERNATING).astype(np.float16), np.ones(2048, np.float16)],
        ALTERNATING.astype(np.float16),
    ),
    **{
        f"tanh_gelu_is_finite_in_{np.dtype(dtype).name}": one_node(
            "Gelu",
            [floats(GELU_INPUT, dtype=dtype)],
            floats(GELU_OUTPUT, dtype=dtype),
            opset=20,
            tolerance={"rtol": 1e-3, "atol": 1e-4},
            approximate="tanh",
        )
        for dtype in (np.float32, np.float16)
    },
    "a_fully_masked_attention_row_is_zero": one_node(
        "Attention",
        [
            floats([0] * 4, 1, 1, 2, 2),
            floats([0] * 4, 1, 1, 2, 2),
            floats([1, 2, 3, 4], 1, 1, 2, 2),
            np.array([[False, False], [True, True]]),
        ],
        floats([0, 0, 2, 3], 1, 1, 2, 2),
        opset=23,
    ),
}

PITFALLS = REWRITES | CORNERS
