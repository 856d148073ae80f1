"""Writes ferrule.h, and the header of each GPU API."""

from generator import c_syntax
from generator.api import MAIN_HEADER, Api, Topic
from generator.c_syntax import comment

PREAMBLE = """\
#include <stdint.h>

#if defined(__GNUC__)
#define FER_API __attribute__((visibility("default")))
#else
#define FER_API
#endif"""


def render(api: Api, header: str) -> str:
    topics = [topic for topic in api.topics if topic.header == header]
    blocks = [block for topic in topics for block in topic_blocks(topic)]
    if header == MAIN_HEADER:
        plugin = c_syntax.declare_plugin(api.plugin, "FER_API ")
        blocks.append(f"{comment(api.plugin.doc)}\n{plugin}")
        return frame(header, "Ferrule's C interface.", PREAMBLE, blocks)
    includes = [f"#include <{name}>" for topic in topics for name in topic.includes]
    preamble = "\n".join([*includes, "", f'#include "{MAIN_HEADER}"'])
    return frame(header, f"Ferrule's C interface for {topics[0].title}.", preamble, blocks)


def frame(header: str, title: str, preamble: str, blocks: list[str]) -> str:
    guard = header.upper().replace(".", "_") + "_"
    return "\n\n".join(
        [
            comment(f"{title}\n\n{c_syntax.NOTICE}"),
            f"#ifndef {guard}\n#define {guard}",
            "/* clang-format off */",
            preamble,
            '#ifdef __cplusplus\nextern "C" {\n#endif',
            *blocks,
            "#ifdef __cplusplus\n}\n#endif",
            "/* clang-format on */",
            f"#endif /* {guard} */\n",
        ]
    )


def topic_blocks(topic: Topic) -> list[str]:
    title = f"/* ==== {topic.title} ".ljust(c_syntax.WIDTH - 3, "=") + " */"
    entries = documented_declarations(topic, "FER_API ")
    return [title, comment(topic.doc), *(f"{comment(doc)}\n{code}" for _, doc, code in entries)]


def documented_declarations(topic: Topic, prefix: str) -> list[tuple[str, str, str]]:
    """The name, documentation and C declaration of each item of `topic`."""
    contract = c_syntax.contract
    return [
        *((x.name, x.doc, c_syntax.declare_enumeration(x)) for x in topic.enumerations),
        *((x.name, x.doc, c_syntax.declare_handle(x, prefix)) for x in topic.handles),
        *((x.name, x.doc, c_syntax.declare_record(x)) for x in topic.records),
        *((x.name, x.doc, c_syntax.declare_callback(x)) for x in topic.callbacks),
        *((x.name, contract(x), c_syntax.declare_function(x, prefix)) for x in topic.functions),
    ]
