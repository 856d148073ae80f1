"""A small decoder in each form that exporters give a KV cache, and a loop that feeds it by hand."""

import numpy as np

from tests.support.checks import run_reference
from tests.support.graphs import make_model, node

HEADS, KEY_HEADS, SIZE, WORDS = 4, 2, 8, 11
WIDTH = HEADS * SIZE
FORMS = ("concat", "repeated", "attention", "group-query")
CACHES = {"present.*": "past.*"}
PARTS = ("key", "value")


def _by_head(name):
    return [
        node("Reshape", [name, "by_head"], f"{name}_split"),
        node("Transpose", f"{name}_split", f"{name}_heads", perm=[0, 2, 1, 3]),
    ]


def _repeated(part):
    """As transformers repeats the heads of a cache, with its sizes read at run time."""
    return [
        node("Shape", f"present.{part}", f"{part}_front", end=2),
        node("Shape", f"present.{part}", f"{part}_batch", end=1),
        node("Shape", f"present.{part}", f"{part}_back", start=2),
        node("Concat", f"{part}_front group {part}_back", f"{part}_wide", axis=0),
        node("Concat", f"{part}_batch heads {part}_back", f"{part}_merged", axis=0),
        node("Unsqueeze", f"present.{part} two", f"{part}_single"),
        node("Expand", f"{part}_single {part}_wide", f"{part}_many"),
        node("Reshape", f"{part}_many {part}_merged", f"{part}_all"),
    ]


def _causal_bias():
    return [
        node("Shape", "past.key", "past_shape"),
        node("Gather", "past_shape index_two", "start"),
        node("Shape", "key_all", "total_shape"),
        node("Gather", "total_shape index_two", "total"),
        node("Range", "index_zero total index_one", "keys"),
        node("Range", "start total index_one", "queries"),
        node("Unsqueeze", "queries one", "query_column"),
        node("LessOrEqual", "keys query_column", "visible"),
        node("Where", "visible zero hidden", "bias"),
    ]


def _spelled_out(repeats):
    nodes = [*_by_head("query"), *_by_head("key"), *_by_head("value")]
    for part in PARTS:
        nodes.append(node("Concat", f"past.{part} {part}_heads", f"present.{part}", axis=-2))
        nodes += (
            _repeated(part) if repeats else [node("Identity", f"present.{part}", f"{part}_all")]
        )
    return [
        *nodes,
        *_causal_bias(),
        node("Transpose", "key_all", "key_turned", perm=[0, 1, 3, 2]),
        node("MatMul", "query_heads key_turned", "scores"),
        node("Add", "scores bias", "masked"),
        node("Softmax", "masked", "weights", axis=-1),
        node("MatMul", "weights value_all", "mixed"),
        node("Transpose", "mixed", "mixed_tokens", perm=[0, 2, 1, 3]),
        node("Reshape", "mixed_tokens by_token", "attended"),
    ]


def _attention(form):
    outputs = "attended present.key present.value"
    if form == "attention":
        inputs = ["query", "key", "value", "", "past.key", "past.value"]
        heads = {"q_num_heads": HEADS, "kv_num_heads": KEY_HEADS}
        return [node("Attention", inputs, outputs, is_causal=1, **heads)]
    if form != "group-query":
        return _spelled_out(repeats=form == "repeated")
    inputs = "query key value past.key past.value last length"
    heads = {"num_heads": HEADS, "kv_num_heads": KEY_HEADS}
    return [
        node("ReduceSum", "mask one", "lengths", keepdims=0),
        node("Sub", "lengths one", "last_wide"),
        node("Cast", "last_wide", "last", to=6),
        node("Shape", "mask", "mask_shape"),
        node("Gather", "mask_shape index_one", "length_wide"),
        node("Cast", "length_wide", "length", to=6),
        node("GroupQueryAttention", inputs, outputs, domain="com.microsoft", **heads),
    ]


def cache_shape(form, batch, length):
    return [batch, HEADS if form == "concat" else KEY_HEADS, length, SIZE]


def decoder(form):
    generator = np.random.default_rng(0)
    key_width = cache_shape(form, 1, 0)[1] * SIZE
    shapes = {"table": (WORDS, WIDTH), "to_query": (WIDTH, WIDTH), "to_words": (WIDTH, WORDS)}
    shapes |= {f"to_{part}": (WIDTH, key_width) for part in PARTS}
    constants = {name: np.float32(0.4 * generator.normal(size=s)) for name, s in shapes.items()}
    constants |= {"by_head": [0, 0, -1, SIZE], "by_token": [0, 0, -1], "heads": [HEADS]}
    constants |= {"group": [HEADS // KEY_HEADS], "one": [1], "two": [2], "zero": 0.0}
    constants |= {"index_zero": 0, "index_one": 1, "index_two": 2, "hidden": -1e30}
    nodes = [node("Gather", "table ids", "x")]
    nodes += [node("MatMul", f"x to_{name}", name) for name in ("query", *PARTS)]
    nodes += [*_attention(form), node("MatMul", "attended to_words", "logits")]
    inputs = {"ids": (np.int64, ["batch", "new"]), "mask": (np.int64, ["batch", "total"])}
    inputs |= {f"past.{part}": (np.float32, cache_shape(form, "batch", "past")) for part in PARTS}
    outputs = dict.fromkeys(["logits", "present.key", "present.value"], (np.float32, None))
    return make_model(nodes, inputs, outputs, constants, opset=23)


def step_feeds(ids, length_before):
    ids = np.atleast_2d(ids)
    return {"ids": ids, "mask": np.ones((len(ids), length_before + ids.shape[1]), np.int64)}


def reference_steps(form, chunks):
    """Gives ONNX Runtime's logits and cache after each chunk of tokens."""
    model = decoder(form)
    empty = np.zeros(cache_shape(form, len(np.atleast_2d(chunks[0])), 0), np.float32)
    cache = {f"past.{part}": empty for part in PARTS}
    for ids in chunks:
        feeds = step_feeds(ids, cache["past.key"].shape[2]) | cache
        logits, *presents = run_reference(model, feeds)
        cache = dict(zip(cache, presents, strict=True))
        yield logits, cache


def check_decoding(session, state, form, chunks, **tolerances):
    for ids, (logits, cache) in zip(chunks, reference_steps(form, chunks), strict=True):
        outputs = session.run(step_feeds(ids, state.length), state=state)
        assert list(outputs) == ["logits"]
        tolerances = {"rtol": 1e-3, "atol": 1e-4} | tolerances
        np.testing.assert_allclose(outputs["logits"], logits, **tolerances)
        for name, expected in cache.items():
            np.testing.assert_allclose(state[name], expected, **tolerances)
