"""The ways to get a model file: the hub, an export from PyTorch, and the shared folder."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

from benchmarks.models.cache import cache_entry
from benchmarks.models.inputs import Feeds
from benchmarks.models.torch_environment import torch_python

SHARED_MODELS = Path(__file__).resolve().parents[3] / "shared/models"
# Raise this when export.py writes different files, so that cached ones are made again.
EXPORT_LEVEL = 1


class ModelUnavailableError(Exception):
    """The model cannot be downloaded or made, and this machine does not have it."""


def shared(relative_path: str) -> Path:
    """Returns a file or folder of shared/models, which sits beside the checkout."""
    path = SHARED_MODELS / relative_path
    if not path.exists():
        raise ModelUnavailableError(f"{path} is absent")
    return path


def hub(repository: str, file: str) -> Path:
    import huggingface_hub

    return Path(huggingface_hub.hf_hub_download(repository, file))


def exported(name: str) -> Path:
    with cache_entry(f"models-{EXPORT_LEVEL}/{name}.onnx") as path:
        if not path.exists():
            python = torch_python()
            print(f"Exporting {name} to {path}", file=sys.stderr)
            partial = path.with_suffix(".partial")
            script = Path(__file__).with_name("export.py")
            command = [str(python), "-I", "-W", "ignore", str(script), name, str(partial)]
            subprocess.run(command, check=True, stdout=sys.stderr)
            partial.replace(path)
    return path


def statically_quantised(name: str, inputs: Callable[[], Feeds]) -> Path:
    """An export in the QDQ form, from ONNX Runtime's quantiser with weights by channel."""
    source = exported(name)
    with cache_entry(f"models-{EXPORT_LEVEL}/{name}-qdq.onnx") as path:
        if not path.exists():
            from onnxruntime.quantization import quant_pre_process, quantize_static

            print(f"Quantising {name} to {path}", file=sys.stderr)
            partial = path.with_suffix(".partial.onnx")
            samples = iter([inputs()])
            reader = SimpleNamespace(get_next=lambda: next(samples, None))
            quant_pre_process(source, partial, skip_symbolic_shape=True)
            quantize_static(partial, partial, reader, per_channel=True)
            partial.replace(path)
    return path


def one_node() -> Path:
    """A Relu of four values, whose time is all the cost of the call."""
    import onnx.parser

    text = """
        <ir_version: 8, opset_import: ["" : 18]>
        one_node (float[1, 4] x) => (float[1, 4] y) { y = Relu(x) }
    """
    with cache_entry(f"models-{EXPORT_LEVEL}/one-node.onnx") as path:
        if not path.exists():
            partial = path.with_suffix(".partial")
            partial.write_bytes(onnx.parser.parse_model(text).SerializeToString())
            partial.replace(path)
    return path
