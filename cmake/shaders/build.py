"""Writes a kernel's C files: python -m shaders.build KERNEL FOLDER GLSLC SPIRV_OPT."""

import json
import struct
import sys
from pathlib import Path

from shaders.opencl import opencl_pieces
from shaders.source import Kernel, read_kernel
from shaders.vulkan import compile_spirv

C_TYPES = {"uint": "uint32_t", "int": "int32_t", "float": "float"}


def header(kernel: Kernel) -> str:
    name = kernel.name
    members = ["fer_grid grid;"]
    members += [f"fer_binding {binding};" for binding in kernel.bindings]
    members += [f"uint32_t {constant.lower()};" for constant in kernel.constants]
    members += [parameter.declare(C_TYPES[parameter.type]) for parameter in kernel.parameters]
    return "\n".join(
        [
            "#pragma once",
            '#include "backends/gpu/launch.h"',
            f"typedef struct fer_{name}_job {{",
            *(f"  {member}" for member in members),
            f"}} fer_{name}_job;",
            f"extern const fer_shader fer_{name}_shader;",
            f"FER_MUST_CHECK fer_status fer_launch_{name}(fer_call* call,",
            f"    const fer_{name}_job* job);\n",
        ]
    )


def launcher(kernel: Kernel) -> list[str]:
    name = kernel.name
    constants = kernel.numbered_constants()[len(kernel.bindings) :]
    words = sum(int(parameter.length or 1) for parameter in kernel.parameters)
    lines = [
        f'_Static_assert({words} <= FER_GPU_MAX_PARAMETERS, "too many parameters");',
        f"fer_status fer_launch_{name}(fer_call* call, const fer_{name}_job* job) {{",
        f"  fer_dispatch dispatch = {{.program.shader = &fer_{name}_shader}};",
    ]
    for number, binding in enumerate(kernel.bindings):
        lines.append(f"  dispatch.bindings[{number}] = job->{binding};")
        if binding in kernel.outputs:
            lines.append(f"  dispatch.bindings[{number}].writes = true;")
    lines += [f"  dispatch.program.constants[{n}] = job->{c.lower()};" for n, c in constants]
    first = f"offsetof(fer_{name}_job, {kernel.parameters[0].name})"
    lines.append(f"  memcpy(dispatch.parameters, (const char*)job + {first}, {4 * words});")
    return [*lines, "  return fer_gpu_launch(call, &job->grid, &dispatch);", "}"]


def body(kernel: Kernel, glslc: Path, optimizer: Path) -> str:
    lines = ["#include <string.h>", f'#include "shaders/{kernel.name}.h"']
    builds = []
    for number, features in enumerate(kernel.variants):
        code = compile_spirv(kernel, features, glslc, optimizer)
        words = ",".join(str(word) for (word,) in struct.iter_unpack("=I", code))
        lines.append(f"static const uint32_t words_{number}[] = {{{words}}};")
        builds.append(f"{{{' | '.join(features) or 0}, words_{number}, sizeof words_{number}}}")
    lines.append(f"static const fer_spirv spirv[] = {{{', '.join(builds)}}};")
    fields = f'.name = "{kernel.name}", .binding_count = {len(kernel.bindings)}'
    fields += f", .spirv = spirv, .spirv_count = {len(builds)}"
    if not kernel.vulkan_only:
        pieces = [json.dumps(piece).replace("??", "?\\?") for piece in opencl_pieces(kernel)]
        lines += ["static const char* const opencl[] = {", ",\n".join(pieces), "};"]
        fields += f", .opencl = opencl, .opencl_count = {len(pieces)}"
    lines.append(f"const fer_shader fer_{kernel.name}_shader = {{{fields}}};")
    return "\n".join(lines + launcher(kernel)) + "\n"


def main() -> None:
    source, folder, glslc, optimizer = map(Path, sys.argv[1:])
    kernel = read_kernel(source)
    folder.mkdir(parents=True, exist_ok=True)
    body_path = folder / f"{kernel.name}.c"
    body_path.write_text(body(kernel, glslc, optimizer))
    header_path = body_path.with_suffix(".h")
    if not header_path.exists() or header_path.read_text() != header(kernel):
        header_path.write_text(header(kernel))
    read = " ".join(sorted({str(path).replace(" ", "\\ ") for path in kernel.files}))
    target = str(body_path).replace(" ", "\\ ")
    body_path.with_suffix(".d").write_text(f"{target}: {read}\n")


if __name__ == "__main__":
    main()
