"""Models."""

from collections.abc import Iterable
from typing import Protocol, Self

from ferrule import _loading, _native
from ferrule._allocator import Allocator
from ferrule._constants import names_by_code
from ferrule._errors import Problem
from ferrule._options import Operators, set_memory
from ferrule._ports import Port, port_of
from ferrule._recipe import Recipe, Unpicklable, lasting, recipe_of

_PROBLEM_KINDS = names_by_code("PROBLEM_")


class OpenFile(Protocol):
    def fileno(self) -> int: ...


class Model:
    """A model as read. It can be inspected even if it cannot run, and sessions share its weights.

    `source` is a path, bytes or "hf://owner/repository/file.onnx". `external_data` is the folder of
    the model's data files, or a function `(location, offset, size) -> bytes`. Sessions that are
    given no allocator of their own use `allocator` too. It pickles as its arguments.
    """

    inputs: list[Port]
    """The inputs that a run needs."""
    overridable_inputs: list[Port]
    """The inputs that have an initializer. Feeding one changes that run alone."""
    outputs: list[Port]
    opsets: dict[str, int]
    metadata: dict[str, str]
    name: str
    domain: str
    description: str
    graph_description: str
    producer: str
    producer_version: str
    version: int
    ir_version: int
    weight_bytes: int

    def __init__(
        self,
        source: _loading.Source,
        *,
        external_data: _loading.ExternalData | None = None,
        allocator: Allocator | None = None,
    ) -> None:
        handle = _loading.load(source, _load_options(external_data, allocator))
        self._adopt(handle, self._recipe_for(source, external_data, allocator))

    @classmethod
    def from_descriptor(
        cls,
        file: int | OpenFile,
        offset: int = 0,
        length: int | None = None,
        *,
        external_data: _loading.ExternalData | None = None,
        allocator: Allocator | None = None,
    ) -> Self:
        """Loads a range of an open file, by default up to its end. The file may then be closed."""
        if offset < 0 or (length is not None and length <= 0):
            raise ValueError(f"offset {offset} and length {length} make no range of a file")
        descriptor = file if isinstance(file, int) else file.fileno()
        options = _load_options(external_data, allocator)
        handle = _native.model_load_descriptor(descriptor, offset, length or 0, options)
        source = Unpicklable("a model that came from a descriptor; give its path or its bytes")
        return cls._of(handle, recipe_of(cls, source))

    @classmethod
    def _recipe_for(
        cls,
        source: _loading.Source,
        external_data: _loading.ExternalData | None,
        allocator: Allocator | None = None,
    ) -> Recipe:
        return recipe_of(
            cls, lasting(source), external_data=lasting(external_data), allocator=allocator
        )

    @classmethod
    def _of(cls, handle: _native.Model, recipe: Recipe) -> Self:
        model = cls.__new__(cls)
        model._adopt(handle, recipe)
        return model

    def _adopt(self, handle: _native.Model, recipe: Recipe) -> None:
        self._handle = handle
        self._recipe = recipe
        info = _native.model_get_info(handle)
        inputs = [_native.model_get_input(handle, index) for index in range(info.input_count)]
        self.inputs = [port_of(each) for each in inputs if not each.has_default]
        self.overridable_inputs = [port_of(each) for each in inputs if each.has_default]
        self.outputs = [
            port_of(_native.model_get_output(handle, index)) for index in range(info.output_count)
        ]
        self.opsets = dict(_native.model_get_opset(handle, i) for i in range(info.opset_count))
        self.metadata = dict(
            _native.model_get_property(handle, index) for index in range(info.property_count)
        )
        self.name = info.name
        self.domain = info.domain
        self.description = info.description
        self.graph_description = info.graph_description
        self.producer = info.producer
        self.producer_version = info.producer_version
        self.version = info.version
        self.ir_version = info.ir_version
        self.weight_bytes = info.weight_size

    def problems(self, ops: Operators | None = None) -> list[Problem]:
        """Lists all that stops the model from running on the CPU. Empty if it can run."""
        options = _native.options_create()
        if ops is not None:
            ops._add_to(options)
        return list(find_problems(self._handle, options))

    def __reduce__(self) -> Recipe:
        return self._recipe

    def __repr__(self) -> str:
        return f"<ferrule.Model {self.name!r}: {_names(self.inputs)} -> {_names(self.outputs)}>"


def _names(ports: Iterable[Port]) -> str:
    return f"({', '.join(port.name for port in ports)})"


def _load_options(
    external_data: _loading.ExternalData | None, allocator: Allocator | None
) -> _native.Options:
    options = _native.options_create()
    set_memory(options, None, allocator)
    _loading.set_external_data(options, external_data)
    return options


def find_problems(model: _native.Model, options: _native.Options) -> tuple[Problem, ...]:
    report = _native.model_check(model, options)
    count = _native.report_get_problem_count(report)
    return tuple(_problem_of(_native.report_get_problem(report, index)) for index in range(count))


def _problem_of(info: _native.ProblemInfo) -> Problem:
    return Problem(
        kind=_PROBLEM_KINDS[info.kind],
        op=info.op,
        domain=info.domain,
        opset=info.opset,
        count=info.count,
        node=info.node,
        message=info.message,
        suggestion=info.suggestion or None,
    )
