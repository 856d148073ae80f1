"""Exports a diffusers pipeline for `ferrule imagine`: export_diffusion.py MODEL FOLDER.

MODEL is a folder or a repository of PyTorch weights. The layout is Optimum's, but this also takes
what Optimum does not: a BERT encoder, and an unconditional UNet.

    pip install torch diffusers transformers onnx
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers

BATCH = {0: "batch"}
TOKENS = {0: "batch", 1: "tokens"}
PICTURES = {0: "batch", 2: "height", 3: "width"}


@dataclass
class Trace:
    model: Any
    call: Callable[..., Any]
    inputs: dict[str, Any]
    outputs: list[str]
    axes: dict[str, dict[int, str]]


def trace_encoder(model: Any, with_hidden_states: bool) -> Trace:
    inputs = {"input_ids": torch.randint(1, 20, (2, 16))}
    if isinstance(model, transformers.BertModel):
        # With no padding in it, the tracer would record a shortcut that drops the mask.
        inputs["attention_mask"] = (torch.arange(16) < torch.tensor([[16], [12]])).long()
        inputs["token_type_ids"] = torch.zeros_like(inputs["input_ids"])

    def results_of(**named: Any) -> dict[str, Any]:
        results = dict(model(**named, output_hidden_states=with_hidden_states))
        layers = results.pop("hidden_states", ())
        return results | {f"hidden_states.{index}": each for index, each in enumerate(layers)}

    results = results_of(**inputs)
    axes = {name: TOKENS if result.ndim == 3 else BATCH for name, result in results.items()}
    axes |= dict.fromkeys(inputs, TOKENS)
    return Trace(model, lambda **named: [*results_of(**named).values()], inputs, [*results], axes)


def trace_unet(model: Any, pooled_width: int | None) -> Trace:
    config = model.config
    side = 2 ** len(config.block_out_channels)
    inputs = {
        "sample": torch.randn(2, config.in_channels, side, side),
        "timestep": torch.tensor(500.0),
    }
    if "cross_attention_dim" in config:
        inputs["encoder_hidden_states"] = torch.randn(2, 16, config.cross_attention_dim)
    added = {} if pooled_width is None else {"text_embeds": pooled_width, "time_ids": 6}
    inputs |= {name: torch.randn(2, width) for name, width in added.items()}

    def call(**named: Any) -> Any:
        if added:
            named["added_cond_kwargs"] = {name: named.pop(name) for name in added}
        return model(**named).sample

    axes = {"sample": PICTURES, "out_sample": PICTURES, "encoder_hidden_states": TOKENS}
    return Trace(model, call, inputs, ["out_sample"], axes | dict.fromkeys(added, BATCH))


def trace_decoder(model: Any) -> Trace:
    inputs = {"latent_sample": torch.randn(2, model.config.latent_channels, 8, 8)}
    axes = {"latent_sample": {0: "batch", 2: "rows", 3: "columns"}, "sample": PICTURES}
    return Trace(
        model, lambda latent_sample: model.decode(latent_sample).sample, inputs, ["sample"], axes
    )


def save_trace(trace: Trace, path: Path) -> None:
    wrapper = torch.nn.Module()
    wrapper.model = trace.model
    wrapper.forward = lambda *values: trace.call(**dict(zip(trace.inputs, values, strict=True)))
    names = {"input_names": [*trace.inputs], "output_names": trace.outputs}
    arguments = (wrapper.eval(), tuple(trace.inputs.values()), str(path))
    torch.onnx.export(*arguments, **names, dynamic_axes=trace.axes, opset_version=17, dynamo=False)


def export_models(
    pipeline: Any, folder: Path, save: Callable[[Trace, Path], None] = save_trace
) -> None:
    """Writes all but the tokenizers."""
    parts = pipeline.components
    second = parts.get("text_encoder_2")
    traces = {"unet": trace_unet(pipeline.unet, second and second.config.projection_dim)}
    for name in parts.keys() & {"text_encoder", "text_encoder_2"}:
        traces[name] = trace_encoder(parts[name], with_hidden_states=second is not None)
        parts[name].config.save_pretrained(folder / name)
    if "vae" in parts:
        traces["vae_decoder"] = trace_decoder(pipeline.vae)
        pipeline.vae.save_config(folder / "vae_decoder")
    pipeline.unet.save_config(folder / "unet")
    pipeline.scheduler.save_config(folder / "scheduler")
    for name, trace in traces.items():
        save(trace, folder / name / "model.onnx")
    pipeline.save_config(folder)


def main(model: str, folder: Path) -> None:
    pipeline = diffusers.DiffusionPipeline.from_pretrained(model)
    for name in pipeline.components.keys() & {"tokenizer", "tokenizer_2"}:
        pipeline.components[name].save_pretrained(folder / name)
    with torch.no_grad():
        export_models(pipeline, folder)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]))
