"""A model's inputs and outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ferrule import _native
from ferrule._constants import names_by_code
from ferrule._dtypes import dtype_name, numpy_dtype
from ferrule._errors import InputError

Shape = tuple[int | str | None, ...]
Shapes = Mapping[str, Sequence[int] | int]
"""Input names with their shapes, or dimension names with their sizes, or some of each."""

_KINDS = names_by_code("VALUE_")


@dataclass(frozen=True)
class Port:
    """An input or an output."""

    name: str
    dtype: np.dtype[Any] | None
    """Of the elements, or of a map's values; None if it is not known."""
    shape: Shape | None
    """A dimension that varies is its name in the file, or None. None for an unknown rank."""
    kind: str
    """"tensor", "sequence", "map" or "map_sequence"."""
    key_dtype: np.dtype[Any] | None
    optional: bool
    """Whether it may be None."""

    @property
    def type(self) -> str:
        """The whole type as text, such as "float32[batch,3]"."""
        text = dtype_name(self.dtype)
        if self.kind == "tensor":
            sizes = ["..."] if self.shape is None else self.shape
            text += f"[{','.join('?' if size is None else str(size) for size in sizes)}]"
        if self.kind in {"map", "map_sequence"}:
            text = f"map from {dtype_name(self.key_dtype)} to {text}"
        if self.kind in {"sequence", "map_sequence"}:
            text = f"sequence of {text}"
        return f"optional {text}" if self.optional else text

    def __repr__(self) -> str:
        return f"<ferrule.Port {self.name!r}: {self.type}>"


def port_of(info: _native.PortInfo) -> Port:
    shape = None
    if info.shape is not None:
        pairs = zip(info.shape, info.dimension_names, strict=True)
        shape = tuple(size if size >= 0 else name for size, name in pairs)
    return Port(
        name=info.name,
        dtype=numpy_dtype(info.dtype) if info.dtype else None,
        shape=shape,
        kind=_KINDS[info.kind],
        key_dtype=numpy_dtype(info.key_dtype) if info.key_dtype else None,
        optional=info.optional,
    )


def resolve_shapes(shapes: Shapes, ports: Sequence[Port]) -> dict[str, tuple[int, ...]]:
    """Returns the shapes that are given, and those which the sizes of named dimensions settle."""
    sizes = {name: int(size) for name, size in shapes.items() if isinstance(size, int | np.integer)}
    resolved = {name: tuple(np.atleast_1d(shapes[name])) for name in shapes.keys() - sizes.keys()}
    known = {size for port in ports for size in port.shape or () if isinstance(size, str)}
    if unknown := sorted(sizes.keys() - known):
        raise InputError(
            f'no input has a dimension named "{unknown[0]}"; the names are {sorted(known)}, '
            "and an input's shape is a sequence"
        )
    for port in ports:
        shape = [sizes.get(size) if isinstance(size, str) else size for size in port.shape or ()]
        if port.shape is not None and None not in shape and tuple(shape) != port.shape:
            resolved.setdefault(port.name, tuple(shape))
    return resolved


def native_shapes(shapes: Shapes, ports: Sequence[Port]) -> _native.Shapes:
    handle = _native.shapes_create()
    for name, shape in resolve_shapes(shapes, ports).items():
        _native.shapes_set(handle, name, shape)
    return handle
