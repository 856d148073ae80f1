"""Small limits, indices out of range, and values that share memory."""

import numpy as np
import pytest

import ferrule
from tests.support import assert_same, make_model, node, node_model, random, run_ferrule
from tests.support.gpu import check_against_cpu, close_shared_device, limited_device

# Bindings so small that ordinary tensors take several, and groups that fill two axes.
TINY = "phone,binding_size=1024,group_count=3"
ON_OPENCL_LATER = pytest.mark.parametrize(
    "api", ["vulkan", pytest.param("opencl", marks=pytest.mark.slow)], indirect=True
)


@ON_OPENCL_LATER
def test_tensors_past_a_binding_are_handled_in_bands(api):
    with limited_device(api, TINY) as device:
        for op, inputs, arguments in [
            ("Add", [random(37, 1, 3), random(41, 3)], {}),
            ("Transpose", [random(37, 41)], {}),
            ("Slice", [random(2001), [-1], [0], [0], [-3]], {}),
            ("Gather", [random(301, 3), random(50, dtype=np.int64, low=-301, high=301)], {}),
            ("Concat", [random(9, 100), random(9, 33)], {"axis": 1}),
        ]:
            check_against_cpu(device, "fp32", op, inputs, **arguments)


@ON_OPENCL_LATER
def test_groups_are_folded_into_two_axes(api):
    with limited_device(api, "phone,group_count=11") as device:
        check_against_cpu(device, "fp32", "Transpose", [random(67, 61)])
        check_against_cpu(device, "fp32", "Softmax", [random(131, 67)])


def test_tensor_past_a_binding_falls_back_with_a_reason(api):
    model, feeds = node_model("ReduceSum", [random(37, 41)])
    with (
        limited_device(api, TINY) as device,
        ferrule.Session(model.SerializeToString(), device) as session,
    ):
        (entry,) = session.placement()
        assert (entry.device, entry.reason[:9]) == ("cpu", "fallback:")
        assert_same(session.run(feeds)["y0"], feeds["x0"].sum(keepdims=True), atol=1e-4)


def test_shape_that_outgrows_a_binding_is_refused_with_the_way_out(api):
    model, feeds = node_model("ReduceSum", [random(37, 41)], symbolic=True)
    with (
        limited_device(api, TINY) as device,
        ferrule.Session(model.SerializeToString(), device) as session,
    ):
        with pytest.raises(ferrule.UnsupportedError, match=r"6068 bytes.* 1024.*device map"):
            session.run(feeds)
        assert session.run({"x0": np.ones((3, 5), np.float32)})["y0"] == 15


def test_arena_spans_several_buffers(api):
    nodes = [node("Add", "x x", "a"), node("Mul", "a x", "b"), node("Mul", "b a", "c")]
    nodes += [node("Sub", "c a", "d"), node("Add", "d b", "y")]
    x = random(1000)
    model = make_model(nodes, {"x": x}, "y")
    with limited_device(api, "phone,buffer_size=4096") as device:
        (y,) = run_ferrule(model, {"x": x}, device=device, fallback=False, optimize=False)
    assert_same(y, 4 * x**3 - 2 * x + 2 * x**2)


def test_misspelt_limit_is_an_error(api, monkeypatch):
    close_shared_device(api)
    monkeypatch.setenv("FERRULE_GPU_LIMITS", "group_sise=64")
    with pytest.raises(ferrule.DeviceError, match="group_sise"):
        ferrule.Device(api)


@pytest.mark.parametrize("index", [5, -6, 2**32 + 1, -(2**63)])
def test_index_out_of_range_is_an_input_error(api, index):
    model, feeds = node_model("Gather", [random(5, 3), [4, -5]])
    with ferrule.Session(model.SerializeToString(), device=api, fallback=False) as session:
        with pytest.raises(ferrule.InputError, match=rf"Gather.*index {index} .*\[5,3\]"):
            session.run(feeds | {"x1": np.array([0, index])})
        assert_same(session.run(feeds)["y0"], feeds["x0"][[4, 0]])


def test_masks_saturate_when_stored_as_float16(api):
    nodes = [node("Mul", "mask lowest", "bias"), node("Sub", "bias bias", "y")]
    feeds = {"mask": np.array([0, 1, -1], np.float32)}
    model = make_model(nodes, feeds, "y", {"lowest": np.float32(-3.4e38)})
    (y,) = run_ferrule(model, feeds, device=api, precision="fp16", optimize=False)
    assert y.tolist() == [0, 0, 0]


@pytest.mark.parametrize("size", [64, 67])
def test_views_and_parts_leave_their_sources_intact(api, size):
    nodes = [
        node("Split", "x", "a b", num_outputs=2),
        node("Relu", "a", "r"),
        node("Concat", "r r b", "y", axis=0),
    ]
    x = random(2 * size)
    model = make_model(nodes, {"x": x}, "y b")
    y, b = run_ferrule(model, {"x": x}, device=api, fallback=False)
    assert_same(y, np.concatenate([x[:size].clip(0), x[:size].clip(0), x[size:]]))
    assert_same(b, x[size:])


def test_dropout_that_trains_is_not_dropped(api):
    model, feeds = node_model("Dropout", [np.ones(99, np.float32), 0.5, True], seed=1)
    assert set(run_ferrule(model, feeds, device=api)[0].tolist()) == {0, 2}


def test_operator_whose_expansion_is_itself_falls_back(api):
    model, feeds = node_model("Max", [random(3, dtype=np.float64), random(3, dtype=np.float64)])
    assert_same(run_ferrule(model, feeds, device=api)[0], np.maximum(*feeds.values()))
