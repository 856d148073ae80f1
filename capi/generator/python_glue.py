"""Writes the generated half of the CPython extension, on the helpers of python/native/glue.h."""

from dataclasses import replace

from generator import c_syntax
from generator.api import Api, Function, Handle, Kind, Parameter, Record
from generator.names import class_name


def constants(api: Api) -> list[str]:
    """The names of all constants, without `FER_`."""
    return [
        (enumeration.prefix + constant.name).removeprefix("FER_")
        for enumeration in api.enumerations()
        for constant in enumeration.constants
    ]


def render_header(api: Api) -> str:
    lines = [f"/* {c_syntax.NOTICE} */", "#pragma once", '#include "python/native/glue.h"']
    lines += [f'#include "{header}"' for header in api.headers()]
    lines += [f"extern glue_class glue_{handle.name}_class;" for handle in api.handles()]
    lines += [
        f"PyObject* glue_give_{record.name}(const fer_{record.name}* record);"
        for record in api.records()
    ]
    return "\n".join([*lines, "bool glue_add_generated(PyObject* module);\n"])


def render_source(api: Api) -> str:
    blocks = [f"/* {c_syntax.NOTICE} */", '#include "generated_glue.h"']
    blocks += [handle_class(handle) for handle in api.handles()]
    blocks += [record_class(record) for record in api.records()]
    blocks += [wrapper(function) for function in api.generated_functions()]
    return "\n\n".join([*blocks, registration(api)]) + "\n"


def handle_class(handle: Handle) -> str:
    name = handle.name
    release = f"fer_{name}_release(handle)" if handle.counted else "(void)handle"
    return (
        f"static void release_{name}(void* handle) {{ {release}; }}\n"
        f"glue_class glue_{name}_class = "
        f'{{"ferrule._native.{class_name(name)}", release_{name}, NULL}};'
    )


def record_class(record: Record) -> str:
    name = record.name
    fields = "".join(f'{{"{field.name}", NULL}}, ' for field in record.fields)
    items = ",\n      ".join(to_python(field, "record->") for field in record.fields)
    return f"""\
static PyStructSequence_Field {name}_fields[] = {{{fields}{{NULL, NULL}}}};
static PyStructSequence_Desc {name}_layout = {{
    "ferrule._native.{class_name(name)}", NULL, {name}_fields, {len(record.fields)}}};
static PyTypeObject* {name}_type;

PyObject* glue_give_{name}(const fer_{name}* record) {{
  return PyObject_CallFunction((PyObject*){name}_type, "(({"N" * len(record.fields)}))",
      {items});
}}"""


def plain(item: Parameter) -> Parameter:
    """`item` with the built-in type that Python's side of it has."""
    return replace(item, foreign=None)


def to_python(item: Parameter, prefix: str) -> str:
    """An expression that makes a new reference to `item`, which is held in `prefix` + its name."""
    value = prefix + item.name
    if item.foreign:
        value = f"({c_syntax.c_type(plain(item))}){value}"
    match item.kind:
        case Kind.HANDLE:
            return f"glue_give_handle(&glue_{item.type}_class, {value})"
        case Kind.RECORD:
            return f"glue_give_{item.type}(&{value})"
        case Kind.BYTES:
            return f"glue_give_bytes({value}, {prefix}{item.count_name})"
        case Kind.ARRAY:
            count = item.count_name or f"{item.counted_by}_count"
            give = f"glue_give_{item.type}_array({value}, {prefix}{count})"
            return f"{value} == NULL ? Py_NewRef(Py_None) : {give}" if item.nullable else give
        case Kind.ENUM:
            return f"glue_give_int32({value})"
        case _:
            return f"glue_give_{item.type}({value})"


def from_python(item: Parameter, argument: str) -> str:
    """A condition that converts `argument` into the variables of `item`."""
    targets = ", ".join(f"&{name}" for _, name in c_syntax.variables(item))
    match item.kind:
        case Kind.HANDLE:
            take = f"({item.name} = glue_take_handle(&glue_{item.type}_class, {argument})) != NULL"
        case Kind.ARRAY if item.type in {"int64", "uint64", "double", "pointer"}:
            take = f"glue_take_{item.type}_array(&kept, {argument}, {targets})"
        case Kind.ARRAY:
            handle_class = f"&glue_{item.type}_class"
            take = f"glue_take_handle_array(&kept, {handle_class}, {argument}, (void*){targets})"
        case Kind.STRING | Kind.PATH | Kind.BYTES:
            take = f"glue_take_{item.type}(&kept, {argument}, {targets})"
        case Kind.ENUM:
            take = f"glue_take_int32({argument}, {targets})"
        case _:
            take = f"glue_take_{item.type}({argument}, {targets})"
    return f"({argument} == Py_None || {take})" if item.nullable else take


def result_expression(function: Function) -> str:
    if function.returns and not function.can_fail:
        return to_python(function.returns, "returned_")
    items = [to_python(item, "out_") for item in function.gives]
    if len(items) > 1:
        return f'Py_BuildValue("({"N" * len(items)})", {", ".join(items)})'
    return items[0] if items else "Py_NewRef(Py_None)"


def wrapper(function: Function) -> str:
    declarations = [
        f"{spelling} {name} = 0;"
        for item in function.takes
        for spelling, name in c_syntax.variables(plain(item))
    ]
    for item in function.gives:
        for spelling, name in c_syntax.variables(item):
            zero = f"{{.struct_size = sizeof({spelling})}}" if item.kind is Kind.RECORD else "0"
            declarations.append(f"{spelling} out_{name} = {zero};")

    conditions = [f'glue_check_count("{function.name}", argument_count, {len(function.takes)})']
    conditions += [from_python(item, f"arguments[{i}]") for i, item in enumerate(function.takes)]
    arguments = ", ".join(
        f"&{name}" if name.startswith("out_") else f"({spelling}){name}"
        for spelling, name in c_syntax.c_parameters(function)
    )
    call = f"fer_{function.name}({arguments})"
    if function.returns:
        call = f"{c_syntax.return_type(function)} returned_result = {call}"
    result = result_expression(function)
    if function.can_fail:
        result = f"returned_result == FER_OK ? {result} : glue_raise(returned_result)"

    declared = "".join(f"  {line}\n" for line in declarations)
    condition = " &&\n      ".join(conditions)
    return f"""\
static PyObject* call_{function.name}(PyObject* module, PyObject* const* arguments,
    Py_ssize_t argument_count) {{
  (void)module;
  (void)arguments;
  PyObject* kept = NULL;
  PyObject* returned = NULL;
{declared}\
  if ({condition}) {{
    PyThreadState* thread = glue_leave_python({"true" if function.blocks else "false"});
    {call};
    glue_return_to_python(thread);
    returned = {result};
  }}
  Py_XDECREF(kept);
  return returned;
}}"""


def registration(api: Api) -> str:
    methods = "".join(
        f'    GLUE_FUNCTION("{function.name}", call_{function.name}),\n'
        for function in api.generated_functions()
    )
    steps = ["PyModule_AddFunctions(module, functions) == 0"]
    steps += [f"glue_add_class(module, &glue_{handle.name}_class)" for handle in api.handles()]
    steps += [
        f"glue_add_record(module, &{record.name}_layout, &{record.name}_type)"
        for record in api.records()
    ]
    steps += [f'PyModule_AddIntConstant(module, "{x}", FER_{x}) == 0' for x in constants(api)]
    all_steps = " &&\n      ".join(steps)
    return f"""\
static PyMethodDef functions[] = {{
{methods}    {{NULL, NULL, 0, NULL}}}};

bool glue_add_generated(PyObject* module) {{
  return {all_steps};
}}"""
