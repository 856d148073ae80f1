"""Writes _native.pyi: the stubs of the hand-written half, then those of the generated half."""

from generator.api import Api, Function, Kind, Parameter, Record
from generator.c_syntax import NOTICE
from generator.names import class_name
from generator.python_glue import constants

SCALARS = {"double": "float", "bool": "bool", "string": "str"}
TAKEN = {Kind.PATH: "StrOrBytesPath", Kind.BYTES: "ReadableBuffer", Kind.ARRAY: "Sequence[{}]"}
GIVEN = {Kind.PATH: "str", Kind.BYTES: "bytes", Kind.ARRAY: "tuple[{}, ...]"}
ITEMS = {
    "int64": "int",
    "uint64": "int",
    "double": "float",
    "pointer": "int",
    "string": "str | None",
}


def render(api: Api, by_hand: str) -> str:
    lines = [f"# {NOTICE}", by_hand]
    lines += [f"{name}: Final[int]" for name in constants(api)]
    lines += [f"@final\nclass {class_name(handle.name)}: ..." for handle in api.handles()]
    lines += [record_stub(record) for record in api.records()]
    lines += [function_stub(function) for function in api.generated_functions()]
    return "\n".join(lines) + "\n"


def annotation(item: Parameter, containers: dict[Kind, str]) -> str:
    if item.kind in {Kind.HANDLE, Kind.RECORD}:
        name = class_name(item.type)
    elif item.kind is Kind.ARRAY:
        name = containers[item.kind].format(ITEMS.get(item.type, class_name(item.type)))
    else:
        name = containers.get(item.kind) or SCALARS.get(item.type, "int")
    return f"{name} | None" if item.nullable else name


def record_stub(record: Record) -> str:
    fields = "".join(
        f"\n    @property\n    def {field.name}(self) -> {annotation(field, GIVEN)}: ..."
        for field in record.fields
    )
    return f"@final\nclass {class_name(record.name)}:{fields}"


def function_stub(function: Function) -> str:
    taken = [f"{item.name}: {annotation(item, TAKEN)}" for item in function.takes]
    results = (function.returns,) if function.returns and not function.can_fail else function.gives
    given = [annotation(item, GIVEN) for item in results] or ["None"]
    result = given[0] if len(given) == 1 else f"tuple[{', '.join(given)}]"
    return f"def {function.name}({', '.join([*taken, '/'] if taken else [])}) -> {result}: ..."
