"""Seeded small graphs, made of the patterns that rewrites look for and of their near misses."""

import numpy as np

from tests.support.random_graphs import image_motifs, row_motifs, shared_motifs
from tests.support.random_graphs.sketch import Sketch

BATCH = 2


def random_graph(seed):
    """Returns a model, and a list of feeds for it: two of them if its batch size is free."""
    sketch = Sketch(seed)
    if sketch.chance(0.5):
        motifs = image_motifs.MOTIFS
        shape = [BATCH, sketch.pick(1, 3, 4, 8, 18), sketch.pick(1, 4, 7, 9), sketch.pick(4, 6, 7)]
    else:
        motifs = row_motifs.MOTIFS
        shape = [BATCH, sketch.pick(1, 4, 5, 8), sketch.pick(1, 4, 8, 12, 36)]
    value = sketch.input(shape)
    for _ in range(sketch.pick(1, 2, 3, 4, 6)):
        motif = sketch.pick(*(motifs if sketch.chance(0.65) else shared_motifs.MOTIFS))
        value = motif(sketch, value)
        # A value that is bounded keeps rounding errors from growing along the chain.
        if sketch.chance(0.3):
            value = sketch.add("Tanh", value)
    model = sketch.finish(value)
    batches = [BATCH, sketch.pick(1, 3)] if sketch.free_batch else [BATCH]
    return model, [
        {"x": sketch.generator.standard_normal([batch, *shape[1:]]).astype(np.float32)}
        for batch in batches
    ]
