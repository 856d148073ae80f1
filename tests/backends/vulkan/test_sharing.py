"""Sharing a Vulkan device from Python. Ferrule's own device stands in for the application's."""

import ctypes
import os
import threading

import numpy as np
import pytest

import ferrule
from ferrule import vulkan
from tests.support import make_model, node, random
from tests.support.gpu import shared_device
from tests.support.sharing import BYTES, SHAPE, expected, on, open_session


class SignalInfo(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int32),
        ("next", ctypes.c_void_p),
        ("semaphore", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
    )


def signal_from_host(device, semaphore, value):
    handles = vulkan.handles(device)
    lookup = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
    address = lookup(handles.get_instance_proc_addr)(handles.instance, b"vkSignalSemaphoreKHR")
    signal = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p)(address)
    info = SignalInfo(1000207005, None, int(semaphore), value)
    assert signal(handles.device, ctypes.addressof(info)) == 0


@pytest.fixture(scope="module")
def device():
    return shared_device("vulkan")


def view(device, tensor, index=0):
    place = vulkan.range_of(tensor)
    offset = place.offset + index * BYTES
    return vulkan.wrap_buffer(device, place.buffer, SHAPE, offset=offset, size=BYTES)


def test_each_new_offset_takes_effect_and_nothing_crosses_to_the_host(device):
    frames = random(3, *SHAPE)
    source, target = on(device, frames), on(device, np.zeros_like(frames))
    run = open_session(device).create_run()
    before = device.traffic()
    for index in range(3):
        run.bind_input("x", view(device, source, index))
        run.bind_output("y", view(device, target, 2 - index))
        run.execute()
    assert device.traffic() == before
    np.testing.assert_array_equal(target.numpy(), expected(frames)[::-1])


def test_frames_in_flight_wait_for_a_timeline_and_keep_their_own_results(device):
    session = open_session(device)
    frames = random(3, *SHAPE)
    inputs = [on(device, frame) for frame in frames]
    gate = vulkan.Semaphore(device, timeline=True)
    runs = [session.create_run() for _ in frames]
    try:
        for index, run in enumerate(runs):
            run.bind_input("x", inputs.pop(0))
            assert vulkan.enqueue(run, wait=[(gate, index + 1)])["y"].device == device.name
            # The run holds the tensor that it was queued with.
            run.bind_input("x", frames[0])
        assert not any(run.poll() for run in runs)
        with pytest.raises(ferrule.TimeoutError):
            runs[0].wait(timeout=0.01)
    finally:
        signal_from_host(device, gate, 3)
    for frame, run in zip(frames, runs, strict=True):
        np.testing.assert_array_equal(run.wait()["y"].numpy(), expected(frame))


def test_a_binary_semaphore_chains_two_runs(device):
    session = open_session(device)
    first, second = session.create_run(), session.create_run()
    between = vulkan.Semaphore(device)
    for _ in range(2):
        x = random(*SHAPE)
        first.bind_input("x", x)
        second.bind_input("x", vulkan.enqueue(first, signal=[between])["y"])
        vulkan.enqueue(second, wait=[between])
        np.testing.assert_array_equal(second.wait()["y"].numpy(), expected(expected(x)))


def test_a_bad_index_in_a_queued_run_comes_out_of_the_wait(device):
    model = make_model([node("Gather", "w i", "y")], {"i": (np.int64, [2])}, "y", {"w": random(5)})
    run = ferrule.Session(model.SerializeToString(), device=device).create_run()
    run.bind_input("i", np.array([1, 7]))
    vulkan.enqueue(run)
    with pytest.raises(ferrule.InputError, match="index 7"):
        run.wait()


@pytest.mark.parametrize(
    ("middle", "options"),
    [("NonZero", {}), ("Tanh", {"device_map": {"op:Tanh": "cpu"}})],
)
def test_a_node_that_needs_the_host_is_named_and_the_run_still_executes(device, middle, options):
    nodes = [node("Abs", "x", "a"), node(middle, "a", "b"), node("Neg", "b", "y")]
    nodes[1].name = "midway"
    run = open_session(device, nodes, **options).create_run()
    x = random(*SHAPE, low=1, high=2)
    run.bind_input("x", on(device, x))
    with pytest.raises(ferrule.UnsupportedError, match=r"midway.*the host"):
        vulkan.enqueue(run)
    wanted = np.tanh(x) if middle == "Tanh" else np.array(np.nonzero(x))
    np.testing.assert_allclose(run.execute()["y"], -wanted, rtol=1e-5)


def test_a_queued_run_cannot_write_to_the_host(device):
    run = open_session(device).create_run()
    run.bind_input("x", random(*SHAPE))
    run.bind_output("y", np.zeros(SHAPE, np.float32))
    with pytest.raises(ferrule.InputError, match=r'"y".*host'):
        vulkan.enqueue(run)


def test_a_session_on_the_cpu_cannot_be_queued():
    with pytest.raises(ferrule.ArgumentError, match="one vulkan device"):
        vulkan.enqueue(open_session("cpu").create_run())


@pytest.mark.parametrize(
    ("offset", "size", "message"),
    [(4, BYTES, "misaligned"), (0, BYTES - 1, "too small"), (1 << 40, BYTES, "within the buffer")],
)
def test_a_bad_range_is_refused(device, offset, size, message):
    tensor = on(device, random(*SHAPE))
    with pytest.raises(ferrule.ArgumentError, match=message):
        vulkan.wrap_buffer(device, vulkan.range_of(tensor).buffer, SHAPE, offset=offset, size=size)


def test_what_is_not_vulkans_is_refused(device):
    with pytest.raises(ferrule.ArgumentError, match="buffer is NULL"):
        vulkan.wrap_buffer(device, 0, SHAPE, size=BYTES)
    with pytest.raises(ferrule.ArgumentError, match="of a vulkan device"):
        vulkan.wrap_buffer(ferrule.Device("cpu"), 1, SHAPE, size=BYTES)
    with pytest.raises(ferrule.ArgumentError, match="Vulkan tensor"):
        vulkan.range_of(ferrule.Tensor(random(2)))


def test_two_wrappers_of_one_range_overlap(device):
    tensor = on(device, random(*SHAPE))
    run = open_session(device).create_run()
    run.bind_input("x", view(device, tensor))
    run.bind_output("y", view(device, tensor))
    with pytest.raises(ferrule.InputError, match="overlaps"):
        run.execute()


def test_an_adopted_device_has_only_what_was_enabled(device):
    handles = vulkan.handles(device)
    wishes = vulkan.wishes(
        handles.get_instance_proc_addr, handles.instance, handles.physical_device
    )
    everything = vulkan.adopt(handles, [*wishes.extensions, *wishes.features])
    assert everything.features == device.features
    assert vulkan.adopt(handles, ["shaderInt64", "somethingElse"]).features == ("int64",)
    bare = vulkan.adopt(handles)
    assert bare.features == ()
    assert len({bare, everything, device}) == 3
    with pytest.raises(ferrule.UnsupportedError, match="timelineSemaphore"):
        vulkan.Semaphore(bare, timeline=True)
    with pytest.raises(ferrule.UnsupportedError, match="VK_KHR_external_semaphore_fd"):
        vulkan.Semaphore(bare).export_fd()


def test_a_tensor_of_another_device_is_refused(device):
    run = open_session(vulkan.adopt(vulkan.handles(device))).create_run()
    tensor = on(device, random(*SHAPE))
    with pytest.raises(ferrule.InputError, match="another device"):
        run.bind_input("x", tensor)
    with pytest.raises(ferrule.InputError, match="another device"):
        run.bind_output("y", tensor)


def test_an_adopted_queue_is_used_under_the_applications_lock(device):
    lock = threading.Lock()
    session = open_session(vulkan.adopt(vulkan.handles(device), lock=lock))
    x = random(*SHAPE)
    run = session.create_run()
    run.bind_input("x", x)
    with lock:
        run.submit()
        with pytest.raises(ferrule.TimeoutError):
            run.wait(timeout=0.2)
    np.testing.assert_array_equal(run.wait()["y"], expected(x))
    assert not lock.locked()


def test_the_application_can_lock_ferrules_own_queue(device):
    run = open_session(device).create_run()
    run.bind_input("x", random(*SHAPE))
    run.execute()
    with vulkan.locked_queue(device) as queue:
        assert queue == vulkan.handles(device).queue
        run.submit()
        with pytest.raises(ferrule.TimeoutError):
            run.wait(timeout=0.1)
    run.wait()


@pytest.mark.parametrize("timeline", [False, True])
def test_a_semaphore_crosses_by_file_descriptor(device, timeline):
    original = vulkan.Semaphore(device, timeline=timeline)
    try:
        descriptor = original.export_fd()
    except ferrule.UnsupportedError as error:
        pytest.skip(str(error))
    imported = vulkan.Semaphore.from_fd(device, descriptor, timeline=timeline)
    os.close(descriptor)
    session = open_session(device)
    first, second = session.create_run(), session.create_run()
    x = random(*SHAPE)
    first.bind_input("x", x)
    second.bind_input("x", vulkan.enqueue(first, signal=[(original, int(timeline))])["y"])
    vulkan.enqueue(second, wait=[(imported, int(timeline))])
    np.testing.assert_array_equal(second.wait(timeout=10)["y"].numpy(), expected(expected(x)))
