"""Motifs for values of the shape [batch, channels, height, width]."""

import math

from tests.support.random_graphs.shared_motifs import activation, residual, spelled_swish


def padding(sketch, x):
    before = [0, sketch.usually(0, 1), sketch.pick(0, 1), sketch.pick(1, 2)]
    after = [0, 0, sketch.pick(0, 1), sketch.usually(1, -1)]
    shape = [sum(sizes) for sizes in zip(x.shape, before, after, strict=True)]
    if min(after) == 0 and sketch.chance(0.2):
        return sketch.add("Pad", x, before + after, shape=shape, mode="edge")
    return sketch.add("Pad", x, before + after, sketch.usually(0.0, 1.0), shape=shape)


def window(sketch, x, sizes):
    """Returns the attributes of a window that fits, and the height and width that it gives."""
    size = sketch.pick(*sizes)
    stride = sketch.usually(1, 2)
    pad = size // 2 if min(x.shape[2:]) < size else sketch.pick(0, size // 2)
    attributes = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [pad] * 4}
    return attributes, [(extent + 2 * pad - size) // stride + 1 for extent in x.shape[2:]]


def channel_affine(sketch, x):
    channels = x.shape[1]
    if sketch.chance(0.5):
        scale, bias, mean = (sketch.weights(channels) for _ in range(3))
        variance = sketch.positives(channels)
        return sketch.add("BatchNormalization", x, scale, bias, mean, variance, shape=x.shape)
    shape = sketch.usually([channels, 1, 1], [x.shape[3]], [], [1, channels, x.shape[2], 1])
    op = sketch.pick("Mul", "Add", "Sub", "Div")
    if op == "Div":
        return sketch.add(op, x, sketch.positives(*shape))
    return sketch.either_order(op, x, sketch.weights(*shape))


def with_epilogue(sketch, x):
    followers = [channel_affine, residual, activation, spelled_swish]
    for index in sketch.usually(range(4), sketch.generator.permutation(4)):
        x = followers[index](sketch, x) if sketch.chance(0.4) else x
    return sketch.remember(x)


def convolution(sketch, x):
    x = padding(sketch, x) if sketch.chance(0.25) else x
    channels = x.shape[1]
    group = sketch.pick(1, 1, channels, 2 if channels % 2 == 0 else 1)
    filters = sketch.pick(channels, channels, group * sketch.pick(1, 2, 5, 17))
    filters = filters if filters <= 48 else channels
    attributes, extents = window(sketch, x, (1, 3, 3, 5))
    filter_shape = [channels // group, *attributes["kernel_shape"]]
    weights = sketch.weights(filters, *filter_shape, scale=math.prod(filter_shape) ** -0.5)
    bias = [sketch.weights(filters)] if sketch.chance(0.6) else []
    shape = [x.shape[0], filters, *extents]
    result = sketch.add("Conv", x, weights, *bias, shape=shape, group=group, **attributes)
    return with_epilogue(sketch, result)


def deconvolution(sketch, x):
    filters, size, stride = sketch.pick(2, x.shape[1]), sketch.pick(2, 3), sketch.pick(1, 2)
    weights = sketch.weights(x.shape[1], filters, size, size, scale=0.3)
    shape = [x.shape[0], filters, *((extent - 1) * stride + size for extent in x.shape[2:])]
    result = sketch.add("ConvTranspose", x, weights, shape=shape, strides=[stride] * 2)
    return with_epilogue(sketch, result)


def pooling(sketch, x):
    x = padding(sketch, x) if sketch.chance(0.5) else x
    attributes, extents = window(sketch, x, (2, 3))
    op = sketch.pick("MaxPool", "AveragePool")
    if op == "AveragePool":
        attributes["count_include_pad"] = sketch.pick(0, 1)
    return sketch.add(op, x, shape=[*x.shape[:2], *extents], **attributes)


def squeeze_and_excite(sketch, x):
    pooled_shape = [*x.shape[:2], 1, 1]
    if sketch.chance(0.5):
        pooled = sketch.add("GlobalAveragePool", x, shape=pooled_shape)
    else:
        pooled = sketch.add("ReduceMean", x, [2, 3], shape=pooled_shape)
    weights = sketch.weights(x.shape[1], x.shape[1], 1, 1, scale=0.3)
    gate = sketch.add("Sigmoid", sketch.add("Conv", pooled, weights, shape=pooled_shape))
    return sketch.either_order("Mul", x, gate)


def channel_shuffle(sketch, x):
    batch, channels, height, width = x.shape
    groups = 2 if channels % 2 == 0 else 1
    grouped = sketch.reshape(x, [batch, groups, channels // groups, height, width])
    order = sketch.usually([0, 2, 1, 3, 4], [0, 1, 2, 4, 3], [0, 2, 1, 4, 3])
    return sketch.reshape(sketch.transpose(grouped, order), x.shape)


def spelled_group_norm(sketch, x):
    groups = 2 if x.shape[1] % 2 == 0 else 1
    grouped = sketch.reshape(x, [x.shape[0], groups, math.prod(x.shape[1:]) // groups])
    scale, bias = [sketch.usually(1.0, 2.0)] * groups, [sketch.usually(0.0, 1.0)] * groups
    normal = sketch.add(
        "InstanceNormalization", grouped, scale, bias, shape=grouped.shape, epsilon=0.01
    )
    value = sketch.reshape(normal, x.shape)
    for op in ("Mul", "Add"):
        shape = sketch.usually([x.shape[1], 1, 1], [x.shape[3]])
        value = sketch.add(op, value, sketch.weights(*shape))
    return spelled_swish(sketch, value) if sketch.chance(0.5) else value


def resize(sketch, x):
    factors = [1, 1, sketch.pick(1, 2), 2 if x.shape[3] < 16 else 1]
    shape = [size * factor for size, factor in zip(x.shape, factors, strict=True)]
    scales = [float(factor) for factor in factors]
    return sketch.add("Resize", x, None, scales, shape=shape, mode=sketch.pick("nearest", "linear"))


MOTIFS = [
    *[convolution] * 5,
    deconvolution,
    pooling,
    channel_affine,
    squeeze_and_excite,
    channel_shuffle,
    spelled_group_norm,
    resize,
]
