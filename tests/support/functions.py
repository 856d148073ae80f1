"""Short ways to write ONNX functions."""

from onnx import helper

from tests.support.graphs import DEFAULT_OPSET


def make_function(name, inputs, outputs, nodes, *, domain="local", opset=DEFAULT_OPSET, **defaults):
    """Returns a FunctionProto. Names are one string, and `defaults` are its attributes."""
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
    attributes = [helper.make_attribute(key, value) for key, value in defaults.items()]
    return helper.make_function(
        domain, name, inputs.split(), outputs.split(), nodes, imports, attribute_protos=attributes
    )


def referring(node, **references):
    """Gives `node` attributes that stand for its function's: name=(referred name, kind)."""
    for name, (referred, kind) in references.items():
        node.attribute.add(name=name, ref_attr_name=referred, type=kind)
    return node
