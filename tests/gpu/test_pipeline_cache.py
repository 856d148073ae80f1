"""Pipelines persist in `cache_dir`, and nothing that is found there does harm."""

import subprocess
import sys

import numpy as np
import pytest

import ferrule
from tests.gpu.small_models import WIDTH, encoded, encoder
from tests.support import assert_same, random
from tests.support.gpu import limited_device


def run_afresh(api, folder, optimize=False):
    """Takes two pipelines, or optimised, one."""
    x = random(2, WIDTH)
    with (
        limited_device(api),
        ferrule.Session(encoder(), api, cache_dir=folder, optimize=optimize) as session,
    ):
        assert_same(session.run({"x": x})["y"], encoded(x))


def versions(folder):
    """An entry is written by replacing its file."""
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.iterdir()}


def assert_all_are_hits(api, folder, **options):
    before = versions(folder)
    run_afresh(api, folder, **options)
    assert versions(folder) == before


def test_missing_folder_is_made_and_then_used(api, tmp_path):
    folder = tmp_path / "模型 é" / "cache"
    run_afresh(api, folder)
    assert [path.suffix for path in folder.iterdir()] == [".pipeline"] * 2
    assert_all_are_hits(api, folder)


def flip_last_byte(contents):
    return contents[:-1] + bytes([contents[-1] ^ 1])


def test_damaged_and_stale_entries_are_replaced(api, tmp_path):
    run_afresh(api, tmp_path)
    paths = list(tmp_path.iterdir())
    first, second = (path.read_bytes() for path in paths)
    for harmed in [(b"", second[:40]), (flip_last_byte(first), second + b"0"), (second, first)]:
        for path, contents in zip(paths, harmed, strict=True):
            path.write_bytes(contents)
        run_afresh(api, tmp_path)
        assert all(path.read_bytes() not in harmed[i : i + 1] for i, path in enumerate(paths))
    assert_all_are_hits(api, tmp_path)


@pytest.mark.parametrize("obstacle", ["permissions", "a file", "a folder for each entry"])
def test_cache_that_cannot_be_written_is_passed_over(api, tmp_path, obstacle):
    folder = tmp_path / "cache"
    if obstacle == "permissions":
        folder.mkdir(mode=0o555)
    elif obstacle == "a file":
        folder.touch()
    else:
        run_afresh(api, folder)
        for path in list(folder.iterdir()):
            path.unlink()
            path.mkdir()
    run_afresh(api, folder)
    assert {path.suffix for path in folder.glob("*")} <= {".pipeline"}


def test_two_processes_share_a_cache(api, tmp_path):
    x, folder = random(2, WIDTH), tmp_path / "cache"
    np.save(tmp_path / "x.npy", x)
    (tmp_path / "model.onnx").write_bytes(encoder())
    command = [sys.executable, "-m", "ferrule", "run", "model.onnx", "x=x.npy", "--device", api]
    processes = [
        subprocess.Popen([*command, "--cache-dir", folder, "-o", name], cwd=tmp_path)
        for name in ("first.npz", "second.npz")
    ]
    assert [process.wait() for process in processes] == [0, 0]
    for name in ("first.npz", "second.npz"):
        assert_same(np.load(tmp_path / name)["y"], encoded(x))
    assert len(versions(folder)) == 1
    assert_all_are_hits(api, folder, optimize=True)
