"""The jars of `make java`, as an application gets them. `make test-java` runs these."""

import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from java.tools import classes
from java.tools.toolchain import ROOT, class_path, jars, java, java_home, version
from tests.java.checked import checked_java

pytestmark = pytest.mark.java

HERE = Path(__file__).parent


def packed(dist, name="ferrule", ending=".jar"):
    return dist / f"{name}-{version()}{ending}"


def java_tests():
    """The stand-ins for Android's classes are among them, so they go first on a class path."""
    libraries = [classes.core(), classes.android(), *jars("annotations", "junit", "android")]
    return classes.compile_java("tests", [HERE], libraries)


def test_junit_tests_pass_with_jni_checked(dist, models):
    libraries = [classes.android(), *jars("annotations", "junit", "kotlin-libraries", "android")]
    sources = [HERE, ROOT / "java/sample"]
    own = [classes.core(), classes.kotlin()]
    # Last in the path, the stand-ins do not hide Android's own classes from the sample app.
    kotlin_tests = classes.compile_kotlin("kotlin-tests", sources, [*own, *libraries, java_tests()])
    tests = [java_tests(), kotlin_tests]
    output = checked_java(
        [*tests, packed(dist), packed(dist, "ferrule-kotlin"), *libraries],
        "--add-opens=java.base/java.io=ALL-UNNAMED",
        "--add-opens=java.base/java.nio=ALL-UNNAMED",
        f"-Dmodels={models}",
        f"-Dcases={ROOT / 'tests/bindings/cases'}",
        "org.junit.platform.console.ConsoleLauncher",
        "execute",
        "--disable-ansi-colors",
        "--config=junit.jupiter.execution.timeout.default=60s",
        f"--scan-class-path={class_path(tests)}",
    )
    for source in classes.files_under([HERE], "*Test.*"):
        assert any(source.stem in line for line in output)


def test_shrunk_and_obfuscated_jar_runs_a_model(dist, libraries, models, tmp_path):
    with zipfile.ZipFile(packed(dist)) as archive:
        rules = archive.extract("META-INF/proguard/ferrule.pro", tmp_path)
    shrunk = tmp_path / "shrunk.jar"
    java(
        jars("shrinker"),
        "proguard.ProGuard",
        f"-injars {packed(dist)}(**.class)",
        f"-injars {java_tests()}(app/**)",
        f"-outjars {shrunk}",
        f"-libraryjars {java_home()}/jmods/java.base.jmod(!**.jar;!module-info.class)",
        f"-libraryjars {class_path(jars('annotations'))}(org/**)",
        f"-include {rules}",
        "-keep class app.Main { public static void main(java.lang.String[]); }",
    )
    with zipfile.ZipFile(shrunk) as archive:
        assert "dev/ferrule/Session.class" not in archive.namelist()
    folder = f"-Dferrule.library.path={libraries}"
    output = checked_java([shrunk], folder, "app.Main", models / "custom.onnx")
    assert output == ["[1.0, -2.0]", 'there is no input "z"; the model has [x]']


def test_jar_comes_with_licences_sources_javadoc_and_a_pom(dist):
    with zipfile.ZipFile(packed(dist)) as archive:
        names = " ".join(archive.namelist())
    assert "licenses/ggml/" in names
    assert ("licenses/onednn/" in names) == ("libferrule_dnnl.so" in names)
    with zipfile.ZipFile(packed(dist, ending="-sources.jar")) as archive:
        assert {"dev/ferrule/Session.java", "dev/ferrule/Port.java"} <= set(archive.namelist())
    with zipfile.ZipFile(packed(dist, ending="-javadoc.jar")) as archive:
        assert "dev/ferrule/Session.html" in archive.namelist()
    project = ElementTree.parse(
        packed(dist / "maven/dev/ferrule/ferrule" / version(), ending=".pom")
    )
    names = [element.text for element in project.iterfind(".//{*}artifactId")]
    assert names == ["ferrule", "jspecify"]
