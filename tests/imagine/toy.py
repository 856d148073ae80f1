"""A pipeline of a few nodes, which needs no PyTorch, and its picture by ONNX Runtime."""

import json

import numpy as np
from onnx import TensorProto

from benchmarks.models import vocabulary
from tests.imagine import cases
from tests.support import make_model, node, run_reference
from tests.support.graphs import element_type

SCALING = 0.5
SCHEDULER = {"_class_name": "EulerDiscreteScheduler"} | cases.STABLE
# "a cat", and nothing, as CLIP's tokens.
A_CAT, NOTHING = [530, 320, 513, 531], [530, 531]


def weights(seed, *shape):
    values = np.random.default_rng(seed).standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
    return values.astype(np.float16).astype(np.float32)


def text_encoder(ids=np.int64, batch="batch"):
    nodes = [node("Gather", "table input_ids", "last_hidden_state")]
    table = {"table": weights(0, len(vocabulary.CLIP_TOKENS), 8)}
    return make_model(nodes, {"input_ids": (ids, [batch, "tokens"])}, "last_hidden_state", table)


def unet(batch="batch", sides=("height", "width"), timestep=(np.float32, [])):
    """It has one coarser level, so the sides of its sample must be even."""
    nodes = [
        node("ReduceMax", "encoder_hidden_states token_axis", "text", keepdims=0),
        node("MatMul", "text text_weights", "shift"),
        node("Unsqueeze", "shift picture_axes", "shifts"),
        node("Conv", "sample down_weights", "coarse", strides=[2, 2], pads=[1] * 4),
        node("Resize", ["coarse", "", "twice"], "fine"),
        node("Concat", "fine sample", "joined", axis=1),
        node("Conv", "joined up_weights", "mixed"),
        node("Add", "mixed shifts", "steered"),
        node("Tanh", "steered", "detail"),
        node("Cast", "timestep", "time", to=TensorProto.FLOAT),
        node("Reshape", "time by_row", "times"),
        node("Mul", "times slope", "share"),
        node("Mul", "detail share", "faint"),
        node("Add", "sample faint", "out_sample"),
    ]
    inputs = {
        "sample": (np.float32, [batch, 4, *sides]),
        "timestep": timestep,
        "encoder_hidden_states": (np.float32, [batch, "tokens", 8]),
    }
    constants = {
        "token_axis": [1],
        "picture_axes": [2, 3],
        "by_row": [-1, 1, 1, 1],
        "twice": [1.0, 1, 2, 2],
        "text_weights": weights(1, 8, 4),
        "down_weights": weights(2, 4, 4, 3, 3),
        "up_weights": weights(3, 4, 8, 1, 1),
        "slope": 5e-5,
    }
    return make_model(nodes, inputs, "out_sample", constants)


def decoder(dtype=np.float32, gain=1, sides=("height", "width")):
    """Its middle is `gain` squared times as large as its ends. Each pixel depends on few others."""
    nodes = [
        node("Conv", "latent_sample first", "features"),
        node("Mul", "features gain", "large"),
        node("Abs", "large", "active"),
        node("Mul", "active gain", "larger"),
        node("Cast", "larger", "wide", to=TensorProto.FLOAT),
        node("Resize", ["wide", "", "eight"], "resized"),
        node("Cast", "resized", "fine", to=element_type(dtype)),
        node("Transpose", "fine", "turned", perm=[0, 1, 3, 2]),
        node("Sqrt", "turned", "root"),
        node("Transpose", "root", "upright", perm=[0, 1, 3, 2]),
        node("Div", "upright gain", "small"),
        node("Conv", "small last", "sample", pads=[1] * 4),
    ]
    constants = {
        "first": weights(4, 16, 4, 1, 1).astype(dtype),
        "last": weights(5, 3, 16, 3, 3).astype(dtype) / 2,
        "gain": np.array(gain, dtype),
        "eight": [1.0, 1, 8, 8],
    }
    inputs = {"latent_sample": (dtype, ["batch", 4, *sides])}
    return make_model(nodes, inputs, "sample", constants)


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    is_model = hasattr(content, "SerializeToString")
    path.write_bytes(content.SerializeToString() if is_model else json.dumps(content).encode())


def write(folder):
    files = {
        "model_index.json": {"_class_name": "StableDiffusionPipeline"},
        "scheduler/scheduler_config.json": SCHEDULER,
        "text_encoder/model.onnx": text_encoder(),
        "unet/model.onnx": unet(),
        "unet/config.json": {"sample_size": 4, "block_out_channels": [4, 4]},
        "vae_decoder/model.onnx": decoder(),
        "vae_decoder/config.json": {"scaling_factor": SCALING, "block_out_channels": [16] * 4},
    }
    for name, content in files.items():
        put(folder / name, content)
    vocabulary.write_clip(folder / "tokenizer")
    return folder


def expected_picture(sides=(4, 4), guidance=7.5, seed=0, prompts=(A_CAT, NOTHING)):
    """After two steps of Euler's, at the timesteps 999 and 0."""
    ids = np.array([tokens + [531] * (77 - len(tokens)) for tokens in prompts])
    (states,) = run_reference(text_encoder(), {"input_ids": ids})
    shares = np.cumprod(1 - np.linspace(0.00085**0.5, 0.012**0.5, 1000) ** 2)
    first, last = np.sqrt((1 - shares) / shares)[[999, 0]]
    latents = first * np.random.RandomState(seed).standard_normal((1, 4, *sides))
    for timestep, level, next_level in [(999, first, last), (0, last, 0)]:
        feeds = {
            "sample": np.float32(latents / np.sqrt(1 + level**2)).repeat(2, axis=0),
            "timestep": np.array(timestep, np.float32),
            "encoder_hidden_states": states,
        }
        wanted, unwanted = run_reference(unet(), feeds)[0]
        latents += (next_level - level) * (unwanted + guidance * (wanted - unwanted))
    (pixels,) = run_reference(decoder(), {"latent_sample": np.float32(latents / SCALING)})
    return ((pixels[0].transpose(1, 2, 0) / 2 + 0.5).clip(0, 1) * 255).round()


def difference(picture, expected):
    """In levels out of 255."""
    assert np.shape(picture) == np.shape(expected)
    assert np.std(expected) > 10
    return abs(np.asarray(picture, int) - np.asarray(expected, int))
