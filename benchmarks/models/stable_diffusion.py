"""Stable Diffusion 1.5 at its full size with seeded weights, as folders in the cache."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.gpu.cases import is_installed
from benchmarks.models.cache import cache_entry
from benchmarks.models.torch_environment import torch_python
from benchmarks.process import REPOSITORY


def cached_folder(name: str, write: Callable[[Path], None]) -> Path:
    with cache_entry(f"seeded/{name}") as path:
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent) as partial:
                write(Path(partial, name))
                Path(partial, name).replace(path)
    return path


def export(folder: Path) -> None:
    python = sys.executable if is_installed("torch") else str(torch_python())
    command = [python, "-W", "ignore", "-m", "benchmarks.models.pipelines", str(folder)]
    subprocess.run(command, cwd=REPOSITORY, stdout=sys.stderr, check=True)


def quantise(folder: Path) -> None:
    command = [sys.executable, "-m", "ferrule", "optimize", str(float32_folder()), str(folder)]
    subprocess.run([*command, "--weights", "int8", "--no-compare"], stdout=sys.stderr, check=True)


def float32_folder() -> Path:
    return cached_folder("sd15", export)


def int8_folder() -> Path:
    return cached_folder("sd15-int8", quantise)
