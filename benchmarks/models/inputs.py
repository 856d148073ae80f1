"""Seeded inputs that are scaled and shaped like the real thing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Feeds = dict[str, Array]


def normal(*shape: int, scale: float = 1.0) -> Array:
    return (np.random.default_rng(shape).standard_normal(shape) * scale).astype(np.float32)


def picture(*shape: int, low: float, high: float) -> Array:
    """Returns NCHW pixels from `low` to `high`: patches of colour at several scales."""
    batch, channels, height, width = shape
    pixels = np.zeros(shape, np.float32)
    for side in (1, 4, 16, 64):
        patches = normal(batch, channels, -(-height // side), -(-width // side), scale=side**0.5)
        pixels += patches.repeat(side, axis=2).repeat(side, axis=3)[..., :height, :width]
    unit = (pixels - pixels.min()) / np.ptp(pixels)
    return np.asarray(low + (high - low) * unit, np.float32)


def sound(samples: int, rate: int) -> Array:
    """Returns a 220 Hz tone with its harmonics, over a little noise."""
    phase = 2 * np.pi * 220 * np.arange(samples) / rate
    tone = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 9))
    return np.asarray(0.2 * tone + normal(samples, scale=0.01), np.float32)


def identifiers(*shape: int, low: int, high: int) -> Array:
    return np.random.default_rng(shape).integers(low, high, shape, dtype=np.int64)


def tokens(batch: int = 1, length: int = 128) -> Feeds:
    """The first row is full, and each later one has more padding."""
    lengths = np.linspace(length, (length + 1) // 2, batch, dtype=np.int64)
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    words = identifiers(batch, length, low=1000, high=20000)
    return {"input_ids": words * mask, "attention_mask": mask}


def bert_tokens(batch: int = 1, length: int = 128) -> Feeds:
    feeds = tokens(batch, length)
    start_token = 101
    feeds["input_ids"][:, 0] = start_token
    return feeds | {"token_type_ids": np.zeros((batch, length), np.int64)}


def imagenet(batch: int = 1, height: int = 224, width: int = 224) -> Feeds:
    return {"pixel_values": picture(batch, 3, height, width, low=-2.1, high=2.6)}


def noisy_picture(batch: int = 1) -> Feeds:
    timesteps = identifiers(batch, low=100, high=900)
    return {"sample": normal(batch, 3, 32, 32), "timestep": timesteps}


def sd15_step(batch: int = 1) -> Feeds:
    """For a picture of 512 by 512."""
    return {
        "sample": normal(batch, 4, 64, 64),
        "timestep": np.array([500], np.float32),
        "encoder_hidden_states": normal(batch, 77, 768),
    }


def sdxl_step(batch: int = 1) -> Feeds:
    """For a picture of 1024 by 1024."""
    return {
        "sample": normal(batch, 4, 128, 128),
        "timestep": np.array([500], np.float32),
        "encoder_hidden_states": normal(batch, 77, 2048),
        "text_embeds": normal(batch, 1280),
        "time_ids": np.array([[1024, 1024, 0, 0, 1024, 1024]] * batch, np.float32),
    }


UNET_STEPS = {"sd15-unet": sd15_step, "sdxl-unet": sdxl_step}


def voice_window(batch: int = 1, rate: int = 16000) -> Feeds:
    samples = 576 * rate // 16000
    return {
        "input": sound(batch * samples, rate).reshape(batch, samples),
        "state": np.zeros((2, batch, 128), np.float32),
        "sr": np.array(rate, np.int64),
    }


def whisper_tokens(batch: int = 1, length: int = 24) -> Feeds:
    return tokens(batch, length) | {"encoder_hidden_states": normal(batch, 1500, 384)}


def kokoro_phonemes(style_scale: float = 0.0) -> Feeds:
    """A seeded style is no real voice, and drives the output far past 1. Zeros come closest."""
    # "Hello, world." in the model's phoneme alphabet, between two pads.
    phonemes = [0, 50, 83, 54, 156, 57, 135, 3, 16, 65, 156, 87, 158, 54, 46, 4, 0]
    return {
        "input_ids": np.array([phonemes], np.int64),
        "style": normal(1, 256, scale=style_scale),
        "speed": np.ones(1, np.float32),
    }


def piper_phonemes(length: int = 41) -> Feeds:
    """Both noise scales are zero, which makes the voice deterministic."""
    phonemes = identifiers(1, length, low=14, high=60)
    phonemes[:, 1::2] = 0
    return {
        "input": phonemes,
        "input_lengths": np.array([length], np.int64),
        "scales": np.array([0, 1, 0], np.float32),
    }
