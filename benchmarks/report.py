"""Turns outcomes into data with ratios and geometric means, and that data into tables."""

import statistics
from dataclasses import asdict
from typing import Any

from benchmarks.engines import SUBJECT
from benchmarks.rounds import Outcome
from benchmarks.worker import Figures
from benchmarks.workloads import GROUPS

Data = dict[str, Any]

# Each table's title, its figure and its ratio.
TABLES = (
    ("Latency, ms; speed is the peer's time over Ferrule's", "latency_ms", "speed"),
    ("Time to first result, ms; Ferrule's over the peer's", "first_result_ms", "first_result"),
    ("Peak RSS, MiB; Ferrule's over the peer's", "peak_rss_mib", "peak_rss"),
)


def ratios(ours: Figures, peer: Figures) -> dict[str, float]:
    return {
        "speed": peer.latency_ms / ours.latency_ms,
        "first_result": ours.first_result_ms / peer.first_result_ms,
        "peak_rss": ours.peak_rss_mib / peer.peak_rss_mib,
    }


def summarise_workload(outcomes: dict[str, Outcome]) -> Data:
    medians = {name: figures for name, each in outcomes.items() if (figures := each.median())}
    ours = medians.get(SUBJECT)
    return {
        "engines": {
            name: asdict(outcome) | (asdict(medians[name]) if name in medians else {})
            for name, outcome in outcomes.items()
        },
        "ratios": {
            name: ratios(ours, peer) for name, peer in medians.items() if ours and name != SUBJECT
        },
    }


def geometric_means(models: Data, names: tuple[str, ...], peer: str) -> Data | None:
    """Only a whole group has a mean, since a missing model could flatter either side."""
    rows = [models.get(name, {}).get("ratios", {}).get(peer) for name in names]
    if not all(rows):
        return None
    return {key: statistics.geometric_mean(row[key] for row in rows) for key in rows[0]}


def summarise(outcomes: dict[str, dict[str, Outcome]], engines: list[str]) -> Data:
    models = {name: summarise_workload(each) for name, each in outcomes.items()}
    means = {
        group: {peer: mean for peer in engines if (mean := geometric_means(models, names, peer))}
        for group, names in GROUPS.items()
    }
    return {"models": models, "geometric_means": {key: mean for key, mean in means.items() if mean}}


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def ratio_cells(by_peer: Data, peers: list[str], key: str) -> list[str]:
    return [f"{by_peer[peer][key]:.2f}x" if peer in by_peer else "-" for peer in peers]


def table(data: Data, engines: list[str], figure: str, ratio: str) -> list[str]:
    peers = [name for name in engines if name != SUBJECT and SUBJECT in engines]
    rows = [["", *engines, *(f"vs {peer}" for peer in peers)]]
    for name, model in data["models"].items():
        figures = [number(model["engines"][engine].get(figure)) for engine in engines]
        rows.append([name, *figures, *ratio_cells(model["ratios"], peers, ratio)])
    for group, means in data["geometric_means"].items():
        blanks = [""] * len(engines)
        rows.append([f"geometric mean of {group}", *blanks, *ratio_cells(means, peers, ratio)])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]


def notes(data: Data) -> list[str]:
    lines = []
    for peer, ratio in data["models"].get("one-node", {}).get("ratios", {}).items():
        lines.append(f"A Python call on one node costs {1 / ratio['speed']:.2f}x that of {peer}.")
    for name, model in data["models"].items():
        for engine, outcome in model["engines"].items():
            if outcome["failure"]:
                lines.append(f"{engine} failed on {name}: {outcome['failure']}")
    lines += [f"Skipped {name}: {reason}" for name, reason in data["skipped"].items()]
    return [*lines, "Every figure shown comes from runs whose answers were checked."]


def render(data: Data) -> str:
    settings = data["settings"]
    heading = f"{data['cpu']}; {settings['threads']} threads; median of {settings['rounds']} rounds"
    blocks = [[heading]]
    for title, figure, ratio in TABLES:
        blocks.append([title, *table(data, settings["engines"], figure, ratio)])
    return "\n\n".join("\n".join(block) for block in [*blocks, notes(data)])
