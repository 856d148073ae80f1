"""Writes the generated Java classes: the enums, the records, and `Native` with the functions."""

from generator.api import Api, Enumeration, Function, Handle, Kind, Parameter, Record
from generator.c_syntax import NOTICE
from generator.java_syntax import (
    PACKAGE,
    PRIVATE_ENUMERATIONS,
    PUBLIC_RECORDS,
    all_records,
    is_counted,
    java_type,
    javadoc,
    raw_type,
    result_of,
    type_name,
)
from generator.names import camel_case

NULLABLE = "@org.jspecify.annotations.Nullable"


def render(api: Api) -> dict[str, str]:
    """The source of each class, by its name."""
    classes = {type_name(each.name): enumeration_class(each) for each in api.enumerations()}
    classes |= {type_name(each.name): record_class(each) for each in all_records(api)}
    classes["HandleKind"] = handle_kinds([each for each in api.handles() if each.counted])
    classes["Native"] = native_class(api)
    return {name: f"// {NOTICE}\npackage {PACKAGE};\n\n{text}" for name, text in classes.items()}


def enumeration_class(enumeration: Enumeration) -> str:
    name = type_name(enumeration.name)
    constants = ",\n".join(
        f"{javadoc(each.doc, '  ')}  {each.name}({each.value})" for each in enumeration.constants
    )
    cases = "".join(
        f"      case {each.value}: return {each.name};\n" for each in enumeration.constants
    )
    visibility = "" if enumeration.name in PRIVATE_ENUMERATIONS else "public "
    return f"""\
{javadoc(enumeration.doc)}{visibility}enum {name} {{
{constants};

  final int code;

  {name}(int code) {{
    this.code = code;
  }}

  static {name} of(int code) {{
    switch (code) {{
{cases}      default: throw new ArgumentException("no {name} has the code " + code);
    }}
  }}
}}
"""


def handle_kinds(handles: list[Handle]) -> str:
    cases = "".join(
        f"      case {each.name.upper()}: Native.{camel_case(each.name)}Release(address); break;\n"
        for each in handles
    )
    return f"""\
enum HandleKind {{
  {", ".join(each.name.upper() for each in handles)};

  void release(long address) {{
    switch (this) {{
{cases}    }}
  }}
}}
"""


def from_raw(item: Parameter, raw: str) -> str:
    match item.kind:
        case Kind.HANDLE if is_counted(item):
            return f"new Handle(HandleKind.{item.type.upper()}, {raw})"
        case Kind.ENUM:
            return f"{java_type(item)}.of({raw})"
        case _ if java_type(item).startswith("String"):
            return f"Utf8.decode({raw})"
        case _:
            return raw


def to_raw(item: Parameter) -> str:
    name = camel_case(item.name)
    match item.kind:
        case Kind.ENUM:
            return f"{name}.code"
        case Kind.STRING | Kind.PATH:
            encoded = f'Utf8.terminated({name}, "{name}")'
            return f"{name} == null ? null : {encoded}" if item.nullable else encoded
        case Kind.NUMBER if item.type == "uint64" and not item.foreign:
            return f'Glue.unsigned({name}, "{name}")'
        case _:
            return f"{name}Address" if is_counted(item) else name


def accessor(field: Parameter, visibility: str) -> str:
    name = camel_case(field.name)
    spelling = java_type(field)
    value = name
    if field.kind is Kind.ARRAY:
        value = f"{name} == null ? null : {name}.clone()"
    if spelling == "String[]":
        spelling = f"java.lang.{NULLABLE} String[]"
    if field.nullable and spelling.endswith("[]"):
        spelling = spelling.replace("[]", f" {NULLABLE} []")
    elif field.nullable:
        spelling = f"{NULLABLE} {spelling}"
    declaration = f"{javadoc(field.doc, '  ')}  {visibility}{spelling} {name}()"
    return f"{declaration} {{\n    return {value};\n  }}\n"


def record_class(record: Record) -> str:
    name = type_name(record.name)
    visibility = "public " if record.name in PUBLIC_RECORDS else ""
    fields = {camel_case(field.name): field for field in record.fields}
    declarations = "".join(f"  private final {java_type(x)} {key};\n" for key, x in fields.items())
    parameters = ", ".join(f"{raw_type(x)} {key}" for key, x in fields.items())
    assignments = "".join(f"    this.{key} = {from_raw(x, key)};\n" for key, x in fields.items())
    accessors = "\n".join(accessor(field, visibility) for field in record.fields)
    texts = ' + ", '.join(
        f'{key}=" + ' + (f"java.util.Arrays.toString({key})" if "[]" in java_type(x) else key)
        for key, x in fields.items()
    )
    return f"""\
{javadoc(record.doc)}@UsedByNative
{visibility}final class {name} {{
{declarations}
  @UsedByNative
  {name}({parameters}) {{
{assignments}  }}

{accessors}
  @Override
  public String toString() {{
    return "{name}({texts} + ")";
  }}
}}
"""


def method(function: Function) -> str:
    """The native method, and a wrapper that keeps each handle open until it has returned."""
    name = camel_case(function.name)
    result = result_of(function)
    call = f"{name}Raw({', '.join(to_raw(item) for item in function.takes)})"
    lines = [f"return {from_raw(result, call)};" if result else f"{call};"]
    for item in reversed([item for item in function.takes if is_counted(item)]):
        held = camel_case(item.name)
        lines = [
            f"{raw_type(item)} {held}Address = Handle.enter({held});",
            "try {",
            *(f"  {line}" for line in lines),
            "} finally {",
            f"  Handle.leave({held});",
            "}",
        ]
    parameters = ", ".join(f"{java_type(x)} {camel_case(x.name)}" for x in function.takes)
    raw_parameters = ", ".join(f"{raw_type(x)} {camel_case(x.name)}" for x in function.takes)
    body = "".join(f"    {line}\n" for line in lines)
    return f"""\
  static {java_type(result) if result else "void"} {name}({parameters}) {{
{body}  }}

  private static native {raw_type(result) if result else "void"} {name}Raw({raw_parameters});
"""


def native_class(api: Api) -> str:
    members = [
        "  static {\n    Library.load();\n  }\n",
        "  private Native() {}\n",
        "  /** Calling any method of this class loads the library. */\n  static void load() {}\n",
    ]
    members += [
        f"  static native void {camel_case(handle.name)}Release(long address);\n"
        for handle in api.handles()
        if handle.counted
    ]
    members += [method(function) for function in api.generated_functions()]
    return "@UsedByNative\nfinal class Native {\n" + "\n".join(members) + "}\n"
