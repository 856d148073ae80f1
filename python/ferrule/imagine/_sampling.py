"""Which scheduler a config names, and what that says about a model's defaults."""

from ferrule._errors import ArgumentError, UnsupportedError
from ferrule.imagine._config import Config
from ferrule.imagine._level_schedulers import DpmSolver, Euler, EulerAncestral
from ferrule.imagine._scheduler import Scheduler
from ferrule.imagine._timestep_schedulers import Ddim, Ddpm, Pndm

SCHEDULERS: dict[str, type[Scheduler]] = {
    "ddim": Ddim,
    "ddpm": Ddpm,
    "dpm++2m": DpmSolver,
    "euler": Euler,
    "euler-ancestral": EulerAncestral,
    "pndm": Pndm,
}
_NAMES_BY_CLASS = {
    "DDIMScheduler": "ddim",
    "DDPMScheduler": "ddpm",
    "DPMSolverMultistepScheduler": "dpm++2m",
    "EulerDiscreteScheduler": "euler",
    "EulerAncestralDiscreteScheduler": "euler-ancestral",
    "PNDMScheduler": "pndm",
}


def scheduler_name(config: Config, indexed_class: str | None, wanted: str | None) -> str:
    choices = ", ".join(SCHEDULERS)
    if wanted is not None:
        if wanted not in SCHEDULERS:
            raise ArgumentError(f"scheduler: expected one of {choices}, got {wanted!r}")
        return wanted
    named = str(config.values.get("_class_name") or indexed_class)
    if named not in _NAMES_BY_CLASS:
        raise UnsupportedError(
            f"{config.path}: Ferrule has no {named}; choose another scheduler: {choices}"
        )
    return _NAMES_BY_CLASS[named]


def make_scheduler(name: str, config: Config, steps: int) -> Scheduler:
    kind = SCHEDULERS[name]
    values = {key: value for key, value in config.values.items() if key not in kind.foreign_keys}
    return kind(Config(config.path, values), steps)


def is_distilled(config: Config) -> bool:
    """Whether the model was distilled for a few steps without guidance, as Turbo was.

    No file says so. But such a model predicts noise and must start from the last timestep, with
    Euler's steps; the other models that must start there predict velocity.
    """
    return (
        config.values.get("_class_name")
        in ("EulerDiscreteScheduler", "EulerAncestralDiscreteScheduler")
        and config.values.get("timestep_spacing") == "trailing"
        and config.values.get("prediction_type", "epsilon") == "epsilon"
        and not config.flag("rescale_betas_zero_snr")
    )
