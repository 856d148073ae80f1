"""Writes the C reference page."""

import textwrap

from generator import c_syntax
from generator.api import Api
from generator.c_header import documented_declarations


def render(api: Api) -> str:
    blocks = [f"<!-- {c_syntax.NOTICE} -->", "# C reference"]
    for topic in api.topics:
        blocks += [f"## {topic.title}", prose(topic.doc)]
        for name, doc, code in documented_declarations(topic, ""):
            blocks += [f"### fer_{name}", prose(doc), f"```c\n{code}\n```"]
    plugin = c_syntax.declare_plugin(api.plugin)
    blocks += ["### fer_plugin_api", prose(api.plugin.doc), f"```c\n{plugin}\n```"]
    return "\n\n".join(blocks) + "\n"


def prose(text: str) -> str:
    return "\n\n".join(
        textwrap.fill(paragraph, c_syntax.WIDTH, break_on_hyphens=False)
        for paragraph in c_syntax.paragraphs(text)
    )
