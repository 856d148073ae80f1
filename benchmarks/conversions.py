"""Converts a model for the peers that do not read ONNX. Results and refusals are both cached."""

import hashlib
import importlib.metadata
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.models.cache import cache_entry
from benchmarks.models.inputs import Feeds

TIMEOUT_SECONDS = 600


class ConversionError(Exception):
    """The peer cannot take this model."""


@dataclass(frozen=True)
class Converter:
    package: str
    # The command that turns model.onnx into `product`, in its working folder.
    command: Callable[[Feeds], list[str]]
    product: str


def mnn_command(_feeds: Feeds) -> list[str]:
    # The mnnconvert command would report its use over the network.
    program = "import sys, _tools; _tools.mnnconvert(sys.argv)"
    files = ["--modelFile", "model.onnx", "--MNNModel", "model.mnn"]
    return [sys.executable, "-c", program, "-f", "ONNX", *files, "--bizCode", "bench"]


def pnnx_command(feeds: Feeds) -> list[str]:
    if len(feeds) != 1:
        raise ConversionError("only models of one input are converted for it")
    (array,) = feeds.values()
    # The program itself, since the Python package around it needs PyTorch.
    program = importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx")
    shape = ",".join(map(str, array.shape))
    return [str(program), "model.onnx", f"inputshape=[{shape}]", "fp16=0"]


CONVERTERS = {
    "mnn": Converter("MNN", mnn_command, "model.mnn"),
    "ncnn": Converter("pnnx", pnnx_command, "model.ncnn.param"),
}


def run_converter(converter: Converter, command: list[str], folder: Path) -> str:
    """Returns why the conversion failed, or nothing."""
    try:
        process = subprocess.run(command, cwd=folder, capture_output=True, timeout=TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        return f"its converter gave nothing in {TIMEOUT_SECONDS} s"
    for leftover in {*folder.glob("*pnnx*"), *folder.glob("*.py")}:
        leftover.unlink()
    if process.returncode != 0 or not (folder / converter.product).exists():
        return f"its converter refused the model (exit status {process.returncode})"
    return ""


def converted(engine: str, model: Path, feeds: Feeds) -> Path:
    """Returns the file that `engine` loads, which for most is the model itself."""
    converter = CONVERTERS.get(engine)
    if converter is None:
        return model
    try:
        version = importlib.metadata.version(converter.package)
    except importlib.metadata.PackageNotFoundError as error:
        raise ConversionError(f"{converter.package} is not installed") from error
    command = converter.command(feeds)
    status = model.stat()
    shapes = [array.shape for array in feeds.values()]
    key = repr((str(model.resolve()), status.st_size, status.st_mtime_ns, shapes, version))
    with cache_entry(f"{engine}/{hashlib.sha256(key.encode()).hexdigest()[:16]}") as folder:
        verdict = folder / "verdict"
        if not verdict.exists():
            print(f"Converting {model} for {engine}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            (folder / "model.onnx").symlink_to(model)
            verdict.write_text(run_converter(converter, command, folder))
        if refusal := verdict.read_text():
            raise ConversionError(refusal)
    return folder / converter.product
