"""Writes native.ts: the C API as typed methods, on the helpers of js-wasm/src/bridge.ts.

Sizes and counts are numbers, and a single int64 is a bigint.
"""

from generator import c_syntax, wasm_layout
from generator.api import Api, Enumeration, Function, Kind, Parameter, Record
from generator.names import camel_case, class_name

SCALARS = {"bool": "boolean", "string": "string", "bytes": "Uint8Array", "int64": "bigint"}


def render(api: Api) -> str:
    blocks = [f"// {c_syntax.NOTICE}", 'import { Bridge, type Handle } from "../bridge.js";']
    blocks += [
        f'{doc(handle.doc)}\nexport type {class_name(handle.name)} = Handle<"{handle.name}">;'
        for handle in api.handles()
    ]
    blocks += [enumeration_object(each) for each in api.enumerations()]
    blocks += [record_interface(record) for record in api.records()]
    blocks.append(exports_interface(api))

    members = [counting_method(name) for name in wasm_layout.counting_functions(api)]
    members += [record_reader(record) for record in api.records()]
    record_sizes = {record.name: wasm_layout.layout(record)[1] for record in api.records()}
    members += [method(function, record_sizes) for function in wasm_layout.functions(api)]
    body = "\n\n".join(members)
    blocks.append(f"export abstract class Native extends Bridge<Exports> {{\n{body}\n}}")
    return "\n\n".join(blocks) + "\n"


def doc(text: str, indent: str = "") -> str:
    return f"{indent}/** {' '.join(text.split()).replace('*/', '* /')} */"


def enumeration_object(enumeration: Enumeration) -> str:
    items = "".join(f"  {each.name.lower()}: {each.value},\n" for each in enumeration.constants)
    name = class_name(enumeration.name)
    return f"{doc(enumeration.doc)}\nexport const {name} = {{\n{items}}} as const;"


def annotation(item: Parameter) -> str:
    if item.kind in {Kind.HANDLE, Kind.RECORD}:
        name = class_name(item.type)
    elif item.kind is Kind.ARRAY:
        items = {"int64": "number", "double": "number", "string": "(string | null)"}
        name = f"readonly {items.get(item.type, class_name(item.type))}[]"
    else:
        name = SCALARS.get(item.type, "number")
    return f"{name} | null" if item.nullable else name


def record_interface(record: Record) -> str:
    fields = "".join(
        f"{doc(field.doc, '  ')}\n  readonly {camel_case(field.name)}: {annotation(field)};\n"
        for field in record.fields
    )
    return f"{doc(record.doc)}\nexport interface {class_name(record.name)} {{\n{fields}}}"


def raw_type(spelling: str) -> str:
    return {"int64_t": "bigint", "uint64_t": "bigint", "void": "void"}.get(spelling, "number")


def exports_interface(api: Api) -> str:
    lines = [f"  fer_{name}(handle: number): void;" for name in wasm_layout.counting_functions(api)]
    for function in wasm_layout.functions(api):
        pairs = c_syntax.c_parameters(function)
        taken = ", ".join(f"{name}_: {raw_type(spelling)}" for spelling, name in pairs)
        lines.append(f"  fer_{function.name}({taken}): {raw_type(c_syntax.return_type(function))};")
    return "\n".join(["export interface Exports {", *lines, "}"])


def counting_method(name: str) -> str:
    handle = class_name(name.rpartition("_")[0])
    return (
        f"  {camel_case(name)}(handle: {handle}): void {{\n"
        f"    this.exports.fer_{name}(handle);\n  }}"
    )


def read(item: Parameter, places: dict[str, str]) -> str:
    """An expression for `item`, given an expression for the address of each C variable."""
    place = places[item.name]
    if item.kind is Kind.HANDLE:
        return f"this.readPointer({place}) as {class_name(item.type)}"
    if item.kind in {Kind.BYTES, Kind.ARRAY}:
        count = places[item.count_name or f"{item.counted_by}_count"]
        reader = "readBytes" if item.kind is Kind.BYTES else f"read{class_name(item.type)}Array"
        items = f"this.{reader}(this.readPointer({place}), this.readUint64({count}))"
        return f"this.readPointer({place}) === 0 ? null : {items}" if item.nullable else items
    return f"this.read{'Int32' if item.kind is Kind.ENUM else class_name(item.type)}({place})"


def record_reader(record: Record) -> str:
    offsets, _ = wasm_layout.layout(record)
    places = {name: f"at + {offset}" for name, offset in offsets.items()}
    fields = "".join(f"      {camel_case(x.name)}: {read(x, places)},\n" for x in record.fields)
    name = class_name(record.name)
    return f"  private read{name}(at: number): {name} {{\n    return {{\n{fields}    }};\n  }}"


def local(item: Parameter) -> str:
    return "serialised" if item.name == "function" else camel_case(item.name)


def passed(item: Parameter) -> list[str]:
    """The raw arguments for `item`."""
    name = local(item)
    match item.kind:
        case Kind.HANDLE:
            return [f"{name} ?? 0" if item.nullable else name]
        case Kind.BOOL:
            return [f"{name} ? 1 : 0"]
        case Kind.STRING:
            return [f"this.passString({name})"]
        case Kind.BYTES:
            return [f"this.passBytes({name})", f"BigInt({name}.length)"]
        case Kind.ARRAY:
            items = class_name(item.type) if item.type in {"int64", "double"} else "Handle"
            length = f"{name}?.length ?? 0" if item.nullable else f"{name}.length"
            return [f"this.pass{items}Array({name})", f"BigInt({length})"]
        case _:
            return [f"BigInt({name})" if item.type == "uint64" else name]


def reservations(function: Function, record_sizes: dict[str, int]) -> list[str]:
    lines = []
    for item in function.gives:
        for _, name in c_syntax.variables(item):
            is_record = item.kind is Kind.RECORD
            reserve = f"reserveRecord({record_sizes[item.type]})" if is_record else "reserve(8)"
            lines.append(f"const out_{name} = this.{reserve};")
    return lines


def outcome(function: Function, call: str) -> tuple[str, list[str]]:
    """The method's result type, and the statements from the call on."""
    if function.returns and not function.can_fail:
        is_text = function.returns.kind is Kind.STRING
        value = f"this.textAt({call} >>> 0)" if is_text else call
        return annotation(function.returns), [f"return {value};"]
    lines = [f"this.check({call});" if function.can_fail else f"{call};"]
    places = {name: f"out_{name}" for x in function.gives for _, name in c_syntax.variables(x)}
    if not function.gives:
        return "void", lines
    if len(function.gives) == 1:
        [item] = function.gives
        return annotation(item), [*lines, f"return {read(item, places)};"]
    types = "; ".join(f"{camel_case(x.name)}: {annotation(x)}" for x in function.gives)
    values = ", ".join(f"{camel_case(x.name)}: {read(x, places)}" for x in function.gives)
    return f"{{ {types} }}", [*lines, f"return {{ {values} }};"]


def method(function: Function, record_sizes: dict[str, int]) -> str:
    arguments = [argument for item in function.takes for argument in passed(item)]
    arguments += [name for _, name in c_syntax.c_parameters(function) if name.startswith("out_")]
    result, lines = outcome(function, f"this.exports.fer_{function.name}({', '.join(arguments)})")
    taken = ", ".join(f"{local(item)}: {annotation(item)}" for item in function.takes)
    body = "".join(f"      {line}\n" for line in [*reservations(function, record_sizes), *lines])
    return (
        f"{doc(function.doc, '  ')}\n  {camel_case(function.name)}({taken}): {result} {{\n"
        f"    return this.inFrame(() => {{\n{body}    }});\n  }}"
    )
