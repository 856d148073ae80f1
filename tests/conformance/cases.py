"""The node cases of the `onnx` package, and how to check one."""

import pickle
import warnings

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.runner import Runner

import ferrule
from benchmarks.models.cache import cache_entry

TRAINING_DOMAIN = "ai.onnx.preview.training"

# The first two are the case as it is written, with rewrites off and on. The others have rewrites
# on, and hide the sizes of the inputs or turn all inputs but the first into initializers.
FORMS = ("plain", "rewritten", "symbolic", "constant")


def _generate():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    return [
        case
        for case in cases
        if all(opset.domain != TRAINING_DOMAIN for opset in case.model.opset_import)
    ]


def load_cases():
    """Returns all cases but the training domain's. Generating them is slow, so they are kept."""
    with cache_entry(f"node-cases-onnx-{onnx.__version__}-numpy-{np.__version__}.pickle") as path:
        if not path.exists():
            partial = path.with_suffix(".partial")
            partial.write_bytes(pickle.dumps(_generate()))
            partial.replace(path)
    return pickle.loads(path.read_bytes())


def _as_value(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return [_as_value(item) for item in value]
    if value is None:
        return None
    array = np.asarray(value)
    return array.astype(object) if array.dtype.kind == "U" else array


def _in_form(model, feeds, form):
    changed = onnx.ModelProto()
    changed.CopyFrom(model)
    graph = changed.graph
    feeds = dict(feeds)
    if form == "symbolic":
        for port in graph.input:
            for dimension in port.type.tensor_type.shape.dim:
                dimension.Clear()
    if form == "constant":
        for port in list(graph.input)[1:]:
            if port.type.HasField("tensor_type") and port.name in feeds:
                graph.initializer.append(numpy_helper.from_array(feeds.pop(port.name), port.name))
                graph.input.remove(port)
    return changed, feeds


def _assert_similar(expected, actual, case):
    if expected is None:
        assert actual is None, "got a value for an empty optional"
    elif isinstance(expected, list):
        assert len(actual) == len(expected), f"{len(actual)} values, not {len(expected)}"
        for pair in zip(expected, actual, strict=True):
            _assert_similar(*pair, case)
    else:
        Runner.assert_similar_outputs([expected], [actual], case.rtol, case.atol)


def check_case(case, form, **options):
    """Raises unless Session.run passes the case by the suite's own comparison and tolerances."""
    for inputs, outputs in case.data_sets:
        names = [port.name for port in case.model.graph.input]
        model, feeds = _in_form(case.model, zip(names, _as_value(list(inputs)), strict=False), form)
        session = ferrule.Session(model.SerializeToString(), optimize=form != "plain", **options)
        _assert_similar(_as_value(list(outputs)), list(session.run(feeds).values()), case)
