"""How much noise each timestep has, and which timesteps a number of steps visits."""

from collections.abc import Callable

import numpy as np

from ferrule._dtypes import Array
from ferrule.imagine._config import Config

_LARGEST_BETA = 0.999
_KARRAS_POWER = 7


def _cosine_betas(count: int) -> Array:
    signal = np.cos((np.arange(count + 1) / count + 0.008) / 1.008 * np.pi / 2) ** 2
    return np.asarray(np.minimum(1 - signal[1:] / signal[:-1], _LARGEST_BETA))


def _betas(config: Config) -> Array:
    if "trained_betas" in config:
        return np.array(config.numbers("trained_betas"))
    count = config.whole("num_train_timesteps", 1000, least=2)
    first, last = config.number("beta_start", 0.0001), config.number("beta_end", 0.02)
    shapes: dict[str, Callable[[], Array]] = {
        "linear": lambda: np.linspace(first, last, count),
        "scaled_linear": lambda: np.linspace(np.sqrt(first), np.sqrt(last), count) ** 2,
        "squaredcos_cap_v2": lambda: _cosine_betas(count),
        "sigmoid": lambda: first + (last - first) / (1 + np.exp(-np.linspace(-6, 6, count))),
    }
    return shapes[config.choice("beta_schedule", shapes, "linear")]()


def signal_shares(config: Config) -> Array:
    """For each timestep, the share of a sample's variance that is picture and not noise.

    They are rounded to float32, as they were in training.
    """
    with np.errstate(invalid="ignore"):
        betas = _betas(config).astype(np.float32)
    if len(betas) < 2 or not np.all((betas > 0) & (betas < 1)):
        key = "trained_betas" if "trained_betas" in config else "beta_start"
        raise config.error(key, "all betas must lie between 0 and 1")
    shares = np.cumprod(1 - betas, dtype=np.float64)
    if config.flag("rescale_betas_zero_snr"):
        roots = np.sqrt(shares)
        shares = ((roots - roots[-1]) * roots[0] / (roots[0] - roots[-1])) ** 2
    return shares.astype(np.float32)


def noise_levels(config: Config) -> Array:
    """For each timestep, the ratio of noise to picture, which papers call sigma."""
    shares = signal_shares(config)
    if config.flag("rescale_betas_zero_snr"):
        shares[-1] = 2**-24
    return np.asarray(np.sqrt((1 - shares) / shares))


def spacing_of(config: Config, default: str) -> str:
    return str(config.choice("timestep_spacing", ("linspace", "leading", "trailing"), default))


def spaced_timesteps(config: Config, spacing: str, steps: int, count: int) -> Array:
    """Picks among `count` timesteps, from the noisiest down. Only "linspace" gives fractions."""
    if spacing == "linspace":
        return np.linspace(0, count - 1, steps)[::-1]
    if spacing == "trailing":
        return np.asarray(np.arange(count, 0, -count / steps)[:steps].round() - 1)
    offset = config.whole("steps_offset", 0, least=0)
    return np.asarray(np.minimum(np.arange(steps)[::-1] * (count // steps) + offset, count - 1))


def levels_at(timesteps: Array, levels: Array) -> Array:
    return np.asarray(np.interp(timesteps, np.arange(len(levels)), levels))


def timesteps_at(wanted: Array, levels: Array) -> Array:
    return np.asarray(np.interp(np.log(wanted), np.log(levels), np.arange(len(levels))))


def respaced_levels(config: Config, highest: float, lowest: float, steps: int) -> Array | None:
    """The levels, if the config spaces those and not the timesteps."""
    for unsupported in ("use_beta_sigmas", "use_flow_sigmas"):
        config.choice(unsupported, [False], False)
    highest, lowest = config.number("sigma_max", highest), config.number("sigma_min", lowest)
    if lowest <= 0 or highest < lowest:
        raise config.error("sigma_min", 'it must lie between 0 and "sigma_max"')
    if config.flag("use_karras_sigmas"):
        root = 1 / _KARRAS_POWER
        return np.linspace(highest**root, lowest**root, steps) ** _KARRAS_POWER
    if config.flag("use_exponential_sigmas") or config.flag("use_lu_lambdas"):
        return np.asarray(np.exp(np.linspace(np.log(highest), np.log(lowest), steps)))
    return None


def final_level(config: Config, levels: Array) -> float:
    kind = config.choice("final_sigmas_type", ("zero", "sigma_min"), "zero")
    return 0.0 if kind == "zero" else float(levels[0])
