"""Where exported models, and the environment that exports them, are kept between runs."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def cache_folder() -> Path:
    user_cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.environ.get("FERRULE_CACHE") or f"{user_cache}/ferrule").expanduser().absolute()


@contextmanager
def cache_entry(name: str) -> Iterator[Path]:
    """Yields the path of an entry, which may not exist yet, and keeps other processes off it."""
    path = cache_folder() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f".{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield path
