"""What all schedulers share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from ferrule._dtypes import Array
from ferrule._errors import ArgumentError
from ferrule.imagine._config import Config

Predict = Callable[[Array, float], Array]
"""Gives the UNet's output for a sample at a timestep."""
Draw = Callable[[], Array]
"""Gives fresh noise of the sample's shape."""


class Scheduler(ABC):
    """Takes noise to a clean sample. Keys and their defaults are those of diffusers."""

    clips_by_default = False
    foreign_keys: tuple[str, ...] = ()
    """What a config may have kept from another scheduler, and diffusers' class passes over."""

    def __init__(self, config: Config, steps: int) -> None:
        self.steps = steps
        kinds = ("epsilon", "v_prediction", "sample")
        self._prediction = config.choice("prediction_type", kinds, "epsilon")
        config.choice(
            "variance_type", ("fixed_small", "fixed_small_log", "fixed_large"), "fixed_small"
        )
        self._thresholds = config.flag("thresholding")
        self._quantile = config.number("dynamic_thresholding_ratio", 0.995)
        self._largest_threshold = config.number("sample_max_value", 1.0)
        clips = config.flag("clip_sample", self.clips_by_default)
        self._bound = config.number("clip_sample_range", 1.0) if clips else math.inf

    @abstractmethod
    def run(self, predict: Predict, draw: Draw) -> Iterator[Array]:
        """Yields the sample after each step."""

    def require_steps(self, least: int, most: int) -> None:
        if not least <= self.steps <= most:
            raise ArgumentError(
                f"steps: this model's scheduler takes from {least} to {most}, got {self.steps}"
            )

    def split(self, sample: Array, output: Array, share: float) -> tuple[Array, Array]:
        """Returns the clean sample and the noise, where `share` of the variance is the former's."""
        signal, spread = math.sqrt(share), math.sqrt(1 - share)
        if self._prediction == "epsilon":
            return (sample - spread * output) / signal, output
        if self._prediction == "sample":
            return output, (sample - signal * output) / spread
        return signal * sample - spread * output, signal * output + spread * sample

    def limited(self, clean: Array) -> Array:
        """Keeps an estimate of the clean sample within the range that the config gives."""
        if not self._thresholds:
            return clean.clip(-self._bound, self._bound)
        bound = min(max(float(np.quantile(abs(clean), self._quantile)), 1), self._largest_threshold)
        return np.asarray(clean.clip(-bound, bound) / bound)
