"""Puts the pinned oneDNN into the user's cache, ready to bundle, and prints its folder.

The cache is $FERRULE_CACHE, or else "ferrule" under $XDG_CACHE_HOME or ~/.cache.
"""

import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

CHANNEL = "conda-forge"
VERSION = "3.13.4"
BUILD = "threadpool_h2b436bf_0"
SHA256 = "f47678d107dcaf363a35e94bd2c28323e1038d02947f2bb52830eca2af3e9ff6"
# Raise this when the library is patched differently, so that cached copies are made again.
PATCH_LEVEL = 1
# A name of our own keeps this copy apart from any other oneDNN in the process.
SONAME = "libferrule_dnnl.so"


def cache_folder() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("FERRULE_CACHE") or user_cache / "ferrule").absolute()


async def download(prefix: Path, package_cache: Path) -> None:
    """Installs the package without its dependencies: the system's C++ library serves it."""
    import rattler

    spec = f"onednn =={VERSION} {BUILD}"
    found = await rattler.Gateway().query([CHANNEL], ["linux-64"], [spec], recursive=False)
    records = [record for group in found for record in group]
    pinned = [record for record in records if record.sha256 == bytes.fromhex(SHA256)]
    if not pinned:
        sys.exit(f'{CHANNEL} has no "{spec}" with the SHA-256 {SHA256}')
    await rattler.install(pinned[:1], prefix, cache_dir=package_cache, show_progress=False)


def patch(source: Path, target: Path) -> None:
    """Makes the library load on the libstdc++ of GCC 11 and later, under a private name.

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
            entry.name = SONAME
    library.write(target)


def assemble(scratch: Path) -> Path:
    package = scratch / "package"
    asyncio.run(download(package, scratch / "downloads"))
    result = scratch / "result"
    (result / "lib").mkdir(parents=True)
    patch((package / "lib/libdnnl.so").resolve(), result / "lib" / SONAME)
    shutil.copytree(package / "include", result / "include")
    shutil.copytree(
        package / "share/doc/dnnl", result / "licenses", ignore=shutil.ignore_patterns("README")
    )
    return result


def main() -> None:
    folder = cache_folder() / f"onednn-{VERSION}-{BUILD}-{PATCH_LEVEL}"
    if not folder.exists():
        print(f"Fetching oneDNN {VERSION} into {folder}", file=sys.stderr)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            result = assemble(Path(scratch))
            try:
                result.rename(folder)
            except OSError:
                # Another build may have finished first, with the same contents.
                if not folder.exists():
                    raise
    print(folder)


if __name__ == "__main__":
    main()
