"""The UNets of Stable Diffusion 1.5 and XL at their full size, with seeded weights.

They are built and traced on a CUDA device. The exporter would copy their gigabytes many times, so
it writes only the graph, and the weights go straight to a file beside that.
"""

from pathlib import Path
from typing import Any

import onnx
import torch

from benchmarks.models import export
from benchmarks.models.export import Export
from benchmarks.models.inputs import UNET_STEPS

SETTINGS: dict[str, dict[str, Any]] = {
    "sd15-unet": {"cross_attention_dim": 768},
    "sdxl-unet": {
        "block_out_channels": (320, 640, 1280),
        "down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
        "up_block_types": ("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
        "transformer_layers_per_block": (1, 2, 10),
        "attention_head_dim": (5, 10, 20),
        "cross_attention_dim": 2048,
        "use_linear_projection": True,
        "addition_embed_type": "text_time",
        "addition_time_embed_dim": 256,
        "projection_class_embeddings_input_dim": 2816,
    },
}
DEVICE = "cuda"
ALIGNMENT = 64


def build(name: str) -> Export:
    import diffusers

    with torch.device(DEVICE):
        model = diffusers.UNet2DConditionModel(**SETTINGS[name])

    def call(sample: Any, timestep: Any, encoder_hidden_states: Any, **more: Any) -> Any:
        return model(sample, timestep, encoder_hidden_states, added_cond_kwargs=more or None).sample

    inputs = {key: torch.from_numpy(array).to(DEVICE) for key, array in UNET_STEPS[name](2).items()}
    axes = {key: export.BATCH for key in [*inputs, "noise"] if key != "timestep"}
    return Export(model, call, inputs, ["noise"], axes)


def take_weights(graph: onnx.GraphProto, unet: Export) -> dict[str, Any]:
    """Removes the weights from the graph's inputs, and folds their transposes."""
    weights = {f"model.{name}": tensor for name, tensor in unet.model.state_dict().items()}
    del graph.input[len(unet.inputs) :]
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Transpose" and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]].T
            del graph.node[index]
    read = {name for node in graph.node for name in node.input}
    return {name: tensor for name, tensor in weights.items() if name in read}


def store_weights(graph: onnx.GraphProto, weights: dict[str, Any], path: Path) -> None:
    with path.open("wb") as file:
        for name, tensor in weights.items():
            file.write(bytes(-file.tell() % ALIGNMENT))
            stored = graph.initializer.add(name=name, dims=tensor.shape)
            stored.data_type = onnx.TensorProto.FLOAT
            stored.data_location = onnx.TensorProto.EXTERNAL
            place = {"location": path.name, "offset": file.tell(), "length": tensor.nbytes}
            for key, value in place.items():
                stored.external_data.add(key=key, value=str(value))
            file.write(tensor.contiguous().cpu().numpy().data)


def write(unet: Export, path: str) -> None:
    """Tracing takes most of the time, so the bare graph is kept."""
    bare = Path(path).with_suffix(".graph")
    if not bare.exists():
        options = {"export_params": False, "keep_initializers_as_inputs": True}
        export.write(unet, str(bare), do_constant_folding=False, **options)
    model = onnx.load_model_from_string(bare.read_bytes())
    store_weights(model.graph, take_weights(model.graph, unet), bare.with_suffix(".data"))
    Path(path).write_bytes(model.SerializeToString())
