"""The shape rules of Python operators."""

import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from ferrule import _native
from ferrule._dtypes import dtype_code, numpy_dtype


@dataclass(frozen=True, init=False)
class TensorSpec:
    """The type and shape of a tensor, as a shape rule takes and gives them.

    While a model loads, a size that varies is a placeholder, and arithmetic on it gives another. A
    rule may give None for a size that it cannot tell. `shape` is None where the rank is unknown.
    """

    dtype: np.dtype[Any]
    shape: Any

    def __init__(self, dtype: DTypeLike, shape: Sequence[Any] | None) -> None:
        object.__setattr__(self, "dtype", np.dtype(dtype))
        object.__setattr__(self, "shape", None if shape is None else tuple(shape))


ShapeRule = Callable[..., TensorSpec | Sequence[TensorSpec]]


def like_first_input(first: TensorSpec, *others: TensorSpec | None) -> TensorSpec:
    return first


class UnknownSize:
    """A size that only a run will tell. It compares as equal to anything, so checks pass.

    A rule that has compared it may have taken a branch that a run will not, and `compared` says so.
    """

    def __init__(self) -> None:
        self.compared = False

    def _absorb(self, other: object = None) -> Self:
        return self

    def _as_if_equal(self, other: object) -> bool:
        self.compared = True
        return True

    def _as_if_not_different(self, other: object = None) -> bool:
        self.compared = True
        return False

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __rpow__ = _absorb
    __floordiv__ = __rfloordiv__ = __truediv__ = __rtruediv__ = __mod__ = __rmod__ = _absorb
    __neg__ = __abs__ = __ceil__ = __floor__ = __round__ = _absorb
    __eq__ = __le__ = __ge__ = _as_if_equal
    __ne__ = __lt__ = __gt__ = __bool__ = _as_if_not_different

    def __hash__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return "?"


def _spec_of(info: _native.OperandInfo, unknown: UnknownSize) -> TensorSpec | None:
    if info.dtype == _native.DTYPE_UNKNOWN:
        return None
    sizes = None if info.shape is None else [unknown if size < 0 else size for size in info.shape]
    return TensorSpec(numpy_dtype(info.dtype), sizes)


def _wanted(rule: ShapeRule, attributes: Mapping[str, Any]) -> Mapping[str, Any]:
    """Most attributes have no bearing on shapes, so a rule need not name them."""
    parameters = inspect.signature(rule).parameters
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return attributes
    if rule is like_first_input:
        return {}
    return {name: value for name, value in attributes.items() if name in parameters}


def _native_size(size: Any, unknown: UnknownSize) -> int:
    if size is None or size is unknown or unknown.compared:
        return -1
    if operator.index(size) < 0:
        raise ValueError(f"the shape rule gave the size {size}")
    return operator.index(size)


def apply_rule(rule: ShapeRule, call: _native.OpCall, attributes: Mapping[str, Any]) -> None:
    unknown = UnknownSize()
    count = _native.op_call_get_info(call).input_count
    inputs = [_spec_of(_native.op_call_get_input(call, index), unknown) for index in range(count)]
    given = rule(*inputs, **_wanted(rule, attributes))
    for index, spec in enumerate(given if isinstance(given, tuple | list) else [given]):
        if not isinstance(spec, TensorSpec):
            raise TypeError(
                f"a shape rule gives a ferrule.TensorSpec for each output, not {spec!r}"
            )
        sizes = None if spec.shape is None else [_native_size(size, unknown) for size in spec.shape]
        _native.op_call_set_output(call, index, dtype_code(spec.dtype), sizes)
