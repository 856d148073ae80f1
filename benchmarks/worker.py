"""Measures one engine on one workload. `main` is the body of a process that does only that."""

import math
import resource
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from benchmarks.engines import Loaded
from benchmarks.models.inputs import Array, Feeds

# A sample repeats the step until it lasts this long, so that reading the clock does not count.
SAMPLE_SECONDS = 1e-3
WARM_UP_SHARE = 0.2


@dataclass(frozen=True)
class Job:
    load: Callable[[str, int], Loaded]
    path: str
    feeds: list[Feeds]
    threads: int


@dataclass(frozen=True)
class Result:
    # From before the engine's import to the first output.
    first_result_ms: float
    peak_rss_mib: float
    # The outputs of the very first run, and then of each feed after the timing.
    outputs: list[Array]


def peak_rss_mib() -> float:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    # On Linux, getrusage counts the parent's peak from before the exec as this process's own.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 2**10


def time_steps(run: Callable[[Any], Any], feeds: list[Feeds], steps: int) -> float:
    """Returns the mean seconds of a step, which is one run of each feed."""
    queue = feeds * steps
    start = time.perf_counter()
    for each in queue:
        run(each)
    return (time.perf_counter() - start) / steps


def median_seconds(
    run: Callable[[Any], Any], feeds: list[Feeds], steps: int, seconds: float, least: int
) -> float:
    samples: list[float] = []
    end = time.perf_counter() + seconds
    while len(samples) < least or time.perf_counter() < end:
        samples.append(time_steps(run, feeds, steps))
    return statistics.median(samples)


def take_turn(engine: Loaded, job: Job, step_seconds: float, seconds: float) -> float:
    """Returns the median seconds of a step. The other engines have emptied the caches, which
    matters to a step that is much shorter than the turn."""
    if warm_up_steps := int(seconds * WARM_UP_SHARE / step_seconds):
        time_steps(engine.run, job.feeds, warm_up_steps)
    steps = math.ceil(SAMPLE_SECONDS / step_seconds)
    return median_seconds(engine.run, job.feeds, steps, seconds, 1)


def main() -> None:
    """Receives a job, then the seconds of each turn, then None; and answers each."""
    parent = Connection(int(sys.argv[1]))
    job: Job = parent.recv()
    start = time.perf_counter()
    engine = job.load(job.path, job.threads)
    first = engine.run(job.feeds[0])
    first_result = time.perf_counter() - start
    parent.send(None)
    step_seconds = 0.0
    while (seconds := parent.recv()) is not None:
        step_seconds = step_seconds or time_steps(engine.run, job.feeds, 1)
        step_seconds = take_turn(engine, job, step_seconds, seconds)
        parent.send(step_seconds)
    peak = peak_rss_mib()
    answers = [first, *map(engine.run, job.feeds)]
    outputs = [array for answer in answers for array in engine.outputs(answer)]
    parent.send(Result(first_result * 1e3, peak, outputs))
