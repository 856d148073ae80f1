"""Where tests find files."""

from pathlib import Path

import pytest

from benchmarks.models import sources

REPOSITORY = Path(__file__).resolve().parents[2]


def shared_model(relative_path):
    """Returns a path under shared/models, such as "onnx/mnist/mnist.onnx", or skips the test."""
    try:
        return sources.shared(relative_path)
    except sources.ModelUnavailableError as error:
        pytest.skip(str(error))
