"""The files and variables that the examples of each page take for granted."""

import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx

import ferrule
from tests.imagine import toy
from tests.support import REPOSITORY, decoders, make_model, node
from tests.support.ncnn.nets import layer, tagged


def classifier(shape=("batch", 3)):
    """Takes "x" and gives "y", both of that shape."""
    nodes = [node("MatMul", "x w", "scores"), node("Softmax", "scores", "y")]
    nodes[0].name = "/text_encoder/product"
    weights = {"w": np.eye(shape[-1], dtype=np.float32)}
    return make_model(nodes, {"x": (np.float32, list(shape))}, "y", weights)


def with_external_data():
    model = classifier()
    os.mkdir("weights")
    external = {"save_as_external_data": True, "location": "data", "size_threshold": 0}
    onnx.save(model, "weights/model.onnx", **external)

    def read(location, offset, size):
        return Path("weights", location).read_bytes()[offset : offset + size]

    return {"data": Path("weights/model.onnx").read_bytes(), "archive": SimpleNamespace(read=read)}


def python():
    for name in ("a.onnx", "b.onnx"):
        onnx.save(classifier(), name)
    frames = iter([True, True, False])
    return with_external_data() | {
        "frame": np.ones((1, 3), np.float32),
        "result": np.empty((1, 3), np.float32),
        "capture_into": lambda frame: next(frames),
        "file": os.open("a.onnx", os.O_RDONLY),
        "offset": 0,
        "length": os.path.getsize("a.onnx"),
    }


def custom_operators():
    source = REPOSITORY / "examples/custom_operators/geglu_plugin.c"
    flags = ["-shared", "-fPIC", f"-I{REPOSITORY}/capi/include", "-lm", "-o", "geglu.so"]
    subprocess.run(["cc", source, *flags], check=True)
    text = '<domain: "mine", opset_import: ["": 17]> Twice (x) => (y) { y = Add(x, x) }'
    function = onnx.parser.parse_function(text)
    return {"function": function, "find_max": np.max, "find_max_shape": lambda x: x}


def devices():
    onnx.save(classifier(), "large.onnx")
    return {"steps": 2}


def diffusion():
    for name in ("sd15", "taiyi"):
        toy.write(Path(name))
    return {}


def memory():
    onnx.save(classifier(("batch", 3, 224, 224)), "model.onnx")
    return {"feeds": {"x": np.ones((1, 3, 224, 224), np.float32)}}


def state():
    model = decoders.decoder("attention")
    del model.graph.input[1]
    for port in model.graph.input:
        name = port.name.replace("past.", "past_key_values.").replace("ids", "input_ids")
        for each in model.graph.node:
            each.input[:] = [name if given == port.name else given for given in each.input]
        port.name = name
    onnx.save(model, "decoder.onnx")
    return {}


def save_ncnn_model():
    net = layer("Convolution", "0=2 1=1 6=6", (3, 224, 224), weights=[tagged(6)])
    Path("net.param").write_text(net.param().replace("x0", "data"))
    Path("net.bin").write_bytes(net.weights)


def ncnn():
    save_ncnn_model()
    return {
        "param_bytes": Path("net.param").read_bytes(),
        "bin_bytes": Path("net.bin").read_bytes(),
        "pixels": np.ones((3, 224, 224), np.float32),
    }


def optimize():
    save_ncnn_model()
    os.makedirs("sd15/unet")
    for path in ("model.onnx", "sd15/unet/model.onnx"):
        onnx.save(classifier(("batch", 3, 224, 224)), path)
    pixels = np.ones((1, 3, 224, 224), np.float32)
    np.save("input.npy", pixels)
    return {"pixels": pixels}


SETTINGS = {
    "command": diffusion,
    "custom-operators": custom_operators,
    "devices": devices,
    "diffusion": diffusion,
    "memory": memory,
    "models": with_external_data,
    "ncnn": ncnn,
    "optimize": optimize,
    "python": python,
    "state": state,
}


def setting_of(page):
    """Writes the page's files into the current folder, and returns its variables."""
    array = np.ones((1, 3), np.float32)
    onnx.save(classifier(), "model.onnx")
    np.save("input.npy", array)
    common = {"ferrule": ferrule, "np": np, "onnx": onnx, "array": array}
    return common | SETTINGS.get(page, dict)()
