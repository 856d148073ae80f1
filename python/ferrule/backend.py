"""The ONNX backend interface, as `onnx.backend.test` and other ONNX tools expect it.

Importing this module needs the `onnx` package.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

import ferrule

__all__ = [
    "Backend",
    "Representation",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]


class Representation(base.BackendRep):
    """A prepared model."""

    def __init__(self, session: ferrule.Session) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a mapping, a list in the model's order, or the one input's array.

        The result can be indexed by position and by name.
        """
        outputs = self.session.run(self._feeds(inputs), **kwargs)
        return base.namedtupledict("Outputs", list(outputs))(*outputs.values())

    def _feeds(self, inputs: Any) -> Mapping[str, Any]:
        if isinstance(inputs, Mapping):
            return inputs
        values = inputs if isinstance(inputs, list | tuple) else [inputs]
        names = [info.name for info in self.session.inputs]
        if len(values) > len(names):
            raise ferrule.InputError(f"got {len(values)} inputs, but the model takes {names}")
        return dict(zip(names, values, strict=False))


class Backend(base.Backend):
    """Keyword arguments of `prepare` and `run_model` go to `ferrule.Session`."""

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except (ferrule.UnsupportedError, ferrule.ModelError, ferrule.DeviceError):
            return False
        return True

    @classmethod
    def prepare(cls, model: Any, device: str = "CPU", **kwargs: Any) -> Representation:
        """`model` is a ModelProto, or anything that `ferrule.Session` takes."""
        # The ONNX test runner passes its tolerances to every backend.
        options = {key: value for key, value in kwargs.items() if key not in {"rtol", "atol"}}
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        return Representation(ferrule.Session(source, device=device.lower(), **options))

    @classmethod
    def run_model(
        cls, model: Any, inputs: Any, device: str = "CPU", **kwargs: Any
    ) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node on a list of arrays, at `opset_version` or else the newest."""
        feeds = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        graph = helper.make_graph(
            [node],
            "node",
            [_describe(name, array) for name, array in feeds.items()],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        newest = 1 if node.domain else onnx.defs.onnx_opset_version()
        opset = helper.make_opsetid(node.domain, kwargs.pop("opset_version", newest))
        model = helper.make_model(graph, opset_imports=[opset])
        return cls.run_model(model, feeds, device, **kwargs)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        try:
            ferrule.Device(device.lower())
        except (ferrule.Error, ValueError):
            return False
        return True


def _describe(name: str, array: np.ndarray[Any, Any]) -> onnx.ValueInfoProto:
    element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element_type, array.shape)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
