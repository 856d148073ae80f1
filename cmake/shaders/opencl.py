"""Translates a kernel to OpenCL C.

That language has no global buffers, so every function gets them as further arguments: the macro
CONTEXT declares them, and PASS passes them on.
"""

import re

from shaders.source import SHADERS, Kernel

DEFINITION = re.compile(r"^(\w+) (\w+)\(", re.MULTILINE)
CONSTRUCTOR = re.compile(r"\b(float|int|uint|[iu]?vec[234])\(")
FLOAT_LITERAL = re.compile(r"(?<![\w.])(\d+\.\d*(e[-+]?\d+)?|\d+e[-+]?\d+)(?![\w.])")
SHARED_LINE = re.compile(r"^shared .*;$", re.MULTILINE)


def compact(text: str) -> str:
    return "".join(line.strip() + "\n" for line in text.splitlines() if line.strip())


def translate(text: str, functions: set[str]) -> str:
    def extend_call(match: re.Match[str]) -> str:
        name = match[1]
        # The names that the accessor macros paste together are all those of functions.
        if name not in functions and "##_" not in name:
            return match[0]
        return f"{name}(PASS)" if match[2] else f"{name}(PASS, "

    text = re.sub(r"([\w#]+)\((\))?", extend_call, SHARED_LINE.sub("", text))
    text = re.sub(r"^(\w+ \w+)\(PASS", r"FUNCTION \1(CONTEXT", text, flags=re.MULTILINE)
    text = text.replace("void main(", "void invoke(")
    return FLOAT_LITERAL.sub(r"\1f", CONSTRUCTOR.sub(r"(\1)(", text))


def declarations(kernel: Kernel) -> str:
    lines = [f"#define {name} ((uint)CONSTANT_{n})" for n, name in kernel.numbered_constants()]
    members = " ".join(parameter.declare() for parameter in kernel.parameters)
    spare = 32 - sum(int(parameter.length or 1) for parameter in kernel.parameters)
    members += f" uint spare[{spare}];" if spare else ""
    context = [("global uchar*", f"{name}_buffer") for name in kernel.bindings]
    context += [(f"local {variable.type}*", variable.name) for variable in kernel.shared]
    context += [("const parameter_block*", "parameters")]
    lines += [
        f"typedef struct {{ {members} }} parameter_block;",
        "#define p (*parameters)",
        "#define CONTEXT " + ", ".join(f"{type_name} {name}" for type_name, name in context),
        "#define PASS " + ", ".join(name for _, name in context),
    ]
    return "\n".join(lines)


def entry_point(kernel: Kernel) -> str:
    arguments = [f"global uchar* {name}_base, ulong {name}_start" for name in kernel.bindings]
    passed = [f"{name}_base + {name}_start" for name in kernel.bindings]
    passed += [variable.name for variable in kernel.shared]
    return "\n".join(
        [
            "kernel __attribute__((reqd_work_group_size(CONSTANT_0, CONSTANT_1, CONSTANT_2)))",
            f"void run({', '.join(arguments)}, parameter_block parameters) {{",
            *(f"local {variable.declare()}" for variable in kernel.shared),
            f"invoke({', '.join(passed)}, &parameters);",
            "}",
        ]
    )


def opencl_pieces(kernel: Kernel) -> list[str]:
    """Pieces that kernels have in common come out alike, so that the linker keeps one copy."""
    functions = {name for piece in kernel.pieces for _, name in DEFINITION.findall(piece.text)}
    pieces = [kernel.read(SHADERS / "prelude/opencl.cl"), declarations(kernel)]
    pieces += [translate(piece.text, functions) for piece in kernel.pieces]
    return [compact(piece) for piece in [*pieces, entry_point(kernel)]]
