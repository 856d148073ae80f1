"""Make a picture from a prompt, with a diffusion model."""

import argparse
import io
import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ferrule
from ferrule._sizes import format_size
from ferrule.cli import arguments as shared
from ferrule.cli.files import whole_file
from ferrule.cli.text import Result, printable

if TYPE_CHECKING:
    from ferrule.imagine import Pipeline


def picture_size(text: str) -> tuple[int, int]:
    width, separator, height = text.lower().partition("x")
    return shared.positive(width), shared.positive(height if separator else width)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a folder of ONNX models, or hf://owner/repository")
    add("prompt", metavar="PROMPT", nargs="?", help="an unconditional model takes none")
    add(
        "-o",
        "--output",
        type=Path,
        default=Path("out.png"),
        metavar="FILE",
        help="default: out.png",
    )
    add("--negative", metavar="PROMPT", help="what to steer away from")
    add("--steps", type=shared.positive, metavar="N", help="default: 50, unless the model differs")
    add("--guidance", type=float, metavar="SCALE", help="default: 7.5, unless the model wants none")
    add("--size", type=picture_size, metavar="WIDTHxHEIGHT", help="default: the model's own")
    add("--seed", type=int, default=0, help="of the noise (default: 0)")
    add(
        "--scheduler",
        metavar="NAME",
        help="in place of the model's: ddim, ddpm, dpm++2m, euler, euler-ancestral or pndm",
    )
    shared.add_engine_arguments(parser)


def open_pipeline(arguments: argparse.Namespace) -> "Pipeline":
    try:
        from ferrule.imagine import Pipeline
    except ModuleNotFoundError as error:
        raise ferrule.Error(str(error)) from error
    return Pipeline(
        arguments.model,
        arguments.device,
        scheduler=arguments.scheduler,
        precision=arguments.precision,
        memory_limit=arguments.memory_limit,
        fallback=not arguments.no_fallback,
        threads=arguments.threads,
        ops=shared.load_plugins(arguments.plugin),
        cache_dir=arguments.cache_dir,
    )


def checked_format(path: Path) -> str:
    """Finds what would stop the picture from being saved, before any time goes into making it."""
    from PIL import Image

    if path.is_dir():
        raise ferrule.FileError(f"cannot write {path}: it is a folder")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise ferrule.FileError(f"cannot write {path}: {path.parent} is no writable folder")
    name = Image.registered_extensions().get(path.suffix.lower(), "")
    try:
        Image.new("RGB", (1, 1)).save(io.BytesIO(), name)
    except (KeyError, OSError, ValueError) as error:
        raise ferrule.ArgumentError(
            f"cannot write {path}: its name should end as a picture's does, such as in .png"
        ) from error
    return name


class Commentary(logging.Handler):
    """Shows a pipeline's notes, and a bar for each stage, on standard error."""

    def __init__(self) -> None:
        super().__init__()
        self.notes: list[str] = []
        self._bar: Any = None

    def emit(self, record: logging.LogRecord) -> None:
        self.end_bar()
        self.notes.append(record.getMessage())
        print(printable(f"ferrule: {self.notes[-1]}"), file=sys.stderr)

    def progress(self, stage: str, done: int, total: int) -> None:
        from tqdm import tqdm

        if self._bar is None:
            self._bar = tqdm(
                desc=stage, total=total, unit="step" if stage == "denoising" else "tile"
            )
        self._bar.update(done - self._bar.n)
        if done == total:
            self.end_bar()

    def end_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None


@contextmanager
def commentary() -> Iterator[Commentary]:
    logger, handler = logging.getLogger("ferrule.imagine"), Commentary()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield handler
    finally:
        handler.end_bar()
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


def execute(arguments: argparse.Namespace) -> Result:
    start = time.perf_counter()
    with commentary() as shown, open_pipeline(arguments) as pipeline:
        file_format = checked_format(arguments.output)
        settings = {
            "steps": arguments.steps or pipeline.steps,
            "guidance": pipeline.guidance if arguments.guidance is None else arguments.guidance,
            "seed": arguments.seed,
        }
        picture = pipeline.generate(
            arguments.prompt,
            negative=arguments.negative,
            size=arguments.size,
            progress=shown.progress,
            **settings,
        )
    with whole_file(arguments.output) as partial:
        picture.save(partial, file_format)
    return {
        "output": str(arguments.output),
        "width": picture.width,
        "height": picture.height,
        "scheduler": pipeline.scheduler,
        **settings,
        "seconds": time.perf_counter() - start,
        "peak_memory": {device: stats.peak for device, stats in pipeline.memory().items()},
        "notes": shown.notes,
    }


def show(result: Result) -> list[str]:
    guidance = f"guidance {result['guidance']:g}" if result["guidance"] > 1 else "no guidance"
    peaks = (f"{format_size(peak)} on {device}" for device, peak in result["peak_memory"].items())
    return [
        f"Wrote {result['output']}: {result['width']}x{result['height']}, {result['steps']} steps "
        f"of {result['scheduler']}, {guidance}, seed {result['seed']}.",
        f"It took {result['seconds']:.1f} s, and at most {' and '.join(peaks)}.",
    ]
