"""Device memory, and tensors that live in it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ferrule
from tests.gpu.small_models import WIDTH, climbed, encoded, encoder, tower
from tests.support import assert_same, random
from tests.support.gpu import APIS, shared_device

MIB = 1 << 20
ROWS_IN_A_MIB = MIB // (4 * WIDTH)


def check_run(session, rows):
    x = random(rows, WIDTH)
    assert_same(session.run({"x": x})["y"], encoded(x))


def test_statistics_follow_a_session_from_load_to_close(api):
    allocator = ferrule.Allocator(api)
    session = ferrule.Session(encoder(), api, allocators=allocator)
    check_run(session, ROWS_IN_A_MIB)
    stats = session.memory()[f"{api}:0"]
    assert stats == allocator.stats()
    assert stats.by_purpose["packed_weights"].in_use >= 4 * WIDTH
    assert stats.by_purpose["activations"].in_use >= 2 * MIB
    assert stats.in_use == sum(usage.in_use for usage in stats.by_purpose.values()) <= stats.peak
    check_run(session, ROWS_IN_A_MIB)
    assert allocator.stats().allocations == stats.allocations
    session.close()
    assert (allocator.stats().in_use, allocator.stats().cached) == (0, 0)


def test_trim_gives_everything_back(api):
    session = ferrule.Session(encoder(), api)
    for trim in (session.trim, session.allocators[f"{api}:0"].trim):
        check_run(session, ROWS_IN_A_MIB)
        trim()
        stats = session.memory()[f"{api}:0"]
        assert (stats.in_use, stats.cached) == (0, 0)


def test_run_past_the_limit_fails_and_leaves_the_session_working(api):
    allocator = ferrule.Allocator(api, "2MiB")
    session = ferrule.Session(encoder(), api, allocators=allocator)
    with pytest.raises(ferrule.OutOfMemoryError) as raised:
        check_run(session, ROWS_IN_A_MIB)
    assert raised.value.limit == 2 * MIB < raised.value.needed
    del raised
    check_run(session, 100)
    assert allocator.stats().peak <= 2 * MIB
    allocator.limit = "16MiB"
    check_run(session, ROWS_IN_A_MIB)
    allocator.limit = "1MiB"
    assert allocator.stats().in_use + allocator.stats().cached <= MIB


def test_memory_limit_holds_on_each_device(api):
    session = ferrule.Session(encoder(), api, memory_limit="3MiB")
    assert [stats.limit for stats in session.memory().values()] == [3 * MIB] * 2


def test_sessions_on_one_allocator_evict_each_other(api):
    allocator = ferrule.Allocator(api, "8MiB")
    sessions = [ferrule.Session(encoder(), api, allocators=allocator) for _ in range(3)]
    for session in sessions * 2:
        check_run(session, ROWS_IN_A_MIB)
    assert 4 * MIB < allocator.stats().peak <= 8 * MIB


def test_shapes_change_between_runs_and_memory_levels_off(api):
    session = ferrule.Session(encoder(), api, fallback=False)
    for rows in (3, 200, 0, 3, 1):
        check_run(session, rows)
    in_use = session.memory()[f"{api}:0"].in_use
    for rows in range(4, 50):
        check_run(session, rows)
    assert session.memory()[f"{api}:0"].in_use == in_use


def test_threads_share_a_session(api):
    session = ferrule.Session(encoder(), api)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda rows: check_run(session, rows), [5, 300, 17] * 8))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int64, np.uint8, np.bool_])
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 7), (1100, 501)])
def test_tensor_goes_there_and_back(api, dtype, shape):
    array = random(*shape, dtype=dtype)
    tensor = ferrule.Tensor(array.T).to(api)
    assert (tensor.device, tensor.shape, tensor.dtype) == (f"{api}:0", shape[::-1], dtype)
    assert tensor.to(api) is tensor
    assert_same(tensor.to("cpu").numpy(), array.T)


def test_tensor_moves_between_apis():
    first, second = map(shared_device, APIS)
    array = random(33, 5)
    tensor = ferrule.Tensor(array).to(first).to(second)
    assert tensor.device == second.name
    assert_same(tensor.to(first).numpy(), array)


def test_tensor_counts_against_its_allocator(api):
    allocator = ferrule.Allocator(api, "4MiB")
    tensor = ferrule.Tensor.zeros([MIB // 4], np.float32, allocator)
    assert allocator.stats().by_purpose["tensors"].in_use == MIB
    assert not tensor.numpy().any()
    with pytest.raises(ferrule.OutOfMemoryError):
        ferrule.Tensor(random(MIB)).to(allocator)
    del tensor
    assert allocator.stats().in_use == 0


def test_strings_stay_on_the_host(api):
    with pytest.raises(ferrule.Error, match="string"):
        ferrule.Tensor(np.array(["a"], object)).to(api)


def test_runs_chain_on_the_device_without_the_host(api):
    session = ferrule.Session(encoder(), api)
    check_run(session, 9)
    x = random(9, WIDTH)
    tensor = ferrule.Tensor(x).to(api)
    traffic = shared_device(api).traffic()
    for _ in range(3):
        tensor = session.run({"x": tensor}, output_device=api)["y"]
    assert shared_device(api).traffic() == traffic
    session.close()
    assert tensor.device == f"{api}:0"
    assert_same(tensor.numpy(), encoded(encoded(encoded(x))))


def test_inputs_and_outputs_may_be_on_any_of_the_sessions_devices():
    places = ["cpu", *(shared_device(api).name for api in APIS)]
    for device in places:
        session = ferrule.Session(
            encoder(), device, device_map={"op:Mul": places[1], "op:Add": places[2]}
        )
        for source in places:
            for target in places:
                x = random(2, WIDTH)
                y = ferrule.Tensor(np.zeros_like(x)).to(target)
                with session.create_run({"x": ferrule.Tensor(x).to(source)}) as run:
                    run.bind_output("y", y)
                    run.execute()
                assert_same(y.numpy(), encoded(x), label=f"{source} to {target} on {device}")


def test_output_device_must_be_one_of_the_sessions(api):
    with pytest.raises(ferrule.ArgumentError, match=api):
        ferrule.Session(encoder()).run({"x": random(1, WIDTH)}, output_device=api)


def test_profile_times_each_node_on_the_device(api):
    profile = ferrule.Session(encoder(), api, optimize=False).profile(
        {"x": random(ROWS_IN_A_MIB, WIDTH)}
    )
    assert [(entry.op, entry.device, entry.calls) for entry in profile] == [
        (op, f"{api}:0", 1) for op in ("Mul", "Tanh", "Add")
    ]
    assert sum(entry.seconds for entry in profile) > 0


def test_an_estimate_uploads_nothing_and_is_a_limit_that_suffices(api):
    weights = random(16, ROWS_IN_A_MIB, WIDTH)
    model, traffic = tower(weights), ferrule.Device(api).traffic()
    estimate = ferrule.Session(model, api).estimate()
    assert ferrule.Device(api).traffic() == traffic
    assert estimate.complete
    session = ferrule.Session(model, api, memory_limit=estimate.total)
    assert_same(session.run({"y0": weights[0]})["y16"], climbed(weights[0], weights))
    peaks = [stats.peak for stats in session.memory().values()]
    assert estimate.total < 1.25 * sum(peaks)
