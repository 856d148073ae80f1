"""Turns latents into pixels with the VAE's decoder, whole or in tiles."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from ferrule._dtypes import Array
from ferrule._errors import ModelError, OutOfMemoryError
from ferrule.imagine._folder import Folder
from ferrule.imagine._part import Choice, Part, Setting, fixed_size, log

Sides = tuple[int, int]
"""A height and a width."""

_OVERLAP = 1 / 4
_SMALLEST_TILE = 8
_USUAL_SCALING = 0.18215


def tile_sizes(sides: Sides) -> list[Sides]:
    """The whole, and then the smallest tiles of which two, three and so on span the longer side."""
    longest = max(sides)
    spans = (
        math.ceil(longest / (count - (count - 1) * _OVERLAP)) for count in range(1, longest + 1)
    )
    limits = (max(span, _SMALLEST_TILE) for span in spans)
    return list(dict.fromkeys((min(limit, sides[0]), min(limit, sides[1])) for limit in limits))


def tile_starts(side: int, tile: int) -> list[int]:
    count = 1 + math.ceil((side - tile) / (tile * (1 - _OVERLAP)))
    return [round(start) for start in np.linspace(0, side - tile, count)]


def _fade(length: int) -> Array:
    """Weights that fall towards both ends, where a tile lacks its surroundings."""
    to_edge = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    return np.asarray(np.minimum(to_edge / (length * _OVERLAP), 1) ** 2, np.float32)


class Decoder:
    def __init__(self, folder: Folder, setting: Setting, channels: int) -> None:
        self._channels = channels
        # Several VAEs pass 65504 inside, and a GPU would store that limit without a sign of it.
        self.part = Part(folder, "vae_decoder", setting, precision="upcast")
        if len(self.part.inputs) != 1:
            raise ModelError(f"{self.part.path} should take latents, and nothing else")
        (self._input,) = self.part.inputs.values()
        config = self.part.config
        self.scale = config.reduction()
        scaling = config.number("scaling_factor", _USUAL_SCALING)
        if scaling <= 0:
            raise config.error("scaling_factor", "expected a positive number")
        self._factor = self._by_channel("latents_std", 1) / scaling
        self._offset = self._by_channel("latents_mean", 0)
        self._batch = fixed_size(self._input, 0) or 1

    def _by_channel(self, key: str, default: float) -> Array:
        values = self.part.config.numbers(key) or [default]
        if len(values) not in (1, self._channels):
            raise self.part.config.error(key, f"the latents have {self._channels} channels")
        return np.array(values, np.float32).reshape(-1, 1, 1)

    def _tile_sizes(self, sides: Sides) -> list[Sides]:
        height, width = fixed_size(self._input, 2), fixed_size(self._input, 3)
        if height is None or width is None:
            return tile_sizes(sides)
        return [(height, width) if height <= sides[0] and width <= sides[1] else sides]

    def choose_tile(self, sides: Sides) -> Choice[Sides]:
        tiles = self._tile_sizes(sides)
        return self.part.choose(
            {tile: {self._input.name: (self._batch, self._channels, *tile)} for tile in tiles}
        )

    def decode(self, latents: Array, tile: Sides, progress: Callable[[int, int], object]) -> Array:
        """Other programs may have taken memory since `tile` was chosen; smaller ones follow it."""
        latents = latents * self._factor + self._offset
        tiles = self._tile_sizes(latents.shape[2:])
        for size in tiles[tiles.index(tile) : -1]:
            try:
                return self._decode_tiles(latents, size, progress)
            except OutOfMemoryError as error:
                log.warning(str(error))
        return self._decode_tiles(latents, tiles[-1], progress)

    def _decode_tiles(
        self, latents: Array, tile: Sides, progress: Callable[[int, int], object]
    ) -> Array:
        corners = list(itertools.product(*map(tile_starts, latents.shape[2:], tile)))
        height, width = (side * self.scale for side in tile)
        if len(corners) > 1:
            log.warning(f"decoding in {len(corners)} tiles of {width}x{height}, for want of room")
        weights = np.outer(_fade(height), _fade(width))
        total_weights = np.zeros([side * self.scale for side in latents.shape[2:]], np.float32)
        total = np.zeros((3, *total_weights.shape), np.float32)
        progress(0, len(corners))
        for done, (top, left) in enumerate(corners, 1):
            pixels = self._decode_tile(latents[:, :, top : top + tile[0], left : left + tile[1]])
            rows = slice(top * self.scale, top * self.scale + height)
            columns = slice(left * self.scale, left * self.scale + width)
            total[:, rows, columns] += weights * pixels
            total_weights[rows, columns] += weights
            progress(done, len(corners))
        return np.asarray(total / total_weights)

    def _decode_tile(self, latents: Array) -> Array:
        feeds = {self._input.name: latents.repeat(self._batch, axis=0)}
        (pixels,) = self.part.run(feeds, [next(iter(self.part.outputs))])
        expected = (self._batch, 3, *(side * self.scale for side in latents.shape[2:]))
        if pixels.shape != expected:
            raise ModelError(
                f"{self.part.path} gave {pixels.shape} in place of {expected}; check "
                f'"block_out_channels" in {self.part.config.path}'
            )
        return np.asarray(pixels[0])
