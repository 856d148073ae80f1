"""Faults that users met in other runtimes, on GPUs."""

import numpy as np
import pytest

import ferrule
from tests.support import node_model, run_ferrule
from tests.support.gpu import shared_device
from tests.support.pitfalls import PITFALLS


@pytest.mark.parametrize("name", PITFALLS)
@pytest.mark.parametrize("api", ["vulkan", pytest.param("opencl", marks=pytest.mark.slow)])
def test_pitfall_gives_the_right_answer(api, name):
    # GPUs have no product of integers.
    fallback = any(node.op_type == "MatMulInteger" for node in PITFALLS[name].nodes)
    PITFALLS[name].check(device=shared_device(api).name, fallback=fallback)


def test_reflect_pad_wider_than_its_axis_is_an_error(api):
    model, feeds = node_model("Pad", [[1.0, 2.0, 3.0], [3, 0]], mode="reflect")
    with pytest.raises(ferrule.InputError, match="Pad"):
        run_ferrule(model, feeds, device=api, fallback=False)


def test_product_over_nothing_clears_a_dirty_buffer(api):
    model, feeds = node_model("MatMul", [np.ones((16, 0), "f"), np.ones((0, 16), "f")])
    dirty = ferrule.Tensor(np.full((16, 16), np.nan, np.float32)).to(api)
    session = ferrule.Session(model.SerializeToString(), api, fallback=False)
    with session.create_run(feeds) as run:
        run.bind_output("y0", dirty)
        run.execute()
    np.testing.assert_array_equal(dirty.numpy(), np.zeros((16, 16)))
