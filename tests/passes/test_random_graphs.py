"""Random graphs give the same answers with rewrites on, with them off, and in ONNX Runtime."""

import numpy as np
import onnx
import pytest

import ferrule
from tests.support.checks import run_reference
from tests.support.random_graphs import random_graph

GRAPHS_IN_A_TEST = 50


def assert_close(actual, expected, label):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), label
    # A mask's huge values must not hide errors in the others.
    sizes = np.abs(expected.astype(np.float64))
    usual = sizes[sizes < 1e30]
    tolerance = 1e-4 * max(1.0, usual.max(initial=0))
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=tolerance, err_msg=label)


def check_graph(seed, **options):
    model, all_feeds = random_graph(seed)
    answers = [run_reference(model, feeds) for feeds in all_feeds]
    for optimize in (False, True):
        session = ferrule.Session(model.SerializeToString(), optimize=optimize, **options)
        for feeds, expected in zip(all_feeds, answers, strict=True):
            for (name, actual), value in zip(session.run(feeds).items(), expected, strict=True):
                assert_close(actual, value, f"{name} with optimize={optimize}")


def check_graphs(first_seed):
    for seed in range(first_seed, first_seed + GRAPHS_IN_A_TEST):
        try:
            check_graph(seed)
        except (AssertionError, ferrule.Error) as error:
            error.add_note(f"seed {seed}:\n{onnx.printer.to_text(random_graph(seed)[0].graph)}")
            raise


@pytest.mark.parametrize("first_seed", range(0, 600, GRAPHS_IN_A_TEST))
def test_rewrites_keep_the_answer(first_seed):
    check_graphs(first_seed)


@pytest.mark.slow
@pytest.mark.parametrize("first_seed", range(600, 6000, GRAPHS_IN_A_TEST))
def test_rewrites_keep_the_answer_of_many_more(first_seed):
    check_graphs(first_seed)


def test_the_graphs_make_the_fusions_fire():
    written, left = set(), set()
    for seed in range(300):
        model, _ = random_graph(seed)
        written |= {node.op_type for node in model.graph.node}
        left |= {entry.op for entry in ferrule.Session(model.SerializeToString()).placement()}
    fused = {"Convolution", "Deconvolution", "MatMul", "Pooling", "GroupNorm", "AddLayerNorm"}
    assert {f"ferrule.{name}" for name in fused} <= left
    assert {"RMSNormalization", "Swish"} <= left - written
    # Near misses leave the spelled-out forms behind.
    assert {"Erf", "Sqrt", "BatchNormalization", "Pad"} <= left
