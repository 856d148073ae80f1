"""What an engine's own process does. It keeps its models loaded from one request to the next."""

import statistics
import sys
import time
from dataclasses import asdict
from itertools import pairwise
from typing import Any

from benchmarks.engines import Loaded, load_oracle
from benchmarks.gpu.cases import UNETS, Case
from benchmarks.gpu.engines import ENGINES, LoadedSession, load_eager, load_ferrule
from benchmarks.models.inputs import Array

LEAST_RUNS = 4
PROFILED_RUNS = 5
LOADED: dict[Case, Loaded] = {}


def right_answer(case: Case) -> list[Array]:
    is_large = case.model in UNETS
    oracle = load_eager(case, halves=False) if is_large else load_oracle(str(case.path), 4)
    return oracle.outputs(oracle.run(case.feeds()))


def load(engine: str, case: Case) -> list[Array]:
    start = time.perf_counter()
    LOADED[case] = ENGINES[engine].load(case)
    outputs = answer(case)
    print(f"{engine} loaded {case.name} in {time.perf_counter() - start:.1f} s", file=sys.stderr)
    return outputs


def answer(case: Case) -> list[Array]:
    return LOADED[case].outputs(LOADED[case].run(case.feeds()))


def milliseconds(case: Case, seconds: float) -> float:
    """The median run, after a quarter of them have warmed the GPU up."""
    run, feeds = LOADED[case].run, case.feeds()
    ticks = [time.perf_counter()]
    while len(ticks) <= LEAST_RUNS or ticks[-1] - ticks[0] < seconds:
        run(feeds)
        ticks.append(time.perf_counter())
    return statistics.median(end - start for start, end in pairwise(ticks[len(ticks) // 4 :])) * 1e3


def profile(case: Case) -> list[dict[str, Any]]:
    """Each node at its quickest. A peer gives nothing."""
    loaded = LOADED[case]
    if not isinstance(loaded, LoadedSession):
        return []
    runs = [loaded.profile() for _ in range(PROFILED_RUNS)]
    return [asdict(min(node, key=lambda each: each.seconds)) for node in zip(*runs, strict=True)]


def first_result_seconds(case: Case, cache_dir: str) -> float:
    """From before the import. The process must be new."""
    feeds = case.feeds()
    start = time.perf_counter()
    loaded = load_ferrule("vulkan", "fp16", case, cache_dir=cache_dir)
    loaded.run(feeds)
    return time.perf_counter() - start
