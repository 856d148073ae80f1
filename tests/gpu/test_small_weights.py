"""Weights of 4, 8 and 16 bits stay that small on a GPU, and give NumPy's answers."""

import ml_dtypes
import numpy as np
import pytest

import ferrule
from benchmarks.models.agreement import largest_error
from tests.support import make_model, node, random
from tests.support.checks import run_reference
from tests.support.gpu import PRODUCT_LIMITS, quick_on

RANGES = {
    np.int8: (-128, 128),
    np.uint8: (0, 256),
    ml_dtypes.int4: (-8, 8),
    ml_dtypes.uint4: (0, 16),
}


def levels(dtype, *shape):
    low, high = RANGES[dtype]
    return random(*shape, dtype=np.int32, low=low, high=high).astype(dtype)


def spread(values, shape, axis, block):
    """A scale or a zero point for each weight."""
    values = np.asarray(values).astype(np.float64)
    if block:
        return values.repeat(block, axis).take(range(shape[axis]), axis)
    return values.reshape([-1 if each == axis else 1 for each in range(len(shape))])


def dequantised(dtype, shape, axis, block, has_zero):
    """Returns the node that gives `w`, its constants, and what it gives. No axis: one scale."""
    sizes = () if axis is None else (shape[axis],)
    if block:
        sizes = tuple(-(-size // block) if at == axis else size for at, size in enumerate(shape))
    constants = {"levels": levels(dtype, *shape), "scale": random(*sizes, low=0.01, high=0.03)}
    if has_zero:
        constants["zero"] = levels(dtype, *sizes)
    zero = spread(constants["zero"], shape, axis, block) if has_zero else 0
    scale = spread(constants["scale"], shape, axis, block)
    weights = ((constants["levels"].astype(np.float64) - zero) * scale).astype(np.float32)
    widen = node("DequantizeLinear", " ".join(constants), "w", axis=axis or 0, block_size=block)
    return widen, constants, weights


def check(path, model, feeds, expected, most_bytes):
    session = ferrule.Session(model.SerializeToString(), fallback=False, **path)
    assert largest_error(session.run(feeds)["y"], expected) <= PRODUCT_LIMITS[path["precision"]]
    (held,) = (stats for name, stats in session.memory().items() if name != "cpu")
    assert held.by_purpose["packed_weights"].in_use <= most_bytes


def check_against_floats(path, product, x, widen, constants, weights):
    feeds = {"x": x}
    (expected,) = run_reference(make_model([product], feeds, "y", {"w": weights}), feeds, "onnx")
    stored = (
        0.5 if constants["levels"].dtype.name.endswith("int4") else constants["levels"].itemsize
    )
    model = make_model([widen, product], feeds, "y", constants)
    check(path, model, feeds, expected, weights.size * (stored + 0.7))


@pytest.mark.parametrize("rows", [1, 7])
@pytest.mark.parametrize(
    ("dtype", "axis", "block", "has_zero"),
    [(np.int8, 1, 0, False), (ml_dtypes.uint4, 0, 32, True)],
)
@quick_on("vulkan-fp16")
def test_matmul_reads_levels(path, rows, dtype, axis, block, has_zero):
    weights = dequantised(dtype, (283, 140), axis, block, has_zero)
    check_against_floats(path, node("MatMul", "x w", "y"), random(rows, 283), *weights)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "axis", "block", "has_zero"),
    [(np.uint8, None, 0, True), (np.int8, 0, 0, True), (ml_dtypes.int4, 1, 16, False)],
)
def test_gemm_and_conv_read_levels(path, dtype, axis, block, has_zero):
    weights = dequantised(dtype, (140, 283), axis, block, has_zero)
    check_against_floats(path, node("Gemm", "x w", "y", transB=1), random(9, 283), *weights)
    weights = dequantised(dtype, (96, 40, 3, 3), axis, block, has_zero)
    product = node("Conv", "x w", "y", pads=[1, 1, 1, 1])
    check_against_floats(path, product, random(1, 40, 4, 3), *weights)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [1, 7])
def test_matmul_reads_halves(path, rows):
    halves = random(283, 140).astype(np.float16)
    weights = node("Cast", "levels", "w", to=1), {"levels": halves}, halves.astype(np.float32)
    check_against_floats(path, node("MatMul", "x w", "y"), random(rows, 283), *weights)


def packed(fields, bits):
    """Each row's fields in whole bytes, the first in the lowest bits."""
    each = 8 // bits
    padded = np.pad(fields, [(0, 0), (0, -fields.shape[1] % each)]).reshape(len(fields), -1, each)
    return (padded << bits * np.arange(each)).sum(axis=2).astype(np.uint8)


@pytest.mark.parametrize(
    ("rows", "bits", "zeros"),
    [
        (1, 4, None),
        pytest.param(7, 4, "packed", marks=pytest.mark.slow),
        pytest.param(7, 8, None, marks=pytest.mark.slow),
        pytest.param(2, 8, "floats", marks=pytest.mark.slow),
        pytest.param(1, 2, None, marks=pytest.mark.slow),
        pytest.param(1, 2, "packed", marks=pytest.mark.slow),
    ],
)
def test_matmul_of_few_bits(path, rows, bits, zeros):
    depth, columns, block, blocks = 150, 250, 32, 5
    fields = random(columns, blocks * block, dtype=np.int32, low=0, high=2**bits)
    zero = np.full((columns, blocks), 2 ** (bits - 1))
    constants = {
        "b": packed(fields, bits).reshape(columns, blocks, -1),
        "scale": random(columns, blocks, low=0.01, high=0.03),
        "bias": random(columns),
    }
    if zeros == "packed":
        zero = random(columns, blocks, dtype=np.int32, low=0, high=2**bits)
        constants["zero"] = packed(zero, bits)
    elif zeros == "floats":
        zero = constants["zero"] = random(columns, blocks, low=0, high=2**bits)
    weights = ((fields - zero.repeat(block, 1)) * constants["scale"].repeat(block, 1))[:, :depth]
    inputs = ["x", "b", "scale", "zero" if zeros else "", "", "bias"]
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    product = node("MatMulNBits", inputs, "y", domain="com.microsoft", **sizes)
    feeds = {"x": random(rows, depth)}
    expected = feeds["x"] @ weights.T + constants["bias"]
    most_bytes = weights.size * (max(bits, 4) / 8 + 0.7)
    check(path, make_model([product], feeds, "y", constants), feeds, expected, most_bytes)
