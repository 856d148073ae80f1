"""Every GPU backend agrees with the CPU, on every operator that it has a kernel for."""

from functools import partial

import pytest

from tests.gpu.operator_cases import FAMILIES
from tests.support.gpu import check_against_cpu, check_each, limited_device


def on(api, limits, precision, *, slow=False):
    label = "-".join(filter(None, [api, limits, precision]))
    return pytest.param((api, limits, precision), id=label, marks=[pytest.mark.slow] * slow)


TARGETS = [
    on("vulkan", "", "fp32"),
    on("vulkan", "phone", "fp16"),
    on("opencl", "", "fp16"),
    on("vulkan", "", "fp16", slow=True),
    on("vulkan", "phone", "fp32", slow=True),
    on("opencl", "phone", "fp32", slow=True),
]


@pytest.fixture(scope="module", params=TARGETS)
def check(request):
    api, limits, precision = request.param
    with limited_device(api, limits) as device:
        yield partial(check_against_cpu, device, precision)


@pytest.mark.parametrize("family", FAMILIES)
def test_operators_agree_with_the_cpu(check, family):
    check_each(
        {
            f"{index}, {case.op}": partial(check, case.op, case.inputs, **case.arguments)
            for index, case in enumerate(FAMILIES[family]())
        }
    )
