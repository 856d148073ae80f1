"""The public classes and members, one on a line. To record them: python -m tests.java.surface"""

import re

from java.tools import classes
from java.tools.toolchain import ROOT, jdk_tool

RECORD = ROOT / "tests/compatibility/java.txt"
PUBLIC_CLASS = re.compile(
    r"^public (?P<kind>[a-z ]+) (?P<name>dev\.\S+)(?: extends (?P<parents>.+?))?"
    r"(?: implements (?P<interfaces>.+?))? \{\n(?P<members>(?:  .*\n)*)",
    re.MULTILINE,
)


def surface_of(listing):
    """Takes what javap prints. Each supertype has a line, so that a further one is an addition."""
    lines = set()
    for found in PUBLIC_CLASS.finditer(listing):
        supertypes = re.findall(
            r"[\w.$]+(?:<.*?>)?", " ".join(filter(None, found.group("parents", "interfaces")))
        )
        members = [member.strip(" ;") for member in found["members"].splitlines()]
        facts = [found["kind"], *(f"subtype of {each}" for each in supertypes), *members]
        lines |= {f"{found['name']}: {fact}" for fact in facts}
    return {re.sub(r"\b(dev\.ferrule|java\.lang)\.", "", line) for line in lines}


def current_surface():
    files = classes.files_under([classes.core(), classes.android(), classes.kotlin()], "*.class")
    return surface_of(jdk_tool("javap", "-protected", "-constants", *files))


def breaks(recorded, current):
    """What is gone or has changed, and each method that an existing implementer would lack."""
    known = {line.split(":")[0] for line in recorded}
    demands = {x for x in current - recorded if "abstract " in x and x.split(":")[0] in known}
    return sorted((recorded - current) | demands)


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in sorted(current_surface())))
