"""The package builds, installs and runs away from the checkout, in each oneDNN configuration."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support import REPOSITORY, assert_same, make_model, node, random, run_reference

pytestmark = pytest.mark.slow


def run(*command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {name: str(value) for name, value in variables.items()}
    return subprocess.run(
        command, cwd=cwd, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def check_model_runs(python, folder, **variables):
    """Runs a convolution under `python`, checks it, and returns what run_model.py prints."""
    x = random(1, 16, 20, 20)
    nodes = [node("Conv", "x w", "c", strides=[2, 2]), node("Relu", "c", "y")]
    model = make_model(nodes, {"x": x}, {"y": (np.float32, None)}, {"w": random(32, 16, 5, 5)})
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "x.npy", x)
    script = shutil.copy(Path(__file__).with_name("run_model.py"), folder)
    facts = run(python, script, "model.onnx", "x.npy", "y.npy", cwd=folder, **variables)
    assert_same(np.load(folder / "y.npy"), run_reference(model, {"x": x})[0], atol=1e-3)
    return json.loads(facts)


def uses_onednn(facts):
    return any(kernel.startswith("onednn:") for kernel in facts["kernels"])


def new_environment(python, folder):
    run(python, "-m", "venv", "environment", cwd=folder)
    return folder / "environment/bin/python"


def find_python(version):
    """Returns a working interpreter of this version, from PATH or from pyenv, or skips."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for python in [
        shutil.which(f"python{version}"),
        *pyenv.glob(f"versions/{version}.*/bin/python"),
    ]:
        probe = [python, "-c", "import ensurepip"]
        if python and subprocess.run(probe, capture_output=True).returncode == 0:
            return python
    pytest.skip(f"Python {version} is not installed")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """What `pip install .` builds, in a clean environment and with an empty cache."""
    folder = tmp_path_factory.mktemp("wheel")
    python = new_environment(sys.executable, folder)
    cache = folder / "cache"
    run(python, "-m", "pip", "wheel", "--no-deps", REPOSITORY, cwd=folder, FERRULE_CACHE=cache)
    shutil.rmtree(cache)
    (path,) = folder.glob("*.whl")
    return path


def test_wheel_is_abi3_and_carries_onednn_with_its_licence(wheel):
    assert "-cp311-abi3-" in wheel.name
    assert wheel.stat().st_size <= 25e6
    files = ["libferrule.so", "libferrule_dnnl.so", "licenses/onednn/LICENSE", "py.typed"]
    with zipfile.ZipFile(wheel) as archive:
        assert {f"ferrule/{name}" for name in files} <= set(archive.namelist())


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13"])
def test_installed_wheel_runs_a_model_on_its_own_onednn(wheel, version, tmp_path):
    python = new_environment(find_python(version), tmp_path)
    run(python, "-m", "pip", "install", wheel, cwd=tmp_path)
    facts = check_model_runs(python, tmp_path)
    assert Path(facts["package"]).is_relative_to(tmp_path)
    assert facts["onednn"] == [f"{facts['package']}/libferrule_dnnl.so"]
    assert uses_onednn(facts)
    assert "cpu" in run(python.with_name("ferrule"), "devices", cwd=tmp_path)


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
