"""Reads a kernel, in the language of backends/gpu/shaders/README.md."""

import re
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHADERS = ROOT / "backends/gpu/shaders"
DECLARATION = re.compile(r"(INPUT|OUTPUT|CONSTANT|PARAMETER|SHARED|VARIANT|VULKAN_ONLY)\b(.*);")
VARIABLE = re.compile(r"(\w+) (\w+)(?:\[(.+)\])?")


@dataclass
class Variable:
    type: str
    name: str
    length: str | None

    def declare(self, type_name: str | None = None) -> str:
        suffix = f"[{self.length}]" if self.length else ""
        return f"{type_name or self.type} {self.name}{suffix};"


@dataclass
class Piece:
    """A file's code, without comments and declarations but with its lines where they were."""

    path: Path
    text: str


@dataclass
class Kernel:
    name: str
    pieces: list[Piece] = field(default_factory=list)
    bindings: list[str] = field(default_factory=list)
    outputs: set[str] = field(default_factory=set)
    constants: list[str] = field(default_factory=list)
    parameters: list[Variable] = field(default_factory=list)
    shared: list[Variable] = field(default_factory=list)
    variants: list[list[str]] = field(default_factory=list)
    vulkan_only: bool = False
    files: list[Path] = field(default_factory=list)

    def numbered_constants(self) -> list[tuple[int, str]]:
        """The first three numbers are the size of a group."""
        return list(enumerate([f"{name}_type" for name in self.bindings] + self.constants, 3))

    def read(self, path: Path) -> str:
        self.files.append(path)
        comments = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
        return comments.sub(lambda match: "\n" * match[0].count("\n"), path.read_text())

    def declare(self, keyword: str, rest: str) -> str:
        """Notes a declaration, and gives the line that takes its place."""
        if keyword in ("INPUT", "OUTPUT"):
            self.bindings.append(rest)
            self.outputs |= {rest} if keyword == "OUTPUT" else set()
        elif keyword == "CONSTANT":
            self.constants.append(rest)
        elif keyword == "VARIANT":
            self.variants.append([f"FER_GPU_{feature}" for feature in rest.split()])
        elif keyword == "VULKAN_ONLY":
            self.vulkan_only = True
        elif not (match := VARIABLE.fullmatch(rest)):
            raise SystemExit(f'{self.name}: cannot read "{keyword} {rest};"')
        elif keyword == "PARAMETER":
            self.parameters.append(Variable(*match.groups()))
        else:
            self.shared.append(Variable(*match.groups()))
            return f"shared {rest};"
        return ""

    def include(self, path: Path) -> list[Piece]:
        """A file's pieces, after those of the files that it includes."""
        if path in self.files:
            return []
        if path.suffix == ".h":
            return [Piece(path, enumerators(self.read(path)))]
        pieces = []
        lines = []
        for line in self.read(path).splitlines():
            if match := re.fullmatch(r'#include "(.+)"', line.rstrip()):
                pieces += self.include((ROOT if match[1].endswith(".h") else SHADERS) / match[1])
                line = ""
            elif match := DECLARATION.fullmatch(line.rstrip()):
                line = self.declare(match[1], match[2].strip())
            lines.append(line)
        return [*pieces, Piece(path, "\n".join(lines))]

    def accessors(self, name: str) -> list[Piece]:
        templates = ["reading.glsl", "writing.glsl"] if name in self.outputs else ["reading.glsl"]
        paths = [SHADERS / "prelude" / template for template in templates]
        return [Piece(path, self.read(path).replace("BINDING", name)) for path in paths]


def enumerators(header: str) -> str:
    """A C header's enumerators as macros, but for those whose values are expressions."""
    lines = []
    for body in re.findall(r"\benum\b[\w ]*\{(.*?)\}", header, re.DOTALL):
        value = 0
        for item in filter(str.strip, body.split(",")):
            name, _, given = (part.strip() for part in item.partition("="))
            if given and not given.isdigit():
                break
            value = int(given) if given else value
            lines.append(f"#define {name} {value}")
            value += 1
    return "\n".join(lines)


def read_kernel(path: Path) -> Kernel:
    kernel = Kernel(path.stem)
    common = kernel.include(SHADERS / "prelude/common.glsl")
    own = kernel.include(path)
    accessors = [piece for name in kernel.bindings for piece in kernel.accessors(name)]
    kernel.pieces = common + accessors + own
    kernel.variants = kernel.variants or [["FER_GPU_NARROW_STORAGE"], []]
    return kernel
