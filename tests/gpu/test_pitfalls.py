"""Faults that users met in other runtimes, on GPUs."""

import pytest

from tests.support.gpu import limited_device
from tests.support.pitfalls import PITFALLS


@pytest.mark.parametrize("api", ["vulkan", pytest.param("opencl", marks=pytest.mark.slow)])
def test_pitfalls_give_the_right_answers(api, subtests):
    with limited_device(api) as device:
        for name, pitfall in PITFALLS.items():
            # GPUs have no product of integers.
            fallback = any(node.op_type == "MatMulInteger" for node in pitfall.nodes)
            with subtests.test(name):
                pitfall.check(device=device, fallback=fallback)
