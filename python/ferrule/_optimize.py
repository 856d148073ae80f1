"""Optimising and shrinking one model."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ferrule import _loading, _native, _options
from ferrule._constants import codes_by_name, names_by_code
from ferrule._errors import ArgumentError
from ferrule._model import Model
from ferrule._values import to_value

Progress = Callable[[str, int, int], object]

_FORMAT_CODES = codes_by_name("WEIGHTS_")
_FORMAT_NAMES = names_by_code("WEIGHTS_")
_USUAL_BLOCKS = {None: 0, "int8": 0, "int4": 32}


@dataclass(frozen=True)
class StoredWeight:
    """How one weight was stored."""

    layer: str
    format: str
    """"int4", "int8", "fp16" or "unchanged"."""
    raised: bool
    """Whether it was kept more precise for the sake of `max_error`."""


@dataclass(frozen=True)
class Optimization:
    """What `optimize` wrote. Sizes are in bytes."""

    path: str
    data_path: str | None
    """The file with the weights, unless they are in the model's own."""
    opset: int | None
    source_size: int
    size: int
    source_nodes: int
    nodes: int
    source_memory: int | None
    memory: int | None
    """What a run on the comparison's inputs needs on the CPU, if that is known."""
    error: float | None
    """The norm of an output's difference over the norm of that output, where it is worst."""
    largest_difference: float | None
    cosine: float | None
    not_compared: str | None
    """Why those three are None."""
    weights: tuple[StoredWeight, ...] = field(repr=False)


def optimize(
    model: _loading.Source | Model,
    path: _options.Path,
    *,
    shapes: Mapping[str, Sequence[int] | int] | None = None,
    fp16: bool = False,
    weights: str | None = None,
    block_size: int | None = None,
    max_error: float | None = None,
    inputs: Mapping[str, Any] | None = None,
    seed: int = 0,
    compare: bool = True,
    external_data: bool = False,
    threads: int | None = None,
    ops: _options.Operators | None = None,
    progress: Progress | None = None,
) -> Optimization:
    """Writes a folded, cleaned and fused model, and compares it with its source.

    A failure leaves all files as they were.

    Args:
        model: Anything that `Session` takes.
        path: An ONNX file, or for an ncnn model also a .param. It may be the source's.
        shapes: Shapes of inputs, or sizes of named dimensions, to fix.
        fp16: Whether float32 weights are stored as halves, unless they become integers.
        weights: "int8" or "int4".
        block_size: How many weights share a scale: a multiple of 16, or 0 for those of a channel.
            By default 0 for int8, and 32 for int4.
        max_error: The most sensitive weights are kept more precise until `error` is within this.
        inputs: For the comparison. The others are made from `seed`.
        compare: Whether both models are run.
        external_data: Whether weights go in a second file, as they always do beyond 2 GiB.
        threads: By default, the CPUs that the process may use.
        ops: Custom operators, without which a model that has some cannot be compared.
        progress: Called with a stage's name, its steps so far and its total. It may raise to stop.
    """
    if weights not in _USUAL_BLOCKS:
        raise ArgumentError(f'weights: expected "int8", "int4" or None, got {weights!r}')
    if block_size is not None and block_size < 0:
        raise ArgumentError(f"block_size: expected 0 or a multiple of 16, got {block_size}")
    model = model if isinstance(model, Model) else Model(model)
    optimizer = _create(model, threads, ops)
    for name, shape in (shapes or {}).items():
        _native.optimizer_fix_shape(optimizer, name, [shape] if isinstance(shape, int) else shape)
    ports = [*model.inputs, *model.overridable_inputs]
    for name, value in (inputs or {}).items():
        index = _native.model_find_input(model._handle, name)
        _native.optimizer_set_input(optimizer, index, to_value(ports[index], value))
    block = _USUAL_BLOCKS[weights] if block_size is None else block_size
    _native.optimizer_set_weights(optimizer, _FORMAT_CODES[weights or "unchanged"], block)
    _native.optimizer_set_fp16(optimizer, fp16)
    _native.optimizer_set_max_error(optimizer, math.inf if max_error is None else max_error)
    _native.optimizer_set_comparison(optimizer, compare, seed % 2**64)
    _native.optimizer_set_external_data(optimizer, external_data)
    return _write(optimizer, path, progress)


def data_files(model: Model) -> list[str]:
    """The real paths of the files that a model has its weights in, besides its own."""
    count = _native.model_get_info(model._handle).data_file_count
    return [_native.model_get_data_file(model._handle, index) for index in range(count)]


def _create(model: Model, threads: int | None, ops: _options.Operators | None) -> _native.Optimizer:
    options = _native.options_create()
    _native.options_set_threads(options, threads or 0)
    if ops is not None:
        ops._add_to(options)
    return _native.optimizer_create(model._handle, options)


def _write(
    optimizer: _native.Optimizer, path: _options.Path, progress: Progress | None
) -> Optimization:
    # Python handles Ctrl-C only while it runs, so there always is a callback.
    report = progress or (lambda stage, done, total: None)
    _native.optimizer_set_progress(optimizer, report)
    info = _native.optimizer_write(optimizer, path)
    stored = [_native.optimizer_get_weight(optimizer, index) for index in range(info.weight_count)]
    compared = not info.not_compared
    return Optimization(
        path=os.fspath(path),
        data_path=info.data_path or None,
        opset=info.opset or None,
        source_size=info.source_size,
        size=info.size,
        source_nodes=info.source_node_count,
        nodes=info.node_count,
        source_memory=info.source_memory or None,
        memory=info.memory or None,
        error=info.error if compared else None,
        largest_difference=info.largest_difference if compared else None,
        cosine=info.cosine if compared else None,
        not_compared=info.not_compared or None,
        weights=tuple(
            StoredWeight(each.layer, _FORMAT_NAMES[each.format], each.raised) for each in stored
        ),
    )
