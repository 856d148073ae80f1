"""Times what sharing GPU memory costs: a frame with new bindings, and a copy between the two APIs.

The ways being compared take turns in a random order, and each figure is a median.
"""

import argparse
import random
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, pairwise, product
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import ferrule
from ferrule import opencl, vulkan

FRAME = (1, 3, 224, 224)
CHANNELS = (3, 16, 32, 32, 64, 64, 32, 16, 3)
RING = 3
COPIED_BYTES = 64 << 20

Ways = dict[str, Callable[[], object]]


def small_network() -> bytes:
    """Eight convolutions from a frame to a frame. The shorter a run, the more a binding shows."""
    generator = np.random.default_rng(0)
    nodes, weights = [], []
    for index, (before, after) in enumerate(pairwise(CHANNELS)):
        kernel = generator.normal(0, (9 * before) ** -0.5, (after, before, 3, 3))
        weights.append(numpy_helper.from_array(kernel.astype(np.float32), f"w{index}"))
        nodes += [
            helper.make_node("Conv", [f"x{index}", f"w{index}"], [f"c{index}"], pads=[1] * 4),
            helper.make_node("Relu", [f"c{index}"], [f"x{index + 1}"]),
        ]
    source, target = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, FRAME)
        for name in ("x0", nodes[-1].output[0])
    )
    graph = helper.make_graph(nodes, "frames", [source], [target], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
    return bytes(model.SerializeToString())


def race(ways: Ways, seconds: float) -> dict[str, float]:
    """Returns each way's milliseconds."""
    times: dict[str, list[float]] = {name: [] for name in ways}
    for way in ways.values():
        way()
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        for name in random.sample(list(ways), len(ways)):
            start = time.perf_counter()
            ways[name]()
            times[name].append(time.perf_counter() - start)
    return {name: 1e3 * statistics.median(found) for name, found in times.items()}


def wrapper(allocator: ferrule.Allocator, tensor: ferrule.Tensor) -> Callable[[], ferrule.Tensor]:
    """What wraps the tensor's buffer anew, as an application would wrap its own."""
    shape = tensor.shape
    if tensor.device.startswith("opencl"):
        place = opencl.range_of(tensor)
        return lambda: opencl.wrap_buffer(allocator, place.buffer, shape, offset=place.offset)
    place = vulkan.range_of(tensor)
    return lambda: vulkan.wrap_buffer(
        allocator, place.buffer, shape, offset=place.offset, size=place.size
    )


def time_frames(api: str, model: Path | bytes, precision: str, seconds: float) -> dict[str, float]:
    """Ferrule's own tensors are the floor: with them alone, nothing is ever recorded again."""
    allocator = ferrule.Allocator(api)
    # Each way has a session of its own, so that it never rebinds what another has recorded.
    sessions = [ferrule.Session(model, api, precision=precision) for _ in range(4)]
    source, target = sessions[0].inputs[0].name, sessions[0].outputs[0].name
    frames = np.random.default_rng(0).random((RING, *FRAME), np.float32)
    wanted = [sessions[0].run({source: frame})[target] for frame in frames]
    inputs = [ferrule.Tensor(frame).to(allocator) for frame in frames]
    outputs = [ferrule.Tensor(np.zeros_like(result)).to(allocator) for result in wanted]
    wrappers = [
        (wrapper(allocator, x), wrapper(allocator, y)) for x, y in zip(inputs, outputs, strict=True)
    ]
    ring = cycle([(wrap_input(), wrap_output()) for wrap_input, wrap_output in wrappers])
    fresh = ((wrap_input(), wrap_output()) for wrap_input, wrap_output in cycle(wrappers))
    steady, changing, wrapping, own = (session.create_run() for session in sessions)

    def bind(run: ferrule.Run, tensors: tuple[ferrule.Tensor, ferrule.Tensor]) -> ferrule.Run:
        run.bind_input(source, tensors[0])
        run.bind_output(target, tensors[1])
        return run

    for output, result in zip(outputs, wanted, strict=True):
        bind(wrapping, next(fresh)).execute()
        np.testing.assert_array_equal(output.numpy(), result)
    ways: Ways = {
        "the same bindings": bind(steady, next(fresh)).execute,
        "new bindings": lambda: bind(changing, next(ring)).execute(),
        "new bindings, wrapped anew": lambda: bind(wrapping, next(fresh)).execute(),
        "Ferrule's own tensors": bind(own, (inputs[0], outputs[0])).execute,
    }
    return race(ways, seconds)


def time_copies(sender: str, receiver: str, seconds: float) -> dict[str, float]:
    """The same Vulkan device, adopted without its extensions, has to go through the host."""
    data = np.arange(COPIED_BYTES // 4, dtype=np.int32)
    devices = {api: ferrule.Device(api) for api in (sender, receiver)}
    unshared = devices | {"vulkan": vulkan.adopt(vulkan.handles(devices["vulkan"]))}
    ways: Ways = {}
    for name, chosen in (("as opened", devices), ("through the host", unshared)):
        source = ferrule.Tensor(data).to(chosen[sender])
        target = ferrule.Tensor(np.zeros_like(data)).to(chosen[receiver])
        route = target.copy_from(source)
        assert np.array_equal(target.numpy(), data)
        ways[f"{name} ({route})"] = partial(target.copy_from, source)
    return race(ways, seconds)


def measure(arguments: argparse.Namespace) -> Iterator[tuple[str, dict[str, float]]]:
    models: dict[str, Path | bytes] = {"8 convolutions": small_network()}
    models |= {path.stem: path for path in arguments.models}
    for (name, model), api in product(models.items(), ("vulkan", "opencl")):
        yield f"{name} on {api}", time_frames(api, model, arguments.precision, arguments.seconds)
    for sender, receiver in (("vulkan", "opencl"), ("opencl", "vulkan")):
        yield f"64 MiB, {sender} to {receiver}", time_copies(sender, receiver, arguments.seconds)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.interop", description=__doc__)
    parser.add_argument("--models", nargs="+", type=Path, default=[], help=f"that take {FRAME}")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--seconds", type=float, default=1, help="for each row")
    arguments = parser.parse_args()
    devices = [ferrule.Device(api) for api in ("vulkan", "opencl")]
    print(*(f"{device}: {device.description}" for device in devices), sep="\n")
    for what, times in measure(arguments):
        (name, first), *others = times.items()
        print(f"\n{what}\n  {name}: {first:.3f} ms")
        for other, value in others:
            print(f"  {other}: {value:.3f} ms, {value / first:.2f} times the first")


if __name__ == "__main__":
    main()
