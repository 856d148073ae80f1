"""Installs the libraries, and runs them on one engine."""

import hashlib
import json
import os
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

import ferrule
from benchmarks.clients.worker import SPEECH_RATE
from benchmarks.models.cache import cache_entry
from benchmarks.models.torch_environment import torch_python

ENGINES = ("onnxruntime", "ferrule")
MINILM = "Xenova/all-MiniLM-L6-v2"
MINILM_FILES = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "config.json")
VOICE = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
VOICE_RATE = 22050


def installed(requirements: Sequence[str]) -> Path:
    """Returns a folder with just these packages, for the Python of PyTorch's environment."""
    digest = hashlib.sha256(repr(requirements).encode()).hexdigest()[:8]
    with cache_entry(f"packages-{digest}") as folder:
        if not (folder / "complete").exists():
            options = ["--quiet", "--no-deps", "--upgrade", "--no-compile", "--only-binary=:all:"]
            target = ["--python-version=3.11", f"--target={folder}"]
            pip = [sys.executable, "-m", "pip", "install"]
            subprocess.run([*pip, *options, *target, *requirements], check=True)
            (folder / "complete").touch()
    return folder


def search_path(engine: str) -> str:
    """Each engine's process can import that engine alone."""
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    groups = project["dependency-groups"]
    if engine == "ferrule":
        home = Path(ferrule.__file__).parents[1]
    else:
        home = installed([each for each in groups["test"] if each.startswith("onnxruntime==")])
    return os.pathsep.join(map(str, [installed(groups["clients"]), home]))


def model_files() -> dict[str, str]:
    hf_hub_download(MINILM, "onnx/model.onnx")
    configurations = [hf_hub_download(MINILM, name) for name in MINILM_FILES]
    return {
        "minilm_repository": MINILM,
        "minilm_folder": str(Path(configurations[0]).parent),
        "voice": hf_hub_download(*VOICE),
        "voice_config": hf_hub_download(VOICE[0], f"{VOICE[1]}.json"),
    }


def save_audio(speech: np.ndarray[Any, Any], folder: Path) -> None:
    """Keeps Piper's speech, between two seconds of silence, for the voice detector to hear."""
    times = np.arange(0, len(speech), VOICE_RATE / SPEECH_RATE)
    resampled = np.interp(times, np.arange(len(speech)), speech)
    np.save(folder / "audio.npy", np.pad(resampled, SPEECH_RATE).astype(np.float32))


def run_libraries(
    engine: str, libraries: Sequence[str], folder: Path, repeats: int = 0
) -> dict[str, Any]:
    """Returns each library's result by its name, and the times of the repeats."""
    job = {"libraries": libraries, "repeats": repeats, "threads": 2, **model_files()}
    (folder / "job.json").write_text(json.dumps({**job, "audio": str(folder / "audio.npy")}))
    worker = Path(__file__).with_name("worker.py")
    command = [torch_python(), "-P", worker, engine, folder / "job.json", folder / "results.npz"]
    settings = {"PYTHONPATH": search_path(engine), "ORT_DISABLE_TELEMETRY": "1"}
    subprocess.run(list(map(str, command)), env=os.environ | settings, check=True)
    with np.load(folder / "results.npz") as results:
        return dict(results)
