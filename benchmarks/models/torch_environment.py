"""A Python with PyTorch, apart from the one that runs Ferrule.

It comes from conda-forge, whose CPU build is a tenth the size of PyPI's CUDA wheels.
"""

import asyncio
import hashlib
import shutil
import sys
from pathlib import Path

from benchmarks.models.cache import cache_entry

PACKAGES = (
    "python 3.11.*",
    "pytorch-cpu 2.13.*",
    "timm 1.0.*",
    "transformers 5.17.*",
    "diffusers 0.35.*",
    "onnx 1.22.*",
)


async def install(prefix: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"], PACKAGES, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


def torch_python() -> Path:
    """Returns the interpreter, after installing it if this is the first use."""
    digest = hashlib.sha256(repr(PACKAGES).encode()).hexdigest()[:8]
    with cache_entry(f"torch-{digest}") as prefix:
        # An environment cannot be moved into place, so a marker says that it is whole.
        marker = prefix / "complete"
        if not marker.exists():
            print(f"Installing PyTorch (about 400 MB) into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(install(prefix))
            marker.touch()
    return prefix / "bin/python"
