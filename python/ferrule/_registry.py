"""Custom operators."""

import os
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from ferrule import _native
from ferrule._callback import Callback
from ferrule._errors import FileError
from ferrule._recipe import lasting
from ferrule._shape_rule import ShapeRule, like_first_input

Compute = TypeVar("Compute", bound=Callable[..., Any])
Call = tuple[str, tuple[Any, ...], dict[str, Any]]
"""A method of `OpRegistry`, with its arguments and keywords."""


class Serializable(Protocol):
    def SerializeToString(self) -> bytes: ...


class OpRegistry:
    """Operators that are not built in, or that replace built-in ones, for `Session(ops=...)`.

    A session keeps the operators that were registered when it was created. Of two with one domain
    and name, the later one counts. It pickles if its callbacks do.
    """

    def __init__(self) -> None:
        self._handle = _native.registry_create()
        self._calls: list[Call] = []

    def add_function(self, function: Serializable | bytes | str | os.PathLike[str]) -> None:
        """Defines an operator as a composition of others, which runs wherever those do.

        `function` is an `onnx.FunctionProto`, its bytes, or the path of a file that holds them. Its
        domain and name are the operator's.
        """
        if isinstance(function, str | os.PathLike):
            data = _read_file(function)
        elif isinstance(function, bytes | bytearray | memoryview):
            data = function
        elif hasattr(function, "SerializeToString"):
            data = function.SerializeToString()
        else:
            raise TypeError(
                f"expected a FunctionProto, bytes or a path, got {type(function).__name__}; "
                "a Python function goes to add_callback()"
            )
        _native.registry_add_function(self._handle, data)
        self._calls.append(("add_function", (bytes(data),), {}))

    def add_callback(
        self,
        name: str,
        compute: Callable[..., Any],
        *,
        shape: ShapeRule = like_first_input,
        domain: str = "",
        dynamic: bool = False,
    ) -> None:
        """Defines an operator by a Python function, which runs on the CPU.

        Args:
            name: The operator's type, without its domain.
            compute: Takes the inputs as NumPy arrays, None for an omitted one, and the node's
                attributes as keywords. Returns an array, or a tuple of them. An exception becomes
                the `__cause__` of the run's `OperatorError`.
            shape: Takes a `TensorSpec` for each input, and whichever attributes it names. Returns a
                `TensorSpec`, or a tuple of them. By default, the output is like the first input.
            domain: Empty for the default one.
            dynamic: Whether output sizes depend on data. `shape` then gives None for those.
        """
        if not callable(compute) or not callable(shape):
            raise TypeError(f"{name}: compute and shape must be functions")
        callback = Callback(compute, shape, dynamic)
        _native.registry_add_operator(self._handle, domain, name, dynamic, callback)
        keywords: dict[str, Any] = {"domain": domain, "dynamic": dynamic}
        if shape is not like_first_input:
            keywords["shape"] = shape
        self._calls.append(("add_callback", (name, compute), keywords))

    def callback(
        self,
        name: str | None = None,
        *,
        shape: ShapeRule = like_first_input,
        domain: str = "",
        dynamic: bool = False,
    ) -> Callable[[Compute], Compute]:
        """`add_callback` as a decorator. The name defaults to that of the function."""
        if callable(name):
            raise TypeError("write @ops.callback(), with the parentheses")

        def add(compute: Compute) -> Compute:
            op = name or compute.__name__
            self.add_callback(op, compute, shape=shape, domain=domain, dynamic=dynamic)
            return compute

        return add

    def load_plugin(self, path: str | os.PathLike[str]) -> None:
        """Adds the operators of a shared library. This runs its code: load only what you trust."""
        _native.registry_load_plugin(self._handle, path)
        # The system looks for a bare name in its own folders.
        self._calls.append(("load_plugin", (lasting(path) if os.path.exists(path) else path,), {}))

    def __reduce__(self) -> tuple[type["OpRegistry"], tuple[()], list[Call]]:
        return self._snapshot().__reduce__()

    def __setstate__(self, calls: list[Call]) -> None:
        for method, arguments, keywords in calls:
            getattr(self, method)(*arguments, **keywords)

    def _snapshot(self) -> "_Snapshot":
        return _Snapshot(list(self._calls))

    def _add_to(self, options: _native.Options) -> None:
        _native.options_set_registry(options, self._handle)


class _Snapshot:
    """Pickles as a registry with the operators that one had at some time."""

    def __init__(self, calls: list[Call]) -> None:
        self._calls = calls

    def __reduce__(self) -> tuple[type[OpRegistry], tuple[()], list[Call]]:
        return OpRegistry, (), self._calls


def _read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise FileError(f'cannot read "{os.fspath(path)}": {error.strerror}') from error
