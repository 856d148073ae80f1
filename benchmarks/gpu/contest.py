"""Loads all engines at once, each in its own process, and then times them in turn."""

import math
import multiprocessing
import os
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from benchmarks.gpu import worker
from benchmarks.gpu.cases import Case
from benchmarks.gpu.engines import ENGINES
from benchmarks.models.inputs import Array


@dataclass
class Entry:
    """One engine on one case."""

    engine: str
    case: Case
    rounds: list[float] = field(default_factory=list)
    error: float = 0.0
    failure: str | None = None
    profile: list[dict[str, Any]] = field(default_factory=list)

    @property
    def milliseconds(self) -> float:
        return statistics.median(self.rounds) if self.rounds else math.nan

    @property
    def agrees(self) -> bool:
        return self.failure is None and self.error <= ENGINES[self.engine].agreement.limit

    def take(self, future: Future[Any], use: Callable[[Any], None]) -> None:
        try:
            use(future.result())
        except Exception as error:
            self.failure = f"{type(error).__name__}: {error}"


def new_processes(count: int = 1) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, mp_context=multiprocessing.get_context("spawn"))


class Contest:
    def __init__(self, engines: list[str], cases: list[Case]) -> None:
        self.entries = [
            Entry(engine, case)
            for case in cases
            for engine in engines
            if ENGINES[engine].takes(case)
        ]
        self._cases = cases
        self._processes = {entry.engine: new_processes() for entry in self.entries}
        self._expected: dict[Case, list[Array]] = {}

    def _check(self, entry: Entry, future: Future[list[Array]]) -> None:
        def compare(outputs: list[Array]) -> None:
            error = ENGINES[entry.engine].agreement.error(outputs, self._expected[entry.case])
            entry.error = max(entry.error, error)

        entry.take(future, compare)

    def _ask(self, entry: Entry, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self._processes[entry.engine].submit(function, entry.case, *arguments)

    def _standing(self) -> list[Entry]:
        """A process that has crashed takes all its entries with it."""
        for engine, process in self._processes.items():
            try:
                process.submit(os.getpid).result()
            except RuntimeError:
                for entry in self.entries:
                    if entry.engine == engine and entry.failure is None:
                        entry.failure = "its process crashed"
        return [entry for entry in self.entries if entry.failure is None]

    def load(self) -> None:
        futures = [
            self._processes[entry.engine].submit(worker.load, entry.engine, entry.case)
            for entry in self.entries
        ]
        with new_processes(max(1, (os.cpu_count() or 1) // 3)) as oracles:
            answers = oracles.map(worker.right_answer, self._cases)
            self._expected = dict(zip(self._cases, answers, strict=True))
        for entry, future in zip(self.entries, futures, strict=True):
            self._check(entry, future)

    def time_round(self, seconds: float) -> None:
        for entry in self._standing():
            entry.take(self._ask(entry, worker.milliseconds, seconds), entry.rounds.append)

    def check_again(self) -> None:
        for entry in self._standing():
            self._check(entry, self._ask(entry, worker.answer))

    def profile(self) -> None:
        for entry in self._standing():
            entry.take(self._ask(entry, worker.profile), entry.profile.extend)

    def close(self) -> None:
        for process in self._processes.values():
            process.shutdown()


def first_results(case: Case) -> dict[str, float]:
    """Seconds to the first output of Vulkan's fp16, with an empty cache and then a filled one."""
    # The drivers' own caches would hide the compilation.
    os.environ["__GL_SHADER_DISK_CACHE"] = "0"
    os.environ["MESA_SHADER_CACHE_DISABLE"] = "true"
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        for state in ("empty cache", "filled cache"):
            with new_processes() as process:
                seconds[state] = process.submit(worker.first_result_seconds, case, folder).result()
    return seconds
