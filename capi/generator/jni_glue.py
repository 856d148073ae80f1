"""Writes the generated half of the JNI glue, on the helpers of java/native/glue.h."""

from generator import c_syntax
from generator.api import Api, Function, Handle, Kind, Parameter, Record
from generator.java_syntax import (
    all_records,
    raw_type,
    result_of,
    result_records,
    signature,
    type_name,
)
from generator.names import camel_case


def render(api: Api) -> str:
    blocks = [f"/* {c_syntax.NOTICE} */", '#include "java/native/glue.h"']
    blocks += [f'#include "{header}"' for header in api.headers()]
    blocks += [results_struct(record) for record in result_records(api)]
    blocks += [record_maker(record) for record in all_records(api)]
    blocks += [releaser(handle) for handle in api.handles() if handle.counted]
    blocks += [wrapper(function) for function in api.generated_functions()]
    return "\n\n".join([*blocks, registration(api)]) + "\n"


def jni_type(item: Parameter) -> str:
    raw = raw_type(item)
    return f"j{raw}" if len(signature(raw)) == 1 else "jobject"


def results_struct(record: Record) -> str:
    members = "".join(
        f"  {spelling} {name};\n"
        for field in record.fields
        for spelling, name in c_syntax.variables(field)
    )
    return f"typedef struct {{\n{members}}} fer_{record.name};"


def to_java(item: Parameter, prefix: str) -> str:
    """An expression for `item`, which is held in `prefix` + its name."""
    value = prefix + item.name
    match item.kind:
        case Kind.RECORD:
            return f"glue_give_{item.type}(env, &{value})"
        case Kind.STRING | Kind.PATH:
            return f"glue_give_string(env, {value})"
        case Kind.BYTES:
            return f"glue_give_bytes(env, {value}, {prefix}{item.count_name})"
        case Kind.ARRAY:
            count = item.count_name or f"{item.counted_by}_count"
            give = f"glue_give_{item.type}_array(env, {value}, {prefix}{count})"
            return f"{value} == NULL ? NULL : {give}" if item.nullable else give
        case Kind.HANDLE | Kind.POINTER:
            return f"glue_address((const void*){value})"
        case Kind.BOOL:
            return f"(jboolean)({value} != 0)"
        case _:
            return f"({jni_type(item)}){value}"


def record_maker(record: Record) -> str:
    name = record.name
    fields = "".join(
        f"  const {jni_type(field)} field_{field.name} = {to_java(field, 'record->')};\n"
        for field in record.fields
    )
    arguments = "".join(f", field_{field.name}" for field in record.fields)
    return f"""\
static glue_class {name}_class;

jobject glue_give_{name}(JNIEnv* env, const fer_{name}* record) {{
{fields}  return glue_new(env, &{name}_class{arguments});
}}"""


def releaser(handle: Handle) -> str:
    return f"""\
static void release_{handle.name}(JNIEnv* env, jclass type, jlong address) {{
  (void)env;
  (void)type;
  fer_{handle.name}_release(glue_pointer(address));
}}"""


def element_kind(item: Parameter) -> str | None:
    """How an argument that is a Java array is read; None for any other."""
    if item.kind in {Kind.STRING, Kind.PATH, Kind.BYTES}:
        return "GLUE_BYTES"
    if item.kind is not Kind.ARRAY:
        return None
    return "GLUE_DOUBLES" if item.type == "double" else "GLUE_LONGS"


def c_arguments(item: Parameter) -> list[str]:
    if element_kind(item):
        count = [f"held_{item.name}.count"] if item.count_name else []
        return [f"held_{item.name}.items", *count]
    if item.kind in {Kind.HANDLE, Kind.POINTER}:
        return [f"({c_syntax.c_type(item)})glue_pointer(in_{item.name})"]
    return [f"({c_syntax.c_type(item)})in_{item.name}"]


def result_variables(function: Function) -> tuple[list[str], list[str]]:
    """The statements that declare a call's results, and the arguments that point to them."""
    several = len(function.gives) > 1
    prefix = "out_results." if several else "out_"
    lines = [f"fer_{function.name}_results out_results = {{0}};"] if several else []
    pointers = []
    for item in function.gives:
        for spelling, name in c_syntax.variables(item):
            if not several:
                lines.append(f"{spelling} out_{name} = {{0}};")
            if item.kind is Kind.RECORD:
                lines.append(f"{prefix}{name}.struct_size = sizeof({spelling});")
            pointers.append(f"&{prefix}{name}")
    return lines, pointers


def wrapper(function: Function) -> str:
    result = result_of(function)
    arrays = [item for item in function.takes if element_kind(item)]
    lines, pointers = result_variables(function)
    arguments = [argument for item in function.takes for argument in c_arguments(item)]
    call = f"fer_{function.name}({', '.join(arguments + pointers)})"

    lines += [f"glue_array held_{item.name} = {{0}};" for item in arrays]
    steps = [f"glue_hold(env, in_{x.name}, {element_kind(x)}, &held_{x.name})" for x in arrays]
    if function.can_fail:
        steps.append(f"glue_check(env, {call})")
    elif result:
        lines.append(f"{c_syntax.c_type(result)} out_{result.name} = 0;")
        call = f"out_{result.name} = {call}"
    inner = [] if function.can_fail else [f"{call};"]
    if result:
        lines.append(f"{jni_type(result)} given = 0;")
        inner.append(f"given = {to_java(result, 'out_')};")
    if inner:
        lines += [f"if ({' && '.join(steps) or 'true'}) {{", *(f"  {x}" for x in inner), "}"]
    else:
        lines.append(f"(void)({' && '.join(steps)});")
    lines += [f"glue_let_go(env, &held_{item.name});" for item in arrays]
    if result:
        lines.append("return given;")

    parameters = "".join(f", {jni_type(item)} in_{item.name}" for item in function.takes)
    body = "".join(f"  {line}\n" for line in ["(void)env;", "(void)type;", *lines])
    returned = jni_type(result) if result else "void"
    start = f"static {returned} call_{function.name}(JNIEnv* env, jclass type{parameters})"
    return f"{start} {{\n{body}}}"


def method_signature(takes: tuple[Parameter, ...], result: Parameter | None) -> str:
    taken = "".join(signature(raw_type(item)) for item in takes)
    return f"({taken}){signature(raw_type(result)) if result else 'V'}"


def registration(api: Api) -> str:
    rows = [
        f'{{"{camel_case(handle.name)}Release", "(J)V", release_{handle.name}}}'
        for handle in api.handles()
        if handle.counted
    ]
    rows += [
        f'{{"{camel_case(x.name)}Raw", "{method_signature(x.takes, result_of(x))}", call_{x.name}}}'
        for x in api.generated_functions()
    ]
    steps = [
        f'glue_find_constructor(env, GLUE_PACKAGE "{type_name(record.name)}", '
        f'"{method_signature(record.fields, None)}", &{record.name}_class)'
        for record in all_records(api)
    ]
    steps.append('glue_register(env, GLUE_PACKAGE "Native", methods, GLUE_COUNT(methods))')
    table = "".join(f"    {row},\n" for row in rows)
    all_steps = " &&\n      ".join(steps)
    return f"""\
static const JNINativeMethod methods[] = {{
{table}}};

bool glue_add_generated(JNIEnv* env) {{
  return {all_steps};
}}"""
