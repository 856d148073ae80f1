"""Checks that a library is one that Android can load."""

import struct
from pathlib import Path

from java.tools.toolchain import BuildError

MACHINES = {"arm64-v8a": 183, "x86_64": 62}
PAGE_SIZE = 16384
LITTLE_ENDIAN_ELF64 = b"\x7fELF\x02\x01"
LOADED_SEGMENT = 1
NOTE_SEGMENT = 4
# Android's start files put a note of type 1 with this name into everything that they are linked to.
ANDROID_NOTE = struct.pack("<I", 1) + b"Android\0"


def find_fault(image: bytes, abi: str) -> str | None:
    if not image.startswith(LITTLE_ENDIAN_ELF64):
        return "it is no 64-bit ELF library"
    machine, table, entry_size, count = struct.unpack_from("<18xH12xQ14xHH", image)
    if machine != MACHINES[abi]:
        return "it was built for another processor"
    segments = [
        struct.unpack_from("<I4xQ16xQ8xQ", image, table + index * entry_size)
        for index in range(count)
    ]
    notes = [image[at : at + size] for kind, at, size, _ in segments if kind == NOTE_SEGMENT]
    if not any(ANDROID_NOTE in note for note in notes):
        return "it was not built for Android"
    if any(kind == LOADED_SEGMENT and alignment < PAGE_SIZE for kind, _, _, alignment in segments):
        return "it is not aligned to 16 KB pages"
    return None


def read_android_library(path: Path, abi: str) -> bytes:
    try:
        image = path.read_bytes()
        fault = find_fault(image, abi)
    except (OSError, struct.error) as error:
        fault = str(error)
    if fault is not None:
        raise BuildError(
            f"Cannot pack {path} for {abi}: {fault}. `make aar` builds it with the NDK."
        )
    return image
