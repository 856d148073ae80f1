"""Compiles a kernel to SPIR-V for Vulkan 1.1."""

import subprocess
from pathlib import Path

from shaders.source import SHADERS, Kernel

# Nothing is inlined: drivers do that once the constants are known, and the code stays small.
PASSES = [
    "--eliminate-dead-functions",
    "--eliminate-local-single-block",
    "--eliminate-local-single-store",
    "--ssa-rewrite",
    "--eliminate-dead-code-aggressive",
    "--eliminate-dead-variables",
    "--strip-debug",
    "--compact-ids",
]


def views(features: list[str]) -> dict[str, str]:
    """The arrays that alias each binding, and their element types."""
    result = {"words": "uint", "pairs": "uvec2", "quads": "uvec4"}
    if "FER_GPU_NARROW_STORAGE" in features:
        result |= {"shorts": "uint16_t", "bytes": "uint8_t"}
    if "FER_GPU_MATRICES" in features:
        result |= {"floats": "float", "halves": "float16_t"}
    return result


def glsl(kernel: Kernel, features: list[str]) -> str:
    lines = ["#version 450", "#extension GL_GOOGLE_cpp_style_line_directive : require"]
    lines += [f"#define {feature} 1" for feature in features]
    lines.append(kernel.read(SHADERS / "prelude/vulkan.glsl"))
    for number, name in kernel.numbered_constants():
        lines.append(f"layout(constant_id = {number}) const uint {name} = 1u;")
    for number, name in enumerate(kernel.bindings):
        access = "" if name in kernel.outputs else "readonly "
        for view, element in views(features).items():
            block = f"{name}_as_{view} {{ {element} {name}_{view}[]; }}"
            lines.append(f"layout(std430, binding = {number}) {access}buffer {block};")
    members = " ".join(parameter.declare() for parameter in kernel.parameters)
    lines.append(f"layout(push_constant) uniform parameters {{ {members} }} p;")
    lines += [f'#line 1 "{piece.path}"\n{piece.text}' for piece in kernel.pieces]
    return "\n".join(lines) + "\n"


def run(command: list[str], given: bytes) -> bytes:
    done = subprocess.run(command, input=given, stdout=subprocess.PIPE)
    if done.returncode != 0:
        raise SystemExit(done.returncode)
    return done.stdout


def compile_spirv(kernel: Kernel, features: list[str], glslc: Path, optimizer: Path) -> bytes:
    ending = ["--target-env=vulkan1.1", "-", "-o", "-"]
    source = glsl(kernel, features).encode()
    plain = run([str(glslc), "-fshader-stage=compute", "-Werror", *ending], source)
    return run([str(optimizer), *PASSES, *ending], plain)
