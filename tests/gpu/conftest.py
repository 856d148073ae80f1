"""The GPUs under test, and Vulkan's validation layers, which must stay silent in every test."""

import pytest

from tests.support.gpu import APIS, close_shared_device, paths, shared_device
from tests.support.validation import VALIDATION_LOG


@pytest.fixture(autouse=True)
def silent_validation():
    VALIDATION_LOG.touch()
    start = VALIDATION_LOG.stat().st_size
    yield
    messages = VALIDATION_LOG.read_bytes()[start:].decode(errors="replace")
    assert not messages, f"Vulkan's validation layers reported:\n{messages[:4000]}"


@pytest.fixture(scope="session", autouse=True)
def devices_closed_at_the_end():
    yield
    for name in APIS:
        close_shared_device(name)


@pytest.fixture(params=APIS)
def api(request):
    """The name of an API, whose first device is open."""
    shared_device(request.param)
    return request.param


# Vulkan's fp16 is the path of cooperative matrices. PoCL takes seconds to compile each tile.
@pytest.fixture(params=paths("vulkan-fp32", "vulkan-fp16"))
def path(request):
    """The options of a session."""
    name, precision = request.param.split("-")
    if shared_device(name).software and request.param == "opencl-fp16":
        pytest.skip("on PoCL, the operator harness and the models try this path")
    return {"device": name, "precision": precision}
