"""Makes a 512x512 picture with Stable Diffusion 1.5 at its full size, and measures its memory.

The weights are seeded and stored in 8 bits. Each run is the `ferrule imagine` command in a process
of its own, with no fallback. Exporting takes 5 GB of memory and 5 GB in the cache.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.models.stable_diffusion import int8_folder

FERRULE = (sys.executable, "-m", "ferrule")
PROMPT = "a photo of the cat on the moon"
GIBIBYTE = 2**30


def imagine(model: Path, flags: list[str]) -> dict[str, Any]:
    """Returns what the command reports, with its picture and its largest resident size."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "picture.png")
        command = [*FERRULE, "imagine", str(model), PROMPT, "-o", str(output), "--json", *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            text = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise SystemExit(f"ferrule imagine {' '.join(flags)} failed")
        picture = np.asarray(Image.open(output), int)
    result: dict[str, Any] = json.loads(text)
    return result | {"picture": picture, "resident": usage.ru_maxrss * 1024}


def row(name: str, result: dict[str, Any], first: dict[str, Any]) -> str:
    peaks = (f"{peak / GIBIBYTE:.2f} {device}" for device, peak in result["peak_memory"].items())
    cells = [
        name,
        f"{result['resident'] / GIBIBYTE:.2f}",
        ", ".join(peaks),
        f"{result['seconds']:.1f}",
        str(abs(result["picture"] - first["picture"]).max()),
        "; ".join(result["notes"]),
    ]
    return f"| {' | '.join(cells)} |"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.diffusion", description=__doc__)
    add = parser.add_argument
    add("--runs", nargs="+", default=["cpu/fp32"], metavar="DEVICE/PRECISION")
    add("--steps", default="1", help="more steps take no more memory")
    add("--memory-limit", default="2GiB")
    add("--model", type=Path, help="another folder, to be run as it is")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    model = arguments.model or int8_folder()
    flags = ["--steps", arguments.steps, "--memory-limit", arguments.memory_limit, "--no-fallback"]
    print("| Run | RSS, GiB | Allocators' peak, GiB | Seconds | Levels from the first | Notes |")
    print("| --- | --- | --- | --- | --- | --- |", flush=True)
    results = []
    for name in arguments.runs:
        device, _, precision = name.partition("/")
        results.append(
            imagine(model, [*flags, "--device", device, "--precision", precision or "fp32"])
        )
        print(row(name, results[-1], results[0]), flush=True)


if __name__ == "__main__":
    main()
