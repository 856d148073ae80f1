"""The way from a prompt to a picture."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from PIL import Image

from ferrule import _options
from ferrule._allocator import MemoryStats, limit_in_bytes
from ferrule._device import Device, as_device
from ferrule._dtypes import Array
from ferrule._errors import (
    ArgumentError,
    InputError,
    ModelError,
    OutOfMemoryError,
    UnsupportedError,
)
from ferrule.imagine._decoder import Decoder, Sides
from ferrule.imagine._denoiser import Conditions, Denoiser
from ferrule.imagine._folder import Folder
from ferrule.imagine._part import Part, Setting, log
from ferrule.imagine._sampling import is_distilled, make_scheduler, scheduler_name
from ferrule.imagine._scheduler import Scheduler
from ferrule.imagine._text import TextEncoder, conditions_of

Progress = Callable[[str, int, int], object]

_USUAL_STEPS = 50
_DISTILLED_STEPS = 4
_USUAL_GUIDANCE = 7.5
_MEBIBYTE = 2**20


@dataclass(frozen=True)
class _Plan:
    batch: int
    tile: Sides
    keeps_models: bool


class Pipeline:
    """A diffusion model that makes pictures. Calls from several threads take turns.

    What it does that was not asked for, such as decoding in tiles, it tells the logger
    "ferrule.imagine".

    Args:
        model: A folder, or "hf://owner/repository", in the ONNX layout of diffusers and Optimum.
        scheduler: In place of the model's own: "ddim", "ddpm", "dpm++2m", "euler",
            "euler-ancestral" or "pndm".
        precision: Of the text encoders and the UNet. The VAE always runs in float32.
        memory_limit: For each device. Under a limit, one model is held at a time.
        device, fallback, threads, ops, cache_dir: As for a `Session`.
    """

    scheduler: str
    steps: int
    """This and the next two are what `generate` takes by default."""
    guidance: float
    size: tuple[int, int]

    def __init__(
        self,
        model: _options.Path,
        device: str | Device = "cpu",
        *,
        scheduler: str | None = None,
        precision: str = "fp32",
        memory_limit: int | str | None = None,
        fallback: bool = True,
        threads: int | None = None,
        ops: _options.Operators | None = None,
        cache_dir: _options.Path | None = None,
    ) -> None:
        options = {
            "precision": precision,
            "fallback": fallback,
            "threads": threads,
            "ops": ops,
            "cache_dir": cache_dir,
        }
        self._setting = Setting(as_device(device), limit_in_bytes(memory_limit) or None, options)
        self._lock = threading.RLock()
        self._plans: dict[tuple[Sides, int], _Plan] = {}
        folder = Folder(model)
        self._find_models(folder)
        self._zeros_for_no_negative = self._denoiser.is_xl and folder.index.flag(
            "force_zeros_for_empty_prompt", True
        )
        self._scheduler_config = folder.scheduler_config()
        self.scheduler = scheduler_name(
            self._scheduler_config, folder.class_of("scheduler"), scheduler
        )
        self._choose_defaults()

    def _find_models(self, folder: Folder) -> None:
        if folder.has("transformer") and not folder.has("unet"):
            raise UnsupportedError(f"{folder.path} has a transformer; only UNets are supported")
        self._denoiser = Denoiser(folder, self._setting)
        is_xl = self._denoiser.is_xl
        suffixes = ["", "_2"] if is_xl else [""] if self._denoiser.takes_text else []
        self._encoders = [TextEncoder(folder, each, self._setting, is_xl) for each in suffixes]
        has_latents = any(map(folder.has, ["vae_decoder", "vae", "vqvae"])) or self._encoders
        self._decoder = (
            Decoder(folder, self._setting, self._denoiser.channels) if has_latents else None
        )
        self._scale = self._decoder.scale if self._decoder else 1
        if self._decoder and self._setting.options["precision"] not in ("fp32", "upcast"):
            log.info("the VAE runs in fp32, since it could overflow in fp16")

    def _choose_defaults(self) -> None:
        height, width = self._denoiser.usual_sides
        self.size = (width * self._scale, height * self._scale)
        self.steps, self.guidance = _USUAL_STEPS, _USUAL_GUIDANCE
        if not self._encoders:
            self.guidance = 0.0
            if self.scheduler == "ddpm":
                self.steps = self._scheduler_config.whole("num_train_timesteps", 1000)
        elif is_distilled(self._scheduler_config):
            self.steps, self.guidance = _DISTILLED_STEPS, 0.0

    def generate(
        self,
        prompt: str | None = None,
        *,
        negative: str | None = None,
        steps: int | None = None,
        guidance: float | None = None,
        size: int | tuple[int, int] | None = None,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> Image.Image:
        """Returns a picture. If it cannot fit the limit, the error comes before the first step.

        Args:
            prompt: What to show. An unconditional model takes none.
            negative: What guidance steers away from.
            guidance: How strongly the prompt is followed. At 1 or less there is none, which halves
                the work.
            size: The width and the height in pixels, or one number for both.
            seed: Of the `numpy.random.RandomState` that gives all the noise.
            progress: Is called with "denoising" or "decoding", the steps or tiles done, and their
                number. It may raise to stop.
        """
        guidance = self.guidance if guidance is None else guidance
        _check_numbers(guidance, seed)
        texts = self._texts(prompt, negative, guidance)
        sides = self._sides(self.size if size is None else size)
        steps = self.steps if steps is None else steps
        scheduler = make_scheduler(self.scheduler, self._scheduler_config, steps)
        progress = progress or (lambda stage, done, total: None)
        with self._lock:
            plan = self._plan(sides, len(texts) or 1)
            prompts = self._encode(texts, sides, plan)
            with self._using(self._denoiser.part, plan):
                predict = partial(self._predict, prompts, guidance, plan.batch)
                sample = self._denoise(scheduler, predict, sides, seed, progress)
            if self._decoder is None:
                return _to_image(sample[0])
            with self._using(self._decoder.part, plan):
                pixels = self._decoder.decode(sample, plan.tile, partial(progress, "decoding"))
            return _to_image(pixels)

    def _texts(self, prompt: str | None, negative: str | None, guidance: float) -> list[str | None]:
        """The prompt, and with guidance the negative one. None stands for a condition of zeros."""
        if not self._encoders:
            if prompt or negative:
                log.warning("this model is unconditional, so the prompt has no effect")
            return []
        if prompt is None:
            raise ArgumentError("this model needs a prompt")
        for text in (prompt, negative or ""):
            _check_text(text)
        if guidance > 1:
            return [prompt, negative if self._zeros_for_no_negative else negative or ""]
        if negative:
            log.warning("the negative prompt has no effect without a guidance above 1")
        return [prompt]

    def _sides(self, size: int | tuple[int, int]) -> Sides:
        width, height = size if isinstance(size, tuple | list) else (size, size)
        if min(width, height) < 1 or width % self._scale or height % self._scale:
            raise ArgumentError(
                f"size: a side must be a positive multiple of {self._scale}, got {width}x{height}"
            )
        sides = (height // self._scale, width // self._scale)
        fixed_height, fixed_width = self._denoiser.fixed_sides
        if sides != (fixed_height or sides[0], fixed_width or sides[1]):
            raise ArgumentError(
                f"size: the model was exported for {self.size[0]}x{self.size[1]} alone, "
                f"got {width}x{height}"
            )
        return sides

    def _plan(self, sides: Sides, prompt_count: int) -> _Plan:
        if (sides, prompt_count) in self._plans:
            return self._plans[sides, prompt_count]
        needs = {encoder.part.name: encoder.need() for encoder in self._encoders}
        tokens = self._encoders[0].length if self._encoders else 0
        with self._explaining_size(sides):
            batch = self._denoiser.choose_batch(sides, tokens, prompt_count)
        needs[self._denoiser.part.name] = batch.need
        tile = sides
        if self._decoder is not None:
            choice = self._decoder.choose_tile(sides)
            tile, needs[self._decoder.part.name] = choice.way, choice.need
        limit = self._setting.limit
        if limit is not None and max(needs.values()) > limit:
            raise _shortage(needs, limit)
        keeps_models = limit is None and sum(needs.values()) <= self._setting.budget
        return self._plans.setdefault((sides, prompt_count), _Plan(batch.way, tile, keeps_models))

    @contextmanager
    def _explaining_size(self, sides: Sides) -> Iterator[None]:
        """A UNet that was traced on round sizes cannot join its levels on others."""
        step = self._denoiser.coarsest_step
        try:
            yield
        except InputError as error:
            if not any(side % step for side in sides):
                raise
            raise ArgumentError(
                f"size: this model needs sides that are multiples of {step * self._scale} ({error})"
            ) from error

    def _parts(self) -> list[Part]:
        users = (*self._encoders, self._denoiser, self._decoder)
        return [user.part for user in users if user is not None]

    @contextmanager
    def _using(self, part: Part, plan: _Plan) -> Iterator[None]:
        for other in [] if plan.keeps_models else self._parts():
            if other is not part:
                other.release()
        try:
            yield
        finally:
            if not plan.keeps_models:
                part.release()

    def _encode(self, texts: list[str | None], sides: Sides, plan: _Plan) -> list[Conditions]:
        by_encoder = []
        for encoder in self._encoders:
            with self._using(encoder.part, plan):
                encodings = [encoder.encode(text) for text in texts if text is not None]
            if None in texts:
                encodings.append([np.zeros_like(array) for array in encodings[0]])
            by_encoder.append(encodings)
        height, width = (side * self._scale for side in sides)
        by_text = zip(*by_encoder, strict=True)
        return [conditions_of(list(each), height, width) for each in by_text] or [{}]

    def _predict(
        self, prompts: list[Conditions], guidance: float, batch: int, sample: Array, timestep: float
    ) -> Array:
        wanted, *unwanted = self._denoiser.predict(sample, timestep, prompts, batch)
        return unwanted[0] + guidance * (wanted - unwanted[0]) if unwanted else wanted

    def _denoise(
        self,
        scheduler: Scheduler,
        predict: Callable[[Array, float], Array],
        sides: Sides,
        seed: int,
        progress: Progress,
    ) -> Array:
        random = np.random.RandomState(seed)

        def draw() -> Array:
            return random.standard_normal((1, self._denoiser.channels, *sides)).astype(np.float32)

        progress("denoising", 0, scheduler.steps)
        with np.errstate(all="ignore"):
            for done, sample in enumerate(scheduler.run(predict, draw), 1):
                if not np.isfinite(sample).all():
                    raise ModelError(
                        f"step {done} gave values that are not finite; if the model is stored as "
                        'float16, try the precision "upcast"'
                    )
                progress("denoising", done, scheduler.steps)
        return sample

    def memory(self) -> dict[str, MemoryStats]:
        """The statistics of each device's allocator, which all the models share."""
        return {each.device.name: each.stats() for each in self._setting.allocators}

    def trim(self) -> None:
        """Unloads the models. The next picture loads them again."""
        with self._lock:
            for part in self._parts():
                part.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.trim()


def _check_numbers(guidance: float, seed: int) -> None:
    if not math.isfinite(guidance):
        raise ArgumentError(f"guidance: expected a finite number, got {guidance}")
    if not 0 <= seed < 2**32:
        raise ArgumentError(f"seed: expected a whole number from 0 to 2**32 - 1, got {seed}")


def _check_text(text: str) -> None:
    if not isinstance(text, str):
        raise TypeError(f"a prompt is a str, got {type(text).__name__}")
    try:
        text.encode()
    except UnicodeError as error:
        raise ArgumentError(f"the prompt {text!a} is not valid text; is it in UTF-8?") from error


def _shortage(needs: dict[str, int], limit: int) -> OutOfMemoryError:
    name = max(needs, key=needs.__getitem__)
    mebibytes = math.ceil(needs[name] / _MEBIBYTE)
    error = OutOfMemoryError(
        f"this picture needs a memory limit of {mebibytes}MiB, for the {name} alone, and the limit "
        f"is {limit / _MEBIBYTE:.4g}MiB; raise it, lower the size, or shrink the model with "
        "`ferrule optimize --weights int8`"
    )
    error.requested = error.needed = needs[name]
    error.purpose, error.limit = name, limit
    return error


def _to_image(pixels: Array) -> Image.Image:
    """From channels by height by width, between -1 and 1."""
    if not np.isfinite(pixels).all():
        raise ModelError("vae_decoder: gave values that are not finite, even in float32")
    if len(pixels) not in (1, 3, 4):
        raise UnsupportedError(f"the model makes {len(pixels)} channels, which is no picture")
    levels = ((pixels / 2 + 0.5).clip(0, 1) * 255).round().astype(np.uint8).transpose(1, 2, 0)
    return Image.fromarray(levels[..., 0] if len(pixels) == 1 else levels)
