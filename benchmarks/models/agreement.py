"""Measures of how far an answer is from the reference's, and the limit for each kind of model.

A limit looser than FLOAT32's is set from how far ONNX Runtime moves from its own answer when the
model's float weights are disturbed in their last two bits. No engine can be held closer than that.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.models.inputs import Array


def relative_error(actual: Array, expected: Array, order: float) -> float:
    if actual.shape != expected.shape:
        return math.inf
    difference = float(np.linalg.norm((actual - expected).ravel(), order))
    # Against all zeros, the difference counts as it is.
    return difference / (float(np.linalg.norm(expected.ravel(), order)) or 1.0)


def largest_error(actual: Array, expected: Array) -> float:
    """The largest difference, as a share of the largest expected magnitude."""
    return relative_error(actual, expected, math.inf)


def norm_error(actual: Array, expected: Array) -> float:
    """The norm of the difference, as a share of the expected norm."""
    return relative_error(actual, expected, 2)


def cosine_distance(actual: Array, expected: Array) -> float:
    """One less the cosine similarity."""
    lengths = float(np.linalg.norm(actual.ravel()) * np.linalg.norm(expected.ravel()))
    if actual.shape != expected.shape or lengths == 0:
        return norm_error(actual, expected)
    return 1 - float(np.vdot(actual, expected)) / lengths


def band_powers(waveform: Array) -> Array:
    frames = np.lib.stride_tricks.sliding_window_view(waveform.ravel(), 1024)[::256]
    power = (np.abs(np.fft.rfft(frames * np.hanning(1024))) ** 2).mean(axis=0)
    band_starts = np.geomspace(4, 512, 17).astype(int)
    return np.add.reduceat(power, band_starts)[:-1]


def spectrum_error(actual: Array, expected: Array) -> float:
    """For sounds within 5% in length: the largest gap in dB over 16 bands of the mean spectrum."""
    if not math.isclose(actual.size, expected.size, rel_tol=0.05):
        return math.inf
    return float(np.abs(10 * np.log10(band_powers(actual) / band_powers(expected))).max())


@dataclass(frozen=True)
class Agreement:
    measure: Callable[[Array, Array], float]
    limit: float

    def error(self, actual: Sequence[Array], expected: Sequence[Array]) -> float:
        """Returns the measure of the worst output: infinite for a NaN or another shape or type."""
        if [array.dtype for array in actual] != [array.dtype for array in expected]:
            return math.inf
        errors = [
            self.measure(ours.astype(np.float64), theirs.astype(np.float64))
            for ours, theirs in zip(actual, expected, strict=True)
        ]
        return max(math.inf if math.isnan(error) else error for error in errors)


FLOAT32 = Agreement(largest_error, 1e-3)
# Ten bits of mantissa, which one engine rounds to after every node and another only at the end.
FLOAT16 = Agreement(largest_error, 2e-2)
# For a precision below fp32 that was asked for.
LOW_PRECISION = Agreement(cosine_distance, 1e-3)
# Weights are rounded to 8 bits, and the reference is the float32 model.
INT8_WEIGHTS = Agreement(cosine_distance, 1e-2)
# Activations are rounded to 8 bits at run time, and each flipped rounding flips more in the next
# layer. ONNX Runtime moves by 0.12 on MiniLM.
QUANTISED = Agreement(norm_error, 0.2)
# A vocoder that is fed wrapped phases gives another waveform for the same speech. On Kokoro, ONNX
# Runtime's samples move by half the peak, its spectrum by 2.5 dB and its length by 3%.
SPEECH = Agreement(spectrum_error, 6.0)
# Both at once: noise of 1e-6 in quantised Kokoro's style moves ONNX Runtime's spectrum by 5.8 dB.
QUANTISED_SPEECH = Agreement(spectrum_error, 10.0)
