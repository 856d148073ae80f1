"""A driver that fails, or is not there, gives an error and leaves the CPU working."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import REPOSITORY

LOADERS = {"vulkan": "libvulkan.so", "opencl": "libOpenCL.so"}


def loaded_library(name):
    found = re.search(rf"/.*/{re.escape(name)}.*", Path("/proc/self/maps").read_text())
    return found and found[0]


def python(*arguments, **variables):
    command = [sys.executable, "-X", "faulthandler", "-m", *arguments]
    environment = os.environ | variables
    done = subprocess.run(command, cwd=REPOSITORY, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout[-300:] + done.stderr
    return done.stdout


@pytest.mark.parametrize("options", [[], pytest.param(["--all"], marks=pytest.mark.slow)], ids=str)
def test_each_driver_call_may_fail(api, tmp_path, options):
    python("tests.gpu.faults.trials", api, loaded_library(LOADERS[api]), tmp_path, *options)


def test_devices_command_says_why_there_is_no_gpu(tmp_path):
    nothing = {"VK_DRIVER_FILES": str(tmp_path), "OCL_ICD_VENDORS": str(tmp_path)}
    result = json.loads(python("ferrule", "devices", "--json", **nothing, OCL_ICD_FILENAMES=""))
    assert [device["name"] for device in result["devices"]] == ["cpu"]
    assert re.search("no driver|no Vulkan loader", result["absent"]["vulkan"])
    assert re.search("no driver|no OpenCL 1.2 loader", result["absent"]["opencl"])


@pytest.mark.skipif("VK_LAYER_PATH" not in os.environ, reason="it may have no validation layers")
@pytest.mark.parametrize("api", ["vulkan"], indirect=True)
def test_validation_layers_are_watching(api):
    assert loaded_library("libVkLayer_khronos_validation.so")
