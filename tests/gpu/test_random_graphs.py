"""Random graphs run wholly on a GPU, which tries views, reused memory and barriers."""

from functools import partial

import pytest
from onnx import TensorProto

from tests.passes.test_random_graphs import check_graph
from tests.support.gpu import check_each, shared_device
from tests.support.random_graphs import random_graph


def has_float64(seed):
    """That type alone is the CPU's."""
    casts = [node for node in random_graph(seed)[0].graph.node if node.op_type == "Cast"]
    return any(each.i == TensorProto.DOUBLE for node in casts for each in node.attribute)


@pytest.mark.slow
def test_random_graphs_agree_with_onnx_runtime():
    check = partial(check_graph, device=shared_device("vulkan").name)
    check_each(
        {f"seed {seed}": partial(check, seed, fallback=has_float64(seed)) for seed in range(60)}
    )
