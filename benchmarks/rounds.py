"""Runs the engines in turn on a workload, each time in a new process, and checks their answers."""

import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from dataclasses import astuple, dataclass, field, replace
from functools import partial
from pathlib import Path

from benchmarks.conversions import ConversionError, converted
from benchmarks.engines import ENGINES, PEERS, load_oracle
from benchmarks.models.agreement import LOW_PRECISION
from benchmarks.worker import Figures, Job, Result
from benchmarks.workloads import Workload

REPOSITORY = Path(__file__).resolve().parents[1]
TIMEOUT_SECONDS = 900


class EngineError(Exception):
    """An engine refused the model, crashed or hung."""


@dataclass(frozen=True)
class Settings:
    engines: list[str]
    threads: int
    rounds: int
    seconds: float
    # Ferrule's. The peers always compute in fp32.
    precision: str = "fp32"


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


def run_in_process(job: Job) -> Result:
    # NumPy's own BLAS threads spin for a while after its import, on the CPUs being measured.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        job_file, result_file = Path(folder, "job"), Path(folder, "result")
        job_file.write_bytes(pickle.dumps(job))
        program = "from benchmarks.worker import main; main()"
        try:
            process = subprocess.run(
                [sys.executable, "-c", program, job_file, result_file],
                cwd=REPOSITORY,
                env=environment,
                capture_output=True,
                errors="replace",
                timeout=TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            raise EngineError(f"no result in {TIMEOUT_SECONDS} s") from error
        if process.returncode != 0:
            last_line = process.stderr.strip().rpartition("\n")[2][:200]
            raise EngineError(f"exit status {process.returncode}: {last_line}")
        result: Result = pickle.loads(result_file.read_bytes())
        return result


def add_round(outcome: Outcome, job: Job, workload: Workload, expected: Result) -> None:
    try:
        result = run_in_process(job)
    except EngineError as error:
        outcome.failure = str(error)
        return
    agreement = workload.model.agreement
    distance = agreement.error(result.outputs, expected.outputs)
    if distance > agreement.limit:
        outcome.failure = f"wrong answer: error {distance:.2g}, over {agreement.limit:g}"
        return
    outcome.error = max(outcome.error, distance)
    outcome.rounds.append(result.figures)


def output_names(path: str) -> list[str]:
    import ferrule

    return [port.name for port in ferrule.Model(path).outputs]


def timed_job(engine: str, job: Job, settings: Settings) -> Job:
    load = ENGINES[engine]
    if engine == "mnn":
        load = partial(load, outputs=output_names(job.path))
    elif engine not in PEERS:
        load = partial(load, precision=settings.precision)
    path = converted(engine, Path(job.path), job.feeds[0])
    return replace(job, load=load, path=str(path), seconds=settings.seconds)


def compare(workload: Workload, settings: Settings) -> dict[str, Outcome]:
    # The oracle goes first, which also brings the file into the page cache for every engine.
    job = Job(load_oracle, str(workload.model.path()), workload.feeds(), settings.threads, 0)
    expected = run_in_process(job)
    engines = [name for name in settings.engines if name not in workload.left_out]
    outcomes = {engine: Outcome() for engine in engines}
    jobs = {}
    for engine in engines:
        try:
            jobs[engine] = timed_job(engine, job, settings)
        except ConversionError as error:
            outcomes[engine].failure = str(error)
    narrow = replace(workload, model=replace(workload.model, agreement=LOW_PRECISION))
    for index in range(settings.rounds if engines else 0):
        # The order turns, so that no engine always follows the same one.
        shift = index % len(engines)
        for engine in engines[shift:] + engines[:shift]:
            is_exact = settings.precision == "fp32" or engine in PEERS
            if not outcomes[engine].failure:
                add_round(
                    outcomes[engine], jobs[engine], workload if is_exact else narrow, expected
                )
    return outcomes
