"""The Python package installs in each way, and runs on machines that lack things."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import PathDistribution
from pathlib import Path

import numpy as np
import pytest

from tests.packaging.outside import check_model_runs, needs, run, uses_onednn
from tests.support import REPOSITORY, assert_same

pytestmark = pytest.mark.install

# Building at the same place within each copy of the source lets ccache serve them all.
SHARE_COMPILING = ["-C", "build-dir=build/wheel", "-C", "cmake.define.FERRULE_CCACHE=ON"]
LOADERS = ["libvulkan.so", "libvulkan.so.1", "libOpenCL.so", "libOpenCL.so.1"]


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


def install(folder, *arguments, interpreter=sys.executable):
    """Installs into a new environment, and returns its Python."""
    run(interpreter, "-m", "venv", "--without-pip", "environment", cwd=folder)
    python = folder / "environment/bin/python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-compile", *arguments, cwd=folder)
    return python


def check_installation(python, folder):
    facts = check_model_runs(python, folder)
    assert Path(facts["package"]).is_relative_to(python.parents[1])
    assert facts["onednn"] == [f"{facts['package']}/libferrule_dnnl.so"]
    assert uses_onednn(facts)
    run(python.with_name("ferrule"), "run", "model.onnx", "x=x.npy", "-o", "y.npz", cwd=folder)
    assert_same(np.load(folder / "y.npz")["y"], np.load(folder / "y.npy"), atol=1e-3)


@pytest.fixture(scope="module")
def wheel():
    (path,) = REPOSITORY.glob("dist/ferrule-*.whl")
    return path


@pytest.fixture(scope="module")
def python(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("wheel"), wheel)


def test_wheel_is_small_and_has_the_tag_that_auditwheel_finds(wheel, tmp_path):
    assert wheel.stat().st_size <= 25e6
    verdict = " ".join(run("auditwheel", "show", wheel, cwd=tmp_path).split())
    tag = re.search(r'consistent with the following platform tag: "(manylinux_\w+)"', verdict)[1]
    assert wheel.name.endswith(f"-cp311-abi3-{tag}.whl")


def test_wheel_has_its_readme_and_licences_and_needs_little(wheel):
    package = zipfile.Path(wheel, "ferrule/")
    for name in ("py.typed", "licenses/onednn/LICENSE", "licenses/ggml/LICENSE"):
        assert (package / name).exists()
    (information,) = (path for path in zipfile.Path(wheel).iterdir() if path.suffix == ".dist-info")
    described = PathDistribution(information)
    assert described.metadata["Description"].startswith("# Ferrule")
    required = {re.match(r"\w+", line)[0] for line in described.requires if "extra" not in line}
    assert required == {"numpy", "ml_dtypes", "huggingface_hub"}


def test_wheel_runs_a_model_on_its_own_onednn(python, tmp_path):
    check_installation(python, tmp_path)


@pytest.mark.parametrize("version", ["3.12", "3.13"])
def test_the_same_wheel_serves_later_pythons(wheel, version, tmp_path):
    check_installation(install(tmp_path, wheel, interpreter=find_python(version)), tmp_path)


def test_sdist_installs(tmp_path):
    (sdist,) = REPOSITORY.glob("dist/ferrule-*.tar.gz")
    check_installation(install(tmp_path, "--no-cache-dir", sdist, *SHARE_COMPILING), tmp_path)


@pytest.mark.skipif(not (REPOSITORY / ".git").exists(), reason="this is no git checkout")
def test_git_url_installs(tmp_path):
    url = f"{needs('git')}+{REPOSITORY.as_uri()}"
    check_installation(install(tmp_path, url, *SHARE_COMPILING), tmp_path)


def test_wheel_runs_without_gpu_loaders(python, tmp_path):
    """Empty files hide any that the machine has."""
    for name in LOADERS:
        (tmp_path / name).touch()
    check_model_runs(python, tmp_path, LD_LIBRARY_PATH=tmp_path)
    command = [python.with_name("ferrule"), "devices", "--json"]
    absent = json.loads(run(*command, cwd=tmp_path, LD_LIBRARY_PATH=tmp_path))["absent"]
    assert "no Vulkan loader" in absent["vulkan"]
    assert "no OpenCL 1.2 loader" in absent["opencl"]


@pytest.mark.parametrize("processor", ["Nehalem", "SandyBridge"])
def test_wheel_runs_without_avx2(python, processor, tmp_path):
    emulator = [needs("qemu-x86_64"), "-cpu", processor]
    # The host's environment may hold NumPy's OpenBLAS to a newer processor.
    facts = check_model_runs(python, tmp_path, emulator, OPENBLAS_CORETYPE=processor)
    assert "avx2" not in facts["features"]
