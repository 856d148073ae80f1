"""Options of sessions and of runs.

One that cannot change a result is accepted. One that can is honoured, or refused.
"""

import contextlib
import enum
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from typing import Any, NoReturn

from ferrule._errors import CancelledError
from ferrule._run import Run
from ferrule.ort._errors import refusal
from ferrule.ort._value import OrtValue

_NO_FALLBACK = "session.disable_cpu_ep_fallback"
_DATA_FOLDER = "session.model_external_initializers_file_folder_path"
_SHRINK = "memory.enable_memory_arena_shrinkage"

# Entries about threads, memory, logs and rewrites, and those that only ask for more exactness.
_HARMLESS_SESSION_ENTRIES = (
    "ep.cuda.*",
    "mlas.disable_*",
    "mlas.nchwc_*",
    "mlas.qnbit.force_fp32",
    "optimization.constant_folding_*",
    "optimization.disable_*",
    "session.allow_released_opsets_only",
    "session.disable_*",
    "session.dynamic_block_base",
    "session.enable_cpu_mem_arena",
    "session.enable_mem_pattern",
    "session.external_data_loader.*",
    "session.force_spinning_stop",
    "session.inter_op*",
    "session.intra_op*",
    "session.log_*",
    "session.prepack.*",
    "session.use_*",
    "session.x64quantprecision",
)
_HARMLESS_RUN_ENTRIES = ("disable_synchronize_execution_providers", "gpu_graph_id")


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _check_entry(key: str, value: str, accepted: tuple[str, ...]) -> None:
    """An entry that is "0" asks for nothing."""
    is_onnx = (key, value) == ("session.load_model_format", "ONNX")
    if value != "0" and not is_onnx and not any(fnmatch(key, pattern) for pattern in accepted):
        raise refusal(f'the entry "{key}"', "it may change results, so leave it out")


def _find_entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f'there is no entry "{key}"')
    return entries[key]


@dataclass(slots=True, eq=False)
class SessionOptions:
    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _sizes: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _initializers: dict[str, OrtValue] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        _check_entry(key, value, (*_HARMLESS_SESSION_ENTRIES, _DATA_FOLDER))
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _find_entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._sizes[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> NoReturn:
        raise refusal("denotations", "override the dimension by its name")

    def add_initializer(self, name: str, value: OrtValue) -> None:
        """Replaces an initializer, which must also be an input of the graph."""
        self._initializers[name] = value

    def add_external_initializers(self, names: list[str], values: list[OrtValue]) -> NoReturn:
        raise refusal("external initializers", "give ferrule.Session a reader as external_data")

    def register_custom_ops_library(self, path: str) -> NoReturn:
        raise refusal("ONNX Runtime's custom operators", "see ferrule.OpRegistry")

    def _session_keywords(self) -> dict[str, Any]:
        if self.optimized_model_filepath:
            raise refusal("optimized_model_filepath", "write the file with `ferrule optimize`")
        if self.enable_profiling:
            warnings.warn("no profile is written; use `ferrule bench`", UserWarning, stacklevel=4)
        return {
            "threads": self.intra_op_num_threads or None,
            "optimize": self.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL,
            "fallback": self._entries.get(_NO_FALLBACK) != "1",
            "external_data": self._entries.get(_DATA_FOLDER),
        }


@dataclass(slots=True, eq=False)
class RunOptions:
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _terminate: bool = field(default=False, init=False, repr=False)
    _runs: set[Run] = field(default_factory=set, init=False, repr=False)

    @property
    def terminate(self) -> bool:
        """Setting it ends the runs that have these options, and those to come."""
        return self._terminate

    @terminate.setter
    def terminate(self, terminate: bool) -> None:
        self._terminate = terminate
        for run in list(self._runs) if terminate else ():
            run.cancel()

    def add_run_config_entry(self, key: str, value: str) -> None:
        _check_entry(key, value, (*_HARMLESS_RUN_ENTRIES, _SHRINK))
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _find_entry(self._entries, key)

    def add_active_adapter(self, adapter: object) -> NoReturn:
        raise refusal("LoRA adapters", "feed the adapter's weights as inputs")

    @property
    def _shrinks(self) -> bool:
        return bool(self._entries.get(_SHRINK))

    @contextlib.contextmanager
    def _watching(self, run: Run) -> Iterator[None]:
        self._runs.add(run)
        try:
            if self._terminate:
                raise CancelledError("the run's options have `terminate` set")
            yield
        finally:
            self._runs.discard(run)
