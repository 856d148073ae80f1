"""Fills the results of docs/gpu-benchmarks.md, and its plot, from the JSON of a run."""

import argparse
import math
from pathlib import Path

from benchmarks.gpu.engines import CUDA_GRAPH, PORTABLE_PEERS
from benchmarks.gpu.report import SUBJECT, Results, render
from benchmarks.page import Bar, bar_plot, replace_results
from benchmarks.process import REPOSITORY

TITLE = "Speed of Vulkan in fp16"
PEERS = {"CUDA graph": [CUDA_GRAPH], "ncnn or WebGPU": list(PORTABLE_PEERS)}


def plot(results: Results) -> str:
    bars = [
        Bar(case.name, results.speed(case, SUBJECT, peers), label)
        for label, peers in PEERS.items()
        for case in results.cases()
    ]
    return bar_plot(TITLE, [bar for bar in bars if not math.isnan(bar.speed)])


def fill(page: Path, results: Results) -> None:
    picture = page.with_suffix(".svg")
    replace_results(page, f"![{TITLE}]({picture.name})\n\n{render(results)}")
    picture.write_text(plot(results))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu.page", description=__doc__)
    parser.add_argument("run", type=Path, help="the output of python -m benchmarks.gpu --json")
    run = Results.from_json(parser.parse_args().run.read_text())
    fill(REPOSITORY / "docs/gpu-benchmarks.md", run)
