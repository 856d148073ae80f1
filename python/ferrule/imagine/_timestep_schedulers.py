"""The schedulers that go from one whole timestep to another: DDPM, DDIM and PNDM."""

import math
from collections.abc import Iterator

from ferrule._dtypes import Array
from ferrule.imagine import _noise
from ferrule.imagine._config import Config
from ferrule.imagine._scheduler import Draw, Predict, Scheduler


class TimestepScheduler(Scheduler):
    ends_clean_by_default = True

    def __init__(self, config: Config, steps: int) -> None:
        super().__init__(config, steps)
        self._shares: list[float] = _noise.signal_shares(config).tolist()
        count = len(self._shares)
        self.require_steps(1, count)
        spaced = _noise.spaced_timesteps(config, _noise.spacing_of(config, "leading"), steps, count)
        self.timesteps = [int(timestep) for timestep in spaced.round()]
        self.stride = count // steps
        ends_clean = config.flag("set_alpha_to_one", self.ends_clean_by_default)
        self._last_share = 1.0 if ends_clean else self._shares[0]

    def share(self, timestep: int) -> float:
        return self._shares[timestep] if timestep >= 0 else self._last_share

    def move(self, sample: Array, output: Array, start: int, end: int) -> Array:
        """Keeps the noise that the UNet saw, and mixes it with the clean sample anew."""
        clean, noise = self.split(sample, output, self.share(start))
        share = self.share(end)
        return math.sqrt(share) * self.limited(clean) + math.sqrt(1 - share) * noise


class Ddpm(TimestepScheduler):
    """Ho, Jain and Abbeel, "Denoising Diffusion Probabilistic Models", equation 7."""

    clips_by_default = True

    def __init__(self, config: Config, steps: int) -> None:
        super().__init__(config, steps)
        self._has_large_variance = config.values.get("variance_type") == "fixed_large"

    def run(self, predict: Predict, draw: Draw) -> Iterator[Array]:
        sample = draw()
        next_shares = [*map(self.share, self.timesteps[1:]), 1.0]
        for timestep, next_share in zip(self.timesteps, next_shares, strict=True):
            share = self.share(timestep)
            clean, _ = self.split(sample, predict(sample, timestep), share)
            beta = 1 - share / next_share
            noise_left = (1 - next_share) / (1 - share)
            sample = (
                math.sqrt(next_share) * beta / (1 - share) * self.limited(clean)
                + math.sqrt(1 - beta) * noise_left * sample
            )
            if timestep > 0:
                variance = beta if self._has_large_variance else beta * noise_left
                sample = sample + math.sqrt(variance) * draw()
            yield sample


class Ddim(TimestepScheduler):
    """Song, Meng and Ermon, "Denoising Diffusion Implicit Models", without added noise."""

    clips_by_default = True

    def run(self, predict: Predict, draw: Draw) -> Iterator[Array]:
        sample = draw()
        for timestep in self.timesteps:
            sample = self.move(sample, predict(sample, timestep), timestep, timestep - self.stride)
            yield sample


class Pndm(TimestepScheduler):
    """Liu, Ren, Lin and Zhao, "Pseudo Numerical Methods for Diffusion Models on Manifolds".

    A multistep method needs earlier outputs, so it starts with steps of Runge-Kutta or of Heun.
    """

    ends_clean_by_default = False
    foreign_keys = ("clip_sample", "thresholding", "rescale_betas_zero_snr")
    RUNGE_KUTTA_STEPS = 3
    # Adams and Bashforth's weights for one to four outputs, the latest first.
    WEIGHTS = ((1,), (3, -1), (23, -16, 5), (55, -59, 37, -9))

    def __init__(self, config: Config, steps: int) -> None:
        super().__init__(config, steps)
        self._uses_runge_kutta = not config.flag("skip_prk_steps")
        if self._uses_runge_kutta:
            self.require_steps(self.RUNGE_KUTTA_STEPS + 1, len(self._shares))

    def run(self, predict: Predict, draw: Draw) -> Iterator[Array]:
        sample = draw()
        outputs: list[Array] = []
        for index, timestep in enumerate(self.timesteps):
            outputs = [predict(sample, timestep), *outputs][: len(self.WEIGHTS)]
            if self._uses_runge_kutta and index < self.RUNGE_KUTTA_STEPS:
                sample = self._runge_kutta(predict, sample, outputs[0], index)
            elif index == 0 and self.steps > 1:
                sample = self._heun(predict, sample, outputs[0])
            else:
                weights = self.WEIGHTS[len(outputs) - 1]
                terms = [weight * each for weight, each in zip(weights, outputs, strict=True)]
                mean = sum(terms[1:], terms[0]) / sum(weights)
                sample = self.move(sample, mean, timestep, timestep - self.stride)
            yield sample

    def _heun(self, predict: Predict, sample: Array, first: Array) -> Array:
        start, end = self.timesteps[:2]
        second = predict(self.move(sample, first, start, start - self.stride), end)
        return self.move(sample, (first + second) / 2, end + self.stride, end)

    def _runge_kutta(self, predict: Predict, sample: Array, first: Array, index: int) -> Array:
        start, end = self.timesteps[index : index + 2]
        half = self.stride // 2
        second = predict(self.move(sample, first, start, start - half), end + half)
        third = predict(self.move(sample, second, start, end + half), end + half)
        fourth = predict(self.move(sample, third, start, end), end)
        return self.move(sample, (first + 2 * second + 2 * third + fourth) / 6, start, end)
