"""Run a model once, and describe or save its outputs."""

import argparse
import math
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ferrule._dtypes import Array, dtype_name
from ferrule.cli import arguments as shared
from ferrule.cli.files import whole_file
from ferrule.cli.inputs import first_run, gather_feeds
from ferrule.cli.text import Result, milliseconds, section, shape_text, table

SHOWN_VALUES = 16
SHOWN_IN_TEXT = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_session_arguments(parser)
    shared.add_input_arguments(parser)
    parser.add_argument(
        "--only", action="append", metavar="NAME", help="compute this output, and not the others"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="save outputs as .npz")


def execute(arguments: argparse.Namespace) -> Result:
    session = shared.open_session(arguments)
    feeds = gather_feeds(session, arguments)
    start = time.perf_counter()
    outputs = first_run(session, feeds, arguments)
    elapsed = time.perf_counter() - start
    if arguments.output is not None:
        save(outputs, arguments.output)
    files = dict(arguments.inputs)
    return {
        "inputs": [
            {"name": name, "file": files.get(name), **describe(value)}
            for name, value in feeds.items()
        ],
        "outputs": [{"name": name, **describe(value)} for name, value in outputs.items()],
        "milliseconds": elapsed * 1e3,
    }


def plain(value: Any) -> Any:
    """Returns what JSON can hold, which has neither NaN nor complex numbers."""
    if isinstance(value, complex) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    return value


def describe(value: Any) -> Result:
    if isinstance(value, list):
        items = [describe(item) for item in value[:SHOWN_VALUES]]
        return {"type": f"sequence of {len(value)}", "items": items}
    if isinstance(value, dict):
        return {"type": f"map of {len(value)}", "entries": {k: plain(v) for k, v in value.items()}}
    if value is None:
        return {"type": "empty optional"}
    array = standard(value)
    description = {
        "type": dtype_name(value.dtype) + shape_text(value.shape),
        "dtype": dtype_name(value.dtype),
        "shape": value.shape,
        "first_values": [plain(item) for item in array.flat[:SHOWN_VALUES].tolist()],
    }
    if array.size and array.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            figures = {"min": array.min(), "max": array.max(), "mean": array.mean(dtype=np.float64)}
        description |= {key: plain(figure.item()) for key, figure in figures.items()}
    return description


def standard(array: Array) -> Array:
    """Widens the types that only ml_dtypes has, and turns objects into NumPy's strings."""
    if array.dtype.kind == "O":
        return array.astype(str)
    if array.dtype.type.__module__ == "ml_dtypes":
        return array.astype(np.int8 if "int" in array.dtype.name else np.float32)
    return array


def flatten(name: str, value: Any) -> dict[str, Array]:
    if isinstance(value, list):
        parts = (flatten(f"{name}/{index}", item) for index, item in enumerate(value))
        return {key: array for part in parts for key, array in part.items()}
    if isinstance(value, dict):
        return {f"{name}/keys": np.array([*value]), f"{name}/values": np.array([*value.values()])}
    return {} if value is None else {name: standard(value)}


def save(outputs: Mapping[str, Any], path: Path) -> None:
    """Writes the whole file or none. numpy.savez would mistake some names for its own keywords."""
    with whole_file(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for output in outputs.items():
            for name, array in flatten(*output).items():
                entry = name.encode(errors="backslashreplace").decode()
                with archive.open(f"{entry}.npy", "w", force_zip64=True) as file:
                    np.save(file, array, allow_pickle=False)


def number(value: object) -> str:
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def summary(output: Result) -> str:
    if "entries" in output:
        return str(output["entries"])
    if "items" in output:
        return "; ".join(summary(item) for item in output["items"][:2])
    values = [number(value) for value in output.get("first_values", [])]
    if len(values) <= SHOWN_IN_TEXT:
        return " ".join(values)
    figures = [f"{key} {number(output[key])}" for key in ("min", "max", "mean") if key in output]
    return "  ".join([" ".join([*values[:SHOWN_IN_TEXT], "..."]), *figures])


def show(result: Result) -> list[str]:
    inputs = [(each["name"], each["type"], each["file"] or "seeded") for each in result["inputs"]]
    outputs = [(each["name"], each["type"], summary(each)) for each in result["outputs"]]
    return [
        f"Ran in {milliseconds(result['milliseconds'])}, planning included.",
        *section("Inputs", table(inputs)),
        *section("Outputs", table(outputs)),
    ]
