"""Turns keyword arguments into native options."""

import os
from collections.abc import Iterable, Mapping
from typing import Protocol

from ferrule import _native
from ferrule._allocator import Allocator, limit_in_bytes
from ferrule._constants import codes_by_name
from ferrule._device import Device, as_device
from ferrule._errors import ArgumentError

Path = str | os.PathLike[str]
DeviceMap = Mapping[str, str | Device] | str

_PRECISIONS = codes_by_name("PRECISION_")


class Operators(Protocol):
    """Custom operators."""

    def _add_to(self, options: _native.Options) -> None: ...


def set_memory(
    options: _native.Options,
    memory_limit: int | str | None,
    allocators: Allocator | Iterable[Allocator] | None,
) -> None:
    for allocator in [allocators] if isinstance(allocators, Allocator) else allocators or ():
        if not isinstance(allocator, Allocator):
            raise TypeError(f"expected a ferrule.Allocator, got {allocator!r}")
        _native.options_add_allocator(options, allocator._handle)
    if memory_limit is not None:
        _native.options_set_memory_limit(options, limit_in_bytes(memory_limit))


def set_devices(options: _native.Options, device: str | Device, rules: DeviceMap | None) -> None:
    if isinstance(rules, str):
        if rules != "auto":
            raise ArgumentError(f'device_map: expected a dict or "auto", got {rules!r}')
        device, rules = "auto", None
    _native.options_set_device(options, as_device(device)._handle)
    for pattern, target in (rules or {}).items():
        _native.options_add_device_rule(options, pattern, as_device(target)._handle)


def set_precision(options: _native.Options, default: str, rules: Mapping[str, str] | None) -> None:
    _native.options_set_precision(options, _precision_code(default))
    for pattern, precision in (rules or {}).items():
        _native.options_add_precision_rule(options, pattern, _precision_code(precision))


def _precision_code(name: str) -> int:
    if name not in _PRECISIONS:
        raise ArgumentError(f"precision: expected one of {list(_PRECISIONS)}, got {name!r}")
    return _PRECISIONS[name]
