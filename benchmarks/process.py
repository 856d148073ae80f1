"""A worker's process. It is stopped between requests, so that its idle threads cannot spin."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Self

from benchmarks.worker import Job, Result

REPOSITORY = Path(__file__).resolve().parents[1]
TIMEOUT_SECONDS = 900


class EngineError(Exception):
    """An engine refused the model, crashed or hung."""


class Worker:
    def __enter__(self) -> Self:
        self.connection, far_end = multiprocessing.Pipe()
        self.log = tempfile.TemporaryFile("w+", errors="replace")
        program = "from benchmarks.worker import main; main()"
        with far_end:
            self.process = subprocess.Popen(
                [sys.executable, "-c", program, str(far_end.fileno())],
                cwd=REPOSITORY,
                # NumPy's own BLAS threads spin for a while after its import.
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                stdout=self.log,
                stderr=self.log,
                pass_fds=[far_end.fileno()],
            )
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self.process.wait()
        self.connection.close()
        self.log.close()

    def start(self, job: Job) -> None:
        """Loads the model and runs it once."""
        self.ask(job)

    def take_turn(self, seconds: float) -> float:
        """Times steps for at least that long, and returns their median in milliseconds."""
        return float(self.ask(seconds)) * 1e3

    def finish(self) -> Result:
        result: Result = self.ask(None)
        return result

    def ask(self, request: object) -> Any:
        self.process.send_signal(signal.SIGCONT)
        try:
            self.connection.send(request)
            if not self.connection.poll(TIMEOUT_SECONDS):
                raise EngineError(f"no result in {TIMEOUT_SECONDS} s")
            answer = self.connection.recv()
        except (EOFError, ConnectionError) as error:
            status = self.process.wait()
            self.log.seek(0)
            last_line = self.log.read().strip().rpartition("\n")[2][:200]
            raise EngineError(f"exit status {status}: {last_line}") from error
        self.process.send_signal(signal.SIGSTOP)
        return answer


def answers_of(job: Job) -> Result:
    """Runs a job without timing it."""
    with Worker() as worker:
        worker.start(job)
        return worker.finish()
