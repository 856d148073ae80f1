import pytest

from tests.imagine import toy
from tests.support.gpu import APIS, shared_device


@pytest.fixture
def folder(tmp_path):
    return toy.write(tmp_path / "模型 é")


@pytest.fixture(params=["cpu", *(pytest.param(api, marks=pytest.mark.slow) for api in APIS)])
def device(request):
    if request.param != "cpu":
        shared_device(request.param)
    return request.param
