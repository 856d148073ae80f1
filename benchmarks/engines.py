"""The engines that can be measured. A new peer is one function and one row of ENGINES.

Each imports its library only when it loads a model, so a process holds one engine alone.
"""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from benchmarks.models.inputs import Array, Feeds

SUBJECT = "ferrule"
REFERENCE = "onnxruntime"


@dataclass(frozen=True)
class Loaded:
    # From a dict of NumPy arrays to results on the host: the engine's own call, if it has one.
    run: Callable[[Any], Any]
    # Turns what `run` returns into arrays in the model's output order. It is not timed.
    outputs: Callable[[Any], list[Array]]


def load_ferrule(path: str, threads: int, **options: Any) -> Loaded:
    import ferrule

    session = ferrule.Session(path, threads=threads, **options)
    return Loaded(partial(session.run), lambda outputs: list(outputs.values()))


def onnxruntime_session(path: str, threads: int, *, as_oracle: bool = False) -> Any:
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
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def load_onnxruntime(path: str, threads: int, *, as_oracle: bool = False) -> Loaded:
    session = onnxruntime_session(path, threads, as_oracle=as_oracle)
    return Loaded(partial(session.run, None), list)


def load_openvino(path: str, threads: int) -> Loaded:
    # Importing it would report that over the network, if this package could be found.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_HYPER_THREADING": True,
    }
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return Loaded(partial(request.infer, share_inputs=True), lambda found: list(found.to_tuple()))


def load_mnn(path: str, threads: int, outputs: list[str]) -> Loaded:
    import MNN

    expr = MNN.expr
    settings = {"backend": 0, "numThread": threads, "precision": "high"}
    manager = MNN.nn.create_runtime_manager((settings,))
    module = MNN.nn.load_module_from_file(path, [], outputs, runtime_manager=manager)
    names = module.get_info()["inputNames"]

    def variable(array: Array) -> Any:
        if array.dtype == np.float32:
            return expr.const(array, list(array.shape), expr.NCHW, expr.float)
        return expr.const(array.astype(np.int32), list(array.shape), expr.NCHW, expr.int)

    def run(feeds: Feeds) -> list[Array]:
        results = module.forward([variable(feeds[name]) for name in names])
        return [np.array(expr.convert(each, expr.NCHW).read()) for each in results]

    return Loaded(run, list)


def load_ncnn(path: str, threads: int) -> Loaded:
    """Takes and gives tensors by name, with no batch axis."""
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = threads
    for narrow in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(net.opt, f"use_{narrow}", False)
    if net.load_param(path) != 0 or net.load_model(path.removesuffix("param") + "bin") != 0:
        raise RuntimeError("it cannot load the model")
    names = net.output_names()

    def extract(extractor: Any, name: str) -> Array:
        status, blob = extractor.extract(name)
        if status != 0:
            raise RuntimeError(f"it cannot compute {name}")
        # A detector that finds nothing gives no blob.
        return np.zeros((0, 6), np.float32) if blob.empty() else np.array(blob)

    def run(feeds: Feeds) -> Feeds:
        with net.create_extractor() as extractor:
            for name, array in feeds.items():
                extractor.input(name, ncnn.Mat(array).clone())
            return {name: extract(extractor, name) for name in names}

    return Loaded(run, lambda outputs: list(outputs.values()))


def load_ncnn_converted(path: str, threads: int) -> Loaded:
    """Runs what pnnx made of an ONNX model, on that model's batch of one."""
    engine = load_ncnn(path, threads)

    def run(feeds: Feeds) -> Any:
        (array,) = feeds.values()
        return engine.run({"in0": array[0]})

    return Loaded(run, lambda outputs: [outputs[name][None] for name in sorted(outputs)])


# The source of right answers, which is never timed.
load_oracle = partial(load_onnxruntime, as_oracle=True)

PEERS: dict[str, Callable[..., Loaded]] = {
    REFERENCE: load_onnxruntime,
    "openvino": load_openvino,
    "mnn": load_mnn,
    "ncnn": load_ncnn_converted,
}
# The first runs what a build without oneDNN runs.
VARIANTS = {
    "ferrule-builtin": partial(load_ferrule, cpu_kernels="builtin"),
    "ferrule-onednn": partial(load_ferrule, cpu_kernels="onednn"),
}
ENGINES: dict[str, Callable[..., Loaded]] = {SUBJECT: load_ferrule, **PEERS, **VARIANTS}
