"""Runs each library once, in PyTorch's environment: worker.py ENGINE JOB.json RESULTS.npz."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Work = Callable[[], Any]

SENTENCES = [
    "A failed memory allocation ends in a segmentation fault.",
    "The bakery on the corner opens at seven.",
    "Rams and ewes graze on the hillside all summer, and come down when the snow falls.",
    "Short.",
]
SPEECH_RATE = 16000


def embedding(job: dict[str, Any]) -> Work:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = job["minilm_repository"]
    TextEmbedding.add_custom_model(
        name,
        PoolingType.MEAN,
        normalization=True,
        sources=ModelSource(hf=name),
        dim=384,
        model_file="onnx/model.onnx",
    )
    model = TextEmbedding(name, specific_model_path=job["minilm_folder"], threads=job["threads"])
    return lambda: np.stack(list(model.embed(SENTENCES * 8, batch_size=8)))


def speech(job: dict[str, Any]) -> Work:
    from piper import PiperVoice, SynthesisConfig

    voice = PiperVoice.load(job["voice"], job["voice_config"])
    without_noise = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0)
    text = " ".join(SENTENCES[:2])
    return lambda: np.concatenate(
        [chunk.audio_float_array for chunk in voice.synthesize(text, without_noise)]
    )


def voice_detection(job: dict[str, Any]) -> Work:
    import torch
    from silero_vad import load_silero_vad

    model = load_silero_vad(onnx=True)
    audio = torch.from_numpy(np.load(job["audio"]))
    return lambda: model.audio_forward(audio, SPEECH_RATE).numpy()


LIBRARIES = {"fastembed": embedding, "piper-tts": speech, "silero-vad": voice_detection}


def measure(work: Work, repeats: int) -> tuple[Any, list[float]]:
    result = work()
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return result, seconds


def main() -> None:
    engine, job_path, results_path = sys.argv[1:]
    job = json.loads(Path(job_path).read_text())
    if engine == "ferrule":
        import ferrule.ort

        ferrule.ort.install()
    results: dict[str, Any] = {}
    for name in job["libraries"]:
        results[name], results[f"{name} seconds"] = measure(LIBRARIES[name](job), job["repeats"])
    results["loaded onnxruntime"] = "onnxruntime_pybind11" in Path("/proc/self/maps").read_text()
    np.savez(results_path, **results)


if __name__ == "__main__":
    main()
