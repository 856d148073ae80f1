"""The engines that run on a GPU. Each imports its library only when it loads a model."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.engines import Loaded
from benchmarks.gpu.cases import HEADLINE, Case
from benchmarks.models.agreement import FLOAT16, FLOAT32, Agreement
from benchmarks.models.inputs import Feeds

# Every feature of FERRULE_GPU_LIMITS but cooperative matrices.
WITHOUT_MATRICES = "features=15"


@dataclass(frozen=True)
class Engine:
    load: Callable[[Case], Loaded]
    agreement: Agreement
    modules: tuple[str, ...] = ("ferrule",)
    # None for all.
    models: tuple[str, ...] | None = None
    takes_batches: bool = False

    def takes(self, case: Case) -> bool:
        is_known = self.models is None or case.model in self.models
        return is_known and (case.batch == 1 or self.takes_batches)


@dataclass(frozen=True)
class LoadedSession(Loaded):
    # Runs once with every node timed.
    profile: Callable[[], list[Any]]


def load_ferrule(
    device: str, precision: str, case: Case, limits: str = "", cache_dir: str | None = None
) -> LoadedSession:
    import ferrule

    if limits:
        os.environ["FERRULE_GPU_LIMITS"] = limits
    session = ferrule.Session(
        case.path, device=device, precision=precision, fallback=False, cache_dir=cache_dir
    )
    if not case.stays_on_device:
        return LoadedSession(
            partial(session.run),
            lambda outputs: list(outputs.values()),
            lambda: session.profile(case.feeds()),
        )
    held = {name: ferrule.Tensor(array).to(device) for name, array in case.feeds().items()}
    return LoadedSession(
        lambda _: session.run(held, output_device=device),
        lambda outputs: [np.asarray(tensor.to("cpu")) for tensor in outputs.values()],
        lambda: session.profile(held),
    )


def capture_graph(call: Callable[[], list[Any]]) -> tuple[Any, list[Any]]:
    """Returns a CUDA graph of the call, and the tensors that it writes."""
    import torch

    torch.backends.cudnn.benchmark = True
    with torch.no_grad():
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(3):
                call()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            return graph, call()


def load_cuda_graph(case: Case) -> Loaded:
    """PyTorch at its best without a compiler: fp16, channels last, and fused attention."""
    import torch

    from benchmarks.models import seeded

    torch.set_num_threads(2)
    network = seeded.build(case.model, attention="sdpa")
    network.model.eval().half().cuda().to(memory_format=torch.channels_last)
    held = {name: torch.from_numpy(array).cuda() for name, array in case.feeds().items()}

    def narrowed(tensor: Any) -> Any:
        is_picture = tensor.is_floating_point()
        return tensor.to(torch.half, memory_format=torch.channels_last) if is_picture else tensor

    def call() -> list[Any]:
        results = network.call(**{name: narrowed(tensor) for name, tensor in held.items()})
        return [each.float() for each in (results if isinstance(results, tuple) else [results])]

    torch.cuda.synchronize()
    graph, results = capture_graph(call)

    def run_on_device(_: Feeds) -> list[Any]:
        graph.replay()
        torch.cuda.synchronize()
        return results

    def run_from_host(feeds: Feeds) -> list[Any]:
        for name, array in feeds.items():
            held[name].copy_(torch.from_numpy(array), non_blocking=True)
        graph.replay()
        return [result.cpu() for result in results]

    def outputs(tensors: list[Any]) -> list[Any]:
        return [tensor.cpu().numpy() for tensor in tensors]

    loaded = Loaded(run_on_device if case.stays_on_device else run_from_host, outputs)
    # A graph does not keep the tensors that it reads alive.
    KEPT.append((network, held))
    return loaded


KEPT: list[object] = []


def convert_to_ncnn(case: Case, folder: Path) -> Path:
    """Returns the path of the two files, without their suffixes."""
    import importlib.metadata

    converter = importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx")
    (folder / "model.onnx").symlink_to(case.path)
    shape = ",".join(map(str, next(iter(case.feeds().values())).shape))
    command = [str(converter), "model.onnx", f"inputshape=[{shape}]", "fp16=0"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "model.ncnn"


def load_ncnn(case: Case, *, halves: bool) -> Loaded:
    import ncnn

    if ncnn.get_gpu_count() == 0:
        raise RuntimeError("ncnn finds no GPU")
    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = halves
    net.opt.num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        stem = convert_to_ncnn(case, Path(folder))
        if net.load_param(f"{stem}.param") != 0 or net.load_model(f"{stem}.bin") != 0:
            raise RuntimeError("ncnn cannot load the converted model")

    def run(feeds: Feeds) -> Any:
        (picture,) = feeds.values()
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(picture[0]))
            return np.array(extractor.extract("out0")[1])

    return Loaded(run, lambda logits: [logits.reshape(1, -1)])


@cache
def webgpu_device() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    import onnxruntime_ep_webgpu as plugin

    onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    return next(
        each for each in onnxruntime.get_ep_devices() if each.ep_name == plugin.get_ep_name()
    )


def load_webgpu(case: Case) -> Loaded:
    device = webgpu_device()
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    options.add_provider_for_devices([device], {})
    return Loaded(partial(onnxruntime.InferenceSession(case.path, options).run, None), list)


CONVOLUTIONAL = ("resnet50", "mobilenetv2")

FERRULE = {
    "vulkan fp16": Engine(partial(load_ferrule, "vulkan", "fp16"), FLOAT16, takes_batches=True),
    "vulkan fp16 plain": Engine(
        partial(load_ferrule, "vulkan", "fp16", limits=WITHOUT_MATRICES), FLOAT16
    ),
    "vulkan fp32": Engine(partial(load_ferrule, "vulkan", "fp32"), FLOAT32),
    "opencl fp16": Engine(partial(load_ferrule, "opencl", "fp16"), FLOAT16),
    "opencl fp32": Engine(partial(load_ferrule, "opencl", "fp32"), FLOAT32),
}
CUDA_GRAPH = "cuda graph fp16"
PORTABLE_PEERS = {
    "ncnn fp16": Engine(partial(load_ncnn, halves=True), FLOAT16, ("ncnn", "pnnx"), CONVOLUTIONAL),
    "ncnn fp32": Engine(partial(load_ncnn, halves=False), FLOAT32, ("ncnn", "pnnx"), CONVOLUTIONAL),
    "webgpu fp32": Engine(load_webgpu, FLOAT32, ("onnxruntime_ep_webgpu",), HEADLINE),
}
ENGINES = {
    **FERRULE,
    CUDA_GRAPH: Engine(load_cuda_graph, FLOAT16, ("torch",), HEADLINE, takes_batches=True),
    **PORTABLE_PEERS,
}
