"""C and C++ programs build against a copy of the SDK, away from the checkout."""

import shutil
from pathlib import Path

import pytest

import ferrule
from tests.packaging.outside import needs, run
from tests.support import REPOSITORY, make_model, node

pytestmark = pytest.mark.install


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    return shutil.copytree(
        REPOSITORY / "dist/ferrule-sdk", tmp_path_factory.mktemp("moved") / "sdk"
    )


@pytest.fixture
def project(sdk, tmp_path):
    shutil.copytree(Path(__file__).with_name("consumer"), tmp_path, dirs_exist_ok=True)
    shutil.copy(sdk / "share/doc/ferrule/run_model.c", tmp_path)
    model = make_model([node("Add", "x w", "y")], {"x": ("f4", ["n", 3])}, "y", {"w": [1.5, 2, 3]})
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    return tmp_path


def check_programs(project, *emulator):
    assert run(*emulator, "./from_c", cwd=project) == "3 float32 values: 1.5 2 3\n"
    assert run(*emulator, "./from_cpp", cwd=project) == "2.5 4 6\n"


def test_sdk_has_headers_and_licences_and_names_no_folder_of_the_build(sdk):
    assert {path.name for path in sdk.glob("include/*")} == {
        path.name for path in REPOSITORY.glob("capi/include/*")
    }
    assert {path.parent.name for path in sdk.rglob("LICENSE")} == {"ggml", "onednn"}
    for path in [*sdk.rglob("*.cmake"), *sdk.rglob("*.pc")]:
        assert str(REPOSITORY) not in path.read_text()
    assert "runpath: [$ORIGIN]" in run("readelf", "--dynamic", "lib/libferrule.so", cwd=sdk)


def test_programs_build_with_cmake(sdk, project):
    run("cmake", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={sdk}", ".", cwd=project)
    run("cmake", "--build", ".", cwd=project)
    check_programs(project)


def test_programs_build_with_pkg_config_and_run_without_avx(sdk, project):
    def ask(*questions):
        command = [needs("pkg-config"), *questions, "ferrule"]
        return run(*command, cwd=project, PKG_CONFIG_PATH=sdk / "lib/pkgconfig").split()

    assert ask("--modversion") == [ferrule.__version__]
    run("cc", "-std=c99", "run_model.c", "-o", "from_c", *ask("--cflags", "--libs"), cwd=project)
    run("c++", "-std=c++11", "main.cpp", "-o", "from_cpp", *ask("--cflags", "--libs"), cwd=project)
    check_programs(project)
    check_programs(project, needs("qemu-x86_64"), "-cpu", "Penryn")
