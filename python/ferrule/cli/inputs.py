"""The inputs of a run: those from files, and seeded ones for the rest."""

import argparse
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

import ferrule
from ferrule._dtypes import Array

Dimensions = tuple[int, ...]


def settle_shapes(
    ports: Sequence[ferrule.Port], given: Iterable[tuple[str, Dimensions]]
) -> dict[str, Dimensions]:
    """Returns a shape for each tensor input whose rank is known or given.

    `given` names inputs and dimensions. An input's shape also settles the named dimensions in it,
    for the other inputs. A dimension that is still open is 1.
    """
    by_name = {port.name: port for port in ports}
    named = {size for port in ports for size in port.shape or () if isinstance(size, str)}
    shapes: dict[str, Dimensions] = {}
    sizes: dict[Any, int] = {}
    for name, shape in given:
        if name in by_name:
            shapes[name] = shape
            pairs = zip(by_name[name].shape or (), shape, strict=False)
            sizes |= {key: size for key, size in pairs if key in named and key not in sizes}
        elif name in named and len(shape) == 1:
            sizes[name] = shape[0]
        else:
            raise ferrule.InputError(
                f'--shape: "{name}" is neither an input {list(by_name)} '
                f"nor, with one size, a dimension {sorted(named)}"
            )
    for port in ports:
        if port.name not in shapes and port.shape is not None:
            shapes[port.name] = tuple(
                size if isinstance(size, int) else sizes.get(size, 1) for size in port.shape
            )
    return shapes


def read_array(name: str, path: str) -> Array:
    try:
        with open(path, "rb") as file:
            array: Array = np.lib.format.read_array(file, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise ferrule.InputError(f'input "{name}": cannot read {path} as .npy: {error}') from error
    return array


def seeded_value(port: ferrule.Port, shapes: Mapping[str, Dimensions], seed: int) -> Array | None:
    """Floats are standard normal, and 8-bit integers uniform. Other integers and booleans are 1,
    which is valid as a token, a mask, a length and a size."""
    if port.optional and port.name not in shapes:
        return None
    if port.kind != "tensor" or port.dtype is None:
        raise ferrule.InputError(f'input "{port.name}": cannot seed a {port.type}; use the API')
    if port.name not in shapes:
        raise ferrule.InputError(
            f'input "{port.name}" has no known rank; give --shape {port.name}=SIZES, or a file'
        )
    shape = shapes[port.name]
    generator = np.random.default_rng([seed % 2**64, zlib.crc32(ascii(port.name).encode())])
    try:
        return _draw(generator, port.dtype, shape)
    except ValueError as error:
        raise ferrule.InputError(f'input "{port.name}": shape {list(shape)}: {error}') from error


def _draw(generator: np.random.Generator, dtype: np.dtype[Any], shape: Dimensions) -> Array:
    if dtype.kind == "O":
        return np.full(shape, "a", object)
    if dtype.name in {"int8", "uint8"}:
        return generator.integers(0, 256, shape, np.uint8).view(dtype)
    if "float" in dtype.name or dtype.kind == "c":
        return generator.standard_normal(shape, np.float32).astype(dtype)
    return np.ones(shape, dtype)


def gather_feeds(session: ferrule.Session, arguments: argparse.Namespace) -> dict[str, Any]:
    feeds: dict[str, Any] = {name: read_array(name, path) for name, path in arguments.inputs}
    known = [(port.name, feeds[port.name].shape) for port in session.inputs if port.name in feeds]
    shapes = settle_shapes(session.inputs, [*known, *arguments.shape])
    for port in session.inputs:
        if port.name not in feeds:
            feeds[port.name] = seeded_value(port, shapes, arguments.seed)
    return feeds


def first_run(
    session: ferrule.Session, feeds: Mapping[str, Any], arguments: argparse.Namespace
) -> dict[str, Any]:
    """Runs once. If sizes that nobody chose may be why that fails, the error says so."""
    chosen = {name for name, _ in [*arguments.inputs, *arguments.shape]}
    guessed = [
        f"{port.name}={','.join(map(str, feeds[port.name].shape))}"
        for port in session.inputs
        if port.name not in chosen
        and feeds[port.name] is not None
        and any(not isinstance(size, int) and size not in chosen for size in port.shape or ())
    ]
    try:
        return session.run(feeds, getattr(arguments, "only", None))
    except ferrule.InputError as error:
        if not guessed:
            raise
        raise ferrule.InputError(
            f"{error}. Open sizes were taken as 1 ({' '.join(guessed)}); set them with --shape"
        ) from error
