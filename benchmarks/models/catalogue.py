"""Each real model: how to get it, what to feed it, and how close an answer must be."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.models import agreement, inputs
from benchmarks.models.agreement import Agreement
from benchmarks.models.inputs import Feeds, picture, sound
from benchmarks.models.sources import exported, hub, one_node, shared, statically_quantised


@dataclass(frozen=True)
class Model:
    # Downloads or exports on first use. Raises ModelUnavailableError for an absent shared model.
    path: Callable[[], Path]
    # Takes the model's free sizes, such as batch and length, as optional keywords.
    inputs: Callable[..., Feeds]
    agreement: Agreement = agreement.FLOAT32


minilm = partial(hub, "Xenova/all-MiniLM-L6-v2")
kokoro = partial(hub, "onnx-community/Kokoro-82M-v1.0-ONNX")
piper = partial(hub, "rhasspy/piper-voices")


def quantised_classifier(name: str) -> Model:
    path = partial(statically_quantised, name, inputs.imagenet)
    return Model(path, inputs.imagenet, agreement.QUANTISED)


MODELS = {
    "resnet50": Model(partial(exported, "resnet50"), inputs.imagenet),
    "mobilenetv2": Model(partial(exported, "mobilenetv2"), inputs.imagenet),
    "resnet50-qdq": quantised_classifier("resnet50"),
    "mobilenetv2-qdq": quantised_classifier("mobilenetv2"),
    "vit-base": Model(partial(exported, "vit-base"), inputs.imagenet),
    "bert-base": Model(partial(exported, "bert-base"), inputs.bert_tokens),
    "ddpm-unet": Model(partial(exported, "ddpm-unet"), inputs.noisy_picture),
    "gpt2": Model(partial(exported, "gpt2"), inputs.tokens),
    "whisper-tiny-encoder": Model(
        partial(exported, "whisper-tiny-encoder"),
        lambda: {"input_features": picture(1, 1, 80, 3000, low=-1, high=1.5)[0]},
    ),
    "whisper-tiny-decoder": Model(partial(exported, "whisper-tiny-decoder"), inputs.whisper_tokens),
    "minilm": Model(partial(minilm, "onnx/model.onnx"), inputs.bert_tokens),
    "minilm-quantised": Model(
        partial(minilm, "onnx/model_quantized.onnx"), inputs.bert_tokens, agreement.QUANTISED
    ),
    "kokoro": Model(partial(kokoro, "onnx/model.onnx"), inputs.kokoro_phonemes, agreement.SPEECH),
    "kokoro-quantised": Model(
        partial(kokoro, "onnx/model_quantized.onnx"),
        inputs.kokoro_phonemes,
        agreement.QUANTISED_SPEECH,
    ),
    "piper": Model(
        partial(piper, "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"), inputs.piper_phonemes
    ),
    "ultraface": Model(
        partial(shared, "onnx/ultraface-rfb-320/version-RFB-320.onnx"),
        lambda: {"input": picture(1, 3, 240, 320, low=-1, high=1)},
    ),
    "fastestdet": Model(
        partial(shared, "onnx/fastestdet/FastestDet.onnx"),
        lambda: {"input.1": picture(1, 3, 352, 352, low=0, high=1)},
    ),
    "silero-vad": Model(partial(shared, "onnx/silero-vad/silero_vad.onnx"), inputs.voice_window),
    "mnist": Model(
        partial(shared, "onnx/mnist/mnist.onnx"),
        lambda: {"Input3": picture(1, 1, 28, 28, low=0, high=1)},
    ),
    "squeezenet-fp16": Model(
        partial(shared, "onnx/squeezenet-fp16/SqueezeNet_fp16.onnx"),
        lambda: {"data_0": picture(1, 3, 224, 224, low=0, high=255).astype(np.float16)},
        agreement.FLOAT16,
    ),
    "basic-pitch": Model(
        partial(shared, "onnx/basic-pitch/nmp.onnx"),
        lambda: {"serving_default_input_2:0": sound(43844, 22050).reshape(1, -1, 1)},
    ),
    "one-node": Model(one_node, lambda: {"x": np.array([[-1, 2, -3, 4]], np.float32)}),
}
