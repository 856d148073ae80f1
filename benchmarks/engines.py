"""The engines that can be measured. A new peer is one function and one row of ENGINES.

Each imports its library only when it loads a model, so a process holds one engine alone.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from benchmarks.models.inputs import Array

SUBJECT = "ferrule"
REFERENCE = "onnxruntime"


@dataclass(frozen=True)
class Loaded:
    # The engine's own call on a dict of inputs, with no Python frame of ours around it.
    run: Callable[[Any], Any]
    # Turns what `run` returns into arrays in the model's output order. It is not timed.
    outputs: Callable[[Any], list[Array]]


def load_ferrule(path: str, threads: int) -> Loaded:
    import ferrule

    session = ferrule.Session(path, threads=threads)
    return Loaded(partial(session.run), lambda outputs: list(outputs.values()))


def load_onnxruntime(path: str, threads: int, *, as_oracle: bool = False) -> Loaded:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if as_oracle:
        # Without VNNI, its default integer GEMM saturates pairs of products at 16 bits.
        options.add_session_config_entry("session.x64quantprecision", "1")
        # Its spinning threads would take the CPUs from the engine that is being checked.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return Loaded(partial(session.run, None), list)


# The source of right answers, which is never timed.
load_oracle = partial(load_onnxruntime, as_oracle=True)

ENGINES: dict[str, Callable[[str, int], Loaded]] = {
    SUBJECT: load_ferrule,
    REFERENCE: load_onnxruntime,
}
