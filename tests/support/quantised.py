"""Operands for the tests of quantised operators."""

import numpy as np

from tests.support.graphs import random


def random_bytes(*shape, dtype=np.uint8):
    """Returns values from the whole range of int8 or uint8."""
    return random(*shape, dtype=np.uint8, high=256).view(dtype)


def small_weights(*shape, dtype=np.int8):
    """Returns weights of seven bits, on which ONNX Runtime is exact without VNNI too."""
    return random(*shape, dtype=dtype, low=-64 if dtype == np.int8 else 0, high=64)


def random_scales(*shape):
    return random(*shape, low=0.01, high=0.05)
