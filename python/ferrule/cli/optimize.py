"""Writes a folded, fused and perhaps smaller model, and checks it against its source."""

import argparse
import math
import os
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import ferrule
from ferrule._sizes import format_size
from ferrule.cli import arguments as shared
from ferrule.cli.inputs import read_array
from ferrule.cli.text import Result, section, table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="IN", help="ONNX, an ncnn .param, an hf:// file, or a folder of models")
    add("output", metavar="OUT", help="an ONNX file, a .param or a folder; it may be IN")
    shared.add_input_arguments(parser)
    add(
        "--shape",
        type=shared.shape,
        action="append",
        default=[],
        metavar="NAME=SIZES",
        help="fix an input's shape (x=1x3x224x224) or a named dimension (batch=1)",
    )
    add("--fp16", action="store_true", help="store float32 weights as halves")
    add("--weights", choices=["int8", "int4"], help="store the weights of layers as integers")
    add(
        "--block-size",
        type=int,
        metavar="N",
        help="weights that share a scale; 0 for a channel (default: 0 for int8, 32 for int4)",
    )
    add(
        "--max-error",
        type=float,
        metavar="E",
        help="keep sensitive layers more precise until the relative error is at most E",
    )
    add("--external-data", action="store_true", help="write the weights to a second file")
    add("--no-compare", action="store_true", help="do not run the models")
    add("--threads", type=shared.positive, metavar="N", help="default: the CPUs that may be used")
    shared.add_plugin_argument(parser)
    add("--quiet", action="store_true", help="show no progress")


class ProgressLine:
    """On standard error: a line that is redrawn on a terminal, and else one for each stage."""

    REDRAW_SECONDS = 0.1

    def __init__(self) -> None:
        self._redraws = sys.stderr.isatty()
        self._stage = ""
        self._began = self._drawn = 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        is_new = stage != self._stage
        if is_new:
            self._stage, self._began = stage, now
        if self._redraws and (is_new or now - self._drawn > self.REDRAW_SECONDS):
            share = f" {100 * done // total}%" if total > 1 else ""
            self._draw(f"{stage}{share} ({now - self._began:.0f} s)")
            self._drawn = now
        elif is_new:
            print(stage, file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._redraws and self._stage:
            self._draw("")

    @staticmethod
    def _draw(text: str) -> None:
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


def execute(arguments: argparse.Namespace) -> Result:
    line = ProgressLine()
    settings: dict[str, Any] = {
        "shapes": dict(arguments.shape),
        "fp16": arguments.fp16,
        "weights": arguments.weights,
        "block_size": arguments.block_size,
        "max_error": arguments.max_error,
        "inputs": {name: read_array(name, path) for name, path in arguments.inputs},
        "seed": arguments.seed,
        "compare": not arguments.no_compare,
        "external_data": arguments.external_data,
        "threads": arguments.threads,
        "ops": shared.load_plugins(arguments.plugin),
        "progress": None if arguments.quiet else line,
    }
    try:
        if not os.path.isdir(arguments.model):
            return as_result(ferrule.optimize(arguments.model, arguments.output, **settings))
        results = ferrule.optimize_folder(arguments.model, arguments.output, **settings)
        return {"models": {name: as_result(each) for name, each in results.items()}}
    finally:
        line.clear()


def as_result(optimization: ferrule.Optimization) -> Result:
    """JSON has no infinity, so that becomes a text."""
    return {
        key: "inf" if value == math.inf else value for key, value in asdict(optimization).items()
    }


def show(result: Result) -> list[str]:
    models = result["models"].values() if "models" in result else [result]
    return [line for model in models for line in ["", *show_model(model)]][1:]


def comparison_row(result: Result, key: str, text: Callable[[int], str]) -> list[str]:
    before, after = result[f"source_{key}"], result[key]
    ratio = f"{after / before:.3f}x" if before and after else ""
    return [key, *("unknown" if each is None else text(each) for each in (before, after)), ratio]


def error_text(result: Result) -> str:
    if result["not_compared"] is not None:
        return f"The error was not measured: {result['not_compared']}"
    if result["error"] == "inf":
        return "The error is infinite: an output changed its shape, its text, or what is not finite"
    return (
        f"Relative error {result['error']:.3g}, largest difference "
        f"{result['largest_difference']:.3g}, cosine similarity {result['cosine']:.6f}"
    )


def show_model(result: Result) -> list[str]:
    files = " and ".join(filter(None, [result["path"], result["data_path"]]))
    form = f"ONNX opset {result['opset']}" if result["opset"] else "ncnn"
    rows = [
        ["", "before", "after", ""],
        comparison_row(result, "size", format_size),
        comparison_row(result, "nodes", str),
        comparison_row(result, "memory", format_size),
    ]
    counts = Counter(weight["format"] for weight in result["weights"])
    stored = ", ".join(f"{count} {name}" for name, count in counts.most_common())
    raised = [[each["layer"], each["format"]] for each in result["weights"] if each["raised"]]
    return [
        f"Wrote {files} ({form})",
        *table(rows, "<>>>"),
        *([f"Weights: {stored}"] if stored else []),
        error_text(result),
        *section("Kept at higher precision", table(raised)),
    ]
