"""Keeps many small models in one file, as the strings of an ONNX tensor.

python -m tests.fuzz.archive operators SEEDS    rewrites operators.pb from a folder of seeds
python -m tests.fuzz.archive findings FILE...   adds inputs that once did harm to findings.pb
python -m tests.fuzz.archive ncnn               rewrites ncnn.pb from the tests' ncnn models
python -m tests.fuzz.archive unpack NAME FOLDER writes an archive's models as seeds
"""

import hashlib
import sys
from pathlib import Path

import onnx

FOLDER = Path(__file__).parent


def read(name):
    data = (FOLDER / f"{name}.pb").read_bytes()
    return list(onnx.TensorProto.FromString(data).string_data)


def write(name, models):
    (FOLDER / f"{name}.pb").write_bytes(onnx.TensorProto(string_data=models).SerializeToString())


def _operators(graph):
    for node in graph.node:
        yield node.domain, node.op_type
        for attribute in node.attribute:
            yield from _operators(attribute.g)


def with_few_rows(seed):
    """ZipMap allocates for each row, and each allocation is then failed in turn."""
    model = onnx.load_from_string(seed)
    if not any(node.op_type == "ZipMap" for node in model.graph.node):
        return seed
    for port in model.graph.input:
        port.type.tensor_type.shape.dim[0].dim_param = "3"
    return model.SerializeToString()


def one_for_each_operator(seeds):
    """Prefers small models with an input, which are not folded away at load."""
    chosen = {}
    models = {seed: onnx.load_from_string(seed).graph for seed in seeds}

    def cost(seed):
        graph = models[seed]
        defaults = {tensor.name for tensor in graph.initializer}
        return not graph.input, all(port.name in defaults for port in graph.input), len(seed), seed

    for seed in sorted(models, key=cost):
        for operator in _operators(models[seed]):
            chosen.setdefault(operator, seed)
    return list(dict.fromkeys(with_few_rows(chosen[operator]) for operator in sorted(chosen)))


def ncnn_models():
    """The text of each, and the first of each layer with a NUL and its weights after it."""
    from tests.support.ncnn.cases import CASES

    firsts = {name.partition("-")[0]: net for name, net in reversed(CASES.items()) if net.weights}
    whole = [net.param().encode() + b"\0" + net.weights for net in firsts.values()]
    return [*dict.fromkeys(net.param().encode() for net in CASES.values()), *whole]


def unpack(name, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for model in read(name):
        (folder / hashlib.sha1(model).hexdigest()).write_bytes(model)


def main(name, *paths):
    if name == "operators":
        write(name, one_for_each_operator(path.read_bytes() for path in Path(paths[0]).iterdir()))
    elif name == "ncnn":
        write(name, ncnn_models())
    elif name == "unpack":
        unpack(paths[0], Path(paths[1]))
    else:
        added = [Path(path).read_bytes() for path in paths]
        write(name, list(dict.fromkeys([*read(name), *added])))


if __name__ == "__main__":
    main(*sys.argv[1:])
