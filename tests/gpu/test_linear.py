"""Products, convolutions and attention on each GPU path, against ONNX Runtime."""

import numpy as np
import pytest

import ferrule
from benchmarks.models.agreement import largest_error
from tests.support import make_model, node, random
from tests.support.checks import run_reference
from tests.support.gpu import PRODUCT_LIMITS, quick_on
from tests.support.graphs import node_model


def check(path, model, feeds, *, reference="onnxruntime", optimize=True):
    """Returns the kernels that ran."""
    wanted = run_reference(model, feeds, reference)
    session = ferrule.Session(model.SerializeToString(), fallback=False, optimize=optimize, **path)
    for actual, expected in zip(session.run(feeds).values(), wanted, strict=True):
        assert actual.shape == expected.shape
        if expected.size:
            assert largest_error(actual, expected) <= PRODUCT_LIMITS[path["precision"]]
    return {entry.kernel for entry in session.placement()}


def check_both_ways(path, op, inputs, **attributes):
    """With constant weights and rewrites, and with neither."""
    check(path, *node_model(op, inputs, constants=range(1, len(inputs)), **attributes))
    check(path, *node_model(op, inputs, **attributes), optimize=False)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((67, 40), (40, 132)),
        ((33, 37), (37, 35)),
        ((5, 4100), (4100, 6)),
        ((1, 700), (700, 10)),
        ((3, 50), (50, 36)),
        ((9,), (9,)),
        ((2, 3, 7, 16), (16, 12)),
        ((2, 1, 3, 7, 10), (4, 1, 10, 5)),
        ((6, 8), (3, 8, 4)),
        ((16, 0), (0, 16)),
    ],
)
def test_matrices_of_any_shape_multiply(path, a, b):
    check_both_ways(path, "MatMul", [random(*a), random(*b)])


@pytest.mark.parametrize("term", [(), (12,), (9, 1), (9, 12)])
def test_gemm_transposes_scales_and_broadcasts(path, term):
    inputs = [random(20, 9), random(12, 20), random(*term)]
    check_both_ways(path, "Gemm", inputs, transA=1, transB=1, alpha=0.5, beta=-2.0)


@pytest.mark.parametrize(("rows", "depth", "columns"), [(70, 24, 36), (6, 4100, 7), (1, 64, 8)])
def test_a_product_takes_its_bias_residual_and_activation(path, rows, depth, columns):
    feeds = {"x": random(rows, depth), "skip": random(rows, columns)}
    nodes = [
        node("MatMul", "x w", "product"),
        node("Add", "product bias", "biased"),
        node("Add", "biased skip", "sum"),
        node("LeakyRelu", "sum", "y", alpha=0.2),
    ]
    weights = {"w": random(depth, columns), "bias": random(columns)}
    assert len(check(path, make_model(nodes, feeds, "y", weights), feeds)) == 1


@pytest.mark.parametrize(
    ("x", "weights", "attributes"),
    [
        ((2, 16, 9, 7), (24, 16, 1, 1), {}),
        ((1, 3, 17, 15), (10, 3, 7, 5), {"strides": [2, 3], "pads": [3, 1, 2, 0]}),
        ((2, 8, 9, 9), (36, 8, 3, 3), {"dilations": [2, 1], "auto_pad": "NOTSET"}),
        ((1, 264, 3, 3), (8, 264, 3, 3), {"pads": [1, 1, 1, 1]}),
        ((2, 6, 8, 5), (9, 2, 3, 2), {"group": 3, "auto_pad": "SAME_LOWER"}),
        ((1, 16, 4, 4), (8, 8, 1, 1), {"group": 2}),
        ((2, 12, 9, 8), (12, 1, 3, 3), {"group": 12, "pads": [1, 1, 1, 1], "strides": [2, 1]}),
        ((1, 5, 19), (5, 1, 4), {"group": 5, "dilations": [3], "pads": [2, 5]}),
        ((1, 3, 6, 6), (6, 1, 3, 3), {"group": 3}),
        ((2, 5, 31), (7, 5, 3), {"pads": [4, 0], "strides": [2]}),
        ((2, 4, 5, 6, 4), (8, 4, 3, 2, 3), {"pads": [1, 0, 1, 1, 1, 0], "strides": [2, 1, 1]}),
    ],
)
def test_convolutions_of_every_kind(path, x, weights, attributes):
    check_both_ways(path, "Conv", [random(*x), random(*weights), random(weights[0])], **attributes)


@pytest.mark.parametrize(
    ("x", "weights", "attributes"),
    [
        ((2, 8, 5, 4), (8, 4, 4, 4), {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
        ((1, 6, 7), (6, 3, 5), {"group": 2, "strides": [3], "output_padding": [2]}),
        ((1, 3, 2, 3, 4), (3, 2, 2, 3, 2), {"dilations": [2, 1, 3], "strides": [1, 2, 1]}),
    ],
)
def test_deconvolutions_of_every_kind(path, x, weights, attributes):
    bias = random(weights[1] * attributes.get("group", 1))
    check_both_ways(path, "ConvTranspose", [random(*x), random(*weights), bias], **attributes)


def check_attention(path, inputs, outputs=1, opset=24, **attributes):
    model, feeds = node_model("Attention", inputs, outputs, opset=opset, **attributes)
    assert len(check(path, model, feeds, reference="onnx")) == 1


@pytest.mark.parametrize("attributes", [{}, {"is_causal": 1}, {"softcap": 1.5, "scale": 0.7}])
@quick_on("vulkan-fp32")
def test_attention_over_several_blocks_with_shared_heads(path, attributes):
    inputs = [random(2, 137, 4 * 16), random(2, 150, 2 * 16), random(2, 150, 2 * 24)]
    check_attention(path, inputs, q_num_heads=4, kv_num_heads=2, **attributes)


@pytest.mark.parametrize(("depth", "width"), [(5, 7), (260, 140)])
@quick_on("vulkan-fp32")
def test_attention_with_heads_of_any_size(path, depth, width):
    check_attention(path, [random(1, 2, 3, depth), random(1, 2, 9, depth), random(1, 2, 9, width)])


@pytest.mark.parametrize("shape", [(9, 70), (2, 1, 1, 70), (2, 3, 9, 66)])
@quick_on("vulkan-fp32")
def test_attention_masks_broadcast_and_may_stop_short(path, shape):
    operands = [random(2, 3, 9, 16), random(2, 3, 70, 16), random(2, 3, 70, 16)]
    check_attention(path, [*operands, random(*shape)])
    check_attention(path, [*operands, random(*shape) > 0])


@quick_on("vulkan-fp32")
def test_a_query_that_sees_no_key_gets_zeros(path):
    mask = np.array([[False] * 3, [True] * 3])
    check_attention(path, [random(1, 1, 2, 16), random(1, 1, 3, 16), random(1, 1, 3, 16), mask])


def test_attention_extends_its_cache(path):
    fresh = [random(2, 4, 3, 16), random(2, 2, 3, 16), random(2, 2, 3, 10)]
    past = [random(2, 2, 130, 16), random(2, 2, 130, 10)]
    check_attention(path, [*fresh, None, *past], outputs=3, is_causal=1)


@quick_on("vulkan-fp32")
def test_attention_stops_at_each_length_of_a_padded_cache(path):
    operands = [random(2, 2, 3, 16), random(2, 2, 140, 16), random(2, 2, 140, 16)]
    check_attention(path, [*operands, None, None, None, np.array([135, 4])], is_causal=1)


@quick_on("vulkan-fp32")
def test_attention_keeps_to_its_window(path):
    operands = [random(1, 1, 200, 16) for _ in range(3)]
    check_attention(path, operands, opset=25, left_window_size=20, right_window_size=3)


def spelled_out_attention():
    """As PyTorch exports it, on operands that are [batch, tokens, heads, size]."""
    return [
        node("Transpose", "q", "queries", perm=[0, 2, 1, 3]),
        node("Transpose", "k", "keys", perm=[0, 2, 3, 1]),
        node("Transpose", "v", "values", perm=[0, 2, 1, 3]),
        node("MatMul", "queries keys", "products"),
        node("Where", "keep products fill", "kept"),
        node("Add", "kept bias", "scores"),
        node("Softmax", "scores", "weights"),
        node("MatMul", "weights values", "answers"),
        node("Transpose", "answers", "y", perm=[0, 2, 1, 3]),
    ]


@pytest.mark.parametrize("key_batch", [2, 1])
@quick_on("vulkan-fp32")
def test_fused_attention_fills_biases_and_broadcasts(path, key_batch):
    feeds = {
        "q": random(2, 9, 3, 12) / 3,
        "k": random(key_batch, 70, 3, 12),
        "v": random(key_batch, 70, 1, 8),
        "keep": random(9, 70) > 0,
        "bias": random(2, 1, 1, 70),
    }
    model = make_model(spelled_out_attention(), feeds, "y", {"fill": np.float32(-1.5)})
    assert len(check(path, model, feeds)) == 1


@quick_on("vulkan-fp32")
def test_tuning_gives_the_same_answer_and_is_kept(path, tmp_path):
    model, feeds = node_model("MatMul", [random(9, 600), random(600, 12)], constants=[1])
    check(path | {"tune": True, "cache_dir": tmp_path}, model, feeds)
    kept = {file: file.stat().st_mtime_ns for file in tmp_path.iterdir()}
    assert kept
    check(path | {"tune": True, "cache_dir": tmp_path}, model, feeds)
    assert kept == {file: file.stat().st_mtime_ns for file in tmp_path.iterdir()}
