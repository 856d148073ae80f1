"""What an engine's own process does. It keeps its models loaded from one request to the next."""

import time
from dataclasses import asdict
from typing import Any

from benchmarks.engines import Loaded, load_oracle
from benchmarks.gpu.cases import Case
from benchmarks.gpu.engines import ENGINES, LoadedSession, load_ferrule
from benchmarks.models.inputs import Array
from benchmarks.worker import WARM_UP_SHARE, median_seconds

PROFILED_RUNS = 5
LOADED: dict[Case, Loaded] = {}


def right_answer(case: Case) -> list[Array]:
    oracle = load_oracle(str(case.path), 4)
    return oracle.outputs(oracle.run(case.feeds()))


def load(engine: str, case: Case) -> list[Array]:
    LOADED[case] = ENGINES[engine].load(case)
    return answer(case)


def answer(case: Case) -> list[Array]:
    return LOADED[case].outputs(LOADED[case].run(case.feeds()))


def milliseconds(case: Case, seconds: float) -> float:
    feeds = [case.feeds()]
    median_seconds(LOADED[case].run, feeds, 1, seconds * WARM_UP_SHARE)
    return median_seconds(LOADED[case].run, feeds, 1, seconds) * 1e3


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
