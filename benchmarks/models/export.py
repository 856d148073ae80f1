"""Exports one model to ONNX, with dynamic axes: export.py NAME FILE [--seeded].

With --seeded, ResNet-50, ViT and BERT get seeded weights, and nothing is downloaded.

This runs in the PyTorch environment, so it imports nothing from the rest of the repository.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

OPSET = 17
SEEDED = "--seeded" in sys.argv
BATCH = {0: "batch"}
TOKENS = {0: "batch", 1: "tokens"}


@dataclass
class Export:
    model: Any
    call: Callable[..., Any]
    inputs: dict[str, Any]
    outputs: list[str]
    axes: dict[str, dict[int, str]]


def image_classifier(model: Any, call: Callable[..., Any]) -> Export:
    inputs = {"pixel_values": torch.randn(2, 3, 224, 224)}
    return Export(model, call, inputs, ["logits"], {"pixel_values": BATCH, "logits": BATCH})


def convolutional_classifier(model: Any) -> Export:
    export = image_classifier(model, lambda pixel_values: model(pixel_values))
    export.axes["pixel_values"] = {0: "batch", 2: "height", 3: "width"}
    return export


def resnet50() -> Export:
    import timm

    model = timm.create_model("resnet50.a1_in1k", pretrained=not SEEDED)
    if SEEDED:
        # timm starts each residual branch with a scale of zero.
        for name, layer in model.named_modules():
            if name.endswith("bn3"):
                torch.nn.init.constant_(layer.weight, 0.2)
        calibrate(model)
    return convolutional_classifier(model)


def mobilenetv2() -> Export:
    import timm

    model = timm.create_model("mobilenetv2_100", pretrained=False)
    calibrate(model)
    return convolutional_classifier(model)


def calibrate(model: Any) -> None:
    # With BatchNorm's initial statistics, seeded weights shrink every activation towards zero and
    # any engine would seem to agree. One batch sets them to what each layer really sees.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.normal_(layer.bias, std=0.2)
    model.train()(torch.randn(8, 3, 224, 224))


def pretrained(class_name: str, repository: str) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    model_class = getattr(transformers, class_name)
    if SEEDED:
        return model_class(model_class.config_class(attn_implementation="eager"))
    return model_class.from_pretrained(repository, attn_implementation="eager")


def padded_tokens() -> dict[str, Any]:
    """The padding keeps the tracer from recording a shortcut that drops the mask."""
    mask = torch.ones(2, 16, dtype=torch.int64)
    mask[1, 12:] = 0
    return {"input_ids": torch.randint(1000, 20000, (2, 16)), "attention_mask": mask}


def vit() -> Export:
    return vision_transformer(
        pretrained("ViTForImageClassification", "google/vit-base-patch16-224")
    )


def vision_transformer(model: Any) -> Export:
    return image_classifier(model, lambda pixel_values: model(pixel_values).logits)


def bert() -> Export:
    return text_encoder(pretrained("BertModel", "google-bert/bert-base-uncased"))


def text_encoder(model: Any) -> Export:
    inputs = padded_tokens() | {"token_type_ids": torch.zeros(2, 16, dtype=torch.int64)}
    axes = dict.fromkeys([*inputs, "last_hidden_state"], TOKENS) | {"pooler_output": BATCH}
    outputs = ["last_hidden_state", "pooler_output"]
    return Export(model, lambda **named: model(**named).to_tuple(), inputs, outputs, axes)


def gpt2() -> Export:
    model = pretrained("GPT2LMHeadModel", "openai-community/gpt2")
    inputs = padded_tokens()
    axes = dict.fromkeys([*inputs, "logits"], TOKENS)
    return Export(
        model, lambda **named: model(**named, use_cache=False).logits, inputs, ["logits"], axes
    )


def smollm2() -> Export:
    """A decoder with its KV cache as inputs and outputs, named as Optimum names them."""
    import transformers

    model = pretrained("LlamaForCausalLM", "HuggingFaceTB/SmolLM2-135M-Instruct").float()
    layers = range(model.config.num_hidden_layers)
    caches = [f"{layer}.{part}" for layer in layers for part in ("key", "value")]

    def call(**named: Any) -> Any:
        cache = transformers.DynamicCache()
        for layer in layers:
            key, value = (named.pop(f"past_key_values.{layer}.{part}") for part in ("key", "value"))
            cache.update(key, value, layer)
            # The update joins them to an empty tensor, which would be traced.
            cache.layers[layer].keys, cache.layers[layer].values = key, value
        logits = model(**named, past_key_values=cache).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    inputs = padded_tokens() | {"position_ids": torch.arange(5, 21).expand(2, 16)}
    inputs["attention_mask"] = torch.nn.functional.pad(inputs["attention_mask"], (5, 0), value=1)
    axes = dict.fromkeys(["input_ids", "position_ids", "logits"], TOKENS)
    axes["attention_mask"] = {0: "batch", 1: "total"}
    for name in caches:
        shape = (2, model.config.num_key_value_heads, 5, model.config.head_dim)
        inputs[f"past_key_values.{name}"] = torch.randn(shape)
        axes[f"past_key_values.{name}"] = {0: "batch", 2: "past"}
        axes[f"present.{name}"] = {0: "batch", 2: "total"}
    return Export(model, call, inputs, ["logits", *(f"present.{name}" for name in caches)], axes)


def whisper_encoder() -> Export:
    model = pretrained("WhisperModel", "openai/whisper-tiny").encoder
    inputs = {"input_features": torch.randn(1, 80, 3000)}
    axes = {"input_features": BATCH, "last_hidden_state": BATCH}
    return Export(model, lambda **named: model(**named)[0], inputs, ["last_hidden_state"], axes)


def whisper_decoder() -> Export:
    whisper = pretrained("WhisperForConditionalGeneration", "openai/whisper-tiny")

    def call(**named: Any) -> Any:
        return whisper.proj_out(whisper.model.decoder(**named, use_cache=False)[0])

    inputs = padded_tokens() | {"encoder_hidden_states": torch.randn(2, 1500, 384)}
    axes = dict.fromkeys([*inputs, "logits"], TOKENS) | {"encoder_hidden_states": BATCH}
    return Export(whisper, call, inputs, ["logits"], axes)


def ddpm_unet() -> Export:
    import diffusers

    model = diffusers.UNet2DModel.from_pretrained("google/ddpm-cifar10-32", low_cpu_mem_usage=False)
    return denoiser(model)


def denoiser(model: Any) -> Export:
    inputs = {"sample": torch.randn(2, 3, 32, 32), "timestep": torch.tensor([500, 20])}
    axes = dict.fromkeys([*inputs, "noise"], BATCH)
    return Export(model, lambda **named: model(**named).sample, inputs, ["noise"], axes)


EXPORTS: dict[str, Callable[[], Export]] = {
    "resnet50": resnet50,
    "mobilenetv2": mobilenetv2,
    "vit-base": vit,
    "bert-base": bert,
    "gpt2": gpt2,
    "smollm2": smollm2,
    "whisper-tiny-encoder": whisper_encoder,
    "whisper-tiny-decoder": whisper_decoder,
    "ddpm-unet": ddpm_unet,
}


def write(export: Export, path: str, **options: Any) -> None:
    # The tracer wants a module that owns the weights and takes its inputs by position.
    wrapper = torch.nn.Module()
    wrapper.model = export.model
    wrapper.forward = lambda *values: export.call(**dict(zip(export.inputs, values, strict=True)))
    torch.onnx.export(
        wrapper.eval(),
        tuple(export.inputs.values()),
        path,
        input_names=list(export.inputs),
        output_names=export.outputs,
        dynamic_axes=export.axes,
        opset_version=OPSET,
        dynamo=False,
        **options,
    )


if __name__ == "__main__":
    torch.manual_seed(0)
    with torch.no_grad():
        write(EXPORTS[sys.argv[1]](), sys.argv[2])
