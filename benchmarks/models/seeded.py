"""Large models with seeded weights, for a machine with PyTorch and no network.

`python -m benchmarks.models.seeded NAME FILE` exports one. They have the shapes of the trained
models of the same names, and so their speed.
"""

import sys
from collections.abc import Callable
from typing import Any

import torch

from benchmarks.models import export, large_unets
from benchmarks.models.export import Export


def resnet50(attention: str) -> Export:
    import timm

    model = timm.create_model("resnet50")
    # Each block's last scale starts at zero, which would hide the block from any check.
    for name, parameter in model.named_parameters():
        if name.endswith("bn3.weight"):
            parameter.fill_(0.25)
    export.calibrate(model)
    return export.convolutional_classifier(model)


def with_biases(model: Any) -> Any:
    """Biases start at zero, and the exporter would merge or drop them."""
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.normal_(std=0.02)
    return model


def vit(attention: str) -> Export:
    import transformers

    config = transformers.ViTConfig(num_labels=1000, attn_implementation=attention)
    return export.vision_transformer(with_biases(transformers.ViTForImageClassification(config)))


def bert(attention: str) -> Export:
    import transformers

    config = transformers.BertConfig(attn_implementation=attention)
    return export.text_encoder(with_biases(transformers.BertModel(config)))


def minilm(attention: str) -> Export:
    import transformers

    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
    config = transformers.BertConfig(attn_implementation=attention, **sizes)
    return export.text_encoder(with_biases(transformers.BertModel(config)))


def ddpm_unet(attention: str) -> Export:
    import diffusers

    model = diffusers.UNet2DModel(
        sample_size=32,
        block_out_channels=(128, 256, 256, 256),
        down_block_types=("DownBlock2D", "AttnDownBlock2D", "DownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "UpBlock2D", "AttnUpBlock2D", "UpBlock2D"),
        attention_head_dim=None,
        downsample_padding=0,
        flip_sin_to_cos=False,
        freq_shift=1,
        norm_eps=1e-6,
    )
    return export.denoiser(with_biases(model))


BUILDERS: dict[str, Callable[[str], Export]] = {
    "resnet50": resnet50,
    "mobilenetv2": lambda attention: export.mobilenetv2(),
    "vit-base": vit,
    "bert-base": bert,
    "minilm": minilm,
    "ddpm-unet": ddpm_unet,
    "sd15-unet": lambda attention: large_unets.build("sd15-unet"),
    "sdxl-unet": lambda attention: large_unets.build("sdxl-unet"),
}


def build(name: str, attention: str = "eager") -> Export:
    """The weights are the same every time. `attention` names one of transformers' kernels."""
    torch.manual_seed(0)
    with torch.no_grad():
        return BUILDERS[name](attention)


if __name__ == "__main__":
    with torch.no_grad():
        write = large_unets.write if sys.argv[1] in large_unets.SETTINGS else export.write
        write(build(sys.argv[1]), sys.argv[2])
