"""Finds the JDK and Maven, and has Maven fetch the jars that jars.toml lists."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from java.tools import pom

ROOT = Path(__file__).resolve().parents[2]
OUTPUT = ROOT / "build/java"
LIST_CLASS_PATH = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
# The tools run for seconds, which is too short for the optimising compiler to pay.
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


class BuildError(Exception):
    """Something is missing or has failed. The message says what to do."""


def version() -> str:
    project = (ROOT / "CMakeLists.txt").read_text()
    return str(re.findall(r"project\(ferrule VERSION (\S+)", project)[0])


def run(*command: str | Path, environment: Mapping[str, str] | None = None) -> str:
    """Returns all that the command printed."""
    done = subprocess.run(
        command,
        cwd=ROOT,
        env={**os.environ, **(environment or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    if done.returncode != 0:
        raise BuildError(f"{command[0]} failed with status {done.returncode}:\n{done.stdout}")
    return done.stdout


def java_home() -> Path:
    if home := os.environ.get("JAVA_HOME"):
        return Path(home)
    if compiler := shutil.which("javac"):
        return Path(compiler).resolve().parents[1]
    raise BuildError("This needs a JDK, 17 or later. Install one, or set JAVA_HOME.")


def jdk_tool(name: str, *arguments: str | Path) -> str:
    return run(java_home() / "bin" / name, *(f"-J{each}" for each in QUICK_START), *arguments)


def class_path(paths: Iterable[Path]) -> str:
    return os.pathsep.join(map(str, paths))


def java(paths: Iterable[Path], *arguments: str | Path) -> str:
    command = [str(java_home() / "bin/java"), *QUICK_START, "-cp", class_path(paths)]
    # The JVM spells file names and arguments by the locale.
    return run(*command, *arguments, environment={"LC_ALL": "C.UTF-8"})


def maven(projects: Mapping[str, str], *arguments: str) -> str:
    """Runs Maven once on all of these POMs, which are given by their artifacts' names."""
    program = shutil.which("mvn")
    if program is None:
        raise BuildError("This needs Maven, which fetches the libraries. Put `mvn` on the PATH.")
    options = " ".join([os.environ.get("MAVEN_OPTS", ""), *QUICK_START])
    with tempfile.TemporaryDirectory() as folder:
        for name, text in projects.items():
            Path(folder, f"{name}.xml").write_text(text)
        parent = Path(folder, "pom.xml")
        parent.write_text(pom.aggregate([f"{name}.xml" for name in projects]))
        command = [program, "--batch-mode", "--quiet", "--file", str(parent), *arguments]
        return run(*command, environment={"MAVEN_OPTS": options})


def coordinates(name: str) -> list[str]:
    return list(tomllib.loads(Path(__file__).with_name("jars.toml").read_text())[name])


def answer_file(name: str) -> Path:
    digest = hashlib.sha256(repr(coordinates(name)).encode()).hexdigest()[:8]
    return OUTPUT / "class-paths" / f"{name}-{digest}"


def known_jars(name: str) -> list[Path]:
    """What Maven last answered for a list, if those files are still there."""
    answer = answer_file(name)
    paths = [Path(path) for path in answer.read_text().split(os.pathsep)] if answer.exists() else []
    return paths if all(path.is_file() for path in paths) else []


def jars(*names: str) -> list[Path]:
    """The class path of some lists of jars.toml."""
    projects = {
        answer_file(name).name: pom.Artifact(answer_file(name).name, name, coordinates(name))
        for name in names
        if not known_jars(name)
    }
    if projects:
        answers = OUTPUT / "class-paths" / "${project.artifactId}"
        texts = {name: pom.render(artifact, version()) for name, artifact in projects.items()}
        maven(texts, LIST_CLASS_PATH, f"-Dmdep.outputFile={answers}")
    return [path for name in names for path in known_jars(name)]
