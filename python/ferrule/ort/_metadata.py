"""A model and its ports, as ONNX Runtime describes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ferrule._dtypes import dtype_name
from ferrule._model import Model
from ferrule._ports import Port

_OTHER_NAMES = {"float32": "float", "float64": "double"}


@dataclass(frozen=True)
class NodeArg:
    """An input or an output."""

    name: str
    type: str
    """Such as "tensor(float)"."""
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def element_name(dtype: np.dtype[Any] | None) -> str:
    name = dtype_name(dtype)
    return _OTHER_NAMES.get(name, name.replace("_", ""))


def node_arg(port: Port, sizes: Mapping[str, int]) -> NodeArg:
    """`sizes` are those that the options give to named dimensions."""
    text = f"tensor({element_name(port.dtype)})"
    if port.kind in {"map", "map_sequence"}:
        text = f"map({element_name(port.key_dtype)},{text})"
    if port.kind in {"sequence", "map_sequence"}:
        text = f"seq({text})"
    shape = port.shape if port.kind == "tensor" and port.shape is not None else ()
    return NodeArg(
        port.name,
        f"optional({text})" if port.optional else text,
        [sizes.get(size, size) if isinstance(size, str) else size for size in shape],
    )


def model_metadata(model: Model) -> ModelMetadata:
    return ModelMetadata(
        producer_name=model.producer,
        graph_name=model.name,
        domain=model.domain,
        description=model.description,
        graph_description=model.graph_description,
        version=model.version,
        custom_metadata_map=dict(model.metadata),
    )
