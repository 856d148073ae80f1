"""Which work oneDNN takes, and how its packed weights are shared."""

import numpy as np
import pytest

import ferrule
from tests.support import make_model, node, random

pytestmark = pytest.mark.skipif(
    "onednn" not in ferrule.devices()[0].features, reason="built without oneDNN"
)


def product(weights):
    inputs = {"x": (np.float32, ["rows", weights.shape[0]])}
    return make_model([node("MatMul", "x w", "y")], inputs, "y", {"w": weights})


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_convolutions_run_on_onednn_and_the_oracle_does_not(op):
    x = random(1, 16, 8, 8)
    model = make_model([node(op, "x w", "y")], {"x": x}, "y", {"w": random(16, 16, 3, 3)})
    for optimize in (False, True):
        session = ferrule.Session(
            model.SerializeToString(), optimize=optimize, cpu_kernels="onednn"
        )
        kernels = [entry.kernel for entry in session.profile({"x": x})]
        assert any(kernel.startswith("onednn:") for kernel in kernels) == optimize


@pytest.mark.parametrize(
    ("op", "axes", "attributes", "library"),
    [
        ("Conv", 2, {}, "builtin"),
        ("Conv", 3, {}, "onednn"),
        ("ConvTranspose", 2, {}, "builtin"),
        ("ConvTranspose", 2, {"group": 16}, "onednn"),
        ("ConvTranspose", 2, {"dilations": [1, 2]}, "onednn"),
        ("Conv", 2, {"group": 4}, "onednn"),
        ("Conv", 2, {"group": 16}, "builtin"),
    ],
)
def test_by_default_each_class_of_shapes_goes_to_the_faster(op, axes, attributes, library):
    x = random(1, 16, *[6] * axes)
    weights = random(16, 16 // attributes.get("group", 1), *[3] * axes)
    model = make_model([node(op, "x w", "y", **attributes)], {"x": x}, "y", {"w": weights})
    profile = ferrule.Session(model.SerializeToString()).profile({"x": x})
    (kernel,) = (entry.kernel for entry in profile if "onvolution" in entry.op)
    assert kernel.startswith(f"{library}:")


def test_a_call_that_onednn_does_not_take_says_so():
    session = ferrule.Session(product(random(0, 4)).SerializeToString(), cpu_kernels="onednn")
    assert [entry.kernel for entry in session.profile({"x": random(2, 0)})] == ["builtin"]


def test_one_packed_copy_serves_every_height():
    weights = random(512, 512)
    session = ferrule.Session(product(weights).SerializeToString(), cpu_kernels="onednn")
    session.run({"x": random(128, 512)})
    before = session.memory()["cpu"].in_use
    for rows in (1, 2, 7, 33, 100):
        x = random(rows, 512)
        np.testing.assert_allclose(session.run({"x": x})["y"], x @ weights, atol=1e-3)
    assert session.memory()["cpu"].in_use - before < weights.nbytes


@pytest.mark.parametrize("shift", range(4))
def test_mapped_weights_are_packed_wherever_they_lie_in_the_file(tmp_path, shift):
    weights, x = random(300, 500), random(3, 300)
    model = product(weights)
    model.producer_name = "p" * (shift + 1)
    path = tmp_path / "model.onnx"
    path.write_bytes(model.SerializeToString())
    session = ferrule.Session(path, cpu_kernels="onednn")
    for _ in range(2):
        np.testing.assert_allclose(session.run({"x": x})["y"], x @ weights, atol=1e-3)
        assert session.memory()["cpu"].peak < 1.8 * weights.nbytes
        session.trim()
