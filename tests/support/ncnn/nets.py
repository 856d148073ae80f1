"""Small ncnn models as text and bytes."""

import struct
from dataclasses import dataclass, field

import numpy as np

from benchmarks.engines import load_ncnn
from tests.support.compare import assert_same

TAGS = {"fp32": 0, "scaled": 0x0002C056, "fp16": 0x01306B47, "int8": 0x000D4B38, "table": 1}


def _padded(array):
    data = array.tobytes()
    return data + bytes(-len(data) % 4)


def _values(count, low, high):
    return np.random.default_rng(count).uniform(low, high, count).astype(np.float32)


def plain(count, low=-1.0, high=1.0):
    return _values(count, low, high).tobytes()


def tagged(count, storage="fp32"):
    values = _values(count, -0.5, 0.5)
    if storage == "fp16":
        data = _padded(values.astype(np.float16))
    elif storage == "int8":
        data = _padded(np.round(values * 254).astype(np.int8))
    elif storage == "table":
        data = plain(256, -0.5, 0.5) + _padded((values * 255 + 128).astype(np.uint8))
    else:
        data = values.tobytes()
    return struct.pack("<I", TAGS[storage]) + data


def declaration(shape):
    ids = {1: [0], 2: [0, 1], 3: [0, 1, 2], 4: [0, 1, 11, 2]}[len(shape)]
    return " ".join(f"{key}={size}" for key, size in zip(ids, reversed(shape), strict=True))


@dataclass
class Net:
    """`lines` are the layers after the Inputs, which `inputs` gives by name and shape."""

    inputs: dict
    lines: list
    weights: bytes = b""
    # The range of the inputs' values.
    span: tuple = (-2.0, 2.0)
    tolerance: float = 2e-4
    given: dict = field(default_factory=dict)

    def param(self, declare=True):
        lines = [
            f"Input {name} 0 1 {name} {declaration(shape) if declare else ''}"
            for name, shape in self.inputs.items()
        ] + self.lines
        blobs = sum(int(line.split()[3]) for line in lines)
        return "\n".join(["7767517", f"{len(lines)} {blobs}", *lines, ""])

    def save(self, folder, declare=True):
        path = folder / "net.param"
        path.write_text(self.param(declare))
        path.with_suffix(".bin").write_bytes(self.weights)
        return path

    def feeds(self):
        generator = np.random.default_rng(0)
        return {
            name: generator.uniform(*self.span, shape).astype(np.float32)
            for name, shape in self.inputs.items()
        } | self.given


def layer(kind, parameters, *shapes, weights=(), outputs=1, **options):
    """A net of one layer."""
    inputs = {f"x{index}": shape for index, shape in enumerate(shapes)}
    blobs = " ".join([*inputs, *(f"y{index}" for index in range(outputs))])
    line = f"{kind} layer {len(inputs)} {outputs} {blobs} {parameters}"
    return Net(inputs, [line], b"".join(weights), **options)


def run_ncnn(path, feeds):
    """The outputs of a .param by name, in float32."""
    return load_ncnn(str(path), 1).run(feeds)


def assert_same_outputs(actual, expected, tolerance=2e-4):
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        scale = max(1.0, np.abs(value[np.abs(value) < 1e30]).max(initial=0))
        assert_same(actual[name], value, rtol=tolerance, atol=tolerance * scale, label=name)
