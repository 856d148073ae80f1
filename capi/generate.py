"""Generates files from the API description.

With no argument, rewrites the committed ones: the headers and the C reference.
"""

import argparse
import sys
from pathlib import Path

from generator import (
    c_entry,
    c_header,
    exports,
    java_classes,
    jni_glue,
    python_glue,
    python_stub,
    reference,
    wasm_glue,
    wasm_layout,
)
from generator.api import Api
from generator.reader import read_api

ROOT = Path(__file__).resolve().parent.parent


def committed_files(api: Api) -> dict[Path, str]:
    return {
        **{ROOT / "capi/include" / name: c_header.render(api, name) for name in api.headers()},
        ROOT / "docs/c-reference.md": reference.render(api),
    }


def library_files(api: Api, folder: Path) -> dict[Path, str]:
    return {
        folder / "bodies.h": c_entry.render_prototypes(api),
        folder / "entries.c": c_entry.render_entries(api),
        folder / "ferrule.map": exports.render(api),
    }


def python_files(api: Api, folder: Path) -> dict[Path, str]:
    by_hand = (ROOT / "python/native/by_hand.pyi.in").read_text("utf-8")
    return {
        folder / "generated_glue.h": python_glue.render_header(api),
        folder / "generated_glue.c": python_glue.render_source(api),
        folder / "_native.pyi": python_stub.render(api, by_hand),
    }


def java_files(api: Api, folder: Path) -> dict[Path, str]:
    return {folder / f"{name}.java": text for name, text in java_classes.render(api).items()}


def wasm_files(api: Api, folder: Path) -> dict[Path, str]:
    return {
        folder / "native.ts": wasm_glue.render(api),
        folder / "layouts.c": wasm_layout.render_checks(api),
        folder / "exports.txt": wasm_layout.render_exports(api),
    }


def is_current(path: Path, text: str) -> bool:
    return path.exists() and path.read_text("utf-8") == text


def write(files: dict[Path, str]) -> None:
    for path, text in files.items():
        if not is_current(path, text):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = parser.add_mutually_exclusive_group()
    jobs.add_argument("--check", action="store_true", help="fail if a committed file is stale")
    jobs.add_argument("--library", type=Path, metavar="FOLDER", help="write the library's glue")
    jobs.add_argument("--python", type=Path, metavar="FOLDER", help="write the CPython glue")
    jobs.add_argument("--jni", type=Path, metavar="FOLDER", help="write the JNI glue")
    jobs.add_argument("--java", type=Path, metavar="FOLDER", help="write its Java classes")
    jobs.add_argument("--wasm", type=Path, metavar="FOLDER", help="write the WebAssembly glue")
    parser.add_argument("--without-gpu", action="store_true", help="leave the GPU APIs out of glue")
    arguments = parser.parse_args()

    is_glue = bool(arguments.library or arguments.python or arguments.wasm)
    api = read_api(ROOT / "capi/description", with_gpu=not (is_glue and arguments.without_gpu))
    if arguments.library:
        write(library_files(api, arguments.library))
    elif arguments.python:
        write(python_files(api, arguments.python))
    elif arguments.jni:
        write({arguments.jni / "generated_glue.c": jni_glue.render(api)})
    elif arguments.java:
        classes = java_files(api, arguments.java)
        for outdated in set(arguments.java.glob("*.java")) - classes.keys():
            outdated.unlink()
        write(classes)
    elif arguments.wasm:
        write(wasm_files(api, arguments.wasm))
    elif not arguments.check:
        write(committed_files(api))
    elif stale := [str(p) for p, text in committed_files(api).items() if not is_current(p, text)]:
        sys.exit(f"stale: {', '.join(stale)}; run `python capi/generate.py`")


if __name__ == "__main__":
    main()
