"""The examples of the manual compile, and those for desktops run."""

import re

import pytest

from java.tools import classes
from java.tools.toolchain import ROOT, jars
from tests.java.checked import checked_java

pytestmark = pytest.mark.java

JAVA_PACKAGES = "dev.ferrule dev.ferrule.android java.nio java.nio.file java.util"
KOTLIN_PACKAGES = "dev.ferrule dev.ferrule.android dev.ferrule.kotlin kotlinx.coroutines"


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert found, f"{page} has no {language} example"
    return [re.sub(r"(?m)^import .*", "", block) for block in found]


def imports(packages):
    return "".join(f"import {package}.*;\n" for package in packages.split())


def java_class(name, page, parameters):
    body = "".join(f"{{\n{block}}}\n" for block in blocks(page, "java"))
    method = f"public static void main({parameters}) throws Exception {{\n{body}}}"
    return f"{imports(JAVA_PACKAGES)}final class {name} {{\n{method}\n}}\n"


def test_java_examples_compile_and_run(libraries, models, tmp_path, monkeypatch):
    monkeypatch.delenv("VK_LOADER_LAYERS_ENABLE")  # They print a greeting.
    on_a_phone = "android.content.Context context, android.graphics.Bitmap bitmap"
    (tmp_path / "Phone.java").write_text(java_class("Phone", "android.md", on_a_phone))
    desktop = java_class("Desktop", "java.md", "String[] arguments")
    (tmp_path / "Desktop.java").write_text(re.sub(r'"(\w+\.onnx")', rf'"{models}/\1', desktop))
    path = [classes.core(), classes.android(), *jars("annotations", "android")]
    compiled = classes.compile_java("java-examples", [tmp_path], path)
    output = checked_java([compiled, *path], f"-Dferrule.library.path={libraries}", "Desktop")
    assert output == re.findall(r"// prints (.*)", desktop)


def test_kotlin_examples_compile(tmp_path):
    bodies = "".join(f"coroutineScope {{\n{block}}}\n" for block in blocks("java.md", "kotlin"))
    source = f"{imports(KOTLIN_PACKAGES)}suspend fun examples() {{\n{bodies}}}\n"
    (tmp_path / "Examples.kt").write_text(source)
    path = [classes.core(), classes.android(), classes.kotlin(), *jars("annotations")]
    assert (
        classes.compile_kotlin("kotlin-examples", [tmp_path], path) / "ExamplesKt.class"
    ).exists()
