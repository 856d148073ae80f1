"""The picture conversions, against ONNX Runtime's Resize and NumPy."""

import numpy as np
import pytest

import ferrule
from tests.support import node_model, random, run_reference

MEAN = np.float32([123.7, 116.3, 103.5])
SCALE = 1 / np.float32([58.4, 57.1, 57.4])
FORMS = [
    ("rgba8", "rgb", "nchw"),
    ("bgra8", "rgb", "nhwc"),
    ("rgba8", "bgr", "nhwc"),
    ("bgra8", "bgr", "nchw"),
    ("rgba8", "grey", "nchw"),
    ("bgra8", "grey", "nhwc"),
]
SIZES = [(37, 53), (5, 3), (1, 1), (11, 14)]


@pytest.fixture(params=["cpu", "vulkan", "opencl"])
def device(request):
    return request.param


def resized(planes, height, width):
    sizes = np.int64([1, len(planes), height, width])
    inputs = [np.ascontiguousarray(planes[None], np.float32), None, None, sizes]
    model, feeds = node_model("Resize", inputs, mode="linear")
    return run_reference(model, feeds)[0][0]


def factors(colours):
    count = 1 if colours == "grey" else 3
    return MEAN[:count], SCALE[:count]


@pytest.mark.parametrize(("pixels", "colours", "layout"), FORMS)
def test_picture_becomes_a_tensor(device, pixels, colours, layout):
    mean, scale = factors(colours)
    model = ferrule.picture_to_tensor(
        11, 14, mean=mean, scale=scale, pixels=pixels, colours=colours, layout=layout
    )
    session = ferrule.Session(model, device, fallback=False)
    for size in SIZES:
        picture = random(*size, 4, dtype=np.uint8, low=0, high=256)
        red, green, blue = (picture[..., pixels.index(colour)] for colour in "rgb")
        planes = {
            "rgb": [red, green, blue],
            "bgr": [blue, green, red],
            "grey": [0.299 * red + 0.587 * green + 0.114 * blue],
        }[colours]
        expected = (resized(np.stack(planes), 11, 14).transpose(1, 2, 0) - mean) * scale
        if layout == "nchw":
            expected = expected.transpose(2, 0, 1)
        actual = session.run({"picture": picture})["tensor"]
        np.testing.assert_allclose(actual, expected[None], atol=1e-4)


@pytest.mark.parametrize(("pixels", "colours", "layout"), FORMS)
def test_tensor_becomes_a_picture(device, pixels, colours, layout):
    mean, scale = factors(colours)
    model = ferrule.tensor_to_picture(
        11, 14, mean=mean, scale=scale, pixels=pixels, colours=colours, layout=layout
    )
    session = ferrule.Session(model, device, fallback=False)
    for size in SIZES:
        planes = random(len(mean), *size, low=-4, high=4)
        tensor = planes if layout == "nchw" else planes.transpose(1, 2, 0)
        picture = session.run({"tensor": tensor[None]})["picture"]
        exact = np.clip(resized(planes, 11, 14).transpose(1, 2, 0) / scale + mean, 0, 255)
        channels = [0 if colours == "grey" else colours.index(byte) for byte in pixels[:3]]
        np.testing.assert_allclose(picture[..., :3], exact[..., channels], atol=0.51)
        assert (picture[..., 3] == 255).all()


def test_round_trip_through_halves_on_the_device_restores_every_byte(device):
    settings = {"mean": 127.5, "scale": 1 / 127.5, "dtype": np.float16}
    there = ferrule.Session(ferrule.picture_to_tensor(16, 16, **settings), device, fallback=False)
    back = ferrule.Session(ferrule.tensor_to_picture(16, 16, **settings), device, fallback=False)
    picture = np.arange(256, dtype=np.uint8).reshape(16, 16, 1).repeat(4, axis=2)
    picture[..., 3] = 255
    tensor = there.run({"picture": picture}, output_device=device)["tensor"]
    assert tensor.dtype == np.float16
    np.testing.assert_array_equal(back.run({"tensor": tensor})["picture"], picture)


def test_values_that_are_not_finite_stay_in_their_own_pixel(device):
    session = ferrule.Session(ferrule.tensor_to_picture(1, 4, colours="grey"), device)
    tensor = np.float32([7, np.nan, np.inf, -np.inf]).reshape(1, 1, 1, 4)
    assert session.run({"tensor": tensor})["picture"][0, :, 0].tolist() == [7, 0, 255, 0]


@pytest.mark.parametrize("shape", [(4, 4, 3), (0, 4, 4), (1, 32768, 4)])
def test_what_is_no_picture_is_refused(device, shape):
    session = ferrule.Session(ferrule.picture_to_tensor(2, 2), device)
    with pytest.raises(ferrule.InputError, match="picture"):
        session.run({"picture": np.zeros(shape, np.uint8)})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"height": 0}, "from 1 to 32767"),
        ({"mean": [1, 2]}, "mean has 2 items"),
        ({"scale": 0}, "scale not zero"),
        ({"mean": np.nan}, "finite"),
        ({"pixels": "argb8"}, "rgba8"),
        ({"dtype": np.int32}, "float32 or float16"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ferrule.ArgumentError, match=message):
        ferrule.picture_to_tensor(**{"height": 2, "width": 2} | settings)
