"""Random graphs run wholly on a GPU, which tries views, reused memory and barriers."""

from functools import partial

import pytest

from tests.passes.test_random_graphs import check_graph
from tests.support.gpu import check_each, shared_device


@pytest.mark.slow
def test_random_graphs_agree_with_onnx_runtime():
    options = {"device": shared_device("vulkan").name, "fallback": False}
    check_each({f"seed {seed}": partial(check_graph, seed, **options) for seed in range(60)})
