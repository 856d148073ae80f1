"""Writes the linker's version script, which exports the described functions and nothing else."""

from generator.api import Api
from generator.c_syntax import NOTICE


def render(api: Api) -> str:
    nodes: dict[str, list[str]] = {}
    for topic in api.topics:
        names = nodes.setdefault(topic.version, [])
        for handle in topic.handles:
            if handle.counted:
                names += [f"{handle.name}_retain", f"{handle.name}_release"]
        names += [function.name for function in topic.functions]

    lines = [f"/* {NOTICE} */"]
    for index, (version, names) in enumerate(sorted(nodes.items())):
        lines += [f"FERRULE_{version} {{", "  global:", *(f"    fer_{name};" for name in names)]
        if index == 0:
            lines += ["  local:", "    *;"]
        lines.append("};")
    return "\n".join(lines) + "\n"
