"""The C library keeps all that each recorded release promised."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.compatibility.abi import HEADERS, LIBRARY, RECORDS, exported_symbols, promises
from tests.support import node_model, random

each_release = pytest.mark.parametrize(
    "release", sorted(RECORDS.iterdir()), ids=lambda path: path.name
)

SAMPLE = """
#define FER_OK 0
typedef int32_t fer_status;
typedef void (*fer_done)(void* context);
typedef struct fer_info { uint64_t struct_size; int32_t count; const char* name; } fer_info;
/* Gets it. */
FER_API fer_status fer_get(uint64_t index, fer_info* out_info);
"""


def test_the_first_release_is_recorded():
    assert (RECORDS / "0.1.0/ferrule.h").exists()


@each_release
def test_no_declaration_is_removed_or_changed(release):
    for header in release.glob("*.h"):
        current = promises((HEADERS / header.name).read_text())
        assert sorted(promises(header.read_text()) - current) == []


@each_release
def test_each_symbol_keeps_its_version(release):
    assert sorted(set((release / "symbols.txt").read_text().split()) - exported_symbols()) == []


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        ("FER_OK 0", "FER_OK 1", True),
        ("int32_t fer_status", "int64_t fer_status", True),
        ("fer_done", "fer_finished", True),
        ("void* context", "void* context, int32_t code", True),
        ("int32_t count;", "int32_t flags; int32_t count;", True),
        ("int32_t count;", "int64_t count;", True),
        ("int32_t count;", "int32_t total;", True),
        ("uint64_t index", "int64_t index", True),
        ("fer_info* out_info", "fer_info** out_info", True),
        ("fer_get(", "fer_fetch(", True),
        ("name; }", "name; int32_t flags; }", False),
        ("index, fer_info* out_info", "position,\n  fer_info* out_found", False),
        ("/* Gets it. */", "FER_API void fer_put(void);", False),
    ],
)
def test_the_comparison_tells_a_break_from_an_addition(old, new, breaks):
    assert bool(promises(SAMPLE) - promises(SAMPLE.replace(old, new))) == breaks


@each_release
def test_a_program_compiled_against_the_recorded_header_runs(release, tmp_path):
    source, program = Path(__file__).with_name("client.c"), tmp_path / "client"
    flags = ["-std=c99", "-Wall", "-Werror", f"-I{release}"]
    link = [f"-L{LIBRARY.parent}", f"-Wl,-rpath,{LIBRARY.parent}", "-lferrule"]
    subprocess.run([os.environ.get("CC", "cc"), *flags, source, "-o", program, *link], check=True)
    model, _ = node_model("Triple", [random(2, 3)], domain="client", opset=1)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    subprocess.run([program, tmp_path / "model.onnx"], check=True)
