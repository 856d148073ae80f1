"""States."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from ferrule import _native
from ferrule._arrays import array_of_tensor
from ferrule._errors import ArgumentError
from ferrule._tensor import tensor_handle


class State(Mapping[str, np.ndarray[Any, Any]]):
    """What one stream carries from run to run. `Session.create_state()` makes one.

    It maps the names of inputs to copies of the values that they will get, and a value can be
    assigned. It serves one run at a time, and a run that fails leaves it as it was.
    """

    __hash__ = object.__hash__

    def __init__(self, handle: _native.State, names: tuple[str, ...]) -> None:
        self._open_handle: _native.State | None = handle
        self._names = names

    @property
    def _handle(self) -> _native.State:
        handle = self._open_handle
        if handle is None:
            raise ArgumentError("the state is closed")
        return handle

    @property
    def length(self) -> int:
        """The positions in its caches, such as the tokens so far; 0 if nothing in it grows."""
        return _native.state_get_length(self._handle)

    def reset(self) -> None:
        """Makes it as it was when created. It keeps its memory."""
        _native.state_reset(self._handle)

    def truncate(self, length: int) -> None:
        """Keeps the first `length` positions of its caches."""
        _native.state_truncate(self._handle, length)

    def copy(self) -> "State":
        """Returns a state with the same values, which then goes its own way."""
        return State(_native.state_copy(self._handle), self._names)

    __copy__ = copy

    def close(self) -> None:
        """Frees its memory, once no run has it bound."""
        self._open_handle = None

    def __getitem__(self, name: str) -> np.ndarray[Any, Any]:
        if name not in self._names:
            raise KeyError(name)
        return array_of_tensor(_native.state_get_value(self._handle, name))

    def __setitem__(self, name: str, value: Any) -> None:
        _native.state_set_value(self._handle, name, tensor_handle(value))

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __eq__(self, other: object) -> bool:
        return self is other

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<ferrule.State of {len(self)} values>"


def state_handle(state: State | None) -> _native.State | None:
    if state is not None and not isinstance(state, State):
        raise TypeError(f"expected a State from Session.create_state(), got {type(state).__name__}")
    return None if state is None else state._handle
