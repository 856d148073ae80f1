"""Lays results out as text."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

Result = dict[str, Any]


def table(rows: Iterable[Sequence[object]], align: str = "") -> list[str]:
    """Lines up indented columns. `align` has "<" or ">" for each; the default is "<"."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(align + "<" * 20, widths, strict=False)]
    return ["  " + "  ".join(map(format, row, formats)).rstrip() for row in cells]


def section(title: str, lines: Sequence[str]) -> list[str]:
    return ["", title, *lines] if lines else []


def shape_text(shape: Iterable[int]) -> str:
    return f"[{','.join(map(str, shape))}]"


def milliseconds(value: float) -> str:
    return f"{value:.0f} ms" if value >= 100 else f"{value:.3g} ms"


def printable(text: str) -> str:
    """Escapes what a model's names could do to a terminal, and what it cannot encode."""
    safe = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return safe.encode(encoding, "backslashreplace").decode(encoding)
