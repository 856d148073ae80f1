"""Loads a native model from each kind of source."""

import os
from collections.abc import Callable

from ferrule import _native
from ferrule._errors import FileError, ModelError
from ferrule._hub import SCHEME, HubFile
from ferrule._options import Path

Bytes = bytes | bytearray | memoryview
Source = Path | Bytes | tuple[Bytes | str, Bytes]
Reader = Callable[[str, int, int], Bytes]
ExternalData = Path | Reader


def set_external_data(options: _native.Options, external_data: ExternalData | None) -> None:
    if callable(external_data):
        _native.options_set_data_reader(options, external_data)
    elif external_data is not None:
        _native.options_set_data_folder(options, external_data)


def load(source: Source, options: _native.Options) -> _native.Model:
    if isinstance(source, tuple):
        param, weights = source
        text = param.encode() if isinstance(param, str) else param
        return _native.model_load_ncnn(text, weights, options)
    if isinstance(source, bytes):
        return _native.model_wrap_bytes(source, options)
    if isinstance(source, bytearray | memoryview):
        return _native.model_load_bytes(source, options)
    if isinstance(source, str) and source.startswith(SCHEME):
        return _load_from_hub(HubFile.parse(source), options)
    if isinstance(source, str | os.PathLike):
        return _native.model_load_file(source, options)
    hint = "; pass its SerializeToString()" if hasattr(source, "SerializeToString") else ""
    raise TypeError(f"a model is a path, bytes or an hf:// address, got {type(source)}{hint}")


def _load_from_hub(file: HubFile, options: _native.Options) -> _native.Model:
    path = file.download()
    try:
        return _native.model_load_file(path, options)
    except ModelError:
        pass
    # Only reading the model tells which data files it names. Once a reader has fetched them, they
    # lie beside it in the cache, and can be mapped.
    fetching = _native.options_create()
    _native.options_set_data_reader(fetching, _hub_reader(file))
    _native.model_load_file(path, fetching)
    return _native.model_load_file(path, options)


def _hub_reader(file: HubFile) -> Reader:
    paths: dict[str, Path] = {}

    def read(location: str, offset: int, size: int) -> bytes:
        if location not in paths:
            paths[location] = file.beside(location).download()
        with open(paths[location], "rb") as data:
            if offset + size > os.fstat(data.fileno()).st_size:
                raise FileError(f"{file.beside(location)} is shorter than the model says")
            data.seek(offset)
            return data.read(size)

    return read
