"""What the WebAssembly module exports, and how its structs lie in a 32-bit memory."""

from collections.abc import Iterator
from fnmatch import fnmatch

from generator import c_syntax
from generator.api import Api, Function, Kind, Record

# Described as written by hand, but the wasm layer's own hand-written part calls them.
ERROR_FUNCTIONS = {"error_get_message", "error_get_shortage"}
# The module has no files or descriptors, and cannot wait for another thread.
LEFT_OUT = {
    "model_get_data_file",
    "model_load_descriptor",
    "optimizer_*",
    "run_submit",
    "run_poll",
    "run_wait",
    "tensor_create_exportable",
    "tensor_export",
    "tensor_import",
}
WIDE_TYPES = {"int64_t", "uint64_t", "double"}


def functions(api: Api) -> Iterator[Function]:
    for function in api.functions():
        takes_a_path = any(item.kind is Kind.PATH for item in function.takes)
        is_generated = function.by_hand is None or function.name in ERROR_FUNCTIONS
        is_left_out = any(fnmatch(function.name, pattern) for pattern in LEFT_OUT)
        if is_generated and not takes_a_path and not is_left_out:
            yield function


def counting_functions(api: Api) -> list[str]:
    handles = [handle.name for handle in api.handles() if handle.counted]
    return [f"{name}_{verb}" for name in handles for verb in ("retain", "release")]


def layout(record: Record) -> tuple[dict[str, int], int]:
    """The offset of each C field, and the size of the struct."""
    offsets = {}
    end = 8
    for field in record.fields:
        for spelling, name in c_syntax.variables(field):
            size = 8 if spelling in WIDE_TYPES else 4
            offsets[name] = end + -end % size
            end = offsets[name] + size
    return offsets, end + -end % 8


def render_exports(api: Api) -> str:
    """Arguments for the compiler as it links."""
    names = [function.name for function in functions(api)] + counting_functions(api)
    return "".join(f"-Wl,--export=fer_{name}\n" for name in [*names, "error_raise"])


def render_checks(api: Api) -> str:
    """A C file that compiles only if the compiler agrees with `layout`."""
    lines = [f"/* {c_syntax.NOTICE} */", "#include <stddef.h>", '#include "ferrule.h"']
    for record in api.records():
        offsets, size = layout(record)
        struct = f"fer_{record.name}"
        conditions = [f"offsetof({struct}, {name}) == {at}" for name, at in offsets.items()]
        conditions.append(f"sizeof({struct}) == {size}")
        lines += [f'_Static_assert({condition}, "the glue is wrong");' for condition in conditions]
    return "\n".join(lines) + "\n"
