"""Reusable runs."""

import contextlib
import math
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ferrule import _native
from ferrule._arrays import share_array
from ferrule._device import Device, as_device
from ferrule._errors import ArgumentError, Error, InputError, TimeoutError
from ferrule._signature import Signature
from ferrule._state import State, state_handle
from ferrule._tensor import Tensor, tensor_handle
from ferrule._values import from_value

# How long a wait blocks before Python gets to handle signals.
_WAIT_SLICE_SECONDS = 0.05


@dataclass(frozen=True)
class NodeProfile:
    """What one node did in one run."""

    node: str
    op: str
    device: str
    kernel: str
    calls: int
    start: float
    """When it first ran, in seconds since the run began."""
    seconds: float
    """Without the nodes of its subgraphs."""
    operations: float
    bytes: float
    """The size of its inputs and outputs."""


class Run:
    """Bindings that stay from one execution to the next. `Session.create_run()` makes one.

    Bound arrays are not copied: each execution reads what they hold then. Any thread may cancel.
    """

    _handles: tuple[_native.Session, _native.Run] | None = None

    def __init__(self, session: _native.Session, signature: Signature) -> None:
        self._handles = (session, _native.run_create(session))
        self._signature = signature
        self._selection = signature.results
        self._destinations: dict[int, Any] = {}
        # A native run is for one thread at a time.
        self._lock = threading.RLock()

    def _open_handles(self) -> tuple[_native.Session, _native.Run]:
        handles = self._handles
        if handles is None:
            raise ArgumentError("the run is closed")
        return handles

    @property
    def _handle(self) -> _native.Run:
        return self._open_handles()[1]

    def bind_input(self, name: str, value: Any) -> None:
        """Binds anything that `Session.run` takes."""
        index = self._signature.input_index(name)
        with self._lock:
            _native.run_bind_input_value(
                self._handle, index, self._signature.to_value(index, value)
            )

    def bind_inputs(self, feeds: Mapping[str, Any]) -> None:
        for name, value in feeds.items():
            self.bind_input(name, value)

    def bind_output(self, name: str, destination: Any) -> None:
        """Has an output written into an array or tensor of its shape. None makes it fresh again."""
        index = self._signature.output_index(name)
        tensor = None if destination is None else _shared_tensor(name, destination)
        with self._lock:
            _native.run_bind_output(self._handle, index, tensor)
            self._destinations[index] = destination

    def bind_state(self, state: State | None) -> None:
        """Has each execution read and advance this state."""
        with self._lock:
            _native.run_bind_state(self._handle, state_handle(state))

    def select_outputs(self, names: Iterable[str] | None) -> None:
        """Has only these outputs computed. None selects them all."""
        everything = range(len(self._signature.output_names))
        selection = self._signature.results if names is None else self._signature.select(names)
        selected = set(selection)
        with self._lock:
            for index in everything:
                _native.run_select_output(self._handle, index, index in selected)
            self._selection = selection

    def set_output_device(self, device: str | Device | None) -> None:
        """Has the outputs that are not bound left on one of the session's GPUs. None is the CPU."""
        handle = None if device is None else as_device(device)._handle
        with self._lock:
            _native.run_set_output_device(self._handle, handle)

    def reset(self) -> None:
        """Drops all bindings, and selects all outputs."""
        with self._lock:
            _native.run_reset(self._handle)
            self._destinations.clear()
            self.select_outputs(None)

    def execute(self) -> dict[str, Any]:
        """Runs on this thread. A bound output is returned as the object that was bound."""
        with self._lock:
            _native.run_execute_interruptibly(self._handle)
            return self._results()

    def submit(self) -> None:
        """Starts the run on another thread. Leave the bound arrays alone until it has ended."""
        with self._lock:
            _native.run_submit(self._handle)

    def poll(self) -> bool:
        """Tells whether the submitted run has ended, so that `wait` would not block."""
        return _native.run_poll(self._handle)

    def wait(self, timeout: float | None = None) -> dict[str, Any]:
        """Returns the outputs of the submitted run, or raises its error.

        After `timeout` seconds it raises `TimeoutError`, and the run goes on.
        """
        handle = self._handle
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while deadline - time.monotonic() > _WAIT_SLICE_SECONDS and not self.poll():
            with contextlib.suppress(TimeoutError):
                _native.run_wait(handle, int(_WAIT_SLICE_SECONDS * 1e9))
        remaining = min(max(deadline - time.monotonic(), 0), _WAIT_SLICE_SECONDS)
        _native.run_wait(handle, int(remaining * 1e9))
        with self._lock:
            return self._results()

    def cancel(self) -> None:
        """Makes the run in flight, if there is one, end with `CancelledError`."""
        if handles := self._handles:
            _native.run_cancel(handles[1])

    async def execute_async(self) -> dict[str, Any]:
        """Runs without blocking the event loop. Cancelling the task cancels the run."""
        import asyncio  # Slow to import, and whoever awaits this has it already.

        loop = asyncio.get_running_loop()
        ended = asyncio.Event()

        def notify() -> None:
            # The loop may have been closed while the run was in flight.
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(ended.set)

        with self._lock:
            _native.run_submit_with_callback(self._handle, notify)
        try:
            await ended.wait()
        except asyncio.CancelledError:
            self.cancel()
            # The caller may reuse the bound arrays as soon as the task has ended.
            await ended.wait()
            raise
        return self.wait()

    def profile(self) -> list[NodeProfile]:
        """Executes once with every node timed, and lists the nodes that ran."""
        with self._lock:
            _, run = self._open_handles()
            _native.run_set_profiling(run, True)
            try:
                _native.run_execute_interruptibly(run)
                count = _native.run_get_profile_count(run)
                nodes = [_node_profile(run, index) for index in range(count)]
            finally:
                _native.run_set_profiling(run, False)
        return [node for node in nodes if node.calls]

    def close(self) -> None:
        """Cancels the run if it is in flight, and lets go of its bindings and its session."""
        self.cancel()
        with self._lock:
            # Nothing writes to the bound arrays once this returns.
            with contextlib.suppress(Error):
                _native.run_wait(self._handle, -1)
            self._handles = None
            self._destinations.clear()

    def _results(self) -> dict[str, Any]:
        names = self._signature.output_names
        return {names[index]: self._result(index) for index in self._selection}

    def _result(self, index: int) -> Any:
        destination = self._destinations.get(index)
        if destination is not None:
            return destination
        return from_value(_native.run_get_output_value(self._handle, index))

    def __del__(self) -> None:
        self.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _shared_tensor(name: str, destination: Any) -> _native.Tensor:
    """Returns a tensor over the memory of `destination`. A copy would never be seen."""
    tensor = None
    if isinstance(destination, np.ndarray):
        tensor = share_array(destination)
    elif isinstance(destination, Tensor) or hasattr(destination, "__dlpack__"):
        tensor = tensor_handle(destination)
    if tensor is None:
        raise InputError(
            f'output "{name}": cannot write into this {type(destination).__name__}; bind a Tensor, '
            "or an array of whole-byte numbers in the machine's byte order"
        )
    return tensor


def _node_profile(run: _native.Run, index: int) -> NodeProfile:
    figures = _native.run_get_profile(run, index)
    return NodeProfile(
        node=figures.node,
        op=figures.op,
        device=figures.device,
        kernel=figures.kernel,
        calls=figures.calls,
        start=figures.start / 1e9,
        seconds=figures.nanoseconds / 1e9,
        operations=figures.operations,
        bytes=figures.bytes,
    )
