"""The ONNX suite's node cases pass, apart from those in misses.txt."""

import pytest

from tests.conformance.cases import load_cases
from tests.conformance.run import find_failures, pass_rate_text, read_misses


@pytest.fixture(scope="module")
def cases():
    return load_cases()


@pytest.fixture(scope="module")
def failures(cases):
    return find_failures(cases)


def test_every_failure_is_listed(failures):
    misses = read_misses()
    unlisted = [f"{name}: {why}" for name, why in failures.items() if name not in misses]
    assert not unlisted, "\n".join(unlisted)


def test_every_listed_case_still_fails(failures):
    """A random case may pass by chance."""
    certain = {name for name, why in read_misses().items() if not why.startswith("random")}
    assert sorted(certain - failures.keys()) == []


def test_no_listed_case_crashes_or_hangs(failures):
    assert [name for name, why in failures.items() if why.startswith("it ")] == []


def test_at_least_98_percent_pass(cases, failures, capsys):
    with capsys.disabled():
        print(f"\n{pass_rate_text(cases, failures)}")
    assert len(failures) <= 0.02 * len(cases)
