import concurrent.futures
import gc
import pickle
import sys
import types
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ferrule
from tests.support import make_model, node

X = np.arange(6, dtype=np.float32).reshape(2, 3)
Y = X + np.float32([10, 20, 30])


def test_outputs_are_fresh_writable_arrays_in_the_models_order(adder):
    session = ferrule.Session(adder)
    first = session.run({"x": X})
    second = session.run(types.MappingProxyType({"x": 2 * X}))
    assert list(first) == ["y", "negated"]
    assert type(first["y"]) is np.ndarray
    assert first["y"].flags.writeable
    assert_array_equal(first["y"], Y, strict=True)
    assert_array_equal(second["negated"], -2 * X, strict=True)


@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_an_unpickled_array_is_read_in_its_own_byte_order(adder, dtype):
    x = pickle.loads(pickle.dumps(X.astype(dtype)))
    assert_array_equal(ferrule.Session(adder).run({"x": x})["y"], Y, strict=True)


def test_a_subset_of_outputs_applies_to_that_run_alone(adder):
    session = ferrule.Session(adder)
    assert list(session.run({"x": X}, outputs=["negated"])) == ["negated"]
    assert list(session.run({"x": X}, ["negated", "y"])) == ["negated", "y"]
    assert list(session.run({"x": X})) == ["y", "negated"]
    with pytest.raises(ferrule.InputError, match=r'"z".*negated'):
        session.run({"x": X}, ["z"])


def test_ports_have_a_name_a_dtype_and_a_shape(adder):
    session = ferrule.Session(adder)
    assert [(x.name, x.dtype, x.shape) for x in session.inputs] == [("x", np.float32, ("n", 3))]
    assert session.inputs[0].type == "float32[n,3]"
    assert (session.outputs[0].dtype, session.outputs[0].shape[1]) == (np.float32, 3)


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, '"x"'),
        ({"x": X, "extra": X}, r'"extra".*"x"'),
        ({"x": X.astype(np.float64)}, r'"x".*float32\[.*,3\].*float64\[2,3\]'),
        ({"x": X.T}, r'"x".*float32\[.*,3\].*float32\[3,2\]'),
        ({"x": X[0]}, r'"x".*float32\[3\]'),
        ({"x": None}, '"x"'),
        ({"x": "text"}, r'"x".*string'),
        ({"x": [[1, 2, 3], [4]]}, '"x"'),
        ({"x": object()}, '"x"'),
        ({"x": np.zeros((2, 3), "datetime64[s]")}, r'"x".*datetime64'),
        ({"x": np.zeros([1] * 20, np.float32)}, r'"x".*16 dimensions'),
    ],
)
def test_a_wrong_input_is_explained_and_the_session_still_works(adder, feeds, message):
    session = ferrule.Session(adder)
    with pytest.raises(ferrule.InputError, match=message):
        session.run(feeds)
    assert_array_equal(session.run({"x": X})["y"], Y)


def test_feeds_must_be_a_mapping_with_names(adder):
    session = ferrule.Session(adder)
    with pytest.raises(TypeError, match="mapping"):
        session.run(X)
    with pytest.raises(TypeError, match="str"):
        session.run({0: X})


def test_an_initializer_that_is_an_input_can_be_fed_for_one_run():
    model = make_model([node("Add", "x w", "y")], {"x": [1.0], "w": [1.0]}, "y", {"w": [5.0]})
    session = ferrule.Session(model.SerializeToString())
    assert [port.name for port in session.inputs] == ["x"]
    assert [port.name for port in session.model.overridable_inputs] == ["w"]
    assert session.run({"x": [1], "w": [2]})["y"] == 3
    assert session.run({"x": [1]})["y"] == 6


def test_a_run_keeps_no_reference_to_its_inputs(adder):
    session = ferrule.Session(adder)
    x = X.copy()
    references = sys.getrefcount(x)
    session.run({"x": x})
    with pytest.raises(ferrule.InputError):
        session.run({"x": x, "extra": x})
    assert sys.getrefcount(x) == references


def test_many_threads_run_one_session(adder):
    session = ferrule.Session(adder)

    def check(rows):
        x = np.full((rows % 7, 3), rows, np.float32)
        return np.array_equal(session.run({"x": x})["negated"], -x)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert all(pool.map(check, range(400)))


def test_closing_frees_the_session_and_leaves_outputs_valid(adder):
    allocator = ferrule.Allocator()
    with ferrule.Session(adder, allocators=[allocator]) as session:
        y = session.run({"x": X})["y"]
    session.close()
    with pytest.raises(ferrule.Error, match="closed"):
        session.run({"x": X})
    assert_array_equal(y, Y)
    del y
    assert allocator.stats().in_use == 0


def test_a_session_is_freed_without_the_cycle_collector(adder):
    gc.disable()
    try:
        session = weakref.ref(ferrule.Session(adder))
        assert session() is None
    finally:
        gc.enable()


def test_placement_and_profile_name_each_node(adder):
    session = ferrule.Session(adder, device_map={"op:Add": "cpu", "neg*": ferrule.devices()[0]})
    placed = {(each.node, each.op, each.device) for each in session.placement()}
    assert placed == {("add", "Add", "cpu"), ("negate", "Neg", "cpu")}
    profile = {each.node: each for each in session.profile({"x": X})}
    assert profile.keys() == {"add", "negate"}
    assert (profile["negate"].calls, profile["negate"].bytes) == (1, 2 * X.nbytes)


def test_a_profile_counts_only_the_rows_that_are_gathered():
    feeds = {"rows": np.array([7, 3])}
    table = np.ones((100, 5), np.float32)
    model = make_model([node("Gather", "table rows", "y")], feeds, "y", {"table": table})
    (entry,) = ferrule.Session(model.SerializeToString()).profile(feeds)
    assert entry.bytes == 2 * table[:2].nbytes + feeds["rows"].nbytes


@pytest.mark.parametrize(
    "options",
    [
        {"device": "auto"},
        {"device_map": "auto"},
        {"fallback": False, "threads": 1, "optimize": False},
        {"precision": "fast", "precision_map": {"*": "fp32"}},
        {"memory_limit": "64MiB", "cache_dir": "absent"},
    ],
)
def test_options_leave_the_answer_alone(adder, options):
    assert_array_equal(ferrule.Session(adder, **options).run({"x": X})["y"], Y)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"device": "tpu"}, ferrule.DeviceError, r'"tpu".*"cpu"'),
        ({"device": "cpu:x"}, ferrule.DeviceError, "cpu:x"),
        ({"device": "cpu:1"}, ferrule.DeviceError, "cpu"),
        ({"device_map": {"/absent/*": "cpu"}}, ferrule.Error, "/absent/"),
        ({"device_map": "cpu"}, ValueError, "auto"),
        ({"precision": "fp8"}, ValueError, "bf16"),
        ({"threads": -1}, ValueError, "threads"),
        ({"memory_limit": "lots"}, ValueError, "512MiB"),
        ({"memory_limit": 0}, ValueError, "None"),
        ({"allocators": ["cpu"]}, TypeError, "Allocator"),
        ({"bounds": {"batch": 4}}, ferrule.InputError, r"batch.*'n'"),
    ],
)
def test_a_wrong_option_is_explained(adder, options, error, message):
    with pytest.raises(error, match=message):
        ferrule.Session(adder, **options)


def test_an_unsupported_model_lists_its_problems_as_data(unrunnable):
    with pytest.raises(ferrule.UnsupportedError) as caught:
        ferrule.Session(unrunnable)
    problems = {problem.op: problem for problem in caught.value.problems}
    vendor = problems["FindMax"]
    assert (vendor.kind, vendor.domain, vendor.opset) == ("unknown_operator", "vendor", 1)
    assert (vendor.count, vendor.node) == (2, "first")
    assert problems["Relux"].suggestion == "Relu"
    assert pickle.loads(pickle.dumps(caught.value)).problems == caught.value.problems
