"""The packing of the AAR, from libraries that are made here and only look like Android's."""

import io
import json
import struct
import subprocess
import zipfile
from xml.etree import ElementTree

import pytest

from java.tools import aar
from java.tools.toolchain import BuildError

pytestmark = pytest.mark.java

MACHINES = {"arm64-v8a": 183, "x86_64": 62}
ANDROID = "{http://schemas.android.com/apk/res/android}"
NOTE = """
    .section .note.android.ident, "a", %note
    .balign 4
    .long 8, 4, 1
    .asciz "Android"
    .long 26
"""


def fake_libraries(folder, machine, source=NOTE, page_size=16384):
    folder.mkdir()
    library = folder / "libferrule.so"
    flags = ["-shared", "-nostdlib", f"-Wl,-z,max-page-size={page_size},-z,noexecstack"]
    command = ["cc", *flags, "-x", "assembler", "-o", library, "-"]
    subprocess.run(command, input=source, text=True, check=True)
    image = bytearray(library.read_bytes())
    struct.pack_into("<H", image, 18, machine)
    library.write_bytes(image)
    (folder / "libferrule_jni.so").write_bytes(image)
    return folder


@pytest.fixture
def folders(tmp_path):
    return {abi: fake_libraries(tmp_path / abi, machine) for abi, machine in MACHINES.items()}


@pytest.fixture
def archive(folders, tmp_path):
    with zipfile.ZipFile(aar.pack(folders, 27, tmp_path / "dist")[0]) as opened:
        yield opened


def test_both_abis_serve_java_and_prefab(archive, folders):
    for abi, folder in folders.items():
        library = (folder / "libferrule.so").read_bytes()
        prefab = f"prefab/modules/ferrule/libs/android.{abi}"
        assert archive.read(f"jni/{abi}/libferrule.so") == library
        assert archive.read(f"jni/{abi}/libferrule_jni.so") == library
        assert archive.read(f"{prefab}/libferrule.so") == library
        expected = {"abi": abi, "api": 26, "ndk": 27, "stl": "none", "static": False}
        assert json.loads(archive.read(f"{prefab}/abi.json")) == expected
    assert json.loads(archive.read("prefab/prefab.json"))["name"] == "ferrule"
    assert json.loads(archive.read("prefab/modules/ferrule/module.json"))["export_libraries"] == []
    assert b"fer_session_create" in archive.read("prefab/modules/ferrule/include/ferrule.h")


def test_manifest_asks_for_opencl_as_optional(archive):
    manifest = ElementTree.fromstring(archive.read("AndroidManifest.xml"))
    libraries = manifest.findall("application/uses-native-library")
    required = {each.get(f"{ANDROID}name"): each.get(f"{ANDROID}required") for each in libraries}
    assert required["libOpenCL.so"] == "false"
    assert set(required.values()) == {"false"}
    assert manifest.find("uses-sdk").get(f"{ANDROID}minSdkVersion") == "26"


def test_classes_come_with_keep_rules_and_no_desktop_library(archive):
    names = zipfile.ZipFile(io.BytesIO(archive.read("classes.jar"))).namelist()
    assert {"dev/ferrule/Session.class", "dev/ferrule/android/Assets.class"} <= set(names)
    assert any("licenses/ggml/" in name for name in names)
    assert not [name for name in names if name.endswith(".so")]
    assert b"native <methods>" in archive.read("proguard.txt")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"machine": 183, "source": "\n"}, "not built for Android"),
        ({"machine": 183, "page_size": 4096}, "not aligned to 16 KB"),
        ({"machine": 62}, "another processor"),
    ],
)
def test_wrong_library_is_never_packed(folders, tmp_path, fault, message):
    folders["arm64-v8a"] = fake_libraries(tmp_path / "wrong", **fault)
    with pytest.raises(BuildError, match=message):
        aar.pack(folders, 27, tmp_path / "dist")
    assert not (tmp_path / "dist").exists()


def test_desktop_library_is_never_packed(folders, libraries, tmp_path):
    with pytest.raises(BuildError, match=r"not built for Android|another processor"):
        aar.pack(folders | {"x86_64": libraries}, 27, tmp_path / "dist")


def test_without_an_ndk_it_says_how_to_get_one(monkeypatch, tmp_path):
    monkeypatch.delenv("ANDROID_NDK_HOME", raising=False)
    with pytest.raises(BuildError, match=r"(?s)ANDROID_NDK_HOME.*sdkmanager"):
        aar.publish(1, tmp_path)
