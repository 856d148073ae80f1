"""Stands in for `onnxruntime`.

>>> import ferrule.ort
>>> ferrule.ort.install()  # from here on, `import onnxruntime` gives this module
"""

import sys as _sys
import types as _types
import warnings as _warnings

import ferrule as _ferrule
from ferrule.ort import _errors
from ferrule.ort._binding import IOBinding
from ferrule.ort._metadata import ModelMetadata, NodeArg
from ferrule.ort._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from ferrule.ort._providers import get_all_providers, get_available_providers
from ferrule.ort._session import InferenceSession
from ferrule.ort._value import OrtValue

__version__ = "1.32.0"
"""The release of ONNX Runtime whose API this follows, since libraries check for one."""

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "capi",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "has_collective_ops",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]

_PRIVATE_MODULES = (
    "onnxruntime_pybind11_state",
    "onnxruntime_inference_collection",
    "_pybind_state",
)

capi = _types.ModuleType("onnxruntime.capi", "Where libraries import exceptions and classes from.")


def install() -> None:
    """Makes `import onnxruntime` give this module. Call it before importing what uses that."""
    this = _sys.modules[__name__]
    if _sys.modules.get("onnxruntime") not in (this, None):
        _warnings.warn(
            "onnxruntime was imported before ferrule.ort.install(), and the modules that have "
            "imported it go on using it",
            RuntimeWarning,
            stacklevel=2,
        )
    _sys.modules["onnxruntime"] = this
    _sys.modules["onnxruntime.capi"] = capi
    for name in _PRIVATE_MODULES:
        _sys.modules[f"onnxruntime.capi.{name}"] = getattr(capi, name)


def get_device() -> str:
    """The device that sessions use by default."""
    return "CPU"


def get_version_string() -> str:
    return __version__


def get_build_info() -> str:
    return f"Ferrule {_ferrule.__version__}, standing in for ONNX Runtime {__version__}"


def has_collective_ops() -> bool:
    return False


def set_seed(seed: int) -> None:
    raise _ferrule.UnsupportedError(
        'set_seed: Ferrule has no global seed; give each random node its "seed" attribute'
    )


def set_default_logger_severity(severity: int) -> None:
    """Does nothing, since Ferrule writes no log."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Does nothing, since Ferrule writes no log."""


def disable_telemetry_events() -> None:
    """Does nothing, since Ferrule has no telemetry."""


def enable_telemetry_events() -> None:
    """Does nothing, since Ferrule has no telemetry."""


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """Does nothing, since Ferrule needs none of those libraries."""


def _fill_capi() -> None:
    public = {name: globals()[name] for name in __all__}
    for name in _PRIVATE_MODULES:
        module = _types.ModuleType(f"{capi.__name__}.{name}")
        vars(module).update(public, **_errors.BY_NAME)
        setattr(capi, name, module)
    for value in public.values():
        if isinstance(value, type):
            value.__module__ = __name__


_fill_capi()
