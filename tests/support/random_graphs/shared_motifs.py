"""Motifs for values of any rank."""

import math

from onnx import TensorProto


def activation(sketch, x):
    kind = sketch.pick("Relu", "Sigmoid", "Tanh", "HardSwish", "Gelu", "LeakyRelu", "Clip", "Elu")
    if kind == "Clip":
        return sketch.add("Clip", x, sketch.pick(0.0, -0.5, None), sketch.pick(6.0, 0.7))
    attributes = {"alpha": sketch.pick(0.1, 1.5, -0.5)} if kind in ("LeakyRelu", "Elu") else {}
    return sketch.add(kind, x, **attributes)


def spelled_gelu(sketch, x):
    scaled = sketch.add("Div", x, sketch.usually(math.sqrt(2), 1.5, 2.0))
    gate = sketch.either_order("Add", sketch.add("Erf", scaled), sketch.usually(1.0, 0.9))
    half = sketch.usually(0.5, 0.6)
    other = sketch.usually(x, sketch.partner(x))
    if sketch.chance(0.5):
        return sketch.add("Mul", sketch.either_order("Mul", other, gate), half)
    return sketch.either_order("Mul", sketch.add("Mul", other, half), gate)


def spelled_tanh_gelu(sketch, x):
    cube = sketch.add("Pow", x, sketch.usually(3.0, 2.0))
    inner = sketch.add("Add", x, sketch.add("Mul", cube, sketch.usually(0.044715, 0.1)))
    curve = sketch.add("Tanh", sketch.add("Mul", inner, sketch.usually(0.7978845608, 0.7)))
    return sketch.add("Mul", sketch.add("Mul", x, 0.5), sketch.add("Add", curve, 1.0))


def spelled_swish(sketch, x):
    source = sketch.usually(x, sketch.partner(x))
    if sketch.chance(0.3):
        source = sketch.add("Mul", source, sketch.pick(1.702, -1.0))
    if sketch.chance(0.5):
        return sketch.either_order("Mul", x, sketch.add("Sigmoid", source))
    gate = sketch.add("HardSigmoid", source, alpha=sketch.usually(1 / 6, 0.2), beta=0.5)
    return sketch.either_order("Mul", x, gate)


def spelled_norm(sketch, x):
    rank = len(x.shape)
    axes = sketch.usually([-1], [1], [-2, -1], [rank - 2])

    def mean(value, axes):
        shape = [1 if {i, i - rank} & set(axes) else size for i, size in enumerate(value.shape)]
        return sketch.add("ReduceMean", value, axes, shape=shape)

    centred = sketch.add("Sub", x, mean(x, sketch.usually(axes, [1]))) if sketch.chance(0.6) else x
    square = sketch.add("Pow", centred, sketch.usually(2.0, 4.0))
    deviation = sketch.add("Sqrt", sketch.add("Add", mean(square, axes), sketch.pick(1e-2, 0.5)))
    value = sketch.add("Div", sketch.usually(centred, x), deviation)
    for op in ("Mul", "Add"):
        shape = sketch.usually([x.shape[-1]], [x.shape[-2], 1], [], x.shape[1:])
        value = sketch.either_order(op, value, sketch.weights(*shape))
    return value


def neutral_arithmetic(sketch, x):
    op, neutral = sketch.pick(("Add", 0.0), ("Sub", 0.0), ("Mul", 1.0), ("Div", 1.0))
    size = sketch.pick(1, x.shape[-1] if x.shape[-1] > 1 else 3)
    operand = [neutral] * (size - 1) + [sketch.usually(neutral, neutral + 1)]
    return sketch.add(op, *((operand, x) if op != "Div" and sketch.chance(0.4) else (x, operand)))


def cast_and_back(sketch, x):
    # Rounding is a step, so only the input, which every engine has exactly, may lose anything.
    lossy = [TensorProto.INT32, TensorProto.FLOAT16, TensorProto.BOOL] if x.name == "x" else []
    for dtype in (sketch.pick(TensorProto.DOUBLE, TensorProto.FLOAT, *lossy), TensorProto.FLOAT):
        x = sketch.add("Cast", x, to=dtype)
    return x


def transposes(sketch, x):
    for _ in range(2):
        x = sketch.transpose(x, [0, *(1 + sketch.generator.permutation(len(x.shape) - 1)).tolist()])
        x = activation(sketch, x) if sketch.chance(0.3) else x
    return x


def reshapes(sketch, x):
    flat = sketch.reshape(x, [x.shape[0], math.prod(x.shape[1:])])
    flat = activation(sketch, flat) if sketch.chance(0.3) else flat
    return sketch.reshape(flat, sketch.usually(x.shape, [x.shape[0], *x.shape[:0:-1]]))


def whole_slice(sketch, x):
    axis = sketch.pick(*range(1, len(x.shape)))
    start, end, step = sketch.usually((0, 2**62, 1), (-1, -(2**62), -1))
    return sketch.add("Slice", x, [start], [end], [axis], [step], shape=x.shape)


def split_and_join(sketch, x):
    axis = sketch.pick(*range(1, len(x.shape)))
    first = int(sketch.generator.integers(x.shape[axis] + 1))
    sizes = [first, x.shape[axis] - first]
    shapes = [[*x.shape[:axis], size, *x.shape[axis + 1 :]] for size in sizes]
    parts = sketch.add_several("Split", [x, sketch.constant(sizes)], shapes, axis=axis)
    parts = [activation(sketch, part) if sketch.chance(0.6) else part for part in parts]
    return sketch.add("Concat", *sketch.pick(parts, parts[::-1]), shape=x.shape, axis=axis)


def twins(sketch, x):
    first = sketch.add("LeakyRelu", x, alpha=0.1)
    second = sketch.add("LeakyRelu", x, alpha=sketch.usually(0.1, 0.3))
    return sketch.add(sketch.pick("Add", "Mul", "Sub", "Max"), first, second)


def residual(sketch, x):
    return sketch.remember(sketch.either_order(sketch.pick("Add", "Mul"), x, sketch.partner(x)))


def softmax(sketch, x):
    return sketch.add("Softmax", x, axis=sketch.pick(*range(1, len(x.shape)), -1))


MOTIFS = [
    activation,
    spelled_gelu,
    spelled_tanh_gelu,
    spelled_swish,
    spelled_norm,
    neutral_arithmetic,
    cast_and_back,
    transposes,
    reshapes,
    whole_slice,
    split_and_join,
    twins,
    residual,
    softmax,
]
