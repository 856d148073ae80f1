"""Compiles each part into a folder of classes, unless that is up to date. A warning is an error."""

import hashlib
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

from java.tools.toolchain import OUTPUT, ROOT, class_path, jars, java, jdk_tool, run

GENERATED = OUTPUT / "generated"
CORE_SOURCES = (ROOT / "java/src", GENERATED)
ANDROID_SOURCES = (ROOT / "java/android",)
KOTLIN_SOURCES = (ROOT / "java/kotlin",)
# The classes that ship are Java 8's, which every Android toolchain takes. `--release 8` would warn
# of JSpecify's annotations, so it is lint.py that checks which methods they call.
JAVA_8 = ("-source", "8", "-target", "8")


def files_under(folders: Iterable[Path], pattern: str = "*") -> list[Path]:
    return [path for folder in folders for path in sorted(folder.rglob(pattern)) if path.is_file()]


def made(name: str, inputs: Sequence[Path], make: Callable[[Path], object]) -> Path:
    """Returns a folder that `make` has filled since `inputs` last changed."""
    folder = OUTPUT / name
    stamp = OUTPUT / f"{name}.stamp"
    files = [*inputs, *files_under(inputs), Path(__file__)]
    states = [(path, path.stat().st_mtime_ns) for path in files if path.is_file()]
    digest = hashlib.sha256(repr(states).encode()).hexdigest()
    if not (folder.exists() and stamp.exists() and stamp.read_text() == digest):
        stamp.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        stamp.write_text(digest)
    return folder


def compile_java(
    name: str, folders: Iterable[Path], libraries: Sequence[Path], *flags: str
) -> Path:
    sources = files_under(folders, "*.java")
    options = ["-encoding", "UTF-8", "-parameters", "-g", "-proc:none"]
    # Those left out are about the jars of others, and about newer JDKs' notice on Java 8.
    options += ["-Xlint:all,-classfile,-options,-path", "-Werror", *flags]
    options += ["-cp", class_path(libraries)]
    return made(
        name, [*sources, *libraries], lambda out: jdk_tool("javac", *options, "-d", out, *sources)
    )


def compile_kotlin(
    name: str, folders: Iterable[Path], libraries: Sequence[Path], *flags: str
) -> Path:
    sources = files_under(folders, "*.kt")
    compiler = jars("kotlin-compiler")
    command = ["org.jetbrains.kotlin.cli.jvm.K2JVMCompiler", "-no-stdlib", "-no-reflect"]
    command += ["-module-name", f"ferrule-{name}", "-Werror", *flags]
    command += ["-cp", class_path([*libraries, *jars("kotlin-libraries")])]
    return made(
        name, [*sources, *libraries], lambda out: java(compiler, *command, "-d", out, *sources)
    )


@cache
def core() -> Path:
    run(sys.executable, "-B", ROOT / "capi/generate.py", "--java", GENERATED / "dev/ferrule")
    return compile_java("core", CORE_SOURCES, jars("annotations"), *JAVA_8)


def android() -> Path:
    libraries = [core(), *jars("annotations", "android")]
    return compile_java("android", ANDROID_SOURCES, libraries, *JAVA_8)


def kotlin() -> Path:
    libraries = [core(), *jars("annotations")]
    return compile_kotlin("kotlin", KOTLIN_SOURCES, libraries, "-Xexplicit-api=strict")


def javadoc() -> Path:
    core()
    sources = files_under(CORE_SOURCES + ANDROID_SOURCES, "*.java")
    options = ["-quiet", "-notimestamp", "-encoding", "UTF-8", "-Xdoclint:all,-missing", "-Werror"]
    options += ["-cp", class_path(jars("annotations", "android"))]
    return made("javadoc", sources, lambda out: jdk_tool("javadoc", *options, "-d", out, *sources))
