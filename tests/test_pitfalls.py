"""Faults that users met in other runtimes."""

import numpy as np
import pytest

import ferrule
from tests.support import node, run_node
from tests.support.graphs import make_model
from tests.support.pitfalls import PITFALLS


@pytest.mark.parametrize("name", PITFALLS)
def test_pitfall_gives_the_right_answer(name):
    PITFALLS[name].check()


@pytest.mark.parametrize("constants", [(), (1,), (0, 1)])
def test_reflect_pad_wider_than_its_axis_is_an_error(constants):
    with pytest.raises((ferrule.ModelError, ferrule.InputError), match="Pad"):
        run_node("Pad", [[1.0, 2.0, 3.0], [3, 0]], opset=18, mode="reflect", constants=constants)


@pytest.mark.parametrize("optimize", [False, True])
def test_product_over_nothing_clears_a_dirty_buffer(optimize):
    feeds = {"a": np.zeros((16, 0), np.float32), "b": np.zeros((0, 16), np.float32)}
    model = make_model([node("MatMul", "a b", "y")], feeds, "y", opset=18)
    dirty = np.full((16, 16), np.nan, np.float32)
    with ferrule.Session(model.SerializeToString(), optimize=optimize).create_run(feeds) as run:
        run.bind_output("y", dirty)
        run.execute()
    np.testing.assert_array_equal(dirty, np.zeros((16, 16)))
