"""Fills the results of docs/benchmarks.md, and its plot, from the JSON of a run."""

import argparse
import json
import math
from pathlib import Path
from typing import NamedTuple

from benchmarks import report
from benchmarks.report import FASTEST, Data

START = "<!-- results -->"
END = "<!-- end of results -->"
PLOT = "benchmarks.svg"
# The plot's measures, in pixels.
LABEL_WIDTH = 140
BAR_WIDTH = 400
ROW_HEIGHT = 24
TOP = 36


class Bar(NamedTuple):
    name: str
    speed: float
    peer: str


def markdown(rows: list[list[str]]) -> str:
    rule = ["---", *["---:"] * (len(rows[0]) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], rule, *rows[1:]])


def results(data: Data) -> str:
    blocks = [f"{report.heading(data)}.", f"![Speed over the fastest peer]({PLOT})"]
    for title, figure, ratio in report.TABLES:
        blocks += [f"{title}:", markdown(report.table_rows(data, figure, ratio))]
    return "\n\n".join([*blocks, "\n".join(f"- {note}" for note in report.notes(data))])


def bar_plot(title: str, bars: list[Bar]) -> str:
    unit = BAR_WIDTH / math.ceil(max([1, *(bar.speed for bar in bars)]))
    bottom = TOP + ROW_HEIGHT * len(bars)
    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="8" y="20" font-weight="bold">{title} (line: 1x)</text>',
    ]
    for index, (name, speed, peer) in enumerate(bars):
        top = TOP + ROW_HEIGHT * index
        colour = "#2a6fb0" if speed >= 1 else "#c8553d"
        label = f"{speed:.2f}x {peer}"
        parts += [
            f'<text x="{LABEL_WIDTH - 8}" y="{top + 14}" text-anchor="end">{name}</text>',
            f'<path d="M{LABEL_WIDTH} {top}h{speed * unit:.0f}v18H{LABEL_WIDTH}" fill="{colour}"/>',
            f'<text x="{LABEL_WIDTH + max(speed, 1) * unit + 6:.0f}" y="{top + 14}">{label}</text>',
        ]
    parts.append(f'<path d="M{LABEL_WIDTH + unit:.0f} {TOP - 4}V{bottom}" stroke="black"/>')
    size = f'width="{2 * LABEL_WIDTH + BAR_WIDTH}" height="{bottom + 8}"'
    font = 'font-family="sans-serif" font-size="13"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>', *parts, "</svg>\n"]
    )


def plot(data: Data) -> str:
    bars = [
        Bar(name, model["ratios"][FASTEST]["speed"], model["fastest_peer"])
        for name, model in data["models"].items()
        if FASTEST in model["ratios"]
    ]
    return bar_plot("Speed over the fastest peer", bars)


def replace_results(page: Path, text: str) -> None:
    before, start, rest = page.read_text().partition(START)
    _, end, after = rest.partition(END)
    if not end:
        raise ValueError(f"{page} needs the lines {START} and {END}")
    page.write_text(f"{before}{start}\n\n{text}\n\n{end}{after}")


def fill(page: Path, data: Data) -> None:
    replace_results(page, results(data))
    page.with_name(PLOT).write_text(plot(data))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.page", description=__doc__)
    parser.add_argument("run", type=Path, help="the output of python -m benchmarks --json")
    run = json.loads(parser.parse_args().run.read_text())
    fill(Path(__file__).resolve().parents[1] / "docs/benchmarks.md", run)
