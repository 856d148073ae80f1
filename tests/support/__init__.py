"""Builds small ONNX models, and checks Ferrule's answers against an independent reference."""

from tests.support.checks import check_model, check_node, run_ferrule, run_node, run_reference
from tests.support.compare import assert_same
from tests.support.graphs import make_graph, make_model, node, node_model, random, tensor_info
from tests.support.paths import REPOSITORY, shared_model

__all__ = [
    "REPOSITORY",
    "assert_same",
    "check_model",
    "check_node",
    "make_graph",
    "make_model",
    "node",
    "node_model",
    "random",
    "run_ferrule",
    "run_node",
    "run_reference",
    "shared_model",
    "tensor_info",
]
