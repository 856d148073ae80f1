"""Writes files whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import ferrule


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields another path to write to, which takes the place of `path` once all has gone well."""
    partial = path.parent / f".{path.name}.{os.getpid()}.partial"
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        raise ferrule.FileError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if os.path.exists(partial):
            partial.unlink()
