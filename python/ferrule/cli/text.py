"""Lays results out as text."""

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
