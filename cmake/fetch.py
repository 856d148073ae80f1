"""Installs a set of pinned conda-forge packages into the user's cache, and prints its folder.

    fetch.py SET              a set that packages.toml lists
    fetch.py --pin SPEC...    prints the pins of these packages and of all that they need

The cache is $FERRULE_CACHE, or else "ferrule" under $XDG_CACHE_HOME or ~/.cache.
"""

import asyncio
import fcntl
import hashlib
import mmap
import os
import shutil
import struct
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Final

CHANNEL = "conda-forge"
PLATFORMS: Final = ("linux-64", "noarch")
# Raise this when a set is finished differently, so that cached copies are made again.
REVISION = 1
# A name of our own keeps this copy apart from any other oneDNN in the process.
ONEDNN_SONAME = "libferrule_dnnl.so"


def cache_folder() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("FERRULE_CACHE") or user_cache / "ferrule").absolute()


async def install(pins: list[str], prefix: Path, package_cache: Path) -> None:
    """Installs these packages and no others."""
    import rattler

    wanted = {
        sha256: f"{name} =={version} {build}"
        for name, version, build, sha256 in map(str.split, pins)
    }
    found = await rattler.Gateway().query([CHANNEL], PLATFORMS, wanted.values(), recursive=False)
    records = {(record.sha256 or b"").hex(): record for group in found for record in group}
    for sha256, spec in wanted.items():
        if sha256 not in records:
            sys.exit(f'{CHANNEL} has no "{spec}" with the SHA-256 {sha256}')
    chosen = [records[sha256] for sha256 in wanted]
    await rattler.install(chosen, prefix, cache_dir=package_cache, show_progress=False)


def patch_for_system(source: Path, target: Path) -> None:
    """Makes the library load on the libstdc++ of GCC 11 and later, under the name of `target`.

    Its one newer import, __cxa_call_terminate, ends the process, as std::terminate does.
    """
    import lief

    library = lief.ELF.parse(source)
    if library is None:
        sys.exit(f"{source} is not an ELF library")
    for symbol in library.dynamic_symbols:
        if symbol.name == "__cxa_call_terminate" and symbol.symbol_version is not None:
            symbol.symbol_version.as_global()
            symbol.name = "_ZSt9terminatev"
    for requirement in library.symbols_version_requirement:
        requirement.remove_aux_requirement("CXXABI_1.3.15")
    for entry in library.dynamic_entries:
        if isinstance(entry, lief.ELF.DynamicSharedObject):
            entry.name = target.name
    library.write(target)


def finish_onednn(prefix: Path) -> None:
    original = (prefix / "lib/libdnnl.so").resolve()
    patch_for_system(original, prefix / "lib" / ONEDNN_SONAME)
    original.unlink()
    shutil.copytree(
        prefix / "share/doc/dnnl", prefix / "licenses", ignore=shutil.ignore_patterns("README")
    )


def set_apart(prefix: Path, library: str) -> None:
    """Copies a loader to a folder for the search path, which must not hold a second libstdc++."""
    (prefix / "loader").mkdir()
    shutil.copy(prefix / "lib" / library, prefix / "loader")


def unshare_symbols(library: Path) -> None:
    """Binds a library to its own definitions. PoCL makes the templates of its older LLVM global,
    and a newer one that picks those up crashes."""
    dynamic_symbols, symbol_size, unique, weak, protected = 11, 24, 10, 2, 3
    with open(library, "r+b") as file, mmap.mmap(file.fileno(), 0) as elf:
        table, header_size, header_count = struct.unpack_from("<Q10xHH", elf, 0x28)
        for header in range(table, table + header_size * header_count, header_size):
            kind, start, size = struct.unpack_from("<4xI16xQQ", elf, header)
            if kind != dynamic_symbols:
                continue
            for symbol in range(start, start + size, symbol_size):
                info, section = struct.unpack_from("<4xBxH", elf, symbol)
                if section != 0:
                    binding = weak if info >> 4 == unique else info >> 4
                    struct.pack_into("BB", elf, symbol + 4, binding << 4 | info & 15, protected)


def finish_lavapipe(prefix: Path) -> None:
    for library in prefix.glob("lib/libLLVM.so.*"):
        unshare_symbols(library)
    set_apart(prefix, "libvulkan.so.1")
    layer = "libVkLayer_khronos_validation.so"
    patch_for_system(prefix / "lib" / layer, prefix / "loader" / layer)


def finish_emscripten(prefix: Path) -> None:
    """Builds the C library for threads that share memory but are not Emscripten's own."""
    [root] = prefix.glob("lib/emscripten-*")
    libraries = ["libc-ww", "libcompiler_rt-ww", "libdlmalloc-ww"]
    command = [sys.executable, str(root / "embuilder.py"), "build", *libraries]
    environment = os.environ | {"EMCC_SKIP_SANITY_CHECK": "1", "EM_CACHE": str(root / "cache")}
    subprocess.run(command, env=environment, stdout=sys.stderr, check=True)
    (prefix / "emscripten").mkdir()
    (prefix / "emscripten/sysroot").symlink_to(root / "cache/sysroot")
    shutil.copy(root / "LICENSE", prefix / "emscripten/LICENSE.emscripten")
    shutil.copy(root / "system/lib/libc/musl/COPYRIGHT", prefix / "emscripten/LICENSE.musl")


FINISHERS: dict[str, Callable[[Path], None]] = {
    "emscripten": finish_emscripten,
    "onednn": finish_onednn,
    "lavapipe": finish_lavapipe,
    "pocl": lambda prefix: set_apart(prefix, "libOpenCL.so.1"),
}


def fetch(name: str) -> Path:
    """Packages record where they were installed, so the folder is filled in place, under a lock."""
    pins = tomllib.loads(Path(__file__).with_name("packages.toml").read_text())[name]
    digest = hashlib.sha256(repr((pins, REVISION)).encode()).hexdigest()[:8]
    folder = cache_folder() / f"{name}-{digest}"
    done = folder / "complete"
    if done.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(folder.parent / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            print(f"Fetching {name} into {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as downloads:
                asyncio.run(install(pins, folder, Path(downloads)))
            if name in FINISHERS:
                FINISHERS[name](folder)
            done.touch()
    return folder


async def print_pins(specs: list[str]) -> None:
    import rattler

    # The oldest system that the pins must serve.
    glibc = rattler.GenericVirtualPackage(
        rattler.PackageName("__glibc"), rattler.Version("2.34"), rattler.BuildString("0")
    )
    system = [
        package.into_generic()
        for package in rattler.VirtualPackage.detect()
        if package.into_generic().name.normalized in ("__unix", "__linux")
    ]
    records = await rattler.solve(
        [CHANNEL], specs, platforms=PLATFORMS, virtual_packages=[glibc, *system]
    )
    for record in sorted(records, key=lambda record: record.name.normalized):
        sha256 = (record.sha256 or b"").hex()
        print(f'  "{record.name.normalized} {record.version} {record.build} {sha256}",')


if __name__ == "__main__":
    if sys.argv[1] == "--pin":
        asyncio.run(print_pins(sys.argv[2:]))
    else:
        print(fetch(sys.argv[1]))
