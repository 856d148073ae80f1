"""Turns on Vulkan's validation layers for this process and its children."""

import os
import tempfile
from pathlib import Path

_log_folder = tempfile.TemporaryDirectory(prefix="ferrule-validation-")
VALIDATION_LOG = Path(_log_folder.name, "log")

# The loader reads these once, with the process's first device. It passes over an absent layer.
os.environ.setdefault("VK_LOADER_LAYERS_ENABLE", "VK_LAYER_KHRONOS_validation")
os.environ.update(
    VK_KHRONOS_VALIDATION_VALIDATE_SYNC="true",
    VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC="true",
    VK_KHRONOS_VALIDATION_REPORT_FLAGS="error,warn",
    VK_KHRONOS_VALIDATION_LOG_FILENAME=str(VALIDATION_LOG),
)
