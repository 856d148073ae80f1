"""Turns keyword arguments into native options."""

import os
from collections.abc import Iterable, Mapping
from typing import Protocol

from ferrule import _native
from ferrule._allocator import Allocator, limit_in_bytes
from ferrule._constants import codes_by_name
from ferrule._device import Device, as_device, devices
from ferrule._errors import ArgumentError

Path = str | os.PathLike[str]
DeviceMap = Mapping[str, str | Device] | str

_PRECISIONS = codes_by_name("PRECISION_")
_CPU_KERNELS = codes_by_name("CPU_KERNELS_")


class Operators(Protocol):
    """Custom operators."""

    def _add_to(self, options: _native.Options) -> None: ...

    def _snapshot(self) -> object: ...


def as_allocators(given: Allocator | Iterable[Allocator] | None) -> list[Allocator]:
    allocators = [given] if isinstance(given, Allocator) else list(given or ())
    for allocator in allocators:
        if not isinstance(allocator, Allocator):
            raise TypeError(f"expected a ferrule.Allocator, got {allocator!r}")
    return allocators


def set_memory(
    options: _native.Options,
    memory_limit: int | str | None,
    allocators: Allocator | Iterable[Allocator] | None,
) -> None:
    for allocator in as_allocators(allocators):
        _native.options_add_allocator(options, allocator._handle)
    if memory_limit is not None:
        _native.options_set_memory_limit(options, limit_in_bytes(memory_limit))


def set_devices(
    options: _native.Options,
    device: str | Device,
    rules: DeviceMap | None,
    allocators: list[Allocator],
) -> None:
    if rules == "auto":
        for each in devices_to_fill(as_device(device), allocators):
            _native.options_add_device_to_fill(options, each._handle)
        return
    if isinstance(rules, str):
        raise ArgumentError(f'device_map: expected a dict or "auto", got {rules!r}')
    _native.options_set_device(options, as_device(device)._handle)
    for pattern, target in (rules or {}).items():
        _native.options_add_device_rule(options, pattern, as_device(target)._handle)


def devices_to_fill(first: Device, allocators: list[Allocator]) -> list[Device]:
    """The GPUs that the caller named, or else the real ones of one API, so none counts twice."""
    named = dict.fromkeys([first, *(allocator.device for allocator in allocators)])
    gpus = [device for device in named if device.name != "cpu"]
    if gpus:
        return gpus
    real = [device for device in devices()[1:] if not device.software]
    return [device for device in real if _kind(device) == _kind(real[0])]


def _kind(device: Device) -> str:
    return device.name.partition(":")[0]


def set_precision(options: _native.Options, default: str, rules: Mapping[str, str] | None) -> None:
    _native.options_set_precision(options, _precision_code(default))
    for pattern, precision in (rules or {}).items():
        _native.options_add_precision_rule(options, pattern, _precision_code(precision))


def set_cpu_kernels(options: _native.Options, name: str) -> None:
    if name not in _CPU_KERNELS:
        raise ArgumentError(f"cpu_kernels: expected one of {list(_CPU_KERNELS)}, got {name!r}")
    _native.options_set_cpu_kernels(options, _CPU_KERNELS[name])


def _precision_code(name: str) -> int:
    if name not in _PRECISIONS:
        raise ArgumentError(f"precision: expected one of {list(_PRECISIONS)}, got {name!r}")
    return _PRECISIONS[name]
