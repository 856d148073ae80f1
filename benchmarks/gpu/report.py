"""The results, as Markdown."""

import math
import statistics
from collections.abc import Callable, Iterable

from benchmarks.gpu.cases import HEADLINE
from benchmarks.gpu.contest import Entry
from benchmarks.gpu.engines import CUDA_GRAPH, FERRULE, PORTABLE_PEERS


def markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def table(title: str, entries: list[Entry], show: Callable[[Entry], str]) -> str:
    engines = list(dict.fromkeys(entry.engine for entry in entries))
    rows: dict[str, dict[str, str]] = {}
    for entry in entries:
        text = "failed" if entry.failure else show(entry) + ("" if entry.agrees else " (wrong)")
        rows.setdefault(entry.case.name, {})[entry.engine] = text
    lines = ([name, *(row.get(engine, "") for engine in engines)] for name, row in rows.items())
    return markdown([title, *engines], lines)


def speed_ratios(
    entries: list[Entry], engine: str, peers: Iterable[str], *, batched: bool
) -> list[str]:
    """Against the fastest of the peers, right or not. Ferrule's wrong answer has no ratio."""
    ratios = []
    for model in HEADLINE:
        timed = {
            entry.engine: entry
            for entry in entries
            if entry.case.model == model and (entry.case.batch > 1) == batched and entry.rounds
        }
        best = min((timed[peer].milliseconds for peer in peers if peer in timed), default=math.nan)
        is_right = engine in timed and timed[engine].agrees
        ratios.append(best / timed[engine].milliseconds if is_right else math.nan)
    mean = math.exp(statistics.fmean(map(math.log, ratios)))
    return ["" if math.isnan(ratio) else f"{ratio:.2f}" for ratio in [*ratios, mean]]


def ratio_table(entries: list[Entry]) -> str:
    subject = next(iter(FERRULE))
    rows = [
        [f"{subject} / CUDA graph", *speed_ratios(entries, subject, [CUDA_GRAPH], batched=False)],
        ["the same, batched", *speed_ratios(entries, subject, [CUDA_GRAPH], batched=True)],
    ]
    rows += [
        [
            f"{engine} / portable peers",
            *speed_ratios(entries, engine, PORTABLE_PEERS, batched=False),
        ]
        for engine in FERRULE
    ]
    return markdown(["Speed", *HEADLINE, "geometric mean"], (row for row in rows if any(row[1:])))


def render(entries: list[Entry]) -> str:
    parts = [
        table("Median ms", entries, lambda entry: f"{entry.milliseconds:.2f}"),
        table("Error", entries, lambda entry: f"{entry.error:.1e}"),
        ratio_table(entries),
    ]
    parts += [
        f"{each.engine}, {each.case.name}: {each.failure}" for each in entries if each.failure
    ]
    return "\n\n".join(parts)
