"""Runs a model in Ferrule and in a reference, and compares."""

import numpy as np

import ferrule
from tests.support.compare import assert_same
from tests.support.graphs import as_value, is_sequence, node_model, with_output_types


def _run_onnxruntime(model, feeds):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def _run_onnx(model, feeds):
    from onnx.reference import ReferenceEvaluator

    outputs = ReferenceEvaluator(model).run(None, feeds)
    return [np.asarray(value) if isinstance(value, np.generic) else value for value in outputs]


def run_reference(model, feeds, reference="onnxruntime"):
    """Returns the list of outputs from "onnxruntime", with its rewrites off, or from "onnx"."""
    return {"onnxruntime": _run_onnxruntime, "onnx": _run_onnx}[reference](model, feeds)


def run_ferrule(model, feeds, **options):
    """Returns the list of outputs from a new ferrule.Session with these options."""
    return list(ferrule.Session(model.SerializeToString(), **options).run(feeds).values())


def run_node(op, inputs, outputs=1, **arguments):
    """Returns Ferrule's outputs for one node, unchecked. Takes the arguments of node_model."""
    return run_ferrule(*node_model(op, inputs, outputs, **arguments))


def _is_literal(value):
    """Tells numbers and nested lists of them from an empty optional and a sequence of maps."""
    if isinstance(value, list):
        return bool(value) and not isinstance(value[0], dict)
    return value is not None and not isinstance(value, dict)


def _expected_outputs(model, feeds, expected, reference):
    if expected is None:
        return run_reference(model, feeds, reference)
    several = isinstance(expected, tuple) or len(model.graph.output) > 1
    values = expected if several else [expected]
    return [as_value(value) if _is_literal(value) else value for value in values]


def check_model(
    model, feeds, expected=None, *, reference="onnxruntime", rtol=None, atol=None, **options
):
    """Checks the outputs with rewrites off and on, and returns the session that has them on.

    `expected` is one value, or a tuple with one for each output; without it, `reference` is run.
    Each session runs twice, since the second run finds a cached plan and used buffers. `options`
    go to ferrule.Session.
    """
    feeds = {name: as_value(value) for name, value in feeds.items()}
    wanted = _expected_outputs(model, feeds, expected, reference)
    serialized = with_output_types(model, wanted).SerializeToString()
    for optimize in (False, True):
        session = ferrule.Session(serialized, optimize=optimize, **options)
        for run in ("first", "second"):
            outputs = session.run(feeds)
            assert list(outputs) == [output.name for output in model.graph.output]
            for (name, actual), value in zip(outputs.items(), wanted, strict=True):
                label = f"{name} (optimize={optimize}, {run} run)"
                assert_same(actual, value, rtol=rtol, atol=atol, label=label)
    return session


def _operand_forms(inputs, constants):
    tensors = [i for i, value in enumerate(inputs) if value is not None and not is_sequence(value)]
    weights = [index for index in tensors if index > 0]
    forms = [(frozenset(constants), False), (frozenset(constants), True)]
    forms += [(frozenset([*constants, *more]), False) for more in (weights, tensors)]
    return list(dict.fromkeys(forms))


def check_node(
    op,
    inputs,
    outputs=1,
    *,
    expected=None,
    reference="onnxruntime",
    rtol=None,
    atol=None,
    constants=(),
    options=None,
    **arguments,
):
    """Checks one node as check_model does, in each form that its operands can take.

    They are inputs of known sizes, inputs of unknown sizes, constants but for the first, and all
    constants. Positions in `constants` are constant in every form. `options` go to
    ferrule.Session, and `arguments` (opset, domain and the node's attributes) to node_model.
    """
    model, feeds = node_model(op, inputs, outputs, constants=constants, **arguments)
    wanted = tuple(_expected_outputs(model, feeds, expected, reference))
    for positions, symbolic in _operand_forms(inputs, constants):
        form = {"constants": sorted(positions), "symbolic": symbolic}
        model, feeds = node_model(op, inputs, outputs, **form, **arguments)
        try:
            check_model(model, feeds, wanted, rtol=rtol, atol=atol, **(options or {}))
        except (AssertionError, ferrule.Error) as error:
            error.add_note(f"in {op} with {form}")
            raise
