"""Diffusion pipelines with seeded weights.

`python -m benchmarks.models.pipelines FOLDER` writes Stable Diffusion 1.5 at its full size. This
runs in the PyTorch environment.
"""

import sys
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers

from benchmarks.models import large_unets, vocabulary
from benchmarks.models.export import Export
from examples.export_diffusion import Trace, export_models, save_trace

LARGE_MODEL_BYTES = 2**30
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


def save_sparingly(trace: Trace, path: Path) -> None:
    """PyTorch's exporter would hold several copies of a large model."""
    if sum(parameter.nbytes for parameter in trace.model.parameters()) > LARGE_MODEL_BYTES:
        large_unets.write(Export(**vars(trace)), str(path))
        path.with_suffix(".graph").unlink()
    else:
        save_trace(trace, path)


def write(pipeline: Any, folder: Path) -> None:
    export_models(pipeline, folder, save_sparingly)


if __name__ == "__main__":
    with torch.no_grad():
        write(sd15(Path(sys.argv[1])), Path(sys.argv[1]))
