"""Runs ONNX models, and leaves the application in charge of where, and with how much memory.

>>> session = ferrule.Session("model.onnx")
>>> outputs = session.run({"x": array})
"""

import importlib as _importlib
import typing as _typing

from ferrule import _native
from ferrule._allocator import Allocator, MemoryStats, MemoryUsage
from ferrule._device import Device, devices
from ferrule._errors import (
    ArgumentError,
    CancelledError,
    DeviceError,
    Error,
    FileError,
    InputError,
    ModelError,
    OperatorError,
    OutOfMemoryError,
    Problem,
    TimeoutError,
    UnsupportedError,
)
from ferrule._model import Model
from ferrule._optimize import Optimization, StoredWeight, optimize
from ferrule._optimize_folder import optimize_folder
from ferrule._picture import picture_to_tensor, tensor_to_picture
from ferrule._ports import Port
from ferrule._registry import OpRegistry
from ferrule._run import NodeProfile, Run
from ferrule._session import MemoryEstimate, Placement, Session
from ferrule._shape_rule import TensorSpec
from ferrule._state import State
from ferrule._tensor import Tensor
from ferrule._trace import write_trace

__version__ = _native.get_version()

__all__ = [
    "Allocator",
    "ArgumentError",
    "CancelledError",
    "Device",
    "DeviceError",
    "Error",
    "FileError",
    "InputError",
    "MemoryEstimate",
    "MemoryStats",
    "MemoryUsage",
    "Model",
    "ModelError",
    "NodeProfile",
    "OpRegistry",
    "OperatorError",
    "Optimization",
    "OutOfMemoryError",
    "Placement",
    "Port",
    "Problem",
    "Run",
    "Session",
    "State",
    "StoredWeight",
    "Tensor",
    "TensorSpec",
    "TimeoutError",
    "UnsupportedError",
    "devices",
    "optimize",
    "optimize_folder",
    "picture_to_tensor",
    "tensor_to_picture",
    "write_trace",
]

# Tracebacks and pickles then name `ferrule.InputError`, and not the private module behind it.
for _name in __all__:
    globals()[_name].__module__ = __name__

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports submodules on first use. `backend` needs the `onnx` package."""
        if name in {"backend", "imagine", "opencl", "ort", "vulkan"}:
            return _importlib.import_module(f"ferrule.{name}")
        raise AttributeError(f"module 'ferrule' has no attribute {name!r}")
