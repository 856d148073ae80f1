"""Runs the engines in turn on a workload, each in a process of its own, and checks their answers.

A shared machine's speed changes from second to second. So in a round all the engines are loaded,
and then take short turns, which gives each the same mix of good and bad moments.
"""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import astuple, dataclass, field, replace
from functools import partial
from pathlib import Path

from benchmarks.conversions import ConversionError, converted
from benchmarks.engines import ENGINES, PEERS, load_ncnn, load_oracle
from benchmarks.models.agreement import INT8_WEIGHTS, LOW_PRECISION, Agreement
from benchmarks.process import EngineError, Worker, answers_of
from benchmarks.worker import Job, Result
from benchmarks.workloads import Workload


@dataclass(frozen=True)
class Settings:
    engines: list[str]
    threads: int
    rounds: int
    seconds: float
    # Ferrule's. The peers always compute in fp32.
    precision: str = "fp32"


@dataclass(frozen=True)
class Figures:
    latency_ms: float
    first_result_ms: float
    peak_rss_mib: float


@dataclass
class Outcome:
    """One engine on one workload. A failure voids its figures."""

    rounds: list[Figures] = field(default_factory=list)
    error: float = 0.0
    failure: str | None = None

    def median(self) -> Figures | None:
        if self.failure:
            return None
        return Figures(*map(statistics.median, zip(*map(astuple, self.rounds), strict=True)))


@dataclass(frozen=True)
class Entrant:
    job: Job
    agreement: Agreement
    outcome: Outcome

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except EngineError as error:
            self.outcome.failure = str(error)

    def record(self, turns_ms: list[float], result: Result, expected: Result) -> None:
        distance = self.agreement.error(result.outputs, expected.outputs)
        if distance > self.agreement.limit:
            raise EngineError(f"wrong answer: error {distance:.2g}, over {self.agreement.limit:g}")
        self.outcome.error = max(self.outcome.error, distance)
        latency = statistics.median(turns_ms)
        self.outcome.rounds.append(Figures(latency, result.first_result_ms, result.peak_rss_mib))


def play_round(entrants: list[Entrant], turns: int, seconds: float, expected: Result) -> None:
    def still_in() -> list[int]:
        return [index for index, each in enumerate(entrants) if not each.outcome.failure]

    workers = {}
    times: list[list[float]] = [[] for _ in entrants]
    with ExitStack() as stack:
        for index in still_in():
            with entrants[index].noting_failure():
                workers[index] = stack.enter_context(Worker())
                workers[index].start(entrants[index].job)
        for _ in range(turns):
            for index in still_in():
                with entrants[index].noting_failure():
                    times[index].append(workers[index].take_turn(seconds / turns))
        for index in still_in():
            with entrants[index].noting_failure():
                entrants[index].record(times[index], workers[index].finish(), expected)


def output_names(path: str) -> list[str]:
    import ferrule

    return [port.name for port in ferrule.Model(path).outputs]


def is_ncnn(path: str) -> bool:
    return path.endswith(".param")


def timed_job(engine: str, job: Job, settings: Settings) -> Job:
    load = ENGINES[engine]
    if engine == "ncnn" and is_ncnn(job.path):
        return replace(job, load=load_ncnn)
    if engine == "mnn":
        load = partial(load, outputs=output_names(job.path))
    elif engine not in PEERS:
        load = partial(load, precision=settings.precision)
    path = converted(engine, Path(job.path), job.feeds[0])
    return replace(job, load=load, path=str(path))


def enter(
    engine: str, workload: Workload, job: Job, settings: Settings, outcome: Outcome
) -> Entrant:
    agreement = workload.model.agreement
    if engine not in PEERS and workload.int8_path:
        job, agreement = replace(job, path=str(workload.int8_path())), INT8_WEIGHTS
    elif engine not in PEERS and settings.precision != "fp32":
        agreement = LOW_PRECISION
    return Entrant(timed_job(engine, job, settings), agreement, outcome)


def compare(workload: Workload, settings: Settings) -> dict[str, Outcome]:
    # The oracle goes first, which also brings the file into the page cache for every engine.
    path = str(workload.model.path())
    oracle = load_ncnn if is_ncnn(path) else load_oracle
    job = Job(oracle, path, workload.feeds(), settings.threads)
    expected = answers_of(job)
    outcomes = {name: Outcome() for name in settings.engines if name not in workload.left_out}
    entrants = []
    for engine, outcome in outcomes.items():
        try:
            entrants.append(enter(engine, workload, job, settings, outcome))
        except ConversionError as error:
            outcome.failure = str(error)
    for _ in range(settings.rounds):
        play_round(entrants, workload.turns, settings.seconds, expected)
        # The order turns, so that no engine is always the first to load.
        entrants = entrants[1:] + entrants[:1]
    return outcomes
