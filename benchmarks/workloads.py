"""What is timed: a model, and the inputs that one timed step runs in turn."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.models.catalogue import MODELS, Model
from benchmarks.models.inputs import Feeds, sd15_step
from benchmarks.models.ncnn_models import NCNN_MODELS
from benchmarks.models.stable_diffusion import float32_folder, int8_folder


@dataclass(frozen=True)
class Workload:
    model: Model
    sizes: tuple[dict[str, int], ...] = ({},)
    # The engines that are not run on it.
    left_out: tuple[str, ...] = ()
    # Each engine's in a round. A turn is at least one step.
    turns: int = 7
    # If set, Ferrule loads this copy with int8 weights, and the peers the model itself.
    int8_path: Callable[[], Path] | None = None

    def feeds(self) -> list[Feeds]:
        return [self.model.inputs(**sizes) for sizes in self.sizes]


FIRST_FIVE = ("resnet50", "mobilenetv2", "vit-base", "bert-base", "minilm")
THE_TEN = (*FIRST_FIVE, "minilm-quantised", "ddpm-unet", "ultraface", "fastestdet", "silero-vad")
FROM_NCNN = ("ultraface-ncnn", "fastestdet-ncnn", "yolo-fastest-ncnn", "waifu2x-ncnn")
DEFAULT = (*THE_TEN, "minilm-sentences", "resnet50-batch16", *FROM_NCNN, "one-node")
# The sets that geometric means are taken over.
GROUPS = {"the first five": FIRST_FIVE, "the ten": THE_TEN}

SENTENCE_LENGTHS = np.random.default_rng(0).integers(5, 65, 200).tolist()

CONVERTED = ("mnn", "ncnn")
LONG = ("openvino", *CONVERTED)

SD15_UNET = Model(
    lambda: float32_folder() / "unet/model.onnx",
    lambda: sd15_step() | {"timestep": np.array(500, np.float32)},
)

WORKLOADS = {name: Workload(model) for name, model in MODELS.items()} | {
    "vit-base": Workload(MODELS["vit-base"], turns=3),
    "bert-base": Workload(MODELS["bert-base"], turns=5),
    "sd15-unet-int8": Workload(
        SD15_UNET, left_out=LONG, turns=2, int8_path=lambda: int8_folder() / "unet/model.onnx"
    ),
    "one-node": Workload(MODELS["one-node"], left_out=CONVERTED),
    "resnet50-batch16": Workload(MODELS["resnet50"], ({"batch": 16},), LONG, turns=2),
    "minilm-sentences": Workload(
        MODELS["minilm"], tuple({"length": length} for length in SENTENCE_LENGTHS), LONG, turns=2
    ),
}
WORKLOADS |= {
    name: Workload(model, left_out=("onnxruntime", "openvino", "mnn"))
    for name, model in NCNN_MODELS.items()
}
