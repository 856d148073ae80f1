"""Writes ferrule.h."""

from generator import c_syntax
from generator.api import Api, Topic
from generator.c_syntax import comment

OPENING = """\
#ifndef FERRULE_H_
#define FERRULE_H_

/* clang-format off */

#include <stdint.h>

#if defined(__GNUC__)
#define FER_API __attribute__((visibility("default")))
#else
#define FER_API
#endif

#ifdef __cplusplus
extern "C" {
#endif"""

CLOSING = """\
#ifdef __cplusplus
}
#endif

/* clang-format on */

#endif /* FERRULE_H_ */
"""


def render(api: Api) -> str:
    blocks = [comment(f"Ferrule's C interface.\n\n{c_syntax.NOTICE}"), OPENING]
    for topic in api.topics:
        blocks += topic_blocks(topic)
    blocks.append(f"{comment(api.plugin.doc)}\n{c_syntax.declare_plugin(api.plugin, 'FER_API ')}")
    return "\n\n".join([*blocks, CLOSING])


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
