"""Custom operators that are Python functions."""

import asyncio
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import ferrule
from ferrule import TensorSpec
from tests.support import check_model, check_node, make_model, node, random

X = np.array([1, -2, 3], np.float32)


def registry(compute, name="F", **arguments):
    ops = ferrule.OpRegistry()
    ops.add_callback(name, compute, **arguments)
    return ops


def session_of(compute, shape_of_x=("n",), attributes=None, **arguments):
    only = node("F", "x", "y", name="mine", **(attributes or {}))
    model = make_model([only], {"x": (np.float32, shape_of_x)}, "y")
    return ferrule.Session(model.SerializeToString(), ops=registry(compute, **arguments))


@pytest.mark.parametrize("domain", ["", "ai.onnx", "com.vendor"])
def test_a_callback_with_a_shape_rule_works_in_any_domain(domain):
    ops = ferrule.OpRegistry()

    def rule(x, axis):
        rest = x.shape[:axis] + x.shape[axis + 1 :]
        return TensorSpec(x.dtype, rest), TensorSpec(np.int64, rest)

    @ops.callback(shape=rule, domain=domain)
    def FindMax(x, axis):
        return x.max(axis), x.argmax(axis)

    x = random(2, 5, 3)
    expected = (x.max(1), x.argmax(1))
    check_node("FindMax", [x], 2, domain=domain, axis=1, expected=expected, options={"ops": ops})


@pytest.mark.parametrize(
    "x",
    [
        np.array([1, 2**60]),
        np.array([True, False]),
        np.array([1, 2], np.float16),
        np.array([1, 2], ml_dtypes.bfloat16),
        np.array([1, -2, 3], ml_dtypes.int4),
        np.array(["é", ""], object),
        np.zeros((0, 2), np.float32),
    ],
)
def test_every_type_passes_both_ways(x):
    check_node("F", [x], expected=x[::-1], options={"ops": registry(lambda x: x[::-1])})


def test_scalars_and_omitted_operands():
    def compute(a, b, c):
        assert b is None
        return None, a + c

    ops = registry(compute, shape=lambda a, b, c: (a, a))
    feeds = {"x": np.float32(2)}
    model = make_model([node("F", ["x", "", "x"], ["", "y"])], feeds, "y")
    check_model(model, feeds, 4.0, ops=ops)


def test_attributes_arrive_as_keywords():
    seen = {}
    given = {"i": 2**40, "f": 0.5, "s": "é", "ints": (1, 2), "floats": (0.5,), "texts": ("a", "")}
    tensors = {"table": np.array([[1, 2]], np.int16), "words": np.array(["w"], object)}
    session_of(lambda x, **all: seen.update(all) or x, attributes=given | tensors).run({"x": X})
    for name, tensor in tensors.items():
        np.testing.assert_array_equal(seen.pop(name), tensor, strict=True)
    assert seen == given


def test_a_rule_may_compute_with_sizes_that_vary():
    def rule(x):
        if x.shape[0] % 3 != 0:
            raise ferrule.InputError("the length must be a multiple of 3")
        return TensorSpec(x.dtype, [min(2, x.shape[0] // 3)])

    session = session_of(lambda x: x[::3][:2], shape=rule)
    assert session.run({"x": X})["y"].tolist() == [1]
    assert session.run({"x": np.tile(X, 5)})["y"].tolist() == [1, 1]
    with pytest.raises(ferrule.InputError, match=r'"mine".*multiple of 3'):
        session.run({"x": X[:2]})


def test_known_sizes_reach_the_outputs_at_load():
    def rule(x):
        return TensorSpec(np.int8, [x.shape[0] * 2, x.shape[1] + 1])

    [output] = session_of(lambda x: x, ("n", 4), shape=rule).outputs
    assert (output.dtype, output.shape[1]) == (np.int8, 5)


def test_an_input_of_unknown_rank():
    assert session_of(np.negative, None).run({"x": X[None]})["y"].tolist() == [[-1, 2, -3]]


def test_a_dynamic_operators_sizes_depend_on_data():
    ops = registry(lambda x: x[x > 0], shape=lambda x: TensorSpec(x.dtype, [None]), dynamic=True)
    model = make_model([node("F", "x", "p"), node("Neg", "p", "y")], {"x": X}, "y")
    session = check_model(model, {"x": X}, [-1.0, -3.0], ops=ops)
    assert session.run({"x": -abs(X)})["y"].shape == (0,)


def test_a_built_in_operator_can_be_replaced_and_is_then_not_fused():
    x, w = random(4, 8), random(8, 8)
    model = make_model(
        [node("MatMul", "x w", "p"), node("Relu", "p", "y")], {"x": x}, "y", {"w": w}
    )
    session = check_model(model, {"x": x}, abs(x @ w), ops=registry(lambda x: abs(x), "Relu"))
    last = session.placement()[-1]
    assert (last.op, last.device, last.kernel) == ("Relu", "cpu", "custom")


def test_a_callback_is_never_folded_or_merged():
    counter = iter(range(100))
    ops = registry(lambda w: w * next(counter))
    model = make_model([node("F", "w", "a"), node("F", "w", "b")], {}, "a b", {"w": 1.0})
    session = ferrule.Session(model.SerializeToString(), ops=ops)
    assert [sorted(session.run({}).values()) for _ in range(2)] == [[0, 1], [2, 3]]


def refuse_negative(x):
    if x[0] < 0:
        raise LookupError("no négatives")
    return x


@pytest.mark.parametrize("awaited", [False, True])
def test_an_exception_becomes_the_runs_error(awaited):
    session = session_of(refuse_negative)
    message = r'node "mine" \(F\): LookupError: no négatives'
    with pytest.raises(ferrule.OperatorError, match=message) as caught:
        asyncio.run(session.run_async({"x": -X})) if awaited else session.run({"x": -X})
    cause = caught.value.__cause__
    assert isinstance(cause, LookupError) and cause.__traceback__ is not None
    assert session.run({"x": X})["y"].tolist() == X.tolist()


def test_a_keyboard_interrupt_stays_one():
    def interrupted(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        session_of(interrupted).run({"x": X})


@pytest.mark.parametrize(
    ("compute", "rule", "message"),
    [
        (lambda x: x[1:], lambda x: x, r"is float32\[2\], but the shape rule gave float32\[3\]"),
        (lambda x: x.astype(float), lambda x: x, r"is float64\[3\], but"),
        (lambda x: None, lambda x: x, "returned nothing for output 0"),
        (lambda: None, lambda x: x, "TypeError"),
        (lambda x: x, lambda x: 1 / 0, "ZeroDivisionError"),
        (lambda x: x, lambda x: x.shape, "gives a ferrule.TensorSpec"),
        (lambda x: x, lambda x: (), "gave nothing for output 0"),
        (lambda x: x, lambda x: TensorSpec(x.dtype, [None]), "register the operator as dynamic"),
        (lambda x: x, lambda x: TensorSpec(x.dtype, [-2]), "gave the size -2"),
        (lambda x: x, lambda x: TensorSpec(x.dtype, [1] * 17), "at most 16 dimensions"),
        (lambda x: x, lambda x: TensorSpec(x.dtype, [len(str(x.shape[0] * 9))]), "while loading"),
    ],
)
def test_a_mistake_in_a_callback_is_explained(compute, rule, message):
    with pytest.raises(ferrule.OperatorError, match=f'"mine".*{message}'):
        session_of(compute, shape=rule).run({"x": X})


def test_a_callback_may_keep_or_change_its_inputs():
    kept = []

    def compute(x):
        kept.append(x)
        x += 1
        return x

    x = X.copy()
    with session_of(compute) as session:
        session.run({"x": x})
        session.run({"x": 10 * x})
    assert [array.tolist() for array in (x, *kept)] == [[1, -2, 3], [2, -1, 4], [11, -19, 31]]


def test_many_threads_run_one_callback_that_runs_another_session():
    inner = session_of(lambda x: x + 1)
    outer = session_of(lambda x: inner.run({"x": x})["y"] * 2)
    with ThreadPoolExecutor(4) as threads:
        results = threads.map(lambda n: outer.run({"x": np.full(n, n, "f")})["y"], range(1, 60))
    assert [y.tolist() for y in results] == [[2 * n + 2] * n for n in range(1, 60)]


def test_a_callback_lives_as_long_as_its_session():
    def compute(x):
        return x

    alive = weakref.ref(compute)
    session = session_of(compute)
    del compute
    assert session.run({"x": X})["y"].tolist() == X.tolist()
    del session
    gc.collect()
    assert alive() is None


def test_the_memory_limit_covers_a_dynamic_output():
    ops = registry(lambda x: x.repeat(2**20), shape=lambda x: TensorSpec("f", [None]), dynamic=True)
    model = make_model([node("F", "x", "y", name="mine")], {"x": X}, "y").SerializeToString()
    with pytest.raises(ferrule.OutOfMemoryError) as caught:
        ferrule.Session(model, ops=ops, memory_limit="1MiB").run({"x": X})
    assert caught.value.limit == 2**20 and caught.value.requested >= 12 * 2**20
    assert str(caught.value).count('"mine"') == 1
