"""Large quantised and float16 weights stay small, and give the answers of their float32 values."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

import ferrule
from tests.support import check_model, make_model, node, random, run_reference

INT4, UINT4 = ml_dtypes.int4, ml_dtypes.uint4

# The dtype, whether there is a zero point, and the elements that share a scale.
FORMS = {
    "float16": (np.float16, False, None),
    "int8 by tensor": (np.int8, False, "tensor"),
    "uint8 by tensor": (np.uint8, False, "tensor"),
    "int8 by channel": (np.int8, True, "channel"),
    "uint8 by block": (np.uint8, True, 48),
    "int4 by channel": (INT4, False, "channel"),
    "int4 by block": (INT4, True, 16),
    "uint4 by block": (UINT4, True, 32),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def stored(shape, form, channel_axis):
    """Returns the node that gives "w", and its constants."""
    dtype, has_zero, sharing = form
    if sharing is None:
        weights = np.float16(random(*shape) / 16)
        return node("Cast", "q", "w", to=TensorProto.FLOAT), {"q": weights}
    limits = ml_dtypes.iinfo(dtype)

    def integers(*sizes):
        return random(*sizes, dtype=np.int32, low=limits.min, high=limits.max + 1).astype(dtype)

    attributes, sizes = {}, []
    if sharing == "channel":
        attributes, sizes = {"axis": channel_axis}, [shape[channel_axis]]
    elif sharing != "tensor":
        attributes, sizes = {"axis": 1 - channel_axis, "block_size": sharing}, list(shape)
        sizes[1 - channel_axis] = -(-shape[1 - channel_axis] // sharing)
    scale = np.asarray(random(*sizes, low=0.05, high=0.1) / np.float32(limits.max))
    constants = {"q": integers(*shape), "s": scale} | ({"z": integers(*sizes)} if has_zero else {})
    return node("DequantizeLinear", list(constants), "w", **attributes), constants


def operators(nodes, feeds, constants, outputs="y"):
    model = make_model(nodes, feeds, outputs, constants)
    session = check_model(model, feeds, rtol=1e-4, atol=1e-4)
    return [entry.op.removeprefix("ferrule.") for entry in session.placement()]


@every_form
@pytest.mark.parametrize("rows", [1, 37])
@pytest.mark.parametrize("transposed", [0, 1])
def test_a_product_takes_its_weights_and_its_epilogue(form, rows, transposed):
    source, constants = stored((131, 277) if transposed else (277, 131), form, 1 - transposed)
    nodes = [
        source,
        node("Gemm", "x w b", "p", transB=transposed, alpha=0.5),
        node("Add", "p r", "sum"),
        node("Tanh", "sum", "y"),
    ]
    feeds = {"x": random(rows, 277), "r": random(rows, 131)}
    assert operators(nodes, feeds, constants | {"b": random(131)}) == ["CompactMatMul"]


@every_form
@pytest.mark.parametrize(
    ("side", "outputs", "attributes"),
    [
        (16, 70, {"pads": [1] * 4}),
        (27, 118, {"pads": [1] * 4}),
        (7, 70, {"strides": [2, 2]}),
        (1, 70, {"dilations": [40] * 2, "pads": [40] * 4}),
    ],
    ids=["winograd", "winograd-in-cache", "direct", "plain"],
)
def test_a_convolution_takes_its_weights(form, side, outputs, attributes):
    source, constants = stored((outputs, 53, 3, 3), form, 0)
    nodes = [source, node("Conv", "x w b", "c", **attributes), node("Relu", "c", "y")]
    left = operators(nodes, {"x": random(1, 53, side, side)}, constants | {"b": random(outputs)})
    assert [op for op in left if op not in ("Transpose", "Reshape")] == ["CompactConvolution"]


@every_form
def test_tied_embeddings_are_never_expanded(form):
    source, constants = stored((2000, 96), form, 0)
    nodes = [
        source,
        node("Gather", "w ids", "rows"),
        node("Transpose", "w", "t"),
        node("MatMul", "rows t", "y"),
    ]
    model = make_model(nodes, {"ids": (np.int64, ["batch", "length"])}, "y", constants)
    for ids in ([[5, -1, 1999], [0, 5, 77]], [[3]], np.zeros((2, 0), np.int64)):
        session = check_model(model, {"ids": np.asarray(ids)}, rtol=1e-4, atol=1e-4)
    estimate = session.estimate({"ids": (1, 3)})
    assert estimate.weights + estimate.activations < 1.1 * 4 * constants["q"].size
    assert "ferrule.CompactMatMul" in [entry.op for entry in session.placement()]


@pytest.mark.parametrize(
    ("form", "channel_axis", "reader"),
    [
        ((np.int8, False, "channel"), 0, node("MatMul", "x w", "y")),
        ((np.int8, False, 10), 1, node("MatMul", "x w", "y")),
        ((np.int8, False, 16), 0, node("MatMul", "x w", "y")),
        ((np.int8, False, "tensor"), 0, node("MatMul", "w x", "y")),
        ((np.int8, False, "tensor"), 0, node("Gemm", "x w", "y", transA=1)),
    ],
    ids=["by summed row", "odd block", "blocks of columns", "on the left", "transposed data"],
)
def test_other_forms_are_folded(form, channel_axis, reader):
    source, constants = stored((200, 200), form, channel_axis)
    assert operators([source, reader], {"x": random(200, 200)}, constants) == ["MatMul"]


def test_a_float16_model_keeps_its_halves():
    feeds = {"x": random(3, 200, dtype=np.float16)}
    weights = np.float16(random(200, 200) / 16)
    model = make_model([node("MatMul", "x w", "y")], feeds, "y", {"w": weights})
    expected = np.float16(np.float32(feeds["x"]) @ np.float32(weights))
    assert "ferrule.CompactMatMul" in [
        e.op for e in check_model(model, feeds, expected).placement()
    ]


def residual_block():
    nodes = [
        node("Conv", "x w1 b", "c1", pads=[1] * 4),
        node("Relu", "c1", "r1"),
        node("Conv", "r1 w2 b", "c2", pads=[1] * 4),
        node("Add", "c2 r1", "sum"),
        node("Conv", "sum w3", "c3", pads=[1] * 4),
        node("Mish", "c3", "m"),
        node("Flatten", "m", "flat"),
        node("Gemm", "flat w4", "y", transB=1, alpha=0.5),
    ]
    constants = {name: random(32, 32, 3, 3) / 17 for name in ("w1", "w2", "w3")}
    feeds = {"x": random(2, 32, 5, 5)}
    return make_model(nodes, feeds, "y", constants | {"b": random(32), "w4": random(9, 800)}), feeds


def test_bfloat16_is_close_and_says_where_it_is_used():
    model, feeds = residual_block()
    session = ferrule.Session(model.SerializeToString(), precision="bf16")
    (expected,) = run_reference(model, feeds)
    error = np.linalg.norm(session.run(feeds)["y"] - expected) / np.linalg.norm(expected)
    narrow = [entry for entry in session.placement() if entry.kernel.endswith("bf16")]
    features = set(ferrule.Device("cpu").features)
    assert len(narrow) in ((3, 4) if {"avx512", "onednn"} <= features else (0,))
    assert 1e-4 < error < 2e-2 if narrow else error < 1e-5
    assert "fp32 unless" in session.placement()[0].reason
