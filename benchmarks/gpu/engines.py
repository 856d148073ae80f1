"""The engines that run on a GPU. Each imports its library only when it loads a model."""

import importlib.metadata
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
from benchmarks.gpu.cases import HEADLINE, UNETS, Case
from benchmarks.models.agreement import FLOAT16, FLOAT32, Agreement
from benchmarks.models.inputs import Feeds

# Every feature of FERRULE_GPU_LIMITS but cooperative matrices.
WITHOUT_MATRICES = "features=15"


@dataclass(frozen=True)
class Engine:
    load: Callable[[Case], Loaded]
    agreement: Agreement
    modules: tuple[str, ...] = ("ferrule",)
    # None for all. The large UNets are listed apart.
    models: tuple[str, ...] | None = None
    takes_batches: bool = False
    unets: tuple[str, ...] = ()

    def takes(self, case: Case) -> bool:
        if case.model in UNETS:
            is_known = case.model in self.unets
        else:
            is_known = self.models is None or case.model in self.models
        return is_known and (case.batch == 1 or self.takes_batches)


@dataclass(frozen=True)
class LoadedSession(Loaded):
    # Runs once with every node timed.
    profile: Callable[[], list[Any]]


def load_ferrule(
    device: str, precision: str, case: Case, limits: str = "", **options: Any
) -> LoadedSession:
    import ferrule

    if limits:
        os.environ["FERRULE_GPU_LIMITS"] = limits
    session = ferrule.Session(
        case.path, device=device, precision=precision, fallback=False, **options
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

    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            call()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        return graph, call()


def fused_attention(case: Case) -> str:
    """The name of transformers' fastest attention for the model."""
    if case.model != "vit-base":
        return "sdpa"
    # While a graph is captured, "sdpa" gives ViT an idle mask that rules out the fused kernels.
    import transformers

    kernels = transformers.AttentionInterface()
    kernels.register("unmasked", kernels["sdpa"])
    return "unmasked"


def prepare_torch(case: Case, *, halves: bool) -> tuple[dict[str, Any], Callable[[], list[Any]]]:
    """PyTorch at its best without a compiler: channels last, and fused attention.

    Returns the inputs on the GPU, and a call that reads them.
    """
    import torch

    from benchmarks.models import seeded

    torch.set_num_threads(2)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = halves
    torch.backends.cudnn.allow_tf32 = False
    dtype = torch.half if halves else torch.float
    network = seeded.build(case.model, attention=fused_attention(case))
    torch.nn.Module.to(network.model.eval(), "cuda", dtype, memory_format=torch.channels_last)
    held = {name: torch.from_numpy(array).cuda() for name, array in case.feeds().items()}

    def narrowed(tensor: Any) -> Any:
        if tensor.dim() == 4:
            return tensor.to(dtype, memory_format=torch.channels_last)
        return tensor.to(dtype) if tensor.is_floating_point() else tensor

    def call() -> list[Any]:
        results = network.call(**{name: narrowed(tensor) for name, tensor in held.items()})
        return [each.float() for each in (results if isinstance(results, tuple) else [results])]

    torch.cuda.synchronize()
    return held, call


def torch_runner(case: Case, held: dict[str, Any], launch: Callable[[], list[Any]]) -> Loaded:
    import torch

    def run_on_device(_: Feeds) -> list[Any]:
        results = launch()
        torch.cuda.synchronize()
        return results

    def run_from_host(feeds: Feeds) -> list[Any]:
        for name, array in feeds.items():
            held[name].copy_(torch.from_numpy(array), non_blocking=True)
        return [result.cpu() for result in launch()]

    def outputs(tensors: list[Any]) -> list[Any]:
        return [tensor.cpu().numpy() for tensor in tensors]

    return Loaded(run_on_device if case.stays_on_device else run_from_host, outputs)


def load_eager(case: Case, *, halves: bool = True) -> Loaded:
    return torch_runner(case, *prepare_torch(case, halves=halves))


# A graph does not keep the tensors that it reads alive.
CAPTURED: list[object] = []


def load_cuda_graph(case: Case) -> Loaded:
    held, call = prepare_torch(case, halves=True)
    graph, results = capture_graph(call)
    CAPTURED.append(call)

    def replay() -> list[Any]:
        graph.replay()
        return results

    return torch_runner(case, held, replay)


def ncnn_files(case: Case) -> tuple[Path, Path]:
    """The .param and the .bin, which are kept beside the model."""
    kept = case.path.with_suffix(".ncnn.param"), case.path.with_suffix(".ncnn.bin")
    if all(path.exists() for path in kept):
        return kept
    converter = importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx")
    shape = ",".join(map(str, next(iter(case.feeds().values())).shape))
    with tempfile.TemporaryDirectory(dir=case.path.parent) as folder:
        Path(folder, case.path.name).symlink_to(case.path)
        command = [str(converter), case.path.name, f"inputshape=[{shape}]", "fp16=0"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        for path in kept:
            Path(folder, path.name).replace(path)
    return kept


def load_ncnn(case: Case, *, halves: bool) -> Loaded:
    import ncnn

    if ncnn.get_gpu_count() == 0:
        raise RuntimeError("ncnn finds no GPU")
    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = halves
    net.opt.num_threads = 1
    layers, weights = ncnn_files(case)
    if net.load_param(str(layers)) != 0 or net.load_model(str(weights)) != 0:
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

VULKAN = partial(load_ferrule, "vulkan", "fp16")

FERRULE = {
    "vulkan fp16": Engine(VULKAN, FLOAT16, takes_batches=True, unets=UNETS),
    "vulkan fp16 tuned": Engine(
        partial(VULKAN, tune=True), FLOAT16, models=HEADLINE, takes_batches=True, unets=UNETS
    ),
    "vulkan fp16 plain": Engine(partial(VULKAN, limits=WITHOUT_MATRICES), FLOAT16),
    "vulkan fp32": Engine(partial(load_ferrule, "vulkan", "fp32"), FLOAT32),
    "opencl fp16": Engine(partial(load_ferrule, "opencl", "fp16"), FLOAT16, unets=("sd15-unet",)),
    "opencl fp32": Engine(partial(load_ferrule, "opencl", "fp32"), FLOAT32),
}
CUDA_GRAPH = "cuda graph fp16"
EAGER = "pytorch eager fp16"
PORTABLE_PEERS = {
    "ncnn fp16": Engine(partial(load_ncnn, halves=True), FLOAT16, ("ncnn", "pnnx"), CONVOLUTIONAL),
    "ncnn fp32": Engine(partial(load_ncnn, halves=False), FLOAT32, ("ncnn", "pnnx"), CONVOLUTIONAL),
    "webgpu fp32": Engine(load_webgpu, FLOAT32, ("onnxruntime_ep_webgpu",), HEADLINE),
}
ENGINES = {
    **FERRULE,
    CUDA_GRAPH: Engine(
        load_cuda_graph, FLOAT16, ("torch",), HEADLINE, takes_batches=True, unets=UNETS
    ),
    EAGER: Engine(load_eager, FLOAT16, ("torch",), (), takes_batches=True, unets=UNETS),
    **PORTABLE_PEERS,
}
