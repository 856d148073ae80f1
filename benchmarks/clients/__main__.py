"""Prints how fast each library is on Ferrule and on ONNX Runtime: python -m benchmarks.clients."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.clients.runner import ENGINES, run_libraries, save_audio
from benchmarks.clients.worker import LIBRARIES

ROUNDS = 2
REPEATS = 5


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_audio(run_libraries("onnxruntime", ["piper-tts"], folder)["piper-tts"], folder)
        rounds = [
            [run_libraries(engine, list(LIBRARIES), folder, REPEATS) for engine in ENGINES]
            for _ in range(ROUNDS)
        ]
    print("| Library | ONNX Runtime, ms | Ferrule, ms | Speed | Largest difference |")
    print("| --- | --- | --- | --- | --- |")
    for library in LIBRARIES:
        times = np.array([[each[f"{library} seconds"] for each in pair] for pair in rounds])
        theirs, ours = np.median(times, axis=(0, 2)) * 1e3
        difference = np.abs(rounds[0][0][library] - rounds[0][1][library]).max()
        print(
            f"| {library} | {theirs:.1f} | {ours:.1f} | {theirs / ours:.2f}x | {difference:.0e} |"
        )


if __name__ == "__main__":
    main()
