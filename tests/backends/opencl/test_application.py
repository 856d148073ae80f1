"""Running on an application's own OpenCL context, queue, buffers and events."""

import gc

import numpy as np
import pyopencl as cl
import pytest

import ferrule
from ferrule import opencl
from tests.support import make_model, node, random
from tests.support.gpu import shared_device
from tests.support.sharing import (
    BYTES,
    SHAPE,
    expected,
    on,
    open_session,
    planes_of,
    random_picture,
)

COMPLETE = cl.command_execution_status.COMPLETE


def new_context():
    chosen = opencl.handles(shared_device("opencl")).device
    return cl.Context([cl.Device.from_int_ptr(chosen)])


@pytest.fixture(scope="module")
def queue():
    return cl.CommandQueue(new_context())


@pytest.fixture(scope="module")
def device(queue):
    return opencl.adopt(queue.int_ptr)


def buffer_of(context, contents, access=cl.mem_flags.READ_WRITE):
    return cl.Buffer(context, access | cl.mem_flags.COPY_HOST_PTR, hostbuf=contents)


def read(queue, buffer, shape=SHAPE, **options):
    result = np.empty(shape, np.float32)
    cl.enqueue_copy(queue, result, buffer, **options)
    return result


def test_an_adopted_device_hands_back_the_applications_handles(queue, device):
    assert opencl.handles(device) == opencl.Handles(
        queue.device.platform.int_ptr, queue.device.int_ptr, queue.context.int_ptr, queue.int_ptr
    )


def test_what_was_retained_is_released_and_no_more():
    queue = cl.CommandQueue(new_context())
    buffer = buffer_of(queue.context, random(*SHAPE))
    before = queue.reference_count, buffer.reference_count
    tensor = opencl.wrap_buffer(opencl.adopt(queue.int_ptr), buffer.int_ptr, SHAPE)
    assert (queue.reference_count, buffer.reference_count) == (before[0] + 1, before[1] + 1)
    del tensor
    gc.collect()
    assert (queue.reference_count, buffer.reference_count) == before


def test_each_new_buffer_and_offset_takes_effect_and_nothing_crosses(queue, device):
    run = open_session(device).create_run()
    before = device.traffic()
    for frames in random(2, 3, *SHAPE):
        source, target = buffer_of(queue.context, frames), buffer_of(queue.context, frames * 0)
        for offset in range(0, frames.nbytes, BYTES):
            run.bind_input("x", opencl.wrap_buffer(device, source.int_ptr, SHAPE, offset=offset))
            run.bind_output("y", opencl.wrap_buffer(device, target.int_ptr, SHAPE, offset=offset))
            run.execute()
        np.testing.assert_array_equal(read(queue, target, frames.shape), expected(frames))
    assert device.traffic() == before


@pytest.mark.parametrize("from_host", [False, True])
def test_frames_in_flight_wait_for_events_and_signal_their_own(queue, device, from_host):
    session = open_session(device)
    frames = random(3, *SHAPE)
    inputs = [frame if from_host else on(device, frame) for frame in frames]
    runs = [session.create_run() for _ in frames]
    gate, queued = cl.UserEvent(queue.context), []
    try:
        for run, value in zip(runs, inputs, strict=True):
            run.bind_input("x", value)
            queued.append(opencl.enqueue(run, wait=[gate.int_ptr]))
        assert not any(run.poll() for run in runs)
        with pytest.raises(ferrule.TimeoutError):
            runs[0].wait(timeout=0.01)
    finally:
        gate.set_status(COMPLETE)
    other_queue = cl.CommandQueue(queue.context)
    for frame, (outputs, done) in zip(frames, queued, strict=True):
        place = opencl.range_of(outputs["y"])
        buffer, event = cl.Buffer.from_int_ptr(place.buffer), cl.Event.from_int_ptr(int(done))
        result = read(other_queue, buffer, src_offset=place.offset, wait_for=[event])
        np.testing.assert_array_equal(result, expected(frame))


def test_a_bad_index_in_a_queued_run_comes_out_of_the_wait(device):
    model = make_model([node("Gather", "w i", "y")], {"i": (np.int64, [2])}, "y", {"w": random(5)})
    run = ferrule.Session(model.SerializeToString(), device=device).create_run()
    run.bind_input("i", np.array([1, 7]))
    opencl.enqueue(run)
    with pytest.raises(ferrule.InputError, match="index 7"):
        run.wait()


def test_a_node_that_needs_the_host_is_named(device):
    nodes = [node("Abs", "x", "a"), node("NonZero", "a", "y")]
    nodes[1].name = "midway"
    run = open_session(device, nodes).create_run()
    run.bind_input("x", random(*SHAPE))
    with pytest.raises(ferrule.UnsupportedError, match=r"midway.*the host"):
        opencl.enqueue(run)


def test_images_become_tensors_and_back(queue, device):
    picture = random_picture(9, 13)
    rgba = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNORM_INT8)
    source, target = (
        cl.create_image(queue.context, cl.mem_flags.READ_WRITE, rgba, (13, 9)) for _ in range(2)
    )
    whole = {"origin": (0, 0), "region": (13, 9)}
    cl.enqueue_copy(queue, source, picture, **whole)
    reader = ferrule.Session(ferrule.picture_to_tensor(9, 13), device=device)
    tensor = reader.run({"picture": opencl.wrap_image(device, source.int_ptr)})["tensor"]
    np.testing.assert_allclose(tensor, planes_of(picture), atol=1e-3)
    run = ferrule.Session(ferrule.tensor_to_picture(9, 13), device=device).create_run()
    run.bind_input("tensor", tensor)
    run.bind_output("picture", opencl.wrap_image(device, target.int_ptr))
    opencl.enqueue(run)
    written = np.empty_like(picture)
    cl.enqueue_copy(queue, written, target, **whole)
    np.testing.assert_array_equal(written[..., :3], picture[..., :3])


@pytest.mark.parametrize(
    ("offset", "message"), [(4, "misaligned"), (2 * BYTES - 16, "too small"), (1 << 40, "within")]
)
def test_a_bad_range_is_refused(queue, device, offset, message):
    buffer = buffer_of(queue.context, random(2, *SHAPE))
    with pytest.raises(ferrule.ArgumentError, match=message):
        opencl.wrap_buffer(device, buffer.int_ptr, SHAPE, offset=offset)


def test_what_is_of_another_context_or_kind_is_refused(queue, device):
    stranger = buffer_of(new_context(), random(*SHAPE))
    with pytest.raises(ferrule.ArgumentError, match="another context"):
        opencl.wrap_buffer(device, stranger.int_ptr, SHAPE)
    buffer = buffer_of(queue.context, random(*SHAPE))
    with pytest.raises(ferrule.ArgumentError, match="no 2D image"):
        opencl.wrap_image(device, buffer.int_ptr)
    run = open_session(device).create_run()
    with pytest.raises(ferrule.InputError, match="another device"):
        run.bind_input("x", on("opencl", random(*SHAPE)))
    run.bind_input("x", random(*SHAPE))
    event = cl.UserEvent(stranger.context)
    event.set_status(COMPLETE)
    with pytest.raises(ferrule.ArgumentError, match="not one of the context"):
        opencl.enqueue(run, wait=[event.int_ptr])


def test_a_buffers_access_flags_are_kept_to(queue, device):
    run = open_session(device).create_run()
    buffer = buffer_of(queue.context, random(*SHAPE), cl.mem_flags.READ_ONLY)
    with pytest.raises(ferrule.InputError, match="read-only"):
        run.bind_output("y", opencl.wrap_buffer(device, buffer.int_ptr, SHAPE))
    buffer = buffer_of(queue.context, random(*SHAPE), cl.mem_flags.WRITE_ONLY)
    with pytest.raises(ferrule.ArgumentError, match="CL_MEM_WRITE_ONLY"):
        opencl.wrap_buffer(device, buffer.int_ptr, SHAPE)


def test_a_queue_that_is_out_of_order_is_refused(queue):
    unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    other = cl.CommandQueue(queue.context, properties=unordered)
    with pytest.raises(ferrule.UnsupportedError, match="out of order"):
        opencl.adopt(other.int_ptr)
