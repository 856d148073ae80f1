"""Checks a small graph against ONNX Runtime, and tells which operators the rewrites left."""

from collections import Counter

import numpy as np

from tests.support.checks import check_model
from tests.support.graphs import make_model, random


def operators_left(nodes, inputs, constants, outputs="y", *, symbolic=(), **arguments):
    """Returns a Counter of operator types, without their domains.

    `inputs` maps names to shapes, of which the axes in `symbolic` are declared unknown. A tuple in
    `constants` is the shape of random values. `arguments` go to make_model.
    """
    declared = {
        name: (np.float32, [f"d{i}" if i in symbolic else size for i, size in enumerate(shape)])
        for name, shape in inputs.items()
    }
    values = {
        name: random(*value) if isinstance(value, tuple) else value
        for name, value in constants.items()
    }
    model = make_model(nodes, declared, outputs, values, **arguments)
    feeds = {name: random(*shape) for name, shape in inputs.items()}
    session = check_model(model, feeds, rtol=1e-4, atol=1e-4)
    return Counter(entry.op.rpartition(".")[2] for entry in session.placement())
