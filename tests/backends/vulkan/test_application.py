"""Running on an application's own Vulkan device, with the validation layers listening."""

import os

import numpy as np
import pytest

import ferrule
from ferrule import vulkan
from tests.support import node, random
from tests.support.gpu import shared_device
from tests.support.sharing import BYTES, SHAPE, expected, open_session, planes_of, random_picture

RGBA8, BGRA8, R32_FLOAT = 37, 44, 100
GENERAL, SAMPLED = 1, 5
# A failed test's tensors live on in its traceback, so its device is never destroyed.
ABANDONED = []


@pytest.fixture
def application(request, monkeypatch):
    shared_device("vulkan")
    # Importing it loads the Vulkan loader.
    from tests.support.vulkan_application import Application

    failures = request.session.testsfailed
    monkeypatch.delenv("VK_LOADER_LAYERS_ENABLE", raising=False)
    made = Application(validated=not hasattr(request, "param"))
    yield made
    if request.session.testsfailed == failures:
        made.close()
    else:
        ABANDONED.append(made)
    assert made.complaints == []


def wrap(device, buffer):
    return vulkan.wrap_buffer(device, buffer, SHAPE, size=BYTES)


def test_a_new_buffer_each_frame_takes_effect(application):
    device = application.adopt()
    run = open_session(device).create_run()
    for frame in random(4, *SHAPE):
        source, _ = application.buffer(frame)
        target, result = application.buffer(np.zeros_like(frame))
        run.bind_input("x", wrap(device, source))
        run.bind_output("y", wrap(device, target))
        run.execute()
        np.testing.assert_array_equal(result, expected(frame))
        application.destroy(source)
        application.destroy(target)
    assert device.traffic() == (0, 0)


# The layers never give a handle value twice.
@pytest.mark.parametrize("application", ["without layers"], indirect=True)
@pytest.mark.parametrize("wraps_again", [True, False])
def test_a_handle_value_that_came_back_is_the_new_buffer(application, wraps_again):
    device = application.adopt()
    run = open_session(device).create_run()
    previous, comebacks = None, 0
    for frame in random(16, *SHAPE):
        source, _ = application.buffer(frame)
        if wraps_again or source != previous:
            run.bind_input("x", wrap(device, source))
        np.testing.assert_array_equal(run.execute()["y"], expected(frame))
        comebacks += source == previous
        previous = source
        application.destroy(source)
    if comebacks == 0:
        pytest.skip("this driver gave no handle value twice in a row")


def test_runs_are_recorded_between_the_applications_own_commands(application):
    device = application.adopt()
    session = open_session(device)
    first, second = session.create_run(), session.create_run()
    for frame in random(2, *SHAPE):
        drawn, _ = application.buffer(frame)
        (source, _), (target, _), (shown, result) = (application.buffer(frame * 0) for _ in "abc")
        commands = application.begin()
        address = application.number(commands)
        application.copy(commands, drawn, source, BYTES)
        first.bind_input("x", wrap(device, source))
        second.bind_input("x", vulkan.record(first, address)["y"])
        second.bind_output("y", wrap(device, target))
        vulkan.record(second, address)
        application.copy(commands, target, shown, BYTES)
        assert not result.any()
        application.finish(commands)
        np.testing.assert_array_equal(result, expected(expected(frame)))


def test_a_refused_recording_names_the_node_and_records_nothing(application):
    device = application.adopt()
    nodes = [node("Abs", "x", "a"), node("NonZero", "a", "y")]
    nodes[1].name = "midway"
    run = open_session(device, nodes).create_run()
    source, _ = application.buffer(random(*SHAPE))
    run.bind_input("x", wrap(device, source))
    commands = application.begin()
    with pytest.raises(ferrule.UnsupportedError, match="midway"):
        vulkan.record(run, application.number(commands))
    # Had anything been recorded, the layers would miss the buffer that it reads.
    application.destroy(source)
    application.finish(commands)


@pytest.mark.parametrize("layout", [GENERAL, SAMPLED])
@pytest.mark.parametrize(("pixel_format", "pixels"), [(RGBA8, "rgba8"), (BGRA8, "bgra8")])
def test_images_become_tensors_and_back_on_the_gpu(application, pixel_format, pixels, layout):
    device = application.adopt()
    size = {"height": 9, "width": 13}
    settings = {"mean": [1, 2, 3], "scale": 0.5, "pixels": pixels}
    reader = ferrule.Session(ferrule.picture_to_tensor(**size, **settings), device=device)
    writer = ferrule.Session(ferrule.tensor_to_picture(**size, **settings), device=device)
    reading, writing = reader.create_run(), writer.create_run()
    for picture in random_picture(18, 13).reshape(2, 9, 13, 4):
        images = [application.image(9, 13, pixel_format) for _ in range(2)]
        source, target = (
            vulkan.wrap_image(device, image, format=pixel_format, layout=layout, **size)
            for image in images
        )
        application.fill_image(images[0], picture, layout)
        reading.bind_input("picture", source)
        tensor = vulkan.enqueue(reading)["tensor"]
        writing.bind_input("tensor", tensor)
        writing.bind_output("picture", target)
        vulkan.enqueue(writing)
        writing.wait()
        planes = planes_of(picture)[:, :: 1 if pixels == "rgba8" else -1]
        wanted = (planes - np.float32([1, 2, 3])[:, None, None]) * 0.5
        np.testing.assert_allclose(tensor.numpy(), wanted, atol=1e-3)
        written = application.read_image(images[1], picture.shape, layout)
        np.testing.assert_array_equal(written[..., :3], picture[..., :3])


def test_an_image_is_copied_and_mapped_like_any_tensor(application):
    picture = random_picture(5, 7)
    image = application.image(5, 7, RGBA8)
    tensor = vulkan.wrap_image(
        application.adopt(), image, format=RGBA8, width=7, height=5, layout=SAMPLED
    )
    assert tensor.copy_from(picture) == "staged"
    np.testing.assert_array_equal(application.read_image(image, picture.shape, SAMPLED), picture)
    np.testing.assert_array_equal(tensor.map(), picture)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": R32_FLOAT}, "VkFormat 100"),
        ({"layout": 0}, "Layout 0"),
        ({"width": 9999}, "9999"),
    ],
)
def test_a_bad_image_is_refused(application, change, message):
    facts = {"format": RGBA8, "width": 8, "height": 8, "layout": GENERAL} | change
    with pytest.raises(ferrule.Error, match=message):
        vulkan.wrap_image(application.adopt(), application.image(8, 8, RGBA8), **facts)


def test_memory_crosses_to_another_device_by_descriptor(application):
    device, own = application.adopt(), shared_device("vulkan")
    frames = random(2, *SHAPE)
    exported = ferrule.Tensor.exportable(own, frames.shape)
    descriptor, size = exported.export_fd()
    source, target = (
        ferrule.Tensor.from_fd(device, descriptor, SHAPE, size=size, offset=offset)
        for offset in (0, BYTES)
    )
    os.close(descriptor)
    exported.copy_from(frames)
    run = open_session(device).create_run()
    run.bind_input("x", source)
    run.bind_output("y", target)
    run.execute()
    np.testing.assert_array_equal(exported.numpy()[1], expected(frames[0]))


def test_a_copy_between_two_devices_of_one_gpu_stays_there(application):
    device, own = application.adopt(), shared_device("vulkan")
    x = random(*SHAPE)
    ours = ferrule.Tensor(x * 0).to(own)
    (source, _), (target, result) = application.buffer(x), application.buffer(x * 0)
    before = own.traffic()
    assert ours.copy_from(wrap(device, source)) == "shared"
    assert wrap(device, target).copy_from(ours) == "shared"
    assert (own.traffic(), device.traffic()) == (before, (0, 0))
    np.testing.assert_array_equal(result, x)
