"""The small models that the tests of the Python package share, as bytes."""

import numpy as np
import pytest

from tests.support import make_graph, make_model, node


@pytest.fixture(scope="session")
def adder():
    """Takes x, float32[n,3]. Gives y = x + [10, 20, 30] and negated = -x."""
    nodes = [node("Add", "x w", "y", name="add"), node("Neg", "x", "negated", name="negate")]
    inputs = {"x": (np.float32, ["n", 3])}
    return make_model(nodes, inputs, "y negated", {"w": [10.0, 20, 30]}).SerializeToString()


@pytest.fixture(scope="session")
def counter():
    """Counts up to its input `steps`, one node at a time, and so runs for as long as is wanted."""
    body = make_graph(
        [node("Identity", "go", "go_on"), node("Add", "before one", "after")],
        {"step": (np.int64, []), "go": (np.bool_, []), "before": (np.int64, [])},
        {"go_on": (np.bool_, []), "after": (np.int64, [])},
        {"one": 1},
    )
    loop = node("Loop", ["steps", "", "zero"], "count", body=body)
    return make_model([loop], {"steps": (np.int64, [])}, "count", {"zero": 0}).SerializeToString()


@pytest.fixture(scope="session")
def unrunnable():
    """Has two nodes of a vendor's operator, and one that is misspelt."""
    nodes = [
        node("FindMax", "x", "a", domain="vendor", name="first"),
        node("FindMax", "a", "b", domain="vendor"),
        node("Relux", "b", "y"),
    ]
    return make_model(nodes, {"x": (np.float32, [2])}, "y").SerializeToString()
