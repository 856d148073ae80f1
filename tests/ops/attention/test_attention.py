import numpy as np
import pytest

import ferrule
from tests.support import check_model, check_node, make_graph, make_model, node, random, run_node


def check_attention(inputs, outputs=1, **arguments):
    check_node("Attention", inputs, outputs, opset=25, reference="onnx", **arguments)


def operands(key_heads=2, keys=5):
    return [random(2, 4, 3, 8), random(2, key_heads, keys, 8), random(2, key_heads, keys, 6)]


def test_a_row_that_sees_no_key_is_zero():
    zeros = np.zeros((1, 1, 2, 2), np.float32)
    inputs = [zeros, zeros, [[[[1.0, 2], [3, 4]]]], [[False, False], [True, True]]]
    check_node("Attention", inputs, opset=23, expected=[[[[0.0, 0], [2, 3]]]])


@pytest.mark.parametrize("key_heads", [1, 2, 4])
@pytest.mark.parametrize("stage", range(4))
def test_caches_masks_and_scores_together(key_heads, stage):
    past = [random(2, key_heads, 2, 8), random(2, key_heads, 2, 6)]
    attributes = {"is_causal": 1, "softcap": 1.5 if stage else 0.0, "qk_matmul_output_mode": stage}
    check_attention([*operands(key_heads), random(4, 3, 7), *past], 4, **attributes)


@pytest.mark.parametrize("shape", [(5,), (3, 5), (2, 1, 1, 5), (2, 4, 3, 3)])
def test_masks_broadcast_and_may_stop_short(shape):
    check_attention([*operands(), random(*shape)], scale=0.2)
    check_attention([*operands(), random(*shape, dtype=bool)])


@pytest.mark.parametrize(
    "attributes", [{}, {"is_causal": 1}, {"left_window_size": 1, "right_window_size": 1}]
)
def test_key_lengths_place_the_queries(attributes):
    check_attention([*operands(), None, None, None, [5, 2]], **attributes)


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_heads_may_lie_in_the_last_axis(dtype):
    inputs = [random(2, 3, 32, dtype=dtype), random(2, 5, 16, dtype=dtype)]
    tolerance = {"atol": 1e-2} if dtype == np.float16 else {}
    check_attention(
        [*inputs, random(2, 5, 12, dtype=dtype)], q_num_heads=4, kv_num_heads=2, **tolerance
    )


def test_no_keys_give_zeros():
    check_attention(operands(keys=0), is_causal=1, expected=np.zeros((2, 4, 3, 6), np.float32))


@pytest.mark.parametrize(
    ("inputs", "attributes", "message"),
    [
        (operands(key_heads=3), {}, "do not fit"),
        ([*operands(), random(3, 6)], {}, "the mask"),
        ([*operands(), None, random(2, 2, 1, 8)], {}, "given together"),
        ([*operands(), None, random(2, 2, 1, 7), random(2, 2, 1, 6)], {}, "past_key"),
        ([random(1, 2, 6)] * 3, {}, "q_num_heads"),
        ([random(1, 2, 6)] * 3, {"q_num_heads": 4, "kv_num_heads": 4}, "4 heads"),
        (operands(), {"qk_matmul_output_mode": 4}, "qk_matmul_output_mode"),
        (operands(), {"left_window_size": -2}, "left_window_size"),
        (operands(), {"softmax_precision": 7}, "softmax_precision"),
    ],
)
def test_bad_attention_is_refused(inputs, attributes, message):
    with pytest.raises(ferrule.ModelError, match=message):
        run_node("Attention", inputs, opset=25, **attributes)


def test_flex_attention_modifies_scores_with_outer_values():
    feeds = dict(zip(["q", "k", "v", "bias"], [*operands(), random(3, 5)], strict=True))
    scores = {"s": (np.float32, None)}
    bodies = {
        "score_mod": make_graph([node("Add", "s bias", "t")], scores, "t"),
        "prob_mod": make_graph([node("Add", "s s", "t")], scores, "t"),
    }
    flex = node("FlexAttention", "q k v", "y", domain="ai.onnx.preview", **bodies)
    key, value = (feeds[name].repeat(2, axis=1) for name in "kv")
    weights = np.exp(feeds["q"] @ key.swapaxes(2, 3) / np.float32(8**0.5) + feeds["bias"])
    expected = 2 * weights / weights.sum(-1, keepdims=True) @ value
    check_model(make_model([flex], feeds, "y", opset=25), feeds, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("rotated", [0, 36])
def test_rotary_embedding(dtype, interleaved, rotated):
    arguments = {"interleaved": interleaved, "rotary_embedding_dim": rotated}
    arguments |= {"opset": 23, "reference": "onnx"}
    half = (rotated or 42) // 2
    caches = [random(9, half, dtype=dtype) for _ in range(2)]
    positions = random(2, 5, dtype=np.int64, low=0, high=9)
    check_node(
        "RotaryEmbedding", [random(2, 3, 5, 42, dtype=dtype), *caches, positions], **arguments
    )
    inputs = [random(2, 5, 126, dtype=dtype), *(cache[positions] for cache in caches)]
    check_node("RotaryEmbedding", inputs, num_heads=3, **arguments)


@pytest.mark.parametrize(
    ("half", "position", "message"),
    [(2, 9, "position 9 is outside"), (2, -1, "position -1"), (3, 0, "cos_cache")],
)
def test_rotary_embedding_stays_inside_its_caches(half, position, message):
    inputs = [random(1, 1, 1, 4), random(9, half), random(9, half), [[position]]]
    with pytest.raises(ferrule.Error, match=message):
        run_node("RotaryEmbedding", inputs, opset=23, symbolic=True)


@pytest.mark.parametrize(("queries", "values"), [(4, 0), (2, 6)])
@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
def test_linear_attention(queries, values, rule):
    heads = values or 2
    decay = -random(2, 4, heads * (5 if values else 1), low=0) if "gated" in rule else None
    beta = random(2, 4, heads if values else 1, low=0) if "delta" in rule else None
    inputs = [random(2, 4, queries * 5), random(2, 4, 10) / 3, random(2, 4, heads * 19)]
    inputs += [random(2, heads, 5, 19), decay, beta]
    counts = {"q_num_heads": queries, "kv_num_heads": 2, "v_num_heads": values}
    check_node("LinearAttention", inputs, 3, opset=29, reference="onnx", update_rule=rule, **counts)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"update_rule": "gated"}, "takes a decay"),
        ({"q_num_heads": 3}, "multiple of key heads"),
        ({"q_num_heads": 4}, "key"),
        ({"v_num_heads": -2}, "v_num_heads"),
    ],
)
def test_bad_linear_attention_is_refused(attributes, message):
    usual = {"q_num_heads": 2, "kv_num_heads": 2, "update_rule": "linear"}
    with pytest.raises(ferrule.ModelError, match=message):
        run_node("LinearAttention", [random(1, 2, 8)] * 3, 2, opset=29, **usual | attributes)


@pytest.mark.parametrize("length", [0, 1, 37])
@pytest.mark.parametrize("stateful", [False, True])
def test_causal_conv_carries_its_history(length, stateful):
    inputs = [
        random(2, 3, length),
        random(3, 1, 4),
        random(3),
        random(2, 3, 6) if stateful else None,
    ]
    attributes = {"dilation": 2, "activation": "silu" if stateful else "none"}
    check_node("CausalConvWithState", inputs, 2, opset=29, reference="onnx", **attributes)


@pytest.mark.parametrize(("taps", "dilation"), [(0, 1), (3, 0), (3, 2**62), (2000, 2**30)])
def test_causal_conv_refuses_impossible_windows(taps, dilation):
    inputs = [random(1, 1, 4), random(1, 1, taps)]
    with pytest.raises(ferrule.ModelError, match="dilation"):
        run_node("CausalConvWithState", inputs, 2, opset=29, dilation=dilation)
