"""Random operators and Dropout. Draws are seeded, so their statistics never change."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import TensorProto

import ferrule
from tests.support import check_node, node_model, random, run_node

COUNT = 100_001


def session_of(op, inputs, outputs=1, options=None, **attributes):
    model, feeds = node_model(op, inputs, outputs, **attributes)
    session = ferrule.Session(model.SerializeToString(), **(options or {}))
    return lambda: session.run(feeds)["y0"]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_normal_draws_have_their_moments(dtype):
    (y,) = run_node("RandomNormalLike", [np.zeros(COUNT, dtype)], mean=2.0, scale=3.0, seed=1.0)
    assert y.dtype == dtype
    z = (y.astype(np.float64) - 2) / 3
    np.testing.assert_allclose([np.mean(z**k) for k in (1, 2, 3, 4)], [0, 1, 0, 3], atol=0.1)
    assert abs(np.mean(z[1:] * z[:-1])) < 0.02


@pytest.mark.parametrize("dtype", [TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE])
def test_uniform_draws_fill_their_range_evenly(dtype):
    (y,) = run_node("RandomUniform", [], shape=[COUNT], low=-2.0, high=2.0, dtype=dtype, seed=2.0)
    assert y.min() >= -2
    assert y.max() < 2
    np.testing.assert_allclose(np.histogram(y, 8, (-2, 2))[0] / COUNT, 1 / 8, atol=0.005)


@pytest.mark.parametrize("seed", [{}, {"seed": 5.0}])
def test_runs_differ_on_any_thread(seed):
    draw = session_of("RandomNormal", [], shape=[4], **seed)
    with ThreadPoolExecutor(3) as threads:
        assert len(set(threads.map(lambda _: draw().tobytes(), range(60)))) == 60


def test_a_seed_repeats_on_any_number_of_threads():
    def draws(seed, threads):
        options = {"threads": threads}
        draw = session_of("RandomUniformLike", [random(COUNT)], options=options, seed=seed)
        return [draw(), draw()]

    np.testing.assert_array_equal(draws(3.0, 1), draws(3.0, 3))
    assert not np.array_equal(draws(3.0, 1), draws(3.5, 1))


def test_bernoulli_succeeds_with_each_probability():
    chances = np.array([0, 0.1, 0.7, 1], np.float32)
    (y,) = run_node("Bernoulli", [np.tile(chances, (20000, 1))], dtype=TensorProto.BOOL, seed=1.0)
    assert y.dtype == np.bool_
    np.testing.assert_allclose(y.mean(axis=0), chances, rtol=0.06)


def test_multinomial_follows_the_softmax():
    logits = np.array([[-np.inf, 1000, 1001, -np.inf], [0, 0, 0, 0]], np.float32)
    (y,) = run_node("Multinomial", [logits], sample_size=20000, seed=1.0)
    assert y.dtype == np.int32
    shares = [np.bincount(row, minlength=4) / 20000 for row in y]
    np.testing.assert_allclose(shares, [[0, 0.269, 0.731, 0], [0.25] * 4], rtol=0.05)


@pytest.mark.parametrize("opset", [6, 7, 10, 13, 22])
def test_dropout_passes_its_input_on(opset):
    x = random(2, 3)
    mask = np.ones(x.shape, np.float32 if opset < 10 else np.bool_)
    check_node("Dropout", [x], 2, opset=opset, expected=(x, mask))


def test_dropout_with_training_switched_off_drops_nothing():
    check_node("Dropout", [random(2, 3), 0.5, False], 2)


def test_training_dropout_draws_as_numpy_does():
    x = random(40, 50)
    mask = np.random.RandomState(7).uniform(size=x.shape) >= 0.25
    draw = session_of("Dropout", [x, 0.25, True], seed=7)
    np.testing.assert_allclose(draw(), x * mask / 0.75, rtol=1e-6)
    assert not np.array_equal(draw() != 0, mask)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("RandomNormal", [], {"shape": [2, -1]}, "negative size -1"),
        ("RandomNormal", [], {"shape": [2**40, 2**40]}, "RandomNormal"),
        ("RandomUniformLike", [[1]], {}, "type int64"),
        ("Multinomial", [[[np.nan, 0.0]]], {}, "row 0"),
        ("Multinomial", [random(1, 0)], {}, "row 0"),
        ("Dropout", [random(2), 1.0, True], {}, r"\[0, 1\), not 1"),
    ],
)
def test_refuses(op, inputs, attributes, message):
    with pytest.raises(ferrule.Error, match=message):
        run_node(op, inputs, **attributes)
