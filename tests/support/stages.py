"""Checks a chaotic model stage by stage.

Where a model rounds, quantises or wraps a phase, a difference in the last bit can become a large
one, so two right engines disagree at its outputs. Cut open at those values, and with each stage
fed the reference's values, every node still runs and must agree closely.
"""

import copy

import onnx

from tests.support.graphs import tensor_info


def with_outputs(model, names):
    """Returns a copy that also gives the named values, after its own outputs."""
    result = copy.deepcopy(model)
    result.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    return result


def cut_open(model, values):
    """Returns a model that gives each of `values` as an output, and the feeds that replace them."""
    result = with_outputs(model, values)
    feeds = {f"{name}:fed": value for name, value in values.items()}
    for node in result.graph.node:
        node.input[:] = [f"{name}:fed" if name in values else name for name in node.input]
    for name, value in feeds.items():
        result.graph.input.append(tensor_info(name, value.dtype, value.shape))
    return result, feeds
