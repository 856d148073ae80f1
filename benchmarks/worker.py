"""Measures one engine on one workload. `main` is the body of a process that does only that."""

import pickle
import resource
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.engines import Loaded
from benchmarks.models.inputs import Array, Feeds

# A sample repeats the step until it lasts this long, so that reading the clock does not count.
SAMPLE_SECONDS = 1e-3
LEAST_SAMPLES = 3
WARM_UP_SHARE = 0.2


@dataclass(frozen=True)
class Job:
    load: Callable[[str, int], Loaded]
    path: str
    feeds: list[Feeds]
    threads: int
    # How long to time for. With 0, the job only gives its answers.
    seconds: float


@dataclass(frozen=True)
class Figures:
    latency_ms: float
    # From before the engine's import to the first output.
    first_result_ms: float
    peak_rss_mib: float


@dataclass(frozen=True)
class Result:
    figures: Figures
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


def measure(job: Job) -> Result:
    start = time.perf_counter()
    engine = job.load(job.path, job.threads)
    first = engine.run(job.feeds[0])
    first_result = time.perf_counter() - start
    latency = first_result
    if job.seconds > 0:
        rough = median_seconds(engine.run, job.feeds, 1, job.seconds * WARM_UP_SHARE, 1)
        steps = max(1, round(SAMPLE_SECONDS / rough))
        latency = median_seconds(engine.run, job.feeds, steps, job.seconds, LEAST_SAMPLES)
    figures = Figures(latency * 1e3, first_result * 1e3, peak_rss_mib())
    answers = [first, *map(engine.run, job.feeds)]
    return Result(figures, [array for answer in answers for array in engine.outputs(answer)])


def main() -> None:
    job_file, result_file = map(Path, sys.argv[1:])
    result_file.write_bytes(pickle.dumps(measure(pickle.loads(job_file.read_bytes()))))
