"""The precision "upcast", under which a model's halves are held as float32."""

import numpy as np
import pytest
from onnx import TensorProto

from tests.support import assert_same, make_graph, make_model, node, run_ferrule

X = np.float16([[300, -400], [500, 2]])
WAYS = {
    "reshape": [node("Reshape", "large shape", "passed")],
    "casts": [
        node("Cast", "large", "wide", to=TensorProto.FLOAT),
        node("Cast", "wide", "passed", to=TensorProto.FLOAT16),
    ],
    "split": [
        node("Split", "large", "top bottom", num_outputs=2),
        node("Concat", "top bottom", "passed", axis=0),
    ],
}


def run(nodes, **options):
    model = make_model(nodes, {"x": X}, "y", {"shape": [2, 2], "yes": True})
    return run_ferrule(model, {"x": X}, **options)[0]


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("way", WAYS)
def test_a_value_beyond_float16_passes_unharmed(way, optimize):
    nodes = [node("Mul", "x x", "large"), *WAYS[way], node("Sqrt", "passed", "y")]
    assert np.isinf(run(nodes, optimize=False)).any()
    assert_same(run(nodes, precision="upcast", optimize=optimize), abs(X))


def test_what_depends_on_the_narrow_type_keeps_it():
    branch = make_graph([node("Neg", "kept", "negated")], {}, {"negated": X})
    nodes = [
        node("Abs", "x", "magnitude"),
        node("SequenceConstruct", "magnitude", "list"),
        node("ConcatFromSequence", "list", "kept", axis=0),
        node("If", "yes", "y", then_branch=branch, else_branch=branch),
    ]
    assert_same(run(nodes, precision="upcast", optimize=False), -abs(X))
