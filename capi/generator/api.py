"""The API description, as data. capi/description/README.md describes the files it is read from."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

MAIN_HEADER = "ferrule.h"


class Kind(Enum):
    """How a value crosses the ABI."""

    NUMBER = auto()
    BOOL = auto()
    ENUM = auto()
    POINTER = auto()
    STRING = auto()
    PATH = auto()
    BYTES = auto()
    ARRAY = auto()
    HANDLE = auto()
    RECORD = auto()
    CALLBACK = auto()


@dataclass(frozen=True)
class Parameter:
    """A parameter, a result or a record's field."""

    name: str
    kind: Kind
    type: str
    nullable: bool = False
    # The array whose count this array shares, if it has none of its own.
    counted_by: str | None = None
    doc: str = ""
    # Another API's C type for it, or for its items. Bindings see only `type`.
    foreign: str | None = None

    @property
    def count_name(self) -> str | None:
        """The name of the length that follows this parameter in C, if one does."""
        if self.kind is Kind.BYTES:
            return f"{self.name}_size"
        if self.kind is Kind.ARRAY and self.counted_by is None:
            return f"{self.name}_count"
        return None


@dataclass(frozen=True)
class Handle:
    name: str
    doc: str
    # False for one that is only ever lent to a callback.
    counted: bool = True


@dataclass(frozen=True)
class Constant:
    name: str
    value: int
    doc: str


@dataclass(frozen=True)
class Enumeration:
    name: str
    doc: str
    prefix: str
    constants: tuple[Constant, ...]


@dataclass(frozen=True)
class Record:
    """A struct that starts with `struct_size`, and that a call fills."""

    name: str
    doc: str
    fields: tuple[Parameter, ...]


@dataclass(frozen=True)
class Function:
    """An exported function, or the type of a callback."""

    name: str
    doc: str
    takes: tuple[Parameter, ...]
    gives: tuple[Parameter, ...]
    # What C returns: a status, nothing (None), or a value for a call that cannot fail.
    returns: Parameter | None
    blocks: bool = False
    # Why bindings wrap this function by hand, or leave it out.
    by_hand: str | None = None

    @property
    def can_fail(self) -> bool:
        return self.returns is not None and self.returns.type == "status"


@dataclass(frozen=True)
class Topic:
    """One description file."""

    title: str
    doc: str
    version: str
    header: str
    # The headers of other APIs that it needs. A build without GPUs leaves such a topic out.
    includes: tuple[str, ...]
    handles: tuple[Handle, ...]
    enumerations: tuple[Enumeration, ...]
    records: tuple[Record, ...]
    callbacks: tuple[Function, ...]
    functions: tuple[Function, ...]


@dataclass(frozen=True)
class Plugin:
    """The table of functions that a plug-in library is handed."""

    doc: str
    functions: tuple[Function, ...]


@dataclass(frozen=True)
class Api:
    topics: tuple[Topic, ...]
    plugin: Plugin

    def headers(self) -> list[str]:
        return list(dict.fromkeys(topic.header for topic in self.topics))

    def handles(self) -> Iterator[Handle]:
        for topic in self.topics:
            yield from topic.handles

    def enumerations(self) -> Iterator[Enumeration]:
        for topic in self.topics:
            yield from topic.enumerations

    def records(self) -> Iterator[Record]:
        for topic in self.topics:
            yield from topic.records

    def functions(self) -> Iterator[Function]:
        for topic in self.topics:
            yield from topic.functions

    def generated_functions(self) -> Iterator[Function]:
        """The functions that binding glue is generated for."""
        return (function for function in self.functions() if function.by_hand is None)
