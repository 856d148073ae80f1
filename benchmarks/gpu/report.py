"""The results of a run: as JSON, and as Markdown."""

import json
import math
import statistics
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field

from benchmarks.gpu.cases import HEADLINE, Case
from benchmarks.gpu.contest import Entry
from benchmarks.gpu.engines import CUDA_GRAPH, EAGER, FERRULE, PORTABLE_PEERS
from benchmarks.page import markdown

SUBJECT = next(iter(FERRULE))


@dataclass
class Results:
    setting: str
    entries: list[Entry]
    first_results: dict[str, float] = field(default_factory=dict)

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=str)

    @staticmethod
    def from_json(text: str) -> "Results":
        data = json.loads(text)
        entries = [Entry(**each | {"case": Case(**each["case"])}) for each in data["entries"]]
        return Results(**data | {"entries": entries})

    def cases(self) -> list[Case]:
        return list(dict.fromkeys(entry.case for entry in self.entries))

    def speed(self, case: Case, engine: str, peers: Iterable[str]) -> float:
        """Over the fastest of the peers, right or not. Ferrule's wrong answer gives NaN."""
        timed = {each.engine: each for each in self.entries if each.case == case and each.rounds}
        best = min((timed[peer].milliseconds for peer in peers if peer in timed), default=math.nan)
        is_right = engine in timed and timed[engine].agrees
        return best / timed[engine].milliseconds if is_right else math.nan


def table(title: str, entries: list[Entry], show: Callable[[Entry], str]) -> str:
    engines = list(dict.fromkeys(entry.engine for entry in entries))
    rows: dict[str, dict[str, str]] = {}
    for entry in entries:
        text = "failed" if entry.failure else show(entry) + ("" if entry.agrees else " (wrong)")
        rows.setdefault(entry.case.name, {})[entry.engine] = text
    lines = ([name, *(row.get(engine, "") for engine in engines)] for name, row in rows.items())
    return markdown([[title, *engines], *lines])


def headline_speeds(
    results: Results, engine: str, peers: Iterable[str], *, batched: bool = False
) -> list[str]:
    cases = {case.model: case for case in results.cases() if (case.batch > 1) == batched}
    speeds = [
        results.speed(cases[model], engine, peers) if model in cases else math.nan
        for model in HEADLINE
    ]
    mean = math.exp(statistics.fmean(map(math.log, speeds)))
    return ["" if math.isnan(speed) else f"{speed:.2f}" for speed in [*speeds, mean]]


def speed_table(results: Results) -> str:
    rows = [
        [f"{SUBJECT} / CUDA graph", *headline_speeds(results, SUBJECT, [CUDA_GRAPH])],
        ["the same, batched", *headline_speeds(results, SUBJECT, [CUDA_GRAPH], batched=True)],
    ]
    rows += [
        [f"{engine} / portable peers", *headline_speeds(results, engine, PORTABLE_PEERS)]
        for engine in FERRULE
    ]
    return markdown([["Speed", *HEADLINE, "geometric mean"], *(r for r in rows if any(r[1:]))])


def notes(results: Results) -> list[str]:
    lines = [
        f"{case.name}: {SUBJECT} has {speed:.2f} times the speed of {EAGER}."
        for case in results.cases()
        if not math.isnan(speed := results.speed(case, SUBJECT, [EAGER]))
    ]
    lines += [
        f"First result of {results.cases()[0].name}, {state}: {seconds:.2f} s."
        for state, seconds in results.first_results.items()
    ]
    failed = (entry for entry in results.entries if entry.failure)
    return lines + [f"{each.engine}, {each.case.name}: {each.failure}" for each in failed]


def render(results: Results) -> str:
    parts = [
        f"{results.setting}.",
        speed_table(results),
        "\n".join(f"- {line}" for line in notes(results)),
        table("Median ms", results.entries, lambda entry: f"{entry.milliseconds:.2f}"),
        table("Error", results.entries, lambda entry: f"{entry.error:.1e}"),
    ]
    return "\n\n".join(filter(None, parts))
