"""The JSON files of a pipeline, whose values are checked as they are read."""

import json
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ferrule._errors import FileError, ModelError, UnsupportedError

_USUAL_LEVELS = 4


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise ModelError(f"{path} is not UTF-8 text") from error
    if text.startswith("version https://git-lfs"):
        raise ModelError(f"{path} is a Git LFS pointer; fetch the file with `git lfs pull`")
    return text


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


@dataclass(frozen=True)
class Config:
    """A value that is absent or null gives the default."""

    path: Path
    values: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            values = json.loads(read_text(path))
        except json.JSONDecodeError as error:
            raise ModelError(f"{path} is not valid JSON: {error}") from error
        if not isinstance(values, dict):
            raise ModelError(f"{path} should hold a JSON object")
        return cls(path, values)

    @classmethod
    def read_if_present(cls, path: Path) -> Self:
        return cls.read(path) if path.exists() else cls(path, {})

    def __contains__(self, key: str) -> bool:
        return self.values.get(key) is not None

    def checked(self, key: str, default: Any, expected: str, fits: Callable[[Any], bool]) -> Any:
        if key not in self:
            return default
        if not fits(self.values[key]):
            raise self.error(key, f"expected {expected}")
        return self.values[key]

    def flag(self, key: str, default: bool = False) -> bool:
        return bool(self.checked(key, default, "true or false", lambda value: value in (0, 1)))

    def number(self, key: str, default: float) -> float:
        return float(self.checked(key, default, "a number", _is_number))

    def whole(self, key: str, default: int, least: int = 1) -> int:
        def fits(value: object) -> bool:
            return isinstance(value, int) and value >= least

        return int(self.checked(key, default, f"a whole number from {least}", fits))

    def numbers(self, key: str) -> list[float]:
        """A single number counts as a list of one."""
        values = self.values[key] if key in self else []
        values = values if isinstance(values, list) else [values]
        if not all(map(_is_number, values)):
            raise self.error(key, "expected numbers")
        return values

    def reduction(self) -> int:
        """How many times shorter the sides are at a model's coarsest level than at its finest."""
        levels = len(self.numbers("block_out_channels")) or _USUAL_LEVELS
        return 1 << (levels - 1)

    def choice(self, key: str, choices: Collection[Any], default: Any) -> Any:
        value = self.values[key] if key in self else default
        if value not in list(choices):
            raise UnsupportedError(
                f'{self.path}: "{key}" is {json.dumps(value)}, and Ferrule supports '
                + ", ".join(map(json.dumps, choices))
            )
        return value

    def error(self, key: str, problem: str) -> ModelError:
        value = json.dumps(self.values.get(key))
        return ModelError(f'{self.path}: "{key}" is {value:.80}; {problem}')
