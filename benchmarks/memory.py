"""Prints the figures of docs/memory.md."""

import argparse
import time

import onnx

import ferrule
from benchmarks import memory_cases
from benchmarks.models.catalogue import MODELS
from benchmarks.models.inputs import Feeds
from benchmarks.models.sources import ModelUnavailableError
from benchmarks.workloads import THE_TEN

NODE_COUNTS = (10_000, 100_000)
REPEATS = 3


def mebibytes(count: int) -> str:
    return f"{count / 2**20:.1f}"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def print_resident() -> None:
    heading("Resident memory", "MiB")
    figures = memory_cases.resident_around_a_huge_batch()
    row("Before a huge batch, after it, and after a trim", ", ".join(map(mebibytes, figures)))
    marks = memory_cases.resident_over_image_sizes(5000)
    row("After each 1,000 of 5,000 image sizes", ", ".join(map(mebibytes, marks)))


def over_live_set_of_file(activations: int, model: onnx.ModelProto, feeds: Feeds) -> str:
    if any(each.HasField("g") for node in model.graph.node for each in node.attribute):
        return "-"
    return f"{activations / memory_cases.largest_live_set(model, feeds):.2f}"


def print_models() -> None:
    heading(
        "Model",
        "Peak, MiB",
        "Estimate / peak",
        "Activations, MiB",
        "/ live set",
        "/ the file's live set",
        "Steady allocations",
    )
    for name in THE_TEN:
        try:
            path, feeds = MODELS[name].path(), MODELS[name].inputs()
        except ModelUnavailableError as error:
            row(name, error)
            continue
        found = memory_cases.footprint(path, feeds)
        row(
            name,
            mebibytes(found.peak),
            f"{found.estimate.total / found.peak:.3f}",
            mebibytes(found.activations),
            f"{found.activations / found.estimate.largest_live_set:.2f}",
            over_live_set_of_file(found.activations, onnx.load(path), feeds),
            found.steady_allocations,
        )


def load_cost(model: bytes) -> tuple[float, float, int]:
    """The CPU seconds of loading and of the first run, and the peak of memory."""
    start = time.process_time()
    session = ferrule.Session(model, threads=1)
    loaded = time.process_time()
    session.run(memory_cases.LARGE_GRAPH_FEEDS)
    return loaded - start, time.process_time() - loaded, session.memory()["cpu"].peak


def print_growth() -> None:
    heading("From 10,000 to 100,000 nodes", "Load, ms", "First run, ms", "Peak, MiB")
    for kind in memory_cases.LARGE_GRAPHS:
        models = [memory_cases.large_graph(kind, count) for count in NODE_COUNTS]
        small, large = (min(load_cost(model) for _ in range(REPEATS)) for model in models)
        cells = [
            f"{before * unit:.0f} to {after * unit:.0f} ({after / before:.1f}x)"
            for before, after, unit in zip(small, large, (1e3, 1e3, 2**-20), strict=True)
        ]
        row(kind, *cells)


def main() -> None:
    tables = {"resident": print_resident, "models": print_models, "growth": print_growth}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.memory", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    for name in parser.parse_args().tables:
        tables[name]()


if __name__ == "__main__":
    main()
