from pathlib import Path

import pytest

import ferrule
from java.tools import jar
from java.tools.toolchain import jars
from tests.java.models import write_models


@pytest.fixture(scope="session")
def libraries():
    """The native libraries, from the build that the Python package came from."""
    jars("junit", "shrinker", "kotlin-compiler", "kotlin-libraries")
    return jar.build_libraries(Path(ferrule.__file__).parents[2], jobs=2)


@pytest.fixture(scope="session")
def dist(libraries, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    jar.publish_core(libraries, folder)
    jar.publish_kotlin(folder)
    return folder


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    write_models(folder)
    return folder
