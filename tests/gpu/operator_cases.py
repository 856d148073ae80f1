"""The operator harness's cases, by family: sizes that fill no vector, group or word, and a few
that do."""
# ruff: noqa: SIM905

from dataclasses import dataclass

import ml_dtypes
import numpy as np

from tests.support import random

FAMILIES = {}
SPECIAL = [0, -0.0, 1, -1, 0.5, -2.5, 1.5, 1e-3, -1e-3, 9, -30, 1000, np.inf, -np.inf, np.nan]


@dataclass
class Case:
    op: str
    inputs: list
    arguments: dict


def case(op, *inputs, **arguments):
    return Case(op, list(inputs), arguments)


def family(function):
    FAMILIES[function.__name__] = function
    return function


def floats(values):
    return np.array(values, np.float32)


def special():
    return floats([*SPECIAL, *random(130)])


def extremes(dtype):
    """The ends of an integer type's range, small values, and some from all over it."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    ends = np.array([low, high, 0, 1, 2, 7, 33, max(low, -1), max(low, -3)], dtype)
    return np.concatenate([ends, random(6, dtype=dtype, low=low, high=high)])


@family
def products():
    yield case("MatMul", random(2, 33, 37), random(37, 35), constants=[1], spread=6)
    yield case("Gemm", random(1, 70), random(9, 70), random(9), transB=1, spread=8)
    image, window = random(1, 5, 9, 7), {"strides": [2, 1], "pads": [1, 0, 2, 1]}
    yield case("Conv", image, random(6, 5, 3, 2), random(6), spread=6, **window)
    yield case("Conv", image, random(5, 1, 3, 3), group=5, spread=3, **window)
    yield case("ConvTranspose", image, random(5, 3, 3, 2), spread=4, **window)
    heads = [random(1, 2, 37, 16), random(1, 2, 67, 16), random(1, 2, 67, 16)]
    yield case("Attention", *heads, is_causal=1, opset=23, spread=1)


@family
def activations():
    for op in "Relu LeakyRelu HardSigmoid Sigmoid Tanh Gelu Elu Celu Selu Softplus".split():
        yield case(op, special())
    for op in "HardSwish Mish Softsign ThresholdedRelu".split():
        yield case(op, 5 * random(3, 44))
    yield case("Gelu", 4 * random(131), approximate="tanh")
    yield case("Clip", special(), floats(-1), floats(2), constants=[1, 2])
    yield case("Clip", special(), floats(-1), floats(2))
    yield case("Clip", random(5), None, floats(0))


@family
def functions():
    for op in "Abs Neg Sign Reciprocal Sqrt Floor Ceil Round Exp Log Erf IsNaN IsInf".split():
        yield case(op, special())
    for op in "Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh".split():
        yield case(op, special())
    yield case("Sin", random(301, low=-3000, high=3000))
    yield case("IsInf", special(), detect_negative=0)
    yield case("Shrink", special(), lambd=0.7, bias=0.2)


@family
def arithmetic():
    column, row = floats(SPECIAL)[:, None], floats(SPECIAL)
    for op in "Add Sub Mul Div Min Max Pow Equal Less LessOrEqual Greater GreaterOrEqual".split():
        yield case(op, column, row)
    yield case("Mod", column, row, fmod=1)
    yield case("Pow", random(7), np.arange(-3, 4))
    yield case("PRelu", random(2, 3, 8), random(3, 1), constants=[1])
    yield case("Sub", random(5, 1), random(3, 1, 12))
    yield case("Mul", random(), random())
    yield case("Add", random(2, 1, 3, 1, 2, 1, 3), random(3, 1, 2, 1, 3, 1))
    yield case("Add", random(0, 3), random(3))
    yield case("Where", random(5, 1, dtype=bool), random(3, 1, 7), random(7), constants=[2])
    yield case("Where", random(7, dtype=bool), random(3, 7), random(3, 7))


@family
def integers():
    for dtype in (np.int64, np.uint64, np.int8):
        values = extremes(dtype)
        for op in "Add Sub Mul Div Mod Min Max BitwiseXor Less Equal GreaterOrEqual".split():
            yield case(op, values[:, None], values)
        yield case("Mod", values[:, None], values, fmod=1)
    wide = extremes(np.int64)
    for op in "Abs Neg Sign Relu BitwiseNot".split():
        yield case(op, wide)
    for direction in ("LEFT", "RIGHT"):
        counts = np.array([0, 1, 31, 32, 33, 63, 64, 2**40], np.uint64)
        yield case("BitShift", extremes(np.uint64)[:, None], counts, direction=direction)
    yield case("Pow", wide[:, None], np.array([0, 1, 2, 5, 41, -1, -2]))
    yield case("Clip", wide, np.int64(-(2**40)), np.int64(2**53 + 1))
    yield case("Where", random(15, dtype=bool), wide, wide[::-1].copy())
    for op in ("And", "Or", "Xor"):
        yield case(op, random(3, 1, dtype=bool), random(67, dtype=bool))
    yield case("Not", random(131, dtype=bool))


@family
def casts():
    from onnx import TensorProto as types

    reals = floats([*SPECIAL[:12], 65519, 65520, 3e-8, 6e-6, 1 + 2**-11, 1 + 3 * 2**-11])
    for to in (types.FLOAT16, types.BFLOAT16, types.BOOL):
        yield case("Cast", np.concatenate([reals, special()]), to=to)
    yield case("Cast", floats([*SPECIAL, 2**40, -(2**62), 1e30]), to=types.INT64)
    yield case("Cast", floats([-128, -1.9, 0.9, 127]), to=types.INT8)
    for to in (types.FLOAT, types.INT16, types.BOOL):
        yield case("Cast", np.array([*extremes(np.int64), 2**40, 2**40 + 2**16 + 1]), to=to)
    for dtype in (np.float16, ml_dtypes.bfloat16):
        yield case("Cast", floats([*SPECIAL, 6e-6]).astype(dtype), to=types.FLOAT)
    yield case("BitCast", random(67), to=types.INT32, opset=26)
    yield case(
        "BitCast", np.arange(-9, 9, dtype=np.float32).view(np.int32), to=types.FLOAT, opset=26
    )
    yield case("BitCast", extremes(np.int64), to=types.UINT64, opset=26)
    yield case("Cast", extremes(np.int32), to=types.INT64)
    yield case("Cast", extremes(np.uint8), to=types.FLOAT)


@family
def reductions():
    for op in "Sum Mean L1 L2 SumSquare Max Min LogSumExp".split():
        yield case(f"Reduce{op}", random(3, 67, 5), [1])
    yield case("ReduceProd", random(3, 7, 5), [0, 2], keepdims=0)
    yield case("ReduceLogSum", random(9, 33, low=0.1), [-1])
    yield case("ReduceL2", random(3, 2, 5, 1, 3, 9), [0, 2, 3, 5])
    yield case("ReduceMean", random(2, 20011), [1])
    yield case("ReduceMax", random(9001, 3), [0])
    yield case("ReduceMax", special().reshape(29, 5), [1])
    yield case("ReduceSumSquare", random(3, 1, 2), [1])
    yield case("ReduceMin", random(3, 0, 2), [1])
    for op in "Sum Mean Max Min Prod L1".split():
        yield case(f"Reduce{op}", extremes(np.int64).reshape(3, 5), [1])
    yield case("ReduceMax", random(3, 5, 2, dtype=bool), [0, 2])
    wide = random(9, 903, dtype=np.int64, low=-(2**52), high=2**52)
    yield case("ReduceSum", wide, [1])
    yield case("ReduceMax", wide, [1])
    yield case("ArgMin", wide, axis=1)
    ties = random(3, 301, 9).round()
    for op in ("ArgMax", "ArgMin"):
        yield case(op, ties, axis=1)
        yield case(op, ties.reshape(9, -1), axis=1, select_last_index=1)
        yield case(op, special())
        yield case(op, extremes(np.int64))
    yield case("Hardmax", ties, axis=1)
    yield case("CumSum", random(3, 11, 5), np.int64(1), exclusive=1, reverse=1)
    yield case("CumSum", extremes(np.int64), np.int64(0))


@family
def norms():
    for op in ("Softmax", "LogSoftmax"):
        yield case(op, 9 * random(5, 1031))
        yield case(op, random(3, 37, 11), axis=1)
    yield case("Softmax", random(131, 2))
    yield case("Softmax", floats([[-np.inf, 1, 2, -6e4]] * 3))
    yield case("LayerNormalization", 50 + random(3, 5, 37), random(37), random(37))
    yield case("LayerNormalization", random(7, 772), random(772), constants=[1])
    yield case("LayerNormalization", random(2, 3, 5), random(3, 1), random(2, 1, 5), axis=1)
    yield case("RMSNormalization", random(5, 3), random(3), opset=23)
    yield case("InstanceNormalization", random(2, 3, 7, 5), random(3), random(3))
    yield case("GroupNormalization", 9 + random(1, 6, 3001), random(6), random(6), num_groups=2)
    yield case("GroupNormalization", random(2, 6, 4), random(6), random(6), num_groups=3)
    yield case("LRN", random(2, 7, 3, 3), size=4, alpha=0.3)


@family
def pooling():
    window = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 2, 1], "ceil_mode": 1}
    yield case("MaxPool", random(2, 3, 10, 7), **window)
    yield case("MaxPool", random(2, 3, 10, 7), outputs=2, storage_order=1, **window)
    yield case("MaxPool", random(1, 3, 9, 7, dtype=np.int8), dilations=[2, 2], **window)
    yield case("AveragePool", random(2, 3, 10, 7), count_include_pad=1, **window)
    yield case("AveragePool", random(1, 2, 5, 4, 7), kernel_shape=[2, 3, 2], auto_pad="SAME_LOWER")
    yield case("LpPool", random(2, 3, 11), kernel_shape=[3], p=3)
    places = np.arange(0, 96, 4).reshape(1, 2, 3, 4) + random(
        1, 2, 3, 4, dtype=np.int64, low=0, high=4
    )
    yield case("MaxUnpool", random(1, 2, 3, 4), places, kernel_shape=[2, 2], strides=[2, 2])
    yield case("GlobalAveragePool", random(2, 5, 7, 7))
    yield case("GlobalMaxPool", random(2, 5, 3, 7))


@family
def resizing():
    image = random(1, 3, 5, 7)
    for mode in ("nearest", "linear", "cubic"):
        yield case("Resize", image, None, None, [1, 3, 11, 4], mode=mode)
        yield case("Resize", random(2, 3, 5, 8), None, None, [2, 7, 9, 8], mode=mode)
    yield case("Resize", image, None, None, [1, 3, 2, 3], mode="linear", antialias=1)
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    region = floats([0, 0, -0.25, 0.5, 1, 1, 0.75, 1.5])
    for mode in ("nearest", "linear"):
        yield case("Resize", image, region, None, [1, 3, 6, 6], mode=mode, constants=[1], **crop)
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield case("Pad", image, [0, 1, -1, 3, 0, 0, 2, 4], floats(9), mode=mode)
    yield case("Pad", random(3, 2, 8), [1, 0, 0, 2, 1, 0])
    yield case("Pad", random(5, 3, dtype=np.uint8), [1, 2, 0, 2], np.uint8(9))
    yield case("Pad", random(0, 3), [1, 0, 1, 0], floats(2), constants=[2])


@family
def sampling():
    for mode in ("nearest", "linear", "cubic"):
        for padding in ("zeros", "border", "reflection"):
            options = {"mode": mode, "padding_mode": padding}
            yield case("GridSample", random(2, 3, 5, 7), 2 * random(2, 9, 4, 2), **options)
            volume, points = random(1, 2, 3, 1, 5), 2 * random(1, 2, 3, 7, 3)
            yield case("GridSample", volume, points, align_corners=1, **options)
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 1]}
    yield case("Col2Im", random(2, 18, 18), [7, 7], [3, 2], constants=[1, 2], **window)
    yield case("Col2Im", random(1, 4, 5), [6], [2], constants=[1, 2])
    operands = [random(2, 4, 7, 7), random(6, 2, 3, 2), 2 * random(2, 24, 3, 6), random(6)]
    mask = random(2, 12, 3, 6)
    yield case("DeformConv", *operands, mask, group=2, offset_group=2, spread=8, **window)


@family
def movement():
    for dtype in (np.float32, np.uint8, np.int16, np.float64):
        yield case("Transpose", random(3, 5, 7, dtype=dtype), perm=[2, 0, 1])
        yield case("Transpose", random(3, 5, 8, dtype=dtype), perm=[1, 0, 2])
        yield case("Concat", *(random(3, n, dtype=dtype) for n in (1, 0, 6, 3)), axis=1)
    yield case("Transpose", random(2, 37, 67), perm=[0, 2, 1])
    yield case("Transpose", random(2, 3, 2, 3, 2, 3, 2))
    yield case("Concat", random(64), random(3), random(61), random(128), axis=0)
    yield case("Split", random(200), [64, 64, 3, 69], outputs=4)
    yield case("Split", random(3, 7, 4), outputs=3, axis=1, num_outputs=3)
    yield case("Slice", random(9, 11), [8, 1], [-99, 10], [0, 1], [-3, 2])
    yield case("Slice", random(9, 64), [2], [5])
    yield case("Expand", random(3, 1, 1), [2, 1, 5, 4])
    yield case("Tile", random(2, 3, 5), [3, 2, 2])
    yield case("DepthToSpace", random(2, 8, 3, 5), blocksize=2)
    yield case("SpaceToDepth", random(2, 3, 4, 6), blocksize=2)
    yield case("ReverseSequence", random(5, 3, 7), [5, 0, 2])
    yield case("ReverseSequence", random(3, 5), [4, 1, 3], batch_axis=0, time_axis=1)
    yield case("OneHot", [[0, -1, 5], [4, -6, 2**32]], np.int64(5), floats([2, 7]), axis=1)
    yield case("OneHot", floats([0.9, -1, 2]), np.int64(3), [2**40, -1])
    yield case("Reshape", random(3, 5), [5, -1])
    yield case("Trilu", random(2, 5, 7), np.int64(-1), upper=0)
    yield case("Trilu", random(5, 7, dtype=bool), np.int64(2))
    yield case("ConstantOfShape", [3, 67], value=floats([-3.4e38]))
    yield case("ConstantOfShape", [67], value=np.array([2**53 + 1]))
    yield case("Range", np.int64(2**53 + 1), np.int64(-(2**53)), np.int64(-(2**47) - 1))
    yield case("Range", floats(0.5), floats(40), floats(0.25), constants=[0, 2])


@family
def indexing():
    def indices(size, *shape, dtype=np.int64):
        return random(*shape, dtype=dtype, low=-size, high=size)

    yield case("Gather", random(50, 12), indices(50, 3, 7), constants=[0])
    yield case("Gather", random(3, 7, 5), indices(7, 2, 2, dtype=np.int32), axis=1)
    yield case("Gather", random(3, 7, dtype=bool), indices(7, 11), axis=1, constants=[1])
    yield case("GatherElements", random(4, 7, 5), indices(7, 3, 9, 4), axis=1)
    yield case("GatherElements", random(2, 3, *[2] * 6), indices(3, 2, 1, *[2] * 6), axis=1)
    yield case("GatherND", random(2, 5, 5, 4), indices(5, 2, 3, 2), batch_dims=1)
    yield case("ScatterND", random(4, 5, 3), np.array([[3, 1], [0, -1]]), random(2, 3))
    yield case("ScatterElements", random(3, 5), np.array([[4, 0], [1, -2]]), random(2, 2), axis=1)
    for reduction in ("add", "mul", "max", "min", "mean"):
        options = {"reduction": reduction, "opset": 29}
        yield case(
            "ScatterElements", random(3, 5), indices(5, 3, 21), random(3, 21), axis=1, **options
        )
        yield case("ScatterND", random(5, 4), indices(5, 9, 1), random(9, 4), **options)
    for mode, starts in (("linear", [0, 4]), ("circular", [6, 2**40])):
        yield case(
            "TensorScatter", random(2, 3, 7, 5), random(2, 3, 3, 5), starts, mode=mode, opset=24
        )


@family
def quantisation():
    scales, zeros = floats([0.5, 3, 7]), np.array([0, -9, 100], np.int8)
    ties = (np.arange(-67, 68) * 1.5).astype(np.float32).reshape(5, 3, 9)
    yield case("QuantizeLinear", ties, scales, zeros, constants=[1])
    yield case("QuantizeLinear", ties * 4, floats(1.5), constants=[1])
    yield case("DequantizeLinear", random(5, 3, 9, dtype=np.int8), scales, zeros)
    yield case("DequantizeLinear", random(3, 7, dtype=np.uint8), random(3, 2), block_size=4)
