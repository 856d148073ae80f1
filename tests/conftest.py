"""Settings that must be in place before any test imports its libraries."""

import importlib
import os

import pytest

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# OpenBLAS's idle threads spin, and would take the CPUs from the engine under test.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

pytest.register_assert_rewrite("tests.support")


def pytest_configure():
    # Collecting a test may list the devices, after which the layers can no longer be turned on.
    importlib.import_module("tests.support.validation")
