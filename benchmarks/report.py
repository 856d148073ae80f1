"""Turns outcomes into data with ratios and geometric means, and that data into tables."""

import statistics
from dataclasses import asdict
from typing import Any

from benchmarks.engines import PEERS, REFERENCE, SUBJECT
from benchmarks.rounds import Figures, Outcome
from benchmarks.workloads import GROUPS

Data = dict[str, Any]

# Stands among the engines for whichever peer has the least latency on each model.
FASTEST = "fastest peer"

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
    by_peer = {
        name: ratios(ours, peer) for name, peer in medians.items() if ours and name != SUBJECT
    }
    peers = [name for name in by_peer if name in PEERS]
    fastest = min(peers, key=lambda name: medians[name].latency_ms, default=None)
    return {
        "engines": {
            name: asdict(outcome) | (asdict(medians[name]) if name in medians else {})
            for name, outcome in outcomes.items()
        },
        "ratios": by_peer | ({FASTEST: by_peer[fastest]} if fastest else {}),
        "fastest_peer": fastest,
    }


def geometric_means(models: Data, names: tuple[str, ...], peer: str) -> Data | None:
    """Only a whole group has a mean, since a missing model could flatter either side."""
    rows = [models.get(name, {}).get("ratios", {}).get(peer) for name in names]
    if not all(rows):
        return None
    return {key: statistics.geometric_mean(row[key] for row in rows) for key in rows[0]}


def summarise(outcomes: dict[str, dict[str, Outcome]], engines: list[str]) -> Data:
    models = {name: summarise_workload(each) for name, each in outcomes.items()}
    peers = [*engines, FASTEST]
    means = {
        group: {peer: mean for peer in peers if (mean := geometric_means(models, names, peer))}
        for group, names in GROUPS.items()
    }
    return {"models": models, "geometric_means": {key: mean for key, mean in means.items() if mean}}


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def ratio_cells(by_peer: Data, peers: list[str], key: str) -> list[str]:
    return [f"{by_peer[peer][key]:.2f}x" if peer in by_peer else "-" for peer in peers]


def table_rows(data: Data, figure: str, ratio: str) -> list[list[str]]:
    engines = data["settings"]["engines"]
    peers = [
        name for name in engines if name != SUBJECT and (name == REFERENCE or name not in PEERS)
    ]
    if ratio == "speed" and set(engines) & (PEERS.keys() - {REFERENCE}):
        peers.append(FASTEST)
    rows = [["", *engines, *(f"vs {peer}" for peer in peers)]]
    for name, model in data["models"].items():
        figures = [number(model["engines"].get(engine, {}).get(figure)) for engine in engines]
        rows.append([name, *figures, *ratio_cells(model["ratios"], peers, ratio)])
    for group, means in data["geometric_means"].items():
        blanks = [""] * len(engines)
        rows.append([f"geometric mean of {group}", *blanks, *ratio_cells(means, peers, ratio)])
    return rows


def aligned(rows: list[list[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]


def notes(data: Data) -> list[str]:
    lines = []
    if call := data["models"].get("one-node", {}).get("ratios", {}).get(REFERENCE):
        cost = 1 / call["speed"]
        lines.append(f"A Python call on one node costs {cost:.2f}x that of {REFERENCE}.")
    for name, model in data["models"].items():
        if (speed := model["ratios"].get(FASTEST, {}).get("speed", 1)) < 1:
            lines.append(f"{model['fastest_peer']} wins on {name}, by {1 / speed:.2f}x.")
        ours = model["engines"].get(SUBJECT)
        if ours and not ours["failure"] and data["settings"]["precision"] != "fp32":
            lines.append(f"The cosine similarity on {name} is {1 - ours['error']:.5f}.")
        for engine, outcome in model["engines"].items():
            if outcome["failure"]:
                lines.append(f"{engine} has no figure for {name}: {outcome['failure']}")
    lines += [f"Skipped {name}: {reason}" for name, reason in data["skipped"].items()]
    return [*lines, "Every figure shown comes from runs whose answers were checked."]


def heading(data: Data) -> str:
    template = "{threads} threads; Ferrule in {precision}; median of {rounds} rounds"
    return f"{data['cpu']}; {template.format(**data['settings'])}"


def render(data: Data) -> str:
    blocks = [[heading(data)]]
    for title, figure, ratio in TABLES:
        blocks.append([title, *aligned(table_rows(data, figure, ratio))])
    return "\n\n".join("\n".join(block) for block in [*blocks, notes(data)])
