"""Finds the files of a pipeline in the ONNX layout of diffusers and Optimum."""

import os
import shlex
from pathlib import Path

from ferrule._errors import FileError, ModelError
from ferrule._hub import SCHEME, HubFolder
from ferrule.imagine._config import Config

_WANTED = ("*.json", "text_encoder*/*", "tokenizer*/*", "unet/*", "vae_decoder/*")
_UNWANTED = ("*.safetensors", "*.ckpt", "*.msgpack", "*pytorch_model*", "*openvino_model*")


class Folder:
    def __init__(self, source: str | os.PathLike[str]) -> None:
        self._source = os.fspath(source)
        if self._source.startswith(SCHEME):
            hub = HubFolder.parse(self._source)
            self._export_source = hub.repository
            self.path = Path(hub.download(_WANTED, _UNWANTED))
        else:
            self._export_source = self._source
            self.path = Path(source).absolute()
            if not self.path.exists():
                raise FileError(
                    f"{self._source} does not exist; expected a folder, or hf://owner/repository"
                )
        if not (self.path / "model_index.json").is_file():
            raise self._export_error("is not a folder with a model_index.json")
        self.index = Config.read(self.path / "model_index.json")

    def class_of(self, part: str) -> str | None:
        """The class that the index gives a part; None if it has no such part."""
        entry = self.index.values.get(part)
        return entry[-1] if isinstance(entry, list) and entry else None

    def has(self, part: str) -> bool:
        return self.class_of(part) is not None or (self.path / part).is_dir()

    def config(self, part: str) -> Config:
        """The oldest exports have none."""
        return Config.read_if_present(self.path / part / "config.json")

    def scheduler_config(self) -> Config:
        return Config.read(self.path / "scheduler/scheduler_config.json")

    def model_file(self, part: str) -> Path:
        usual = self.path / part / "model.onnx"
        files = [usual] if usual.exists() else sorted(usual.parent.glob("*.onnx"))
        if not files:
            raise self._export_error(f"has no {part}/model.onnx")
        if len(files) > 1:
            names = ", ".join(file.name for file in files)
            raise ModelError(f"{usual.parent} has {names}; name the one to run model.onnx")
        return files[0]

    def _export_error(self, problem: str) -> ModelError:
        return ModelError(
            f"{self._source} {problem}. Ferrule runs ONNX, so export PyTorch weights first:\n"
            "  pip install 'optimum[onnxruntime]' diffusers\n"
            f"  optimum-cli export onnx --model {shlex.quote(self._export_source)} "
            "--task text-to-image onnx-folder\n"
            "For a BERT encoder or an unconditional UNet, use Ferrule's "
            "examples/export_diffusion.py instead."
        )
