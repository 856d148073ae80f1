"""Optimising all the models of a folder, such as a diffusers pipeline."""

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ferrule import _options
from ferrule._errors import ArgumentError, Error, FileError, InputError, ModelError
from ferrule._model import Model
from ferrule._optimize import Optimization, Progress, data_files, optimize


def optimize_folder(
    source: _options.Path,
    folder: _options.Path,
    *,
    shapes: Mapping[str, Sequence[int] | int] | None = None,
    inputs: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> dict[str, Optimization]:
    """Copies a folder with each ONNX model in it optimised, and returns their results by path.

    `folder` must be new, empty or `source` itself, and appears only once it is complete. Shapes and
    inputs go to the models that have their names. The other settings are those of `optimize`.
    """
    try:
        return _Job(
            Path(source), Path(folder), shapes or {}, inputs or {}, progress, settings
        ).run()
    except Error:
        raise
    except OSError as error:
        raise FileError(f"cannot optimise {source} into {folder}: {error}") from error


def _files_in(folder: Path) -> list[Path]:
    """Relative to it. Links are followed, as in a hub cache, and hidden folders left out."""

    def fail(error: OSError) -> None:
        raise error

    found = []
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name).relative_to(folder) for name in names]
    return sorted(found)


def _names_in(model: Model) -> set[str]:
    sizes = [size for port in model.inputs for size in port.shape or ()]
    ports = [*model.inputs, *model.overridable_inputs]
    return {port.name for port in ports} | {size for size in sizes if isinstance(size, str)}


class _Job:
    def __init__(
        self,
        source: Path,
        folder: Path,
        shapes: Mapping[str, Sequence[int] | int],
        inputs: Mapping[str, Any],
        progress: Progress | None,
        settings: Mapping[str, Any],
    ) -> None:
        self._source, self._folder = source, folder
        self._shapes, self._inputs = shapes, inputs
        self._progress, self._settings = progress, settings
        self._files = _files_in(source)
        self._models = {
            file: Model(source / file) for file in self._files if file.suffix == ".onnx"
        }
        self._in_place = folder.exists() and folder.samefile(source)

    def run(self) -> dict[str, Optimization]:
        self._check()
        target = self._folder.resolve()
        with tempfile.TemporaryDirectory(prefix=".ferrule-", dir=target.parent) as scratch:
            draft = Path(scratch, "new")
            self._copy_the_rest(draft)
            results = {file.as_posix(): self._optimize(file, draft) for file in self._models}
            if self._in_place:
                self._exchange(draft, target)
            else:
                draft.rename(target)
        return results

    def _check(self) -> None:
        if not self._models:
            raise ModelError(
                f"{self._source} holds no .onnx file. Export PyTorch weights first, with "
                f"`optimum-cli export onnx --model {self._source} EXPORTED`"
            )
        folder = self._folder
        if folder.exists() and not self._in_place and (folder.is_file() or any(folder.iterdir())):
            raise ArgumentError(f"{folder} is in use; name a new or an empty folder")
        known = set().union(*map(_names_in, self._models.values()))
        for name in [*self._shapes, *self._inputs]:
            if name not in known:
                raise InputError(f'no model has the input or dimension "{name}": {sorted(known)}')

    def _copy_the_rest(self, draft: Path) -> None:
        weights = {Path(path) for model in self._models.values() for path in data_files(model)}
        for file in self._files:
            (draft / file).parent.mkdir(parents=True, exist_ok=True)
            if file not in self._models and (self._source / file).resolve() not in weights:
                shutil.copyfile(self._source / file, draft / file)

    def _optimize(self, file: Path, draft: Path) -> Optimization:
        def report(stage: str, done: int, total: int) -> None:
            if self._progress is not None:
                self._progress(f"{file.as_posix()}: {stage}", done, total)

        model = self._models[file]
        names = _names_in(model)
        try:
            result = optimize(
                model,
                draft / file,
                shapes={name: shape for name, shape in self._shapes.items() if name in names},
                inputs={name: value for name, value in self._inputs.items() if name in names},
                progress=report,
                **self._settings,
            )
        except Error as error:
            error.args = (f"{file}: {error}", *error.args[1:])
            raise
        path = self._folder / file
        data_path = result.data_path and str(path.with_name(Path(result.data_path).name))
        return replace(result, path=str(path), data_path=data_path)

    @staticmethod
    def _exchange(draft: Path, target: Path) -> None:
        """The old folder ends up beside the draft, and goes with it. Its hidden folders stay."""
        old = draft.with_name("old")
        try:
            target.rename(old)
            draft.rename(target)
        except BaseException:
            if not target.exists():
                old.rename(target)
            raise
        for hidden in [path for path in old.rglob(".*") if path.is_dir()]:
            kept = target / hidden.relative_to(old)
            if hidden.exists() and not kept.exists():
                kept.parent.mkdir(parents=True, exist_ok=True)
                hidden.rename(kept)
