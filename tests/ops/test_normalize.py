import numpy as np
import pytest

import ferrule
from tests.support import check_model, check_node, make_model, node, random, run_node

FLOATS = [np.float32, np.float64, np.float16]


def standardized(x, axes, centred=True, epsilon=1e-5):
    x = x.astype(np.float64)
    x = x - x.mean(axes, keepdims=True) if centred else x
    return x / np.sqrt((x * x).mean(axes, keepdims=True) + np.float32(epsilon))


def group_normalized(x, groups, scale, bias):
    y = standardized(x.reshape(len(x), groups, -1), -1).reshape(x.shape)
    return (np.moveaxis(np.moveaxis(y, 1, -1) * scale + bias, -1, 1)).astype(x.dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_layer_norm_gives_its_statistics(axis, dtype):
    x = random(2, 3, 37, dtype=dtype)
    scale, bias = (random(*x.shape[axis:], dtype=dtype) for _ in range(2))
    axes = tuple(range(axis % 3, 3))
    y = (standardized(x, axes) * scale + bias).astype(dtype)
    mean = x.mean(axes, np.float64, keepdims=True)
    factor = 1 / np.sqrt(x.var(axes, np.float64, keepdims=True) + 1e-5)
    expected = (y, mean.astype(np.float32), factor.astype(np.float32))
    check_node("LayerNormalization", [x, scale, bias], 3, axis=axis, expected=expected)


@pytest.mark.parametrize("scale_shape", [(), (4,), (4, 1), (2, 4, 4)])
@pytest.mark.parametrize("bias_shape", [(), (4,), (4, 1)])
def test_layer_norm_parameters_broadcast(scale_shape, bias_shape):
    x, scale, bias = random(2, 4, 4), random(*scale_shape), random(*bias_shape)
    expected = np.float32(standardized(x, -1) * scale + bias)
    check_node("LayerNormalization", [x, scale, bias], expected=expected)


def test_half_precision_layer_norm_does_not_overflow():
    signs = np.tile(np.float16([1, -1]), 1024)
    check_node("LayerNormalization", [signs * 300, np.ones(2048, np.float16)], expected=signs)


def test_a_large_mean_costs_no_accuracy():
    x = random(9, 10007) + 1000
    expected = np.float32(standardized(x, -1))
    check_node("LayerNormalization", [x, np.ones(10007, np.float32)], expected=expected, atol=1e-3)


@pytest.mark.parametrize(("dtype", "scale_dtype"), [*zip(FLOATS, FLOATS, strict=True), FLOATS[::2]])
def test_rms_norm_takes_the_scales_type(dtype, scale_dtype):
    x, scale = random(3, 50, dtype=dtype), random(50, dtype=scale_dtype)
    expected = (standardized(x, -1, False, 0.1) * scale).astype(scale_dtype)
    check_node("RMSNormalization", [x, scale], epsilon=0.1, opset=23, expected=expected)


@pytest.mark.parametrize("dtype", FLOATS[:2])
@pytest.mark.parametrize("skip_shape", [(2, 3, 21), (21,), (4, 1, 1, 21)])
@pytest.mark.parametrize("rms", [0, 1])
def test_fused_skip_is_added_first(rms, skip_shape, dtype):
    inputs = [random(*shape, dtype=dtype) for shape in [(2, 3, 21), skip_shape, (21,), (21,)]]
    total = inputs[0] + inputs[1]
    y = (standardized(total, -1, not rms) * inputs[2] + inputs[3]).astype(dtype)
    check_node("AddLayerNorm", inputs, 2, domain="ferrule", rms=rms, expected=(y, total))
    check_node("AddLayerNorm", inputs, domain="ferrule", rms=rms, expected=y)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(2, 6, 5, 7), (1, 6, 4099), (3, 6, 2)])
def test_group_and_instance_norm(shape, dtype):
    x, scale, bias = (random(*size, dtype=dtype) for size in (shape, (6,), (6,)))
    expected = group_normalized(x, 2, scale, bias)
    check_node("GroupNormalization", [x, scale, bias], num_groups=2, expected=expected)
    expected = group_normalized(x, 6, scale, bias)
    check_node("InstanceNormalization", [x, scale, bias], expected=expected)


@pytest.mark.parametrize("dtype", FLOATS[:2])
@pytest.mark.parametrize(("shape", "groups"), [((2, 6, 9, 9), 3), ((1, 330, 200), 10), ((2, 4), 1)])
def test_fused_group_norm_with_channels_last(shape, groups, dtype):
    x, scale, bias = (random(*size, dtype=dtype) for size in (shape, shape[1:2], shape[1:2]))
    y = group_normalized(x + 30, groups, scale, bias)
    check_node(
        "GroupNorm",
        [np.moveaxis(x + 30, 1, -1).copy(), scale, bias],
        domain="ferrule",
        num_groups=groups,
        channels_last=1,
        activation="Swish",
        expected=np.moveaxis(y / (1 + np.exp(-y)), 1, -1),
        atol=1e-4,
        options={"threads": 2},
    )


def test_old_group_norm_has_parameters_for_each_group():
    x, scale, bias = random(2, 6, 5), random(2), random(2)
    expected = group_normalized(x, 2, scale.repeat(3), bias.repeat(3))
    check_node("GroupNormalization", [x, scale, bias], num_groups=2, opset=18, expected=expected)


def batch_norm_inputs(shape, parameter_shape, dtype=np.float32):
    return [random(*shape, dtype=dtype)] + [
        random(*parameter_shape, dtype=dtype, low=0.5, high=2) for _ in range(4)
    ]


@pytest.mark.parametrize("dtype", FLOATS[:2])
@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (7, 3), (2, 3, 9)])
def test_batch_norm_infers_and_trains(shape, dtype):
    inputs = batch_norm_inputs(shape, (3,), dtype)
    check_node("BatchNormalization", inputs, epsilon=0.01)
    check_node("BatchNormalization", inputs, 3, training_mode=1, momentum=0.75)


def test_old_batch_norm_may_treat_each_position_apart():
    check_node("BatchNormalization", batch_norm_inputs((2, 3, 4), (3, 4)), spatial=0, opset=7)


@pytest.mark.parametrize("op", ["LayerNormalization", "InstanceNormalization"])
def test_expansions_need_no_rank(op):
    x, ones = random(2, 3, 3, dtype=np.float64), np.ones(3)
    axis = {"axis": 2} if op == "LayerNormalization" else {}
    nodes = [node(op, "x ones ones", "y", **axis)]
    model = make_model(nodes, {"x": (np.float64, None)}, "y", {"ones": ones})
    check_model(model, {"x": x}, standardized(x, -1) + 1)


def test_mean_variance_normalization():
    x = random(2, 3, 4, 5)
    check_node("MeanVarianceNormalization", [x])
    check_node("MeanVarianceNormalization", [x], axes=[1, 3])


@pytest.mark.parametrize(("size", "beta"), [(3, 0.75), (4, 0.6), (99, 0.75)])
def test_local_response_norm(size, beta):
    check_node("LRN", [random(2, 7, 12, 11)], size=size, beta=beta, alpha=0.5, reference="onnx")


def test_mismatched_parameters_are_named():
    x = random(2, 6, 4)
    with pytest.raises(ferrule.ModelError, match="scale"):
        run_node("LayerNormalization", [x, random(5)])
    with pytest.raises(ferrule.ModelError, match="bias"):
        run_node("InstanceNormalization", [x, random(6), random(5)])
    with pytest.raises(ferrule.ModelError, match="6 channels do not divide into 4 groups"):
        run_node("GroupNormalization", [x, random(6), random(6)], num_groups=4)
    with pytest.raises(ferrule.ModelError, match="scale"):
        run_node("BatchNormalization", batch_norm_inputs(x.shape, (4,)))
