"""The small model that the tests of shared GPU memory run."""

import numpy as np

import ferrule
from tests.support.graphs import make_model, node

SHAPE = (4, 64)
BYTES = 4 * 4 * 64


def open_session(device, nodes=None, **options):
    if nodes is None:
        # Fused, these two would upload a table of their steps.
        nodes = [node("Relu", "x", "a"), node("Add", "a x", "y")]
        options["optimize"] = False
    model = make_model(nodes, {"x": (np.float32, list(SHAPE))}, "y", {})
    return ferrule.Session(model.SerializeToString(), device=device, **options)


def expected(x):
    return np.maximum(x, 0) + x


def on(device, array):
    return ferrule.Tensor(array).to(device)


def random_picture(height, width):
    return np.random.default_rng(height).integers(0, 256, (height, width, 4), np.uint8)


def planes_of(picture):
    """The NCHW tensor of an RGBA picture."""
    return picture[None, :, :, :3].transpose(0, 3, 1, 2).astype(np.float32)
