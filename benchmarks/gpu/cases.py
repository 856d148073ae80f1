"""What is run: a model at a batch size, and the files that it needs."""

import importlib.util
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.models.catalogue import MODELS
from benchmarks.models.inputs import UNET_STEPS, Feeds
from benchmarks.models.torch_environment import torch_python
from benchmarks.process import REPOSITORY

HEADLINE = ("resnet50", "mobilenetv2", "vit-base", "bert-base")
SEEDED = (*HEADLINE, "minilm", "ddpm-unet")
UNETS = tuple(UNET_STEPS)


@dataclass(frozen=True)
class Case:
    model: str
    path: Path
    batch: int = 1

    @property
    def name(self) -> str:
        return self.model if self.batch == 1 else f"{self.model} x{self.batch}"

    @property
    def stays_on_device(self) -> bool:
        """Single inputs go from host to host."""
        return self.batch > 1

    def feeds(self) -> Feeds:
        return feeds_for(self.model, self.batch)


@cache
def feeds_for(model: str, batch: int) -> Feeds:
    inputs = UNET_STEPS.get(model) or MODELS[model].inputs
    return inputs() if batch == 1 else inputs(batch=batch)


def is_installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def seeded_file(name: str, folder: Path) -> Path:
    path = folder / f"{name}.onnx"
    if not path.exists():
        python = sys.executable if is_installed("torch") else torch_python()
        partial = path.with_suffix(".partial")
        subprocess.run(
            [python, "-W", "ignore", "-m", "benchmarks.models.seeded", name, partial],
            cwd=REPOSITORY,
            env=os.environ | {"OMP_NUM_THREADS": "3"},
            stdout=sys.stderr,
            check=True,
        )
        partial.replace(path)
    return path
