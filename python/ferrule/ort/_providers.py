"""Execution providers, as Ferrule's devices."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ferrule import _native
from ferrule._device import Device
from ferrule._errors import ArgumentError, DeviceError
from ferrule.ort._errors import refusal

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]
ProviderOptions = Sequence[Mapping[str, Any]]

CPU = "CPUExecutionProvider"
_KINDS = {CPU: "cpu", "VulkanExecutionProvider": "vulkan", "OpenCLExecutionProvider": "opencl"}
_SESSION_KEYWORDS = {"cache_dir", "cpu_kernels", "memory_limit", "precision"}
_ARENA_OPTIONS = {"arena_extend_strategy", "enable_cpu_mem_arena", "use_arena"}


@dataclass(frozen=True)
class Provider:
    name: str
    options: Mapping[str, Any]
    device: Device

    def session_keywords(self) -> dict[str, Any]:
        return {name: self.options[name] for name in self.options.keys() & _SESSION_KEYWORDS}


def get_all_providers() -> list[str]:
    return list(_KINDS)


def get_available_providers() -> list[str]:
    """Those that are built in. The CPU comes first, so a GPU is used only when it is asked for."""
    kinds = _native.device_get_kinds().split()
    return [name for name, kind in _KINDS.items() if kind in kinds]


def choose_provider(providers: Providers | None, options: ProviderOptions | None) -> Provider:
    """The first that has a device, or else the CPU. Each one passed over gets a warning."""
    for name, given in _with_options(providers or (), options):
        try:
            return Provider(name, dict(given), _open(name, given))
        except DeviceError as error:
            warnings.warn(f"{name} is passed over: {error}", UserWarning, stacklevel=4)
    return Provider(CPU, {}, Device())


def _with_options(
    providers: Providers, options: ProviderOptions | None
) -> list[tuple[str, Mapping[str, Any]]]:
    if isinstance(providers, str):
        raise ArgumentError(f"providers: expected a list of names, got {providers!r}")
    pairs = [(each, {}) if isinstance(each, str) else each for each in providers]
    if not options:
        return pairs
    if len(options) != len(pairs):
        raise ArgumentError("provider_options needs one dict for each of providers")
    return [(name, {**own, **given}) for (name, own), given in zip(pairs, options, strict=True)]


def _open(name: str, options: Mapping[str, Any]) -> Device:
    if name not in _KINDS:
        raise DeviceError(f"the providers are {get_available_providers()}")
    if unknown := sorted(options.keys() - _SESSION_KEYWORDS - _ARENA_OPTIONS - {"device_id"}):
        known = sorted({*_SESSION_KEYWORDS, "device_id"})
        raise refusal(f'the provider option "{unknown[0]}"', f"the options are {known}")
    return open_device(_KINDS[name], int(options.get("device_id", 0)))


def open_device(device_type: str, device_id: int) -> Device:
    return Device() if device_type == "cpu" else Device(f"{device_type}:{device_id}")
