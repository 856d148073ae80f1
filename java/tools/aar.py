"""The Android archive."""

import json
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from java.tools import classes, elf, jar, pom
from java.tools.archives import Entries, entries_of, jar_of, write_artifact, zipped
from java.tools.toolchain import ROOT, BuildError, coordinates, version

API_LEVEL = 26
TOOLCHAIN_FILE = "build/cmake/android.toolchain.cmake"
PREFAB_MODULE = "prefab/modules/ferrule"


def find_ndk() -> Path:
    folder = os.environ.get("ANDROID_NDK_HOME")
    if folder and Path(folder, TOOLCHAIN_FILE).is_file():
        return Path(folder).resolve()
    problem = f"there is no {TOOLCHAIN_FILE} in {folder}" if folder else "that is not set"
    raise BuildError(
        f"`make aar` needs the Android NDK at ANDROID_NDK_HOME, but {problem}.\n"
        'Get one from Android Studio\'s SDK Manager, with `sdkmanager "ndk;VERSION"` for one that\n'
        "`sdkmanager --list` shows, or at https://developer.android.com/ndk/downloads. Then:\n"
        "  make aar ANDROID_NDK_HOME=/path/to/the/ndk"
    )


def major_version(ndk: Path) -> int:
    properties = (ndk / "source.properties").read_text()
    return int(re.findall(r"Pkg\.Revision\s*=\s*(\d+)", properties)[0])


def build_libraries(ndk: Path, abi: str, jobs: int) -> Path:
    print(f"Building for {abi}", file=sys.stderr)
    settings = {
        "CMAKE_TOOLCHAIN_FILE": ndk / TOOLCHAIN_FILE,
        "ANDROID_ABI": abi,
        "ANDROID_PLATFORM": f"android-{API_LEVEL}",
        "ANDROID_STL": "none",
        # The SIMD kernels get -O3 anyway. In all else it would mostly add size.
        "CMAKE_BUILD_TYPE": "RelWithDebInfo",
        "FERRULE_ONEDNN": "off",
        "FERRULE_PYTHON": "OFF",
        "FERRULE_CCACHE": "ON",
        "Python_EXECUTABLE": sys.executable,
    }
    options = [f"-D{name}={value}" for name, value in settings.items()]
    return jar.build_libraries(ROOT / f"build/android-{abi}", jobs, "-GNinja", *options)


def json_bytes(**fields: object) -> bytes:
    return json.dumps(fields, indent=2).encode()


def native_entries(abi: str, folder: Path, ndk_version: int) -> Entries:
    library = elf.read_android_library(folder / "libferrule.so", abi)
    prefab = f"{PREFAB_MODULE}/libs/android.{abi}"
    return {
        f"jni/{abi}/libferrule.so": library,
        f"jni/{abi}/libferrule_jni.so": elf.read_android_library(folder / "libferrule_jni.so", abi),
        f"{prefab}/libferrule.so": library,
        f"{prefab}/abi.json": json_bytes(
            abi=abi, api=API_LEVEL, ndk=ndk_version, stl="none", static=False
        ),
    }


def pack(folders: Mapping[str, Path], ndk_version: int, dist: Path) -> list[Path]:
    """Writes the AAR, given the folder of each ABI's libraries."""
    entries: Entries = {}
    for abi in elf.MACHINES:
        entries |= native_entries(abi, folders[abi], ndk_version)
    entries |= entries_of([ROOT / "capi/include"], "*.h", f"{PREFAB_MODULE}/include/")
    compiled = entries_of([classes.core(), classes.android()])
    entries |= {
        "AndroidManifest.xml": (ROOT / "java/android/AndroidManifest.xml").read_bytes(),
        "classes.jar": jar_of(compiled | jar.licence_entries(ROOT)),
        "proguard.txt": jar.KEEP_RULES.read_bytes(),
        "R.txt": b"",
        "prefab/prefab.json": json_bytes(
            schema_version=2, name="ferrule", version=version(), dependencies=[]
        ),
        f"{PREFAB_MODULE}/module.json": json_bytes(export_libraries=[], android={}),
    }
    sources = entries_of(classes.CORE_SOURCES + classes.ANDROID_SOURCES, "*.java")
    artifact = pom.Artifact(
        "ferrule-android",
        "Runs ONNX models on Android",
        coordinates("annotations"),
        packaging="aar",
    )
    files = {".aar": zipped(entries), "-sources.jar": jar_of(sources)}
    return write_artifact(artifact, files, dist)


def publish(jobs: int, dist: Path) -> list[Path]:
    ndk = find_ndk()
    jar.fetch_tools()
    folders = {abi: build_libraries(ndk, abi, jobs) for abi in elf.MACHINES}
    return pack(folders, major_version(ndk), dist) + jar.publish_kotlin(dist)
