"""Models that need next to no pipelines, since software drivers are slow to compile them."""

import numpy as np

from tests.support import make_model, node

WIDTH = 64
SCALE = np.linspace(-2, 2, WIDTH, dtype=np.float32)


def encoder():
    """Takes x, float32[n,64], through nodes named /encoder/scale, /encoder/bend and /head/add."""
    nodes = [
        node("Mul", "x scale", "scaled", name="/encoder/scale"),
        node("Tanh", "scaled", "bent", name="/encoder/bend"),
        node("Add", "bent x", "y", name="/head/add"),
    ]
    inputs = {"x": (np.float32, ["n", WIDTH])}
    return make_model(nodes, inputs, "y", {"scale": SCALE}).SerializeToString()


def encoded(x):
    return np.tanh(x * SCALE) + x


def tower(weights):
    """Takes x through y = tanh(y + w) for each row of `weights`."""
    nodes = []
    for layer in range(len(weights)):
        nodes.append(node("Add", f"y{layer} w{layer}", f"sum{layer}", name=f"add{layer}"))
        nodes.append(node("Tanh", f"sum{layer}", f"y{layer + 1}", name=f"bend{layer}"))
    constants = {f"w{layer}": row for layer, row in enumerate(weights)}
    return make_model(
        nodes, {"y0": weights[0]}, [f"y{len(weights)}"], constants
    ).SerializeToString()


def climbed(x, weights):
    for row in weights:
        x = np.tanh(x + row)
    return x
