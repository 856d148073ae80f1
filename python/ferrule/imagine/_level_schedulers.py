"""The schedulers that go from one noise level to another: the two of Euler, and DPM++ 2M.

Their sample is the clean one plus `level` times noise. The UNet sees it scaled to unit variance.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ferrule._dtypes import Array
from ferrule.imagine import _noise
from ferrule.imagine._config import Config
from ferrule.imagine._scheduler import Draw, Predict, Scheduler


def _spread(level: float) -> float:
    return math.hypot(1, level)


class LevelScheduler(Scheduler):
    timesteps: list[float]
    levels: list[float]
    """One for each timestep, and the final one."""

    def denoise(self, predict: Predict, sample: Array, index: int) -> Array:
        spread = _spread(self.levels[index])
        scaled = sample / spread
        clean, _ = self.split(scaled, predict(scaled, self.timesteps[index]), spread**-2)
        return clean


class Euler(LevelScheduler):
    """Karras et al., "Elucidating the Design Space of Diffusion-Based Generative Models"."""

    foreign_keys: tuple[str, ...] = ("use_lu_lambdas",)

    def __init__(self, config: Config, steps: int) -> None:
        super().__init__(config, steps)
        config.choice("interpolation_type", ["linear"], "linear")
        config.choice("timestep_type", ["discrete"], "discrete")
        trained = _noise.noise_levels(config)
        self.require_steps(1, len(trained))
        spacing = _noise.spacing_of(config, "linspace")
        timesteps = _noise.spaced_timesteps(config, spacing, steps, len(trained))
        levels = _noise.levels_at(timesteps, trained)
        respaced = _noise.respaced_levels(config, levels[0], levels[-1], steps)
        if respaced is not None:
            timesteps, levels = _noise.timesteps_at(respaced, trained), respaced
        self.timesteps = timesteps.tolist()
        self.levels = [*levels.tolist(), _noise.final_level(config, trained)]
        self._first_spread = _spread(self.levels[0]) if spacing == "leading" else self.levels[0]

    def run(self, predict: Predict, draw: Draw) -> Iterator[Array]:
        sample = self._first_spread * draw()
        for index, (level, next_level) in enumerate(pairwise(self.levels)):
            clean = self.denoise(predict, sample, index)
            sample = clean + self.next_noise((sample - clean) / level, level, next_level, draw)
            yield sample

    def next_noise(self, noise: Array, level: float, next_level: float, draw: Draw) -> Array:
        return next_level * noise


class EulerAncestral(Euler):
    """Each step removes more noise than Euler's, and makes up for it with fresh noise."""

    foreign_keys = (
        *Euler.foreign_keys,
        "use_karras_sigmas",
        "use_exponential_sigmas",
        "use_beta_sigmas",
        "final_sigmas_type",
    )

    def next_noise(self, noise: Array, level: float, next_level: float, draw: Draw) -> Array:
        kept = next_level / level
        return next_level * (kept * noise + math.sqrt(1 - kept**2) * draw())


class DpmSolver(LevelScheduler):
    """Lu et al., "DPM-Solver++", algorithm 2, and its stochastic form."""

    foreign_keys = ("clip_sample",)
    MANY_STEPS = 15

    def __init__(self, config: Config, steps: int) -> None:
        super().__init__(config, steps)
        algorithms = ("dpmsolver++", "sde-dpmsolver++", "deis")
        algorithm = config.choice("algorithm_type", algorithms, "dpmsolver++")
        self._is_stochastic = algorithm == "sde-dpmsolver++"
        self._uses_heun = config.values.get("solver_type") == "heun"
        self._order = config.choice("solver_order", (1, 2), 2)
        self._ends_in_first_order = config.flag("euler_at_final") or (
            config.flag("lower_order_final", True) and steps < self.MANY_STEPS
        )
        trained = _noise.noise_levels(config)
        levels = _noise.respaced_levels(config, float(trained[-1]), float(trained[0]), steps)
        if levels is None:
            timesteps = self._space_timesteps(config, trained)
            levels = _noise.levels_at(timesteps, trained)
        else:
            self.require_steps(1, len(trained))
            timesteps = _noise.timesteps_at(levels, trained)
            # These two are the cases that diffusers rounds down.
            is_cosine = config.values.get("beta_schedule") == "squaredcos_cap_v2"
            rounds_down = is_cosine or config.flag("use_exponential_sigmas")
            timesteps = np.floor(timesteps) if rounds_down else timesteps.round()
        self.timesteps = timesteps.tolist()
        self.levels = [*levels.tolist(), _noise.final_level(config, trained)]

    def _space_timesteps(self, config: Config, trained: Array) -> Array:
        least_log_ratio = config.checked(
            "lambda_min_clipped",
            -math.inf,
            "a number",
            lambda value: isinstance(value, int | float),
        )
        count = int(np.sum(-np.log(trained) >= least_log_ratio))
        self.require_steps(1, count - 1)
        spacing = _noise.spacing_of(config, "linspace")
        # The other two spacings end at the first timestep, which is where the last step arrives.
        points = self.steps if spacing == "trailing" else self.steps + 1
        return _noise.spaced_timesteps(config, spacing, points, count)[: self.steps].round()

    def run(self, predict: Predict, draw: Draw) -> Iterator[Array]:
        sample = _spread(self.levels[0]) * draw()
        earlier: Array | None = None
        for index, (level, next_level) in enumerate(pairwise(self.levels)):
            clean = self.limited(self.denoise(predict, sample, index))
            kept = (next_level / level) ** (2 if self._is_stochastic else 1)
            sample = kept * sample + (1 - kept) * clean
            if earlier is not None and self._is_second_order(index, kept):
                sample = sample + self._slope_weight(index, kept) * (clean - earlier)
            if self._is_stochastic:
                sample = sample + next_level * math.sqrt(max(1 - kept, 0)) * draw()
            earlier = clean
            yield sample / _spread(next_level)

    def _is_second_order(self, index: int, kept: float) -> bool:
        is_excepted = self._ends_in_first_order and index == self.steps - 1
        return self._order == 2 and 0 < kept < 1 and not is_excepted

    def _slope_weight(self, index: int, kept: float) -> float:
        before, level, after = self.levels[index - 1 : index + 2]
        weight = 1 + (1 - kept) / math.log(kept) if self._uses_heun else (1 - kept) / 2
        return weight * math.log(level / after) / math.log(before / level)
