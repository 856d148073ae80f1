"""Sessions."""

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from ferrule import _loading, _native, _options
from ferrule._allocator import Allocator, MemoryStats
from ferrule._device import Device
from ferrule._errors import ArgumentError, Error, ModelError, UnsupportedError
from ferrule._model import Model, find_problems
from ferrule._ports import Port, Shapes, native_shapes, port_of
from ferrule._recipe import Recipe, lasting, recipe_of
from ferrule._run import NodeProfile, Run
from ferrule._signature import Signature
from ferrule._state import State, state_handle
from ferrule._values import from_value


@dataclass(frozen=True)
class Placement:
    """Where and how one node runs."""

    node: str
    op: str
    device: str
    kernel: str
    """The one that ran last, where the choice depends on shapes."""
    reason: str


@dataclass(frozen=True)
class MemoryEstimate:
    """The memory that one run needs, in bytes."""

    total: int
    """The sum of the next four. A limit of this size suffices on each device."""
    graph: int
    weights: int
    """Those held in memory, packed copies included."""
    activations: int
    scratch: int
    mapped: int
    """The weights in mapped files, which no limit covers."""
    largest_live_set: int
    """The least that any layout of the activations could take."""
    complete: bool
    """False if some shapes depend on data, and so are not counted."""


@dataclass(frozen=True)
class _Loaded:
    """All that holds native memory. A call in progress keeps it, so closing cannot pull it away."""

    model: Model
    handle: _native.Session
    signature: Signature
    runner: _native.Runner
    recipe: Recipe


class Session:
    """A model made ready to run. Any number of threads may run it at once.

    It pickles as its arguments, so another process loads the model anew.

    Args:
        model: A path, bytes, "hf://owner/repository/file.onnx", or a `Model`. For ncnn, the path of
            a .param, or a pair of the contents of the .param and the .bin.
        device: A name such as "cpu" or "auto", or a `Device`.
        device_map: Devices by a glob over node names, or "op:" and a glob over operators. The first
            match wins. Or "auto", which fills `device`, then the GPUs of `allocators`, each up to
            its limit, and leaves the rest to the CPU. If those name no GPU, it fills the real ones.
        fallback: Whether a node that its device cannot run moves to the CPU, or is refused.
        precision: "fp32", "fp16", "bf16", or "fast" for the quickest that the device has. "upcast"
            is as "fp32", and holds the values of a float16 model as float32 too.
        precision_map: Precisions by pattern, as in `device_map`.
        cpu_kernels: Who computes convolutions and matrix products on the CPU: "onednn", "builtin",
            or "auto" for the faster on each class of shapes.
        threads: By default, the CPUs that the process may use.
        memory_limit: Bytes, or a text such as "512MiB", for each device.
        allocators: At most one `Allocator` for each device, in place of `memory_limit`.
        bounds: The largest shape of each dynamic input, or size of each named dimension. Memory is
            then reserved at once, and no run within the bounds can run out.
        state: For each output that feeds the next run, the input that it feeds. An asterisk stands
            for the same text in both names. Each run then takes a state from `create_state()`.
        ops: Custom operators.
        cache_dir: Where devices may keep compiled pipelines and tuning results.
        tune: Whether a GPU times several tilings of each product, in the first run of each shape,
            and keeps the fastest. That can take seconds, so give a `cache_dir` too.
        optimize: Whether the graph is rewritten for speed.
        external_data: The folder of the model's data files, or a reader; see `Model`.
    """

    inputs: list[Port]
    """The inputs that a run needs. `model.overridable_inputs` has the others."""
    outputs: list[Port]
    threads: int

    def __init__(
        self,
        model: _loading.Source | Model,
        device: str | Device = "cpu",
        *,
        device_map: _options.DeviceMap | None = None,
        fallback: bool = True,
        precision: str = "fp32",
        precision_map: Mapping[str, str] | None = None,
        cpu_kernels: str = "auto",
        threads: int | None = None,
        memory_limit: int | str | None = None,
        allocators: Allocator | Iterable[Allocator] | None = None,
        bounds: Shapes | None = None,
        state: Mapping[str, str] | None = None,
        ops: _options.Operators | None = None,
        cache_dir: _options.Path | None = None,
        tune: bool = False,
        optimize: bool = True,
        external_data: _loading.ExternalData | None = None,
    ) -> None:
        options = _native.options_create()
        allocators = _options.as_allocators(allocators)
        _options.set_devices(options, device, device_map, allocators)
        _options.set_precision(options, precision, precision_map)
        _options.set_cpu_kernels(options, cpu_kernels)
        _options.set_memory(options, memory_limit, allocators)
        _native.options_set_fallback(options, fallback)
        _native.options_set_threads(options, threads or 0)
        _native.options_set_optimize(options, optimize)
        _native.options_set_tuning(options, tune)
        if cache_dir is not None:
            _native.options_set_cache_folder(options, cache_dir)
        for output_name, input_name in (state or {}).items():
            _native.options_add_state(options, output_name, input_name)
        if ops is not None:
            ops._add_to(options)

        recipe = recipe_of(
            type(self),
            lasting(model),
            device=device,
            device_map=device_map,
            fallback=fallback,
            precision=precision,
            precision_map=precision_map,
            cpu_kernels=cpu_kernels,
            threads=threads,
            memory_limit=memory_limit,
            allocators=allocators or None,
            bounds=bounds,
            state=state,
            ops=None if ops is None else ops._snapshot(),
            cache_dir=lasting(cache_dir),
            tune=tune,
            optimize=optimize,
            external_data=lasting(external_data),
        )
        if not isinstance(model, Model):
            _loading.set_external_data(options, external_data)
            model = Model._of(
                _loading.load(model, options), Model._recipe_for(model, external_data)
            )
        elif external_data is not None:
            raise ArgumentError("a Model has read its external data already; pass it to Model()")
        if bounds is not None:
            _native.options_set_bounds(options, native_shapes(bounds, model.inputs))
        self._open(model, _create(model, options), recipe)

    def _open(self, model: Model, handle: _native.Session, recipe: Recipe) -> None:
        signature = Signature(model, handle)
        runner = _native.Runner(
            handle,
            signature.input_indexes,
            signature.output_names,
            signature.results,
            signature.to_value,
            from_value,
            signature.select,
        )
        self._loaded: _Loaded | None = _Loaded(model, handle, signature, runner, recipe)
        self.inputs = [port for port in model.inputs if port.name not in signature.state_names]
        self.outputs = [port_of(_native.session_get_output(handle, i)) for i in signature.results]
        self.threads = _native.session_get_info(handle).thread_count

    def _require_open(self) -> _Loaded:
        loaded = self._loaded
        if loaded is None:
            raise ArgumentError("the session is closed")
        return loaded

    def run(
        self,
        feeds: Mapping[str, Any],
        outputs: Iterable[str] | None = None,
        output_device: str | Device | None = None,
        *,
        state: State | None = None,
    ) -> dict[str, Any]:
        """Returns the outputs by name, in the model's order. Ctrl-C stops a long run.

        With `outputs`, only those are computed, and they come in the order asked for. With a GPU
        as `output_device`, they are tensors that stay there. A `state` is read, and advanced.
        """
        if output_device is None:
            runner = (self._loaded or self._require_open()).runner
            return runner.run(feeds, outputs, None if state is None else state_handle(state))
        with self.create_run(feeds, outputs, output_device, state=state) as run:
            return run.execute()

    async def run_async(
        self,
        feeds: Mapping[str, Any],
        outputs: Iterable[str] | None = None,
        output_device: str | Device | None = None,
        *,
        state: State | None = None,
    ) -> dict[str, Any]:
        """As `run`, without blocking the event loop. Cancelling the task cancels the run."""
        with self.create_run(feeds, outputs, output_device, state=state) as run:
            return await run.execute_async()

    def create_run(
        self,
        feeds: Mapping[str, Any] | None = None,
        outputs: Iterable[str] | None = None,
        output_device: str | Device | None = None,
        *,
        state: State | None = None,
    ) -> Run:
        """Returns a reusable run, with `feeds` bound and `outputs` selected."""
        loaded = self._require_open()
        run = Run(loaded.handle, loaded.signature)
        run.bind_inputs(feeds or {})
        run.select_outputs(outputs)
        run.set_output_device(output_device)
        run.bind_state(state)
        return run

    def create_state(self, batch: int = 1, capacity: int | None = None) -> State:
        """Returns a state whose caches are empty, and whose other values are zeros.

        A size that the model leaves open is `batch`. The caches get room for `capacity` positions
        at once, and move to a larger place when they outgrow it.
        """
        loaded = self._require_open()
        handle = _native.state_create(loaded.handle, batch, capacity or 0)
        return State(handle, loaded.signature.state_names)

    def profile(self, feeds: Mapping[str, Any], *, state: State | None = None) -> list[NodeProfile]:
        """Runs once with every node timed. A first run also pays for planning and packing."""
        with self.create_run(feeds, state=state) as run:
            return run.profile()

    @property
    def model(self) -> Model:
        return self._require_open().model

    def placement(self) -> list[Placement]:
        """Lists the nodes that are left after the rewrites, those of subgraphs too."""
        handle = self._require_open().handle
        count = _native.session_get_info(handle).node_count
        nodes = (_native.session_get_placement(handle, index) for index in range(count))
        return [Placement(n.node, n.op, n.device, n.kernel, n.reason) for n in nodes]

    @property
    def allocators(self) -> dict[str, Allocator]:
        """The allocator of each device in use."""
        handle = self._require_open().handle
        count = _native.session_get_info(handle).device_count
        used = (Device._of(_native.session_get_device(handle, index)) for index in range(count))
        return {
            device.name: Allocator._of(
                _native.session_get_allocator(handle, device._handle), device
            )
            for device in used
        }

    def memory(self) -> dict[str, MemoryStats]:
        """The statistics of each allocator. They cover all that shares it."""
        return {name: allocator.stats() for name, allocator in self.allocators.items()}

    def estimate(self, shapes: Shapes | None = None) -> MemoryEstimate:
        """Estimates a run without running it. `shapes` is as `bounds`, and settles every input."""
        handle = self._require_open().handle
        figures = _native.session_estimate(handle, native_shapes(shapes or {}, self.model.inputs))
        return MemoryEstimate(
            total=figures.total,
            graph=figures.graph,
            weights=figures.weights,
            activations=figures.activations,
            scratch=figures.scratch,
            mapped=figures.mapped,
            largest_live_set=figures.largest_live_set,
            complete=figures.complete,
        )

    def trim(self) -> None:
        """Gives back all that can be rebuilt, except what `bounds` reserved."""
        loaded = self._require_open()
        loaded.runner.drop_idle_run()
        _native.session_trim(loaded.handle)

    def close(self) -> None:
        """Frees the session, once the runs that use it are done. Outputs stay valid."""
        self._loaded = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> Recipe:
        return self._require_open().recipe

    def __repr__(self) -> str:
        loaded = self._loaded
        return f"<ferrule.Session of {loaded.model!r}>" if loaded else "<ferrule.Session, closed>"


def _create(model: Model, options: _native.Options) -> _native.Session:
    try:
        return _native.session_create(model._handle, options)
    except (ModelError, UnsupportedError) as error:
        # The check fails in turn when the error is not about any node.
        with contextlib.suppress(Error):
            error.problems = find_problems(model._handle, options)
        raise
