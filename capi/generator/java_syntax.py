"""How the description's items are named and typed in Java, and how they cross JNI.

Text crosses as the bytes of real UTF-8, which JNI's own strings are not.
"""

import html
import re
from collections.abc import Iterator

from generator.api import Api, Function, Kind, Parameter, Record
from generator.names import camel_case, class_name

PACKAGE = "dev.ferrule"
# The records that users see, under the nouns of the Python package. The others are private.
PUBLIC_RECORDS = {
    "allocator_get_usage_results": "MemoryUsage",
    "allocator_stats": "MemoryStats",
    "device_measure_peak_results": "PeakRates",
    "estimate_info": "MemoryEstimate",
    "model_info": "ModelInfo",
    "opencl_device_info": "OpenClHandles",
    "opencl_range_info": "OpenClRange",
    "placement_info": "Placement",
    "port_info": "Port",
    "problem_info": "Problem",
    "profile_info": "NodeProfile",
    "tensor_export_results": "ExportedMemory",
    "vulkan_device_info": "VulkanHandles",
    "vulkan_range_info": "VulkanRange",
}
PRIVATE_ENUMERATIONS = {"attribute_type", "status", "weight_format"}
# These are only lent to a callback, so Java holds them as plain addresses.
LENT_HANDLES = {"op_call"}
RENAMED = {**PUBLIC_RECORDS, "dtype": "DataType", "precision_mode": "Precision"}
NUMBER_TYPES = {"int32": "int", "int64": "long", "uint64": "long", "double": "double"}
FIXED_RAW_TYPES = {
    Kind.BOOL: "boolean",
    Kind.ENUM: "int",
    Kind.POINTER: "long",
    Kind.HANDLE: "long",
    Kind.STRING: "byte[]",
    Kind.PATH: "byte[]",
    Kind.BYTES: "byte[]",
}
PRIMITIVE_SIGNATURES = {"boolean": "Z", "byte": "B", "int": "I", "long": "J", "double": "D"}


def type_name(name: str) -> str:
    return RENAMED.get(name, class_name(name))


def raw_type(item: Parameter) -> str:
    """The type in a native method."""
    if item.kind is Kind.NUMBER:
        return NUMBER_TYPES[item.type]
    if item.kind is Kind.ARRAY:
        return {"string": "byte[][]", "double": "double[]"}.get(item.type, "long[]")
    return FIXED_RAW_TYPES.get(item.kind, type_name(item.type))


def is_counted(item: Parameter) -> bool:
    """Whether it is a handle, or an array of them, that Java holds references to."""
    is_built_in = item.type in {*NUMBER_TYPES, "pointer", "string", *LENT_HANDLES}
    return item.kind in {Kind.HANDLE, Kind.ARRAY} and not is_built_in


def java_type(item: Parameter) -> str:
    """The type that the hand-written layer sees."""
    if is_counted(item):
        return "Handle[]" if item.kind is Kind.ARRAY else "Handle"
    match item.kind:
        case Kind.ENUM:
            return type_name(item.type)
        case Kind.STRING | Kind.PATH:
            return "String"
        case Kind.ARRAY if item.type == "string":
            return "String[]"
        case _:
            return raw_type(item)


def signature(raw: str) -> str:
    """JNI's spelling of a raw type."""
    if raw.endswith("[]"):
        return "[" + signature(raw.removesuffix("[]"))
    return PRIMITIVE_SIGNATURES.get(raw, f"L{PACKAGE.replace('.', '/')}/{raw};")


def result_of(function: Function) -> Parameter | None:
    """What a method returns. Several results come as one record, which is named after the call."""
    if not function.can_fail:
        return function.returns
    if len(function.gives) > 1:
        return Parameter("results", Kind.RECORD, f"{function.name}_results")
    return function.gives[0] if function.gives else None


def result_records(api: Api) -> Iterator[Record]:
    for function in api.generated_functions():
        if len(function.gives) > 1:
            yield Record(f"{function.name}_results", function.doc, function.gives)


def all_records(api: Api) -> list[Record]:
    return [*api.records(), *result_records(api)]


def javadoc(text: str, indent: str = "") -> str:
    if not text:
        return ""
    text = html.escape(" ".join(text.split()), quote=False).replace("NULL", "null")
    text = re.sub(r"`([a-z_]+)`", lambda word: f"`{code_word(word[1])}`", text)
    text = re.sub(r"`(.+?)`", r"<code>\1</code>", text)
    return f"{indent}/** {text} */\n"


def code_word(word: str) -> str:
    return word if word.startswith("fer_") else camel_case(word)
