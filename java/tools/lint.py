"""Formats Java and Kotlin, and checks that the classes use nothing that Android API 26 lacks."""

import shutil
from pathlib import Path

from java.tools import classes, pom
from java.tools.toolchain import ROOT, coordinates, jars, java, maven, version

FOLDERS = (ROOT / "java", ROOT / "tests/java", ROOT / "benchmarks/java")
# google-java-format parses with the insides of javac.
JAVAC_PACKAGES = ("api", "code", "file", "main", "parser", "tree", "util")
CHECK_SIGNATURES = "org.codehaus.mojo:animal-sniffer-maven-plugin:1.24:check"
ANDROID_SIGNATURES = "net.sf.androidscents.signature:android-api-level-26:8.0.0_r2"


def format_sources(check: bool) -> None:
    jars("java-formatter", "kotlin-formatter")
    exports = [
        f"--add-exports=jdk.compiler/com.sun.tools.javac.{name}=ALL-UNNAMED"
        for name in JAVAC_PACKAGES
    ]
    checking = ["--dry-run", "--set-exit-if-changed"]
    java(
        jars("java-formatter"),
        *exports,
        "com.google.googlejavaformat.java.Main",
        *(checking if check else ["--replace"]),
        *classes.files_under(FOLDERS, "*.java"),
    )
    java(
        jars("kotlin-formatter"),
        "com.facebook.ktfmt.cli.Main",
        *(checking if check else []),
        *classes.files_under(FOLDERS, "*.kt*"),
    )


def check_api_level(folder: Path) -> None:
    """Fails if a class in `folder` calls what Android's public API 26 does not have."""
    artifact = pom.Artifact("checked", "", coordinates("annotations"))
    build = f"  <build><outputDirectory>{folder}</outputDirectory></build>\n"
    project = pom.render(artifact, version(), build)
    maven(
        {"checked": project}, CHECK_SIGNATURES, f"-Danimal.sniffer.signature={ANDROID_SIGNATURES}"
    )


def check() -> None:
    """The compilers, which take warnings for errors, are the linters."""
    jars("java-formatter", "kotlin-formatter", "annotations", "android")
    format_sources(check=True)
    classes.javadoc()
    shipped = [classes.core(), classes.android()]
    classes.made("api-level", shipped, lambda folder: check_api_level(merged(shipped, folder)))


def merged(folders: list[Path], target: Path) -> Path:
    for folder in folders:
        shutil.copytree(folder, target, dirs_exist_ok=True)
    return target
