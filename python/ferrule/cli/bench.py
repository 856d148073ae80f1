"""Time a model, as a whole and node by node."""

import argparse
import statistics
import time
from collections import defaultdict
from typing import Any

import ferrule
from ferrule._sizes import format_size
from ferrule.cli import arguments as shared
from ferrule.cli.inputs import first_run, gather_feeds
from ferrule.cli.text import Result, milliseconds, section, shape_text, table

WARM_UP_RUNS = 2
LEAST_RUNS = 5
SECONDS = 2.0
MOST_PROFILED_RUNS = 9


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_session_arguments(parser)
    shared.add_input_arguments(parser)
    add = parser.add_argument
    add("--runs", type=shared.positive, metavar="N", help="default: as many as fit in 2 seconds")
    add("--top", type=shared.positive, default=10, metavar="N", help="nodes to list (default: 10)")
    add("--trace", metavar="FILE", help="save one run as a Chrome trace")


def execute(arguments: argparse.Namespace) -> Result:
    start = time.perf_counter()
    session = shared.open_session(arguments)
    load_milliseconds = (time.perf_counter() - start) * 1e3
    feeds = gather_feeds(session, arguments)
    start = time.perf_counter()
    first_run(session, feeds, arguments)
    first_milliseconds = (time.perf_counter() - start) * 1e3
    for _ in range(WARM_UP_RUNS):
        session.run(feeds)
    times = sorted(time_runs(session, feeds, arguments.runs))
    memory = session.memory()
    nodes = profile(session, feeds, min(len(times), MOST_PROFILED_RUNS))
    if arguments.trace:
        ferrule.write_trace(session.profile(feeds), arguments.trace)
    return {
        "shapes": {name: value.shape for name, value in feeds.items() if value is not None},
        "threads": session.threads,
        "load_milliseconds": load_milliseconds,
        "first_run_milliseconds": first_milliseconds,
        "runs": len(times),
        "milliseconds": {
            "median": statistics.median(times),
            "min": times[0],
            "p90": times[len(times) * 9 // 10],
            "max": times[-1],
        },
        "memory": {name: {"peak": s.peak, "mapped": s.mapped} for name, s in memory.items()},
        "top": arguments.top,
        "cpu_peak": cpu_peak(session.threads) if any(map(is_on_cpu, nodes)) else None,
        "profile": nodes,
    }


def is_on_cpu(node: Result) -> bool:
    return bool(node["device"] == "cpu")


def cpu_peak(threads: int) -> Result:
    """Each amount is for one second."""
    return dict(zip(("operations", "bytes"), ferrule.Device().measure_peak(threads), strict=True))


def time_run(session: ferrule.Session, feeds: dict[str, Any]) -> float:
    start = time.perf_counter()
    session.run(feeds)
    return (time.perf_counter() - start) * 1e3


def time_runs(session: ferrule.Session, feeds: dict[str, Any], count: int | None) -> list[float]:
    end = time.perf_counter() + SECONDS
    times = [time_run(session, feeds) for _ in range(count or LEAST_RUNS)]
    while count is None and time.perf_counter() < end:
        times.append(time_run(session, feeds))
    return times


def profile(session: ferrule.Session, feeds: dict[str, Any], count: int) -> list[Result]:
    """Lists the nodes in the order that they ran, each with its median time in `count` runs."""
    runs = [session.profile(feeds) for _ in range(count)]
    # Random operators can send a run down another branch.
    alike = [run for run in runs if [n.node for n in run] == [n.node for n in runs[0]]]
    return [
        {
            "node": samples[0].node,
            "op": samples[0].op,
            "device": samples[0].device,
            "kernel": samples[0].kernel,
            "calls": samples[0].calls,
            "milliseconds": statistics.median(sample.seconds for sample in samples) * 1e3,
            "operations": samples[0].operations,
            "bytes": samples[0].bytes,
        }
        for samples in sorted(zip(*alike, strict=True), key=lambda samples: samples[0].start)
    ]


def cost_table(
    groups: dict[tuple[str, ...], list[Result]], titles: list[str], top: int, peak: Result | None
) -> list[str]:
    """Lists the `top` costliest groups of nodes."""

    def total(nodes: list[Result], key: str = "milliseconds") -> float:
        return float(sum(node[key] for node in nodes))

    whole = sum(map(total, groups.values())) or 1
    rows: list[list[object]] = [
        ["ms", "share", "calls", "GFLOP/s", "of peak", "GB/s", "of peak", *titles]
    ]
    for labels, nodes in sorted(groups.items(), key=lambda item: -total(item[1]))[:top]:
        spent = total(nodes)
        rates = []
        for key in ("operations", "bytes"):
            rate = total(nodes, key) / spent * 1e3 if spent else 0
            share = f"{rate / peak[key]:.0%}" if peak and all(map(is_on_cpu, nodes)) else ""
            rates += [f"{rate / 1e9:.1f}", share] if rate else ["", ""]
        calls = int(total(nodes, "calls"))
        rows.append([f"{spent:.3f}", f"{spent / whole:.1%}", calls, *rates, *labels])
    return table(rows, ">>>>>>>") if groups else []


def show(result: Result) -> list[str]:
    kernels = defaultdict(list)
    nodes = defaultdict(list)
    for node in result["profile"]:
        kernels[node["op"], node["kernel"]].append(node)
        nodes[node["op"], node["node"]].append(node)
    times = result["milliseconds"]
    spread = ", ".join(f"{key} {milliseconds(times[key])}" for key in ("min", "p90", "max"))
    rows = [
        ("inputs", ", ".join(f"{name}={shape_text(s)}" for name, s in result["shapes"].items())),
        ("threads", result["threads"]),
        ("load", milliseconds(result["load_milliseconds"])),
        ("first run", milliseconds(result["first_run_milliseconds"])),
        *(
            (f"{name} memory", f"peak {format_size(m['peak'])}, mapped {format_size(m['mapped'])}")
            for name, m in result["memory"].items()
        ),
    ]
    if peak := result["cpu_peak"]:
        limits = f"{peak['operations'] / 1e9:.0f} GFLOP/s, {peak['bytes'] / 1e9:.1f} GB/s"
        rows.append(("cpu peak", limits))
    return [
        f"{milliseconds(times['median'])} a run: the median of {result['runs']} ({spread})",
        *table(rows),
        *section("By kernel", cost_table(dict(kernels), ["op", "kernel"], len(kernels), peak)),
        *section("Slowest nodes", cost_table(dict(nodes), ["op", "node"], result["top"], peak)),
    ]
