"""The jar for desktops, with the native libraries inside, and the one for Kotlin."""

import platform
import shutil
from pathlib import Path

from java.tools import classes, pom
from java.tools.archives import Entries, entries_of, jar_of, write_artifact
from java.tools.toolchain import ROOT, coordinates, jars, java_home, run, version

KEEP_RULES = ROOT / "java/keep-rules.pro"


def build_libraries(build: Path, jobs: int, *settings: str) -> Path:
    """Adds the JNI glue to a CMake build, and returns a folder with all that it needs to load."""
    folder = build.resolve() / "java-libraries"
    run("cmake", "-S", ROOT, "-B", build, *(settings or [f"-DFERRULE_JDK={java_home()}"]))
    run("cmake", "--build", build, "--target", "ferrule_jni", "--parallel", str(jobs))
    shutil.rmtree(folder, ignore_errors=True)
    run("cmake", "--install", build, "--component", "java", "--strip", "--prefix", folder)
    return folder


def licence_entries(*folders: Path) -> Entries:
    """The licences of what the libraries hold of others' work."""
    return entries_of(
        [folder / "licenses" for folder in folders], prefix="META-INF/ferrule/licenses/"
    )


def publish_core(libraries: Path, dist: Path) -> list[Path]:
    native = f"dev/ferrule/native/{platform.system().lower()}-{platform.machine()}/"
    entries = entries_of([classes.core()]) | entries_of([libraries], "*.so", native)
    entries |= licence_entries(ROOT, libraries)
    entries["META-INF/proguard/ferrule.pro"] = KEEP_RULES.read_bytes()
    files = {
        ".jar": jar_of(entries, "dev.ferrule"),
        "-sources.jar": jar_of(entries_of(classes.CORE_SOURCES, "*.java")),
        "-javadoc.jar": jar_of(entries_of([classes.javadoc()])),
    }
    artifact = pom.Artifact("ferrule", "Runs ONNX models", coordinates("annotations"))
    return write_artifact(artifact, files, dist)


def publish_kotlin(dist: Path) -> list[Path]:
    files = {
        ".jar": jar_of(entries_of([classes.kotlin()]), "dev.ferrule.kotlin"),
        "-sources.jar": jar_of(entries_of(classes.KOTLIN_SOURCES)),
    }
    artifact = pom.Artifact(
        "ferrule-kotlin",
        "Named options and suspending runs, for ferrule or ferrule-android",
        coordinates("kotlin-libraries"),
        provided=[f"{pom.GROUP}:ferrule:{version()}"],
    )
    return write_artifact(artifact, files, dist)


def fetch_tools() -> None:
    """Maven takes seconds to start, so it is asked for everything at once."""
    jars("annotations", "android", "kotlin-compiler", "kotlin-libraries")


def publish(build: Path, jobs: int, dist: Path) -> list[Path]:
    fetch_tools()
    return publish_core(build_libraries(build, jobs), dist) + publish_kotlin(dist)
