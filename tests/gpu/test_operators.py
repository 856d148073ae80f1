"""Every GPU backend agrees with the CPU, on every operator that it has a kernel for."""

from functools import partial

import pytest

from tests.gpu.operator_cases import FAMILIES
from tests.support.gpu import check_against_cpu, check_each, limited_device

# Each API, limits and precision, with the families that `make test` has time for.
TARGETS = {
    ("vulkan", "", "fp32"): FAMILIES,
    ("vulkan", "phone", "fp16"): FAMILIES,
    ("vulkan", "", "fp16"): [],
    ("opencl", "", "fp32"): ["arithmetic", "reductions"],
    ("opencl", "phone", "fp16"): [],
}
RUNS = [
    pytest.param(
        target,
        family,
        id="-".join(filter(None, [*target, family])),
        marks=[] if family in quick else [pytest.mark.slow],
    )
    for target, quick in TARGETS.items()
    for family in FAMILIES
]


@pytest.fixture(scope="module")
def check(request):
    api, limits, precision = request.param
    with limited_device(api, limits) as device:
        yield partial(check_against_cpu, device, precision)


@pytest.mark.parametrize(("check", "family"), RUNS, indirect=["check"])
def test_operators_agree_with_the_cpu(check, family):
    check_each(
        {
            f"{index}, {case.op}": partial(check, case.op, case.inputs, **case.arguments)
            for index, case in enumerate(FAMILIES[family]())
        }
    )
