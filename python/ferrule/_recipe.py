"""How to make an object again, which is what it pickles as.

A pickle then holds public names and their arguments alone, so every later release can open it.
"""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NoReturn

from ferrule._hub import SCHEME

Recipe = tuple[Callable[..., Any], tuple[Any, ...]]


class Unpicklable:
    """Stands in for an argument that cannot be kept, and says why when it is pickled."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"cannot pickle {self._reason}")


def recipe_of(make: Callable[..., Any], *arguments: Any, **keywords: Any) -> Recipe:
    """Keywords that are None are left to their defaults."""
    given = {name: _snapshot(value) for name, value in keywords.items() if value is not None}
    return partial(make, **given), arguments


def _snapshot(value: Any) -> Any:
    return dict(value) if isinstance(value, Mapping) else value


def lasting(source: Any) -> Any:
    """A model's source, or a folder, in a form that means the same later and in another process."""
    if isinstance(source, str | os.PathLike):
        path = os.fspath(source)
        is_settled = os.path.isabs(path) or str(path).startswith(SCHEME)
        return source if is_settled else os.path.join(os.getcwd(), os.fsdecode(path))
    if isinstance(source, bytearray | memoryview):
        return Unpicklable(f"a model that came from a {type(source).__name__}; give it as bytes")
    if isinstance(source, tuple):
        return tuple(part if isinstance(part, str) else lasting(part) for part in source)
    return source
