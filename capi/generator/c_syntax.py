"""Spells the description's items in C."""

import textwrap

from generator.api import Enumeration, Function, Handle, Kind, Parameter, Plugin, Record

WIDTH = 100
NOTICE = "Generated from capi/description by capi/generate.py. Edit the description, not this file."
NUMBER_TYPES = {"int32": "int32_t", "int64": "int64_t", "uint64": "uint64_t", "double": "double"}
FIXED_TYPES = {
    Kind.BOOL: "int32_t",
    Kind.POINTER: "void*",
    Kind.STRING: "const char*",
    Kind.PATH: "const char*",
    Kind.BYTES: "const void*",
}
ARRAY_TYPES = {
    "int64": "const int64_t*",
    "uint64": "const uint64_t*",
    "double": "const double*",
    "pointer": "void* const*",
    "string": "const char* const*",
}


def c_type(parameter: Parameter) -> str:
    if parameter.foreign:
        return f"const {parameter.foreign}*" if parameter.kind is Kind.ARRAY else parameter.foreign
    if parameter.kind is Kind.NUMBER:
        return NUMBER_TYPES[parameter.type]
    if parameter.kind is Kind.HANDLE:
        return f"fer_{parameter.type}*"
    if parameter.kind is Kind.ARRAY:
        return ARRAY_TYPES.get(parameter.type, f"fer_{parameter.type}* const*")
    return FIXED_TYPES.get(parameter.kind, f"fer_{parameter.type}")


def variables(parameter: Parameter) -> list[tuple[str, str]]:
    """The type and name of each C variable that holds `parameter`."""
    result = [(c_type(parameter), parameter.name)]
    if parameter.count_name:
        result.append(("uint64_t", parameter.count_name))
    return result


def c_parameters(function: Function) -> list[tuple[str, str]]:
    taken = [pair for parameter in function.takes for pair in variables(parameter)]
    given = [pair for parameter in function.gives for pair in variables(parameter)]
    return taken + [(f"{spelling}*", f"out_{name}") for spelling, name in given]


def return_type(function: Function) -> str:
    return c_type(function.returns) if function.returns else "void"


def signature(start: str, function: Function) -> str:
    """`start` and the parameter list, wrapped to the line width."""
    items = [f"{spelling} {name}" for spelling, name in c_parameters(function)] or ["void"]
    indent = " " * (len(start) + 1)
    if len(indent) + max(map(len, items)) + 2 > WIDTH:
        indent = "    "
    lines = [f"{start}({items[0]}"]
    for item in items[1:]:
        if len(lines[-1]) + len(item) + 4 > WIDTH:
            lines[-1] += ","
            lines.append(indent + item)
        else:
            lines[-1] += f", {item}"
    return "\n".join(lines) + ")"


def paragraphs(text: str) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in text.strip().split("\n\n")]


def comment(text: str, indent: str = "") -> str:
    lines: list[str] = []
    for paragraph in paragraphs(text):
        if lines:
            lines.append("")
        lines += textwrap.wrap(paragraph, WIDTH - 6 - len(indent), break_on_hyphens=False)
    rest = "".join(f"\n{indent} * {line}".rstrip() for line in lines[1:])
    return f"{indent}/* {lines[0]}{rest} */"


def contract(function: Function) -> str:
    """The function's documentation, with what its parameters' flags imply."""
    notes = [function.doc.strip()]
    notes += [f"`{item.name}` may be NULL." for item in function.takes if item.nullable]
    notes += [
        f"The caller releases `*out_{item.name}`."
        for item in function.gives
        if item.kind is Kind.HANDLE
    ]
    if function.blocks:
        notes.append("May block.")
    return " ".join(notes)


def declare_function(function: Function, prefix: str = "") -> str:
    return signature(f"{prefix}{return_type(function)} fer_{function.name}", function) + ";"


def declare_callback(callback: Function) -> str:
    return signature(f"typedef {return_type(callback)} (*fer_{callback.name})", callback) + ";"


def declare_handle(handle: Handle, prefix: str = "") -> str:
    name = f"fer_{handle.name}"
    if not handle.counted:
        return f"typedef struct {name} {name};"
    return (
        f"typedef struct {name} {name};\n"
        f"{prefix}void {name}_retain({name}* {handle.name});\n"
        f"{prefix}void {name}_release({name}* {handle.name});"
    )


def declare_enumeration(enumeration: Enumeration) -> str:
    lines = [f"typedef int32_t fer_{enumeration.name};"]
    for constant in enumeration.constants:
        if constant.doc:
            lines.append(comment(constant.doc))
        lines.append(f"#define {enumeration.prefix}{constant.name} {constant.value}")
    return "\n".join(lines)


def declare_record(record: Record) -> str:
    lines = [f"typedef struct fer_{record.name} {{", "  uint64_t struct_size;"]
    for field in record.fields:
        lines.append(comment(field.doc, "  "))
        lines += [f"  {spelling} {name};" for spelling, name in variables(field)]
    return "\n".join([*lines, f"}} fer_{record.name};"])


def declare_plugin(plugin: Plugin, prefix: str = "") -> str:
    lines = ["typedef struct fer_plugin_api {", "  uint64_t struct_size;"]
    lines += [signature(f"  {return_type(x)} (*{x.name})", x) + ";" for x in plugin.functions]
    entry = "fer_status ferrule_plugin_register(const fer_plugin_api* api, fer_registry* registry);"
    return "\n".join([*lines, "} fer_plugin_api;", "", prefix + entry])
