"""Inputs and outputs that stay bound from run to run."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ferrule._device import Device
from ferrule._dtypes import Array
from ferrule._errors import ArgumentError, InputError
from ferrule._run import Run
from ferrule._tensor import Tensor
from ferrule.ort._providers import open_device
from ferrule.ort._value import ElementType, OrtValue, as_dtype, content_of


class IOBinding:
    """`InferenceSession.io_binding()` makes one. Outputs come in the order of their binding."""

    def __init__(self, session: Any) -> None:
        self._run: Run = session._session.create_run()
        self._inputs: dict[str, Any] = {}
        # Where each output goes: into a value, or anew onto a device.
        self._destinations: dict[str, OrtValue | Device] = {}
        self._outputs: dict[str, OrtValue] = {}
        self._is_prepared = False

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._run.bind_input(name, arr_on_cpu)
        self._inputs[name] = arr_on_cpu
        self._is_prepared = False

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, content_of(ortvalue))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self.bind_cpu_input(name, _array_at(device_type, element_type, shape, buffer_ptr))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        if buffer_ptr is None:
            self._bind_output(name, open_device(device_type, device_id))
        elif element_type is None or shape is None:
            raise ArgumentError("an output with a buffer_ptr needs its element_type and shape")
        else:
            array = _array_at(device_type, element_type, shape, buffer_ptr)
            self._bind_output(name, OrtValue(array))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_output(name, ortvalue)

    def _bind_output(self, name: str, destination: OrtValue | Device) -> None:
        self._run.select_outputs([name])  # A wrong name fails here, and not at the run.
        self._destinations[name] = destination
        self._is_prepared = False

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()
        self._bind_anew()

    def clear_binding_outputs(self) -> None:
        self._destinations.clear()
        self._outputs.clear()
        self._bind_anew()

    def _bind_anew(self) -> None:
        self._run.reset()
        self._run.bind_inputs(self._inputs)
        self._is_prepared = False

    def get_outputs(self) -> list[OrtValue]:
        return list(self._outputs.values())

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [
            np.array(value.numpy()) if value.is_tensor() else content_of(value)
            for value in self._outputs.values()
        ]

    def synchronize_inputs(self) -> None:
        """Does nothing, since every copy has ended when its call returns."""

    def synchronize_outputs(self) -> None:
        """Does nothing, since a run has ended when its call returns."""

    def _prepare(self) -> Run:
        if self._is_prepared:
            return self._run
        if not self._destinations:
            raise InputError("no output is bound")
        for name, destination in self._destinations.items():
            self._run.bind_output(name, self._tensor_to_write(destination))
        devices = {each for each in self._destinations.values() if isinstance(each, Device)}
        gpus = [device for device in devices if device.name != "cpu"]
        self._run.set_output_device(gpus[0] if gpus else None)
        self._run.select_outputs(self._destinations)
        self._is_prepared = True
        return self._run

    def _tensor_to_write(self, destination: OrtValue | Device) -> Tensor | None:
        """Ferrule never writes over an input, so such an output is copied there after the run."""
        if isinstance(destination, Device):
            return None
        tensor = destination._tensor
        return None if any(_overlap(tensor, each) for each in self._inputs.values()) else tensor

    def _keep(self, results: dict[str, Any]) -> None:
        self._outputs = {
            name: _arrived(results[name], destination)
            for name, destination in self._destinations.items()
        }


def _overlap(tensor: Tensor, other: Any) -> bool:
    on_host = tensor.device == "cpu" == str(getattr(other, "device", "cpu"))
    return np.may_share_memory(tensor, other) if on_host else tensor is other


def _arrived(result: Any, destination: OrtValue | Device) -> OrtValue:
    if isinstance(destination, OrtValue):
        if result is not content_of(destination):
            destination.update_inplace(result)
        return destination
    return OrtValue(result.to(destination) if isinstance(result, Tensor) else result)


def _array_at(
    device_type: str, element_type: ElementType, shape: Sequence[int], address: int
) -> Array:
    if device_type != "cpu":
        raise ArgumentError(f"memory on {device_type} has no address; bind an OrtValue")
    dtype = as_dtype(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size == 0:
        return np.empty(shape, dtype)
    if size < 0 or not address:
        raise InputError(f"the shape {list(shape)} at address {address} is no buffer")
    memory = (ctypes.c_char * size).from_address(address)
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)
