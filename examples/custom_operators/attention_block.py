"""Takes a model with five vendor operators from its error to a run that matches NumPy.

The model is an opset 11 attention block with token merging, as in a converted diffusion UNet. The
operators are defined here, by what their names suggest. A vendor's signatures may differ: check the
inputs, outputs and attributes of the nodes in your own model.
"""

import argparse
import math

import numpy as np
import onnx
from numpy.typing import NDArray

import ferrule
from ferrule import TensorSpec

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]

WIDTH, HEADS, MERGED = 16, 2, 3

BLOCK = f"""
<ir_version: 8, opset_import: ["": 11]>
block (float[batch, tokens, {WIDTH}] x) => (float[batch, tokens, {WIDTH}] y)
<int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}}, int64[1] end = {{1000000}}>
{{
    sources = Slice(x, zero, end, one, two)
    targets = Slice(x, one, end, one, two)
    columns = Transpose<perm = [0, 2, 1]>(targets)
    likeness = MatMul(sources, columns)
    best, partner = FindMax(likeness)
    fewer = TomeMerged<count = {MERGED}>(sources, targets, best, partner)
    q = MatMul(fewer, query)
    k = MatMul(fewer, key)
    v = MatMul(fewer, value)
    attended = UnpadFlashAttentionMix<heads = {HEADS}>(q, k, v)
    restored = TomeUnmerge<count = {MERGED}>(attended, best, partner)
    mixed = Add(x, restored)
    wide = MatMul(mixed, up)
    gated = SliceTransGeluMul(wide)
    narrow = MatMul(gated, down)
    y = Add(mixed, narrow)
}}
"""

# An operator that is a composition of known ones is best given as an ONNX function: it is optimised
# with the rest of the graph, and runs on any device. It may use a newer opset than the model does.
FIND_MAX = """
<domain: "", opset_import: ["": 17]>
FindMax (x) => (largest, index) {
    largest = ReduceMax<axes = [-1], keepdims = 0>(x)
    index = ArgMax<axis = -1, keepdims = 0>(x)
}
"""

ATTENTION = """
<domain: "", opset_import: ["": 23]>
UnpadFlashAttentionMix <heads> (q, k, v) => (y) {
    y = Attention<q_num_heads: int = @heads, kv_num_heads: int = @heads>(q, k, v)
}
"""

GEGLU = """
<domain: "", opset_import: ["": 20]>
SliceTransGeluMul (x) => (y) {
    values, gates = Split<axis = -1, num_outputs = 2>(x)
    opened = Gelu(gates)
    y = Mul(values, opened)
}
"""


# Anything else can be a callback on NumPy arrays, with a rule for the shapes of its outputs.
def merge(sources: Floats, targets: Floats, best: Floats, partner: Indices, count: int) -> Floats:
    """Averages the `count` sources that are most like their partners into those partners."""
    order = np.argsort(-best, axis=1, kind="stable")
    rows = np.arange(len(best))[:, None]
    gone, kept = order[:, :count], order[:, count:]
    sums, shares = targets.copy(), np.ones_like(targets)
    np.add.at(sums, (rows, partner[rows, gone]), sources[rows, gone])
    np.add.at(shares, (rows, partner[rows, gone]), 1)
    return np.concatenate([sources[rows, kept], sums / shares], axis=1)


def merge_shape(sources: TensorSpec, targets: TensorSpec, *_: TensorSpec, count: int) -> TensorSpec:
    batch, source_count, width = sources.shape
    return TensorSpec(sources.dtype, [batch, source_count + targets.shape[1] - count, width])


def unmerge(tokens: Floats, best: Floats, partner: Indices, count: int) -> Floats:
    """Gives each merged source its partner's result, and puts all tokens back in their places."""
    order = np.argsort(-best, axis=1, kind="stable")
    rows = np.arange(len(best))[:, None]
    gone, kept = order[:, :count], order[:, count:]
    targets = tokens[:, kept.shape[1] :]
    result = np.empty((len(tokens), tokens.shape[1] + count, tokens.shape[2]), tokens.dtype)
    result[:, 1::2] = targets
    result[rows, 2 * kept] = tokens[:, : kept.shape[1]]
    result[rows, 2 * gone] = targets[rows, partner[rows, gone]]
    return result


def unmerge_shape(tokens: TensorSpec, *_: TensorSpec, count: int) -> TensorSpec:
    batch, token_count, width = tokens.shape
    return TensorSpec(tokens.dtype, [batch, token_count + count, width])


def vendor_operators(plugin: str | None) -> ferrule.OpRegistry:
    ops = ferrule.OpRegistry()
    ops.add_function(onnx.parser.parse_function(FIND_MAX))
    ops.add_function(onnx.parser.parse_function(ATTENTION))
    ops.add_callback("TomeMerged", merge, shape=merge_shape)
    ops.add_callback("TomeUnmerge", unmerge, shape=unmerge_shape)
    if plugin is None:
        ops.add_function(onnx.parser.parse_function(GEGLU))
    else:
        ops.load_plugin(plugin)
    return ops


def block_in_numpy(x: Floats, weights: dict[str, Floats]) -> Floats:
    """The whole block for one sequence, written without the operators above."""
    likeness = x[0::2] @ x[1::2].T
    group = np.arange(len(x))
    for source in np.argsort(-likeness.max(axis=1))[:MERGED]:
        group[2 * source] = 2 * likeness[source].argmax() + 1
    groups, place = np.unique(group, return_inverse=True)
    fewer = np.stack([x[group == each].mean(axis=0) for each in groups])

    heads = []
    for head in np.split(np.arange(WIDTH), HEADS):
        q, k, v = (fewer @ weights[name][:, head] for name in ("query", "key", "value"))
        scores = np.exp(q @ k.T / math.sqrt(len(head)))
        heads.append(scores / scores.sum(axis=1, keepdims=True) @ v)
    mixed = x + np.concatenate(heads, axis=1)[place]

    values, gates = np.split(mixed @ weights["up"], 2, axis=1)
    gated = values * gates * (1 + np.vectorize(math.erf)(gates / math.sqrt(2))) / 2
    return np.asarray(mixed + gated @ weights["down"], np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plugin", help="take SliceTransGeluMul from geglu_plugin.c, built here")
    plugin = parser.parse_args().plugin

    generator = np.random.default_rng(0)
    shapes = dict.fromkeys(["query", "key", "value"], (WIDTH, WIDTH))
    shapes |= {"up": (WIDTH, 8 * WIDTH), "down": (4 * WIDTH, WIDTH)}
    weights = {
        name: generator.normal(0, 0.2, shape).astype(np.float32) for name, shape in shapes.items()
    }
    block = onnx.parser.parse_model(BLOCK)
    block.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
    model = ferrule.Model(block.SerializeToString())

    try:
        ferrule.Session(model)
    except ferrule.UnsupportedError as error:
        print(f"As it is, {error}\n")

    session = ferrule.Session(model, ops=vendor_operators(plugin))
    for batch, tokens in [(2, 12), (1, 33)]:
        x = generator.standard_normal((batch, tokens, WIDTH), np.float32)
        expected = np.stack([block_in_numpy(sequence, weights) for sequence in x])
        y = session.run({"x": x})["y"]
        np.testing.assert_allclose(y, expected, atol=1e-4)
        print(f"With them, {x.shape} matches NumPy to {abs(y - expected).max():.1e}")


if __name__ == "__main__":
    main()
