"""Asks diffusers and transformers. It runs in the PyTorch environment.

python -m tests.imagine.reference FOLDER   exports the pipelines, each with diffusers' picture
python -m tests.imagine.reference --record rewrites recorded.json
"""

import importlib
import json
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import diffusers
import numpy as np
import torch
import transformers

from benchmarks.models import pipelines, vocabulary
from examples import export_diffusion
from tests.imagine import cases

WIDTH = 16


@contextmanager
def numpy_noise(seed, *users):
    """Has diffusers' pipelines and schedulers draw their noise from NumPy."""
    random = np.random.RandomState(seed)

    def draw(shape, **ignored):
        return torch.from_numpy(random.standard_normal(tuple(shape)).astype(np.float32))

    with ExitStack() as patches:
        for user in users:
            module = importlib.import_module(type(user).__module__)
            patches.enter_context(mock.patch.object(module, "randn_tensor", draw, create=True))
        yield draw


def sample_with(class_name, config, steps):
    scheduler = getattr(diffusers, class_name).from_config(config)
    scheduler.set_timesteps(steps)
    with numpy_noise(0, scheduler) as draw:
        sample = draw(cases.SAMPLE_SHAPE) * scheduler.init_noise_sigma
        for timestep in scheduler.timesteps:
            output = cases.predict(scheduler.scale_model_input(sample, timestep).numpy(), timestep)
            sample = scheduler.step(torch.from_numpy(output), timestep, sample).prev_sample
    return [float(f"{value:.7g}") for value in sample.flatten()]


def bert_tokenizer(folder):
    vocabulary.write_bert(folder)
    return transformers.BertTokenizer.from_pretrained(folder)


def record():
    answers = {
        f"{class_name} {name}": sample_with(class_name, *case)
        for class_name, configs in cases.SCHEDULERS.items()
        for name, case in configs.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        tokenizers = {
            "clip": pipelines.clip_tokenizer(Path(folder, "clip")),
            "clip-padded-with-!": pipelines.clip_tokenizer(Path(folder, "open"), "!"),
            "bert": bert_tokenizer(Path(folder, "bert")),
        }
    for name, tokenizer in tokenizers.items():
        answers[f"{name} pad"] = tokenizer.pad_token_id
        for index, text in enumerate(cases.TEXTS):
            answers[f"{name} {index}"] = tokenizer(text).input_ids
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in answers.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def small_encoder_sizes(tokens):
    return {
        "vocab_size": len(tokens),
        "hidden_size": WIDTH,
        "intermediate_size": 2 * WIDTH,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        # With the usual small weights, a picture would hardly depend on the prompt.
        "initializer_range": 0.5,
    }


def small_clip(*model_class, **settings):
    return pipelines.clip(*model_class, **small_encoder_sizes(vocabulary.CLIP_TOKENS), **settings)


SMALL_UNET = {"block_out_channels": (16, 32), "layers_per_block": 1, "norm_num_groups": 8}


def small_parts(text_width=WIDTH, scaling_factor=0.18215, **settings):
    unet = diffusers.UNet2DConditionModel(
        sample_size=8,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=text_width,
        attention_head_dim=2,
        **SMALL_UNET | settings,
    )
    vae = pipelines.autoencoder((8, 8, 16), norm_num_groups=4, scaling_factor=scaling_factor)
    return {"unet": pipelines.seeded(unet), "vae": vae}


def sd1(folder):
    return pipelines.stable_diffusion(
        **small_parts(),
        text_encoder=small_clip(),
        tokenizer=pipelines.clip_tokenizer(folder / "tokenizer"),
        scheduler=pipelines.pndm(),
    )


def sd2(folder, scheduler=None):
    velocity = cases.LEADING | cases.VELOCITY | {"clip_sample": False, "set_alpha_to_one": False}
    return pipelines.stable_diffusion(
        **small_parts(use_linear_projection=True, upcast_attention=True),
        text_encoder=small_clip(hidden_act="gelu"),
        tokenizer=pipelines.clip_tokenizer(folder / "tokenizer", "!"),
        scheduler=scheduler or diffusers.DDIMScheduler(**velocity),
    )


def turbo(folder):
    pipeline = sd2(folder, diffusers.EulerAncestralDiscreteScheduler(**cases.TRAILING))
    # This one has a tokenizer.json, which is preferred to the other files.
    pipeline.tokenizer.save_pretrained(folder / "tokenizer")
    return pipeline


def sdxl(folder):
    parts = small_parts(
        2 * WIDTH,
        0.13025,
        use_linear_projection=True,
        addition_embed_type="text_time",
        addition_time_embed_dim=4,
        projection_class_embeddings_input_dim=WIDTH + 6 * 4,
    )
    with_projection = transformers.CLIPTextModelWithProjection
    return diffusers.StableDiffusionXLPipeline(
        **parts,
        text_encoder=small_clip(),
        text_encoder_2=small_clip(with_projection, hidden_act="gelu", projection_dim=WIDTH),
        tokenizer=pipelines.clip_tokenizer(folder / "tokenizer"),
        tokenizer_2=pipelines.clip_tokenizer(folder / "tokenizer_2", "!"),
        scheduler=diffusers.EulerDiscreteScheduler(**cases.LEADING),
        add_watermarker=False,
    )


def taiyi(folder):
    config = transformers.BertConfig(**small_encoder_sizes(vocabulary.BERT_TOKENS))
    return pipelines.stable_diffusion(
        **small_parts(),
        text_encoder=pipelines.seeded(transformers.BertModel(config)),
        tokenizer=bert_tokenizer(folder / "tokenizer"),
        scheduler=diffusers.DPMSolverMultistepScheduler(**cases.LEADING),
    )


def unconditional(folder):
    unet = diffusers.UNet2DModel(
        sample_size=8,
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
        **SMALL_UNET,
    )
    return diffusers.DDPMPipeline(pipelines.seeded(unet), diffusers.DDPMScheduler())


def picture(
    pipeline, seed, steps=None, prompt=None, negative=None, guidance=7.5, size=(None, None)
):
    """A pipeline without steps is Turbo, which is meant for four of them and no guidance."""
    arguments = {"num_inference_steps": steps or 4}
    if prompt is not None:
        arguments |= {"prompt": prompt, "negative_prompt": negative}
        arguments |= {
            "guidance_scale": guidance if steps else 0,
            "width": size[0],
            "height": size[1],
        }
    pipeline.set_progress_bar_config(disable=True)
    with numpy_noise(seed, pipeline, pipeline.scheduler):
        return pipeline(**arguments).images[0]


def write_small(folder):
    for build in (sd1, sd2, turbo, sdxl, taiyi, unconditional):
        name = build.__name__
        torch.manual_seed(0)
        pipeline = build(folder / name)
        picture(pipeline, **cases.PICTURES[name]).save(folder / f"{name}.png")
        pipelines.write(pipeline, folder / name)


def write_trained(folder):
    repository = cases.TRAINED_REPOSITORY
    parts = diffusers.DDPMPipeline.from_pretrained(repository).components
    classes = {"ddim": diffusers.DDIMPipeline, "ddpm": diffusers.DDPMPipeline}
    for index, request in enumerate(cases.TRAINED_PICTURES):
        pipeline = classes[request["scheduler"]](**parts)
        picture(pipeline, request["seed"], request["steps"]).save(folder / f"trained-{index}.png")
    export_diffusion.main(repository, folder / "trained")


if __name__ == "__main__":
    with torch.no_grad():
        if sys.argv[1] == "--record":
            Path(__file__).with_name("recorded.json").write_text(record())
        else:
            Path(sys.argv[1], "recorded.json").write_text(record())
            write_small(Path(sys.argv[1]))
            write_trained(Path(sys.argv[1]))
