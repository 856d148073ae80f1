"""Runs a command with GPU drivers that the CPU emulates: drivers.py COMMAND...

Vulkan gets lavapipe and the validation layers, and OpenCL gets PoCL. No other driver is visible.
"""

import os
import sys

from fetch import cache_folder, fetch


def variables() -> dict[str, str]:
    lavapipe = fetch("lavapipe")
    pocl = fetch("pocl")
    libraries = [str(lavapipe / "loader"), str(pocl / "loader"), os.environ.get("LD_LIBRARY_PATH")]
    return {
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, libraries)),
        "VK_DRIVER_FILES": str(lavapipe / "share/vulkan/icd.d/lvp_icd.x86_64.json"),
        "VK_LAYER_PATH": str(lavapipe / "share/vulkan/explicit_layer.d"),
        "OCL_ICD_VENDORS": str(pocl / "etc/OpenCL/vendors"),
        "POCL_CACHE_DIR": str(cache_folder() / "pocl-kernels"),
        # Vectorising across work items nearly doubles the time that a kernel takes to compile.
        "POCL_WORK_GROUP_METHOD": "loops",
    }


if __name__ == "__main__":
    os.execvpe(sys.argv[1], sys.argv[1:], os.environ | variables())
