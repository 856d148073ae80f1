"""Diffusion pipelines with seeded weights, and their export in the layout that Optimum writes.

`python -m benchmarks.models.pipelines FOLDER` writes Stable Diffusion 1.5 at its full size. This
runs in the PyTorch environment.
"""

import sys
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers

from benchmarks.models import export, large_unets, vocabulary
from benchmarks.models.export import BATCH, TOKENS, Export

PICTURES = {0: "batch", 2: "height", 3: "width"}
TRACED_SIDE = 16
LARGEST_SINGLE_FILE = 2**30
STABLE_BETAS = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}


def seeded(model: Any) -> Any:
    """Scales start as ones and biases as zeros, which would hide their misuse."""
    for parameter in model.requires_grad_(False).parameters():
        if parameter.ndim == 1:
            parameter += 0.05 * torch.randn_like(parameter)
    return model.eval()


def clip(model_class: Any = transformers.CLIPTextModel, **settings: Any) -> Any:
    start, end = (vocabulary.CLIP_TOKENS.index(token) for token in vocabulary.CLIP_MARKS)
    config = transformers.CLIPTextConfig(bos_token_id=start, eos_token_id=end, **settings)
    return seeded(model_class(config))


def autoencoder(channels: tuple[int, ...], **settings: Any) -> Any:
    return seeded(
        diffusers.AutoencoderKL(
            block_out_channels=channels,
            down_block_types=["DownEncoderBlock2D"] * len(channels),
            up_block_types=["UpDecoderBlock2D"] * len(channels),
            **settings,
        )
    )


def stable_diffusion(**parts: Any) -> Any:
    unused = {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}
    return diffusers.StableDiffusionPipeline(**parts, **unused)


def pndm() -> Any:
    return diffusers.PNDMScheduler(**STABLE_BETAS, skip_prk_steps=True, steps_offset=1)


def clip_tokenizer(folder: Path, pad: str = vocabulary.CLIP_MARKS[1]) -> Any:
    vocabulary.write_clip(folder, pad)
    return transformers.CLIPTokenizer.from_pretrained(folder)


def sd15(folder: Path) -> Any:
    """The tokenizer's files go into `folder` at once."""
    torch.manual_seed(0)
    unet = diffusers.UNet2DConditionModel(sample_size=64, **large_unets.SETTINGS["sd15-unet"])
    return stable_diffusion(
        unet=seeded(unet),
        text_encoder=clip(hidden_size=768, intermediate_size=3072, num_attention_heads=12),
        vae=autoencoder((128, 256, 512, 512), layers_per_block=2, sample_size=512),
        tokenizer=clip_tokenizer(folder / "tokenizer"),
        scheduler=pndm(),
    )


def encoder_export(model: Any, with_hidden_states: bool) -> Export:
    inputs = {"input_ids": torch.randint(1, 20, (2, 16))}
    if isinstance(model, transformers.BertModel):
        inputs["attention_mask"] = export.padded_tokens()["attention_mask"]
        inputs["token_type_ids"] = torch.zeros_like(inputs["input_ids"])

    def named_results(**named: Any) -> dict[str, Any]:
        results = dict(model(**named, output_hidden_states=with_hidden_states))
        layers = results.pop("hidden_states", ())
        return results | {f"hidden_states.{index}": each for index, each in enumerate(layers)}

    results = named_results(**inputs)
    axes = {name: TOKENS if result.ndim == 3 else BATCH for name, result in results.items()}
    axes |= dict.fromkeys(inputs, TOKENS)
    return Export(
        model, lambda **named: [*named_results(**named).values()], inputs, [*results], axes
    )


def unet_export(model: Any, pooled_width: int | None = None) -> Export:
    config = model.config
    inputs = {
        "sample": torch.randn(2, config.in_channels, TRACED_SIDE, TRACED_SIDE),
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
    return Export(model, call, inputs, ["out_sample"], axes | dict.fromkeys(added, BATCH))


def decoder_export(model: Any) -> Export:
    latents = torch.randn(2, model.config.latent_channels, 8, 8, dtype=model.dtype)
    axes = {
        "latent_sample": {0: "batch", 2: "latent_height", 3: "latent_width"},
        "sample": PICTURES,
    }
    return Export(
        model,
        lambda latent_sample: model.decode(latent_sample).sample,
        {"latent_sample": latents},
        ["sample"],
        axes,
    )


def write_part(part: Export, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "model.onnx"
    if sum(parameter.nbytes for parameter in part.model.parameters()) > LARGEST_SINGLE_FILE:
        large_unets.write(part, str(path))
        path.with_suffix(".graph").unlink()
    else:
        export.write(part, str(path))
    if hasattr(part.model, "save_config"):
        part.model.save_config(folder)
    else:
        part.model.config.save_pretrained(folder)


def write(pipeline: Any, folder: Path) -> None:
    """Writes all but the tokenizers."""
    parts = pipeline.components
    second = parts.get("text_encoder_2")
    for name in ("text_encoder", "text_encoder_2"):
        if name in parts:
            write_part(encoder_export(parts[name], second is not None), folder / name)
    write_part(unet_export(pipeline.unet, second and second.config.projection_dim), folder / "unet")
    if "vae" in parts:
        write_part(decoder_export(pipeline.vae), folder / "vae_decoder")
    pipeline.scheduler.save_config(folder / "scheduler")
    pipeline.save_config(folder)


if __name__ == "__main__":
    with torch.no_grad():
        write(sd15(Path(sys.argv[1])), Path(sys.argv[1]))
