"""Reads the C ABI from headers and a library. As a program, it records this version's."""

import re
import shutil
import subprocess
from pathlib import Path

import ferrule
from tests.support import REPOSITORY

HEADERS = REPOSITORY / "capi/include"
LIBRARY = Path(ferrule.__file__).with_name("libferrule.so")
RECORDS = Path(__file__).with_name("c")

STRUCT = re.compile(r"typedef struct (\w+) \{(.*?)\} \1;", re.DOTALL)
PARAMETER_NAME = re.compile(r"(?<!\(\*)(?<=[\w*][ *])\w+(?=[,)])")


def statements(code):
    """One line each, without the names of parameters, which no caller depends on."""
    lines = (" ".join(statement.split()) for statement in code.split(";"))
    return [PARAMETER_NAME.sub("_", line) for line in lines if line]


def promises(header):
    """Each constant, type, function and field. A field has its position, so appending is free."""
    code = re.sub(r"/\*.*?\*/|#ifdef __cplusplus.*?#endif", "", header, flags=re.DOTALL)
    found = set(re.findall(r"^#define FER_\w+ .+", code, re.MULTILINE))
    code = re.sub(r"^#.*", "", code, flags=re.MULTILINE)
    for name, body in STRUCT.findall(code):
        found |= {f"{name}[{place}]: {field}" for place, field in enumerate(statements(body))}
    return found | set(statements(STRUCT.sub("", code)))


def exported_symbols():
    """As "fer_run_create@FERRULE_1.0", whether or not that version is the default one."""
    command = ["nm", "--dynamic", "--defined-only", LIBRARY]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return set(re.findall(r"fer_\w+@\S+", listing.replace("@@", "@")))


def record():
    folder = RECORDS / ferrule.__version__
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(HEADERS, folder)
    (folder / "symbols.txt").write_text("".join(f"{name}\n" for name in sorted(exported_symbols())))


if __name__ == "__main__":
    record()
