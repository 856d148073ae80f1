"""Where tests find files."""

from pathlib import Path

import pytest

from benchmarks.models import sources

REPOSITORY = Path(__file__).resolve().parents[2]


def path_or_skip(get_path, *arguments):
    """Returns the path of a model, or skips the test if it is a shared one that is absent."""
    try:
        return get_path(*arguments)
    except sources.ModelUnavailableError as error:
        pytest.skip(str(error))


def shared_model(relative_path):
    """Returns a path under shared/models, such as "onnx/mnist/mnist.onnx", or skips the test."""
    return path_or_skip(sources.shared, relative_path)
