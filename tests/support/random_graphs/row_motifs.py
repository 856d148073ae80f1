"""Motifs for values of the shape [batch, tokens, features]."""

import numpy as np

from tests.support.random_graphs.shared_motifs import (
    activation,
    residual,
    spelled_gelu,
    spelled_norm,
)


def projection(sketch, x, width):
    depth = x.shape[2]
    if sketch.chance(0.3):
        weights = sketch.transpose(sketch.weights(width, depth, scale=depth**-0.5), [1, 0])
    else:
        weights = sketch.weights(depth, width, scale=depth**-0.5)
    product = sketch.add("MatMul", x, weights, shape=[*x.shape[:2], width])
    if sketch.chance(0.2):
        return product
    bias = sketch.weights(*sketch.usually([width], [x.shape[1], 1], [], [x.shape[1], width]))
    return sketch.either_order("Add", product, bias)


def scaled(sketch, x):
    factor = sketch.usually(sketch.pick(0.5, 2.0), [0.5 + i % 2 for i in range(x.shape[-1])])
    return sketch.add(sketch.pick("Mul", "Div"), x, factor)


def linear(sketch, x):
    x = sketch.transpose(x, sketch.pick([0, 2, 1], [0, 1, 2])) if sketch.chance(0.2) else x
    x = scaled(sketch, x) if sketch.chance(0.2) else x
    value = projection(sketch, x, sketch.pick(x.shape[2], x.shape[2], 1, 8, 35))
    followers = [scaled, residual, activation, spelled_gelu]
    for index in sketch.usually(range(4), sketch.generator.permutation(4)):
        value = followers[index](sketch, value) if sketch.chance(0.3) else value
    return sketch.remember(value)


def gemm(sketch, x):
    depth = x.shape[1] * x.shape[2]
    transposed = sketch.pick(0, 1)
    result = sketch.add(
        "Gemm",
        sketch.add("Flatten", x, shape=[x.shape[0], depth]),
        sketch.weights(*((8, depth) if transposed else (depth, 8)), scale=depth**-0.5),
        sketch.weights(*sketch.pick([8], [1, 8], [])),
        shape=[x.shape[0], 8],
        transB=transposed,
        alpha=sketch.usually(1.0, 0.5),
        beta=sketch.usually(1.0, 2.0, 0.0),
    )
    return sketch.reshape(activation(sketch, result), [x.shape[0], 2, 4])


def masked(sketch, scores):
    tokens = scores.shape[-1]
    allowed = np.tril(np.ones((tokens, tokens), bool), sketch.usually(0, -1))
    if sketch.chance(0.5):
        return sketch.add("Where", allowed, scores, sketch.usually(-3e38, 0.0, -2.0))
    return sketch.either_order("Add", scores, np.where(allowed, 0, -3e38).astype(np.float32))


def attention(sketch, x):
    batch, tokens, _ = x.shape
    heads, size = sketch.pick(1, 2, 4), sketch.pick(2, 4, 8)

    def in_heads(order):
        source = sketch.usually(x, activation(sketch, x))
        split = sketch.reshape(
            projection(sketch, source, heads * size), [batch, tokens, heads, size]
        )
        value = sketch.transpose(split, order)
        return scaled(sketch, value) if sketch.chance(0.25) else value

    query, key, values = in_heads([0, 2, 1, 3]), in_heads([0, 2, 3, 1]), in_heads([0, 2, 1, 3])
    scores = sketch.add("MatMul", query, key, shape=[batch, heads, tokens, tokens])
    steps = [scaled, masked]
    for step in sketch.usually(steps, steps[:1], [activation, masked]):
        scores = step(sketch, scores) if sketch.chance(0.7) else scores
    weights = sketch.add("Softmax", scores, axis=sketch.usually(-1, 2, 3))
    mixed = sketch.add("MatMul", weights, values, shape=values.shape)
    joined = sketch.transpose(mixed, sketch.usually([0, 2, 1, 3], [0, 2, 3, 1], [0, 1, 2, 3]))
    return sketch.reshape(joined, [batch, tokens, heads * size])


def norm_of_sum(sketch, x):
    total = residual(sketch, x)
    if sketch.chance(0.4):
        return spelled_norm(sketch, total)
    axis = sketch.usually(-1, 1)
    parameters = [sketch.weights(*total.shape[axis:]) for _ in range(sketch.pick(1, 2))]
    return sketch.add("LayerNormalization", total, *parameters, axis=axis, epsilon=0.01)


def convolution_over_tokens(sketch, x):
    features = x.shape[2]
    group = sketch.pick(1, features)
    weights = sketch.weights(features, features // group, 3, scale=0.2)
    columns = sketch.transpose(x, [0, 2, 1])
    result = sketch.add("Conv", columns, weights, shape=columns.shape, pads=[1, 1], group=group)
    return sketch.transpose(activation(sketch, result), [0, 2, 1])


MOTIFS = [linear, linear, linear, gemm, attention, attention, norm_of_sum, convolution_over_tokens]
