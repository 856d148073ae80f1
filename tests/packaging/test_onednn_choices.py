"""The package builds and runs without oneDNN, and with the system's."""

import asyncio
import os
import sys
from pathlib import Path

import pytest

from tests.packaging.outside import check_model_runs, run, uses_onednn
from tests.support import REPOSITORY

pytestmark = pytest.mark.slow


def build_package(folder, *definitions):
    """Builds without optimisation, which is several times quicker, and returns the package."""
    definitions += (
        "CMAKE_BUILD_TYPE=None",
        "FERRULE_WERROR=ON",
        f"Python_EXECUTABLE={sys.executable}",
    )
    flags = [f"-D{definition}" for definition in definitions]
    run("cmake", "-G", "Ninja", "-S", REPOSITORY, "-B", "build", *flags, cwd=folder)
    run("cmake", "--build", "build", "-j", str(os.cpu_count()), cwd=folder)
    run("cmake", "--install", "build", "--component", "python", "--prefix", "package", cwd=folder)
    return folder / "package"


def test_build_without_onednn_runs_a_model(tmp_path):
    package = build_package(tmp_path, "FERRULE_ONEDNN=off")
    facts = check_model_runs(sys.executable, tmp_path, PYTHONPATH=package)
    assert facts["onednn"] == []
    assert not uses_onednn(facts)


async def install_onednn(prefix):
    import rattler

    machine = rattler.VirtualPackage.detect()
    specs = ["onednn-cpu-threadpool 3.13.*"]
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)


def test_build_with_the_systems_onednn_runs_a_model_on_it(tmp_path):
    system = tmp_path / "system"
    asyncio.run(install_onednn(system))
    package = build_package(tmp_path, "FERRULE_ONEDNN=system", f"dnnl_DIR={system}/lib/cmake/dnnl")
    # This oneDNN needs the newer C++ library that came with it.
    newer_library = system / "lib/libstdc++.so.6"
    facts = check_model_runs(sys.executable, tmp_path, PYTHONPATH=package, LD_PRELOAD=newer_library)
    assert [Path(path).parent for path in facts["onednn"]] == [system / "lib"]
    assert uses_onednn(facts)
