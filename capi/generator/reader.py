"""Reads and checks the description files."""

import re
import tomllib
from pathlib import Path
from typing import Any

from generator.api import (
    MAIN_HEADER,
    Api,
    Constant,
    Enumeration,
    Function,
    Handle,
    Kind,
    Parameter,
    Plugin,
    Record,
    Topic,
)

Table = dict[str, Any]
# What a type's name stands for: a kind, or the built-in type behind a foreign one.
Kinds = dict[str, Kind | str]

BUILT_IN_KINDS: Kinds = {
    "int32": Kind.NUMBER,
    "int64": Kind.NUMBER,
    "uint64": Kind.NUMBER,
    "double": Kind.NUMBER,
    "bool": Kind.BOOL,
    "pointer": Kind.POINTER,
    "string": Kind.STRING,
    "path": Kind.PATH,
    "bytes": Kind.BYTES,
}
DECLARED_KINDS = {
    "handles": Kind.HANDLE,
    "enums": Kind.ENUM,
    "records": Kind.RECORD,
    "callbacks": Kind.CALLBACK,
}
ARRAY_ITEMS = ("int64", "uint64", "double", "pointer", "string")
FUNCTION_KEYS = {"doc", "takes", "gives", "returns", "blocks", "by_hand"}
PARAMETER = re.compile(
    r"(?P<name>\w+): (?P<type>[\w *]+)(?P<array>\[(?P<count>\w*)\])?(?P<null>\?)?"
)


class DescriptionError(Exception):
    """The description breaks one of its own rules."""


def read_api(folder: Path, with_gpu: bool = True) -> Api:
    """Reads every description file of `folder`, in the order of their `order` keys."""
    tables = [tomllib.loads(path.read_text("utf-8")) for path in sorted(folder.glob("*.toml"))]
    tables = [table for table in tables if with_gpu or "includes" not in table]
    tables.sort(key=lambda table: table["order"])
    kinds = dict(BUILT_IN_KINDS)
    for table in tables:
        kinds.update(table.get("foreign", {}))
        for section, kind in DECLARED_KINDS.items():
            kinds.update(dict.fromkeys(table.get(section, {}), kind))
    topics = tuple(read_topic(table, kinds) for table in tables)
    return Api(topics, read_plugin(tables, topics))


def read_plugin(tables: list[Table], topics: tuple[Topic, ...]) -> Plugin:
    entry: Table = next((table["plugin"] for table in tables if "plugin" in table), {})
    functions = {function.name: function for topic in topics for function in topic.functions}
    names = entry.get("functions", [])
    if unknown := set(names) - functions.keys():
        raise DescriptionError(f"plugin: no such functions {sorted(unknown)}")
    return Plugin(entry.get("doc", ""), tuple(functions[name] for name in names))


def read_topic(table: Table, kinds: Kinds) -> Topic:
    def entries(section: str) -> list[tuple[str, Table]]:
        return list(table.get(section, {}).items())

    return Topic(
        title=table["title"],
        doc=table["doc"],
        version=table["version"],
        header=table.get("header", MAIN_HEADER),
        includes=tuple(table.get("includes", [])),
        handles=tuple(read_handle(*item) for item in entries("handles")),
        enumerations=tuple(read_enumeration(*item) for item in entries("enums")),
        records=tuple(read_record(*item, kinds) for item in entries("records")),
        callbacks=tuple(read_function(*item, kinds) for item in entries("callbacks")),
        functions=tuple(read_function(*item, kinds) for item in entries("functions")),
    )


def read_handle(name: str, entry: Table) -> Handle:
    return Handle(name, entry["doc"], entry.get("counted", True))


def read_enumeration(name: str, entry: Table) -> Enumeration:
    constants = tuple(Constant(row[0], row[1], " ".join(row[2:])) for row in entry["constants"])
    return Enumeration(name, entry["doc"], entry["prefix"], constants)


def read_record(name: str, entry: Table, kinds: Kinds) -> Record:
    fields = tuple(read_parameter(text, kinds, doc) for text, doc in entry["fields"])
    return Record(name, entry["doc"], fields)


def read_function(name: str, entry: Table, kinds: Kinds) -> Function:
    if unknown := entry.keys() - FUNCTION_KEYS:
        raise DescriptionError(f"{name}: unknown keys {sorted(unknown)}")
    returns = entry.get("returns", "status")
    return Function(
        name=name,
        doc=entry["doc"],
        takes=tuple(read_parameter(text, kinds) for text in entry.get("takes", [])),
        gives=tuple(read_parameter(text, kinds) for text in entry.get("gives", [])),
        returns=None if returns == "void" else read_parameter(f"result: {returns}", kinds),
        blocks=entry.get("blocks", False),
        by_hand=entry.get("by_hand"),
    )


def read_parameter(text: str, kinds: Kinds, doc: str = "") -> Parameter:
    match = PARAMETER.fullmatch(text)
    if match is None:
        raise DescriptionError(f'"{text}": expected "name: type"')
    if match["type"] not in kinds:
        raise DescriptionError(f'"{text}": no such type')
    kind = kinds[match["type"]]
    foreign, name = (match["type"], kind) if isinstance(kind, str) else (None, match["type"])
    kind = kinds[name]
    assert isinstance(kind, Kind)
    if match["array"] and kind is not Kind.HANDLE and name not in ARRAY_ITEMS:
        raise DescriptionError(f'"{text}": only {", ".join(ARRAY_ITEMS)} and handles make arrays')
    return Parameter(
        name=match["name"],
        kind=Kind.ARRAY if match["array"] else kind,
        type=name,
        foreign=foreign,
        nullable=bool(match["null"]),
        counted_by=match["count"] or None,
        doc=doc,
    )
