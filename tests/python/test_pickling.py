import copy
import ctypes
import multiprocessing
import pickle

import numpy as np
import onnx
import pytest

import ferrule
from tests.support import make_model, node

X = np.array([[-1, 2, 3]], np.float32)


def doubling_model(op="Neg", domain=""):
    nodes = [node("Add", "x x", "twice"), node(op, "twice", "y", domain=domain)]
    return make_model(nodes, {"x": (np.float32, ["batch", 3])}, "y")


def reborn(thing):
    return pickle.loads(pickle.dumps(thing))


def test_a_session_keeps_its_options():
    data = doubling_model().SerializeToString()
    session = reborn(ferrule.Session(data, threads=1, memory_limit="8MiB"))
    np.testing.assert_array_equal(session.run({"x": X})["y"], [[2, -4, -6]])
    assert (session.threads, session.memory()["cpu"].limit) == (1, 8 << 20)


def test_a_relative_path_still_means_the_same_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(doubling_model(), "model.onnx")
    session = ferrule.Session("model.onnx")
    monkeypatch.chdir("/")
    for again in (reborn(session), ferrule.Session(reborn(session.model)), copy.deepcopy(session)):
        np.testing.assert_array_equal(again.run({"x": X})["y"], -2 * X)


def test_sessions_in_one_pickle_still_share_their_model_and_allocator():
    model = ferrule.Model(doubling_model().SerializeToString())
    allocator = ferrule.Allocator(limit="4MiB")
    first, second = reborn([ferrule.Session(model, allocators=allocator) for _ in range(2)])
    assert first.model is second.model
    first.allocators["cpu"].limit = "5MiB"
    assert (second.memory()["cpu"].limit, allocator.limit) == (5 << 20, 4 << 20)


def test_a_session_keeps_the_operators_that_it_was_created_with():
    ops = ferrule.OpRegistry()
    ops.add_callback("Mine", np.abs, domain="mine")
    session = ferrule.Session(doubling_model("Mine", "mine").SerializeToString(), ops=ops)
    ops.add_callback("Mine", np.sign, domain="mine")
    np.testing.assert_array_equal(reborn(session).run({"x": X})["y"], [[2, 4, 6]])
    later = ferrule.Session(session.model, ops=reborn(ops))
    np.testing.assert_array_equal(later.run({"x": X})["y"], [[-1, 1, 1]])


def test_a_picture_model_pickles():
    session = reborn(ferrule.Session(ferrule.picture_to_tensor(1, 1, mean=10, colours="bgr")))
    tensor = session.run({"picture": np.array([[[11, 12, 13, 0]]], np.uint8)})["tensor"]
    np.testing.assert_array_equal(tensor.ravel(), [3, 2, 1])


def test_what_belongs_to_this_process_says_so(tmp_path):
    data = doubling_model().SerializeToString()
    with pytest.raises(TypeError, match="bytearray; give it as bytes"):
        pickle.dumps(ferrule.Session(bytearray(data)))
    (tmp_path / "model").write_bytes(data)
    with open(tmp_path / "model", "rb") as file, pytest.raises(TypeError, match="descriptor"):
        pickle.dumps(ferrule.Model.from_descriptor(file))
    system = ctypes.CDLL(None)
    system.aligned_alloc.restype = ctypes.c_void_p
    own = ferrule.Allocator(
        allocate=lambda size, alignment: system.aligned_alloc(alignment, size),
        free=lambda address, _: system.free(ctypes.c_void_p(address)),
    )
    with pytest.raises(TypeError, match="from the caller"):
        pickle.dumps(own)
    with ferrule.Session(data) as session:
        pass
    with pytest.raises(ferrule.ArgumentError, match="closed"):
        pickle.dumps(session)


def test_a_pickle_names_nothing_private():
    ops = ferrule.OpRegistry()
    ops.add_callback("Mine", np.abs)
    model = ferrule.Model(doubling_model().SerializeToString())
    session = ferrule.Session(model, ferrule.Device(), ops=ops, allocators=ferrule.Allocator())
    assert b"ferrule._" not in pickle.dumps(session)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_runs_a_session_and_returns_its_errors(method):
    session = ferrule.Session(doubling_model().SerializeToString())
    session.run({"x": X})
    with multiprocessing.get_context(method).Pool(1) as pool:
        results = pool.map(session.run, [{"x": X}, {"x": 2 * X}])
        with pytest.raises(ferrule.InputError, match="float64"):
            pool.apply(session.run, [{"x": X.astype(np.float64)}])
    np.testing.assert_array_equal([each["y"] for each in results], [-2 * X, -4 * X])
