"""Writes the exported functions.

Each checks its arguments against the description, clears its results, and calls the body that is
written by hand, `fer_api_<name>`. A body fills a whole record of today's size, and the entry copies
as much of it as the caller has room for.
"""

from generator import c_syntax
from generator.api import Api, Function, Handle, Kind, Parameter

NEVER_NULL = {Kind.HANDLE, Kind.STRING, Kind.PATH, Kind.CALLBACK}


def render_prototypes(api: Api) -> str:
    lines = [
        f"/* {c_syntax.NOTICE} */",
        "#ifndef FERRULE_BODIES_H_",
        "#define FERRULE_BODIES_H_",
        *(f'#include "{header}"' for header in api.headers()),
        "extern const fer_plugin_api fer_plugin_table;",
    ]
    for function in api.functions():
        start = f"{c_syntax.return_type(function)} fer_api_{function.name}"
        lines.append(c_syntax.signature(start, function) + ";")
    return "\n".join([*lines, "#endif\n"])


def render_entries(api: Api) -> str:
    blocks = [f"/* {c_syntax.NOTICE} */", '#include "capi/src/entry.h"\n#include "bodies.h"']
    blocks += [handle_entries(handle) for handle in api.handles() if handle.counted]
    blocks += [function_entry(function) for function in api.functions()]
    return "\n\n".join([*blocks, plugin_table(api)]) + "\n"


def plugin_table(api: Api) -> str:
    members = "".join(f"    fer_{function.name},\n" for function in api.plugin.functions)
    return f"const fer_plugin_api fer_plugin_table = {{\n    sizeof(fer_plugin_api),\n{members}}};"


def handle_entries(handle: Handle) -> str:
    name = f"fer_{handle.name}"
    return "\n\n".join(
        f"void {name}_{verb}({name}* {handle.name}) {{\n"
        f"  if ({handle.name} != NULL) {{\n    fer_{verb}({handle.name});\n  }}\n}}"
        for verb in ("retain", "release")
    )


def function_entry(function: Function) -> str:
    records = [item for item in function.gives if item.kind is Kind.RECORD]
    local = {f"out_{item.name}": f"&{item.name}" for item in records}
    arguments = ", ".join(local.get(name, name) for _, name in c_syntax.c_parameters(function))
    call = f"fer_api_{function.name}({arguments})"

    lines = checks(function) if function.can_fail else []
    if records:
        lines += [f"fer_{item.type} {item.name} = {{0}};" for item in records]
        lines.append(f"FER_TRY({call});")
        lines += [
            f"fer_entry_copy_record(out_{item.name}, &{item.name}, sizeof({item.name}));"
            for item in records
        ]
        lines.append("return FER_OK;")
    else:
        lines.append(f"return {call};" if function.returns else f"{call};")

    start = f"{c_syntax.return_type(function)} fer_{function.name}"
    body = "".join(f"  {line}\n" for line in lines)
    return f"{c_syntax.signature(start, function)} {{\n{body}}}"


def checks(function: Function) -> list[str]:
    lines: list[str] = []
    for item in function.gives:
        for _, name in c_syntax.variables(item):
            lines += refuse(f"out_{name} == NULL", f"out_{name} is NULL")
            if item.kind is Kind.RECORD:
                too_small = f"out_{name}->struct_size <= sizeof(uint64_t)"
                lines += refuse(too_small, f"set out_{name}->struct_size to the struct's size")
            else:
                lines.append(f"*out_{name} = 0;")
    for item in function.takes:
        if condition := missing(item):
            lines += refuse(condition, f"{item.name} is NULL")
    return lines


def missing(item: Parameter) -> str | None:
    """The condition under which a required argument is absent."""
    if item.nullable:
        return None
    if item.kind in NEVER_NULL:
        return f"{item.name} == NULL"
    if item.foreign and item.kind is not Kind.ARRAY and item.type != "int32":
        return f"{item.name} == 0"
    if item.kind in {Kind.BYTES, Kind.ARRAY}:
        count = item.count_name or f"{item.counted_by}_count"
        return f"{item.name} == NULL && {count} != 0"
    return None


def refuse(condition: str, reason: str) -> list[str]:
    return [f"if ({condition}) {{", f'  return fer_entry_refuse(__func__, "{reason}");', "}"]
