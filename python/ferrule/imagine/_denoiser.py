"""Runs the UNet, with classifier-free guidance."""

import numpy as np

from ferrule._dtypes import Array
from ferrule._errors import ModelError, UnsupportedError
from ferrule._ports import Port
from ferrule.imagine._folder import Folder
from ferrule.imagine._part import Choice, Part, Setting, Shapes, fixed_size

_ROLES_BY_POSITION = ("sample", "timestep", "encoder_hidden_states")
_XL_ROLES = ("text_embeds", "time_ids")
_TIME_IDS = 6
_USUAL_SIDE = 64
_USUAL_CHANNELS = 4

Conditions = dict[str, Array]
"""What the UNet takes besides the sample and the timestep, for one prompt."""


class Denoiser:
    def __init__(self, folder: Folder, setting: Setting) -> None:
        self.part = Part(folder, "unet", setting)
        self._ports = self._ports_by_role()
        self.part.refuse_other_inputs([port.name for port in self._ports.values()])
        if "sample" not in self._ports or "timestep" not in self._ports:
            raise ModelError(f"{self.part.path} should take a sample and a timestep")
        self.takes_text = "encoder_hidden_states" in self._ports
        self.is_xl = "text_embeds" in self._ports
        self._output = next(iter(self.part.outputs.values()))
        sample, config = self._ports["sample"], self.part.config
        usual_channels = _USUAL_CHANNELS if self.takes_text else 3
        self.channels = fixed_size(sample, 1) or config.whole("in_channels", usual_channels)
        self._require_as_many_channels_out(fixed_size(self._output, 1))
        self.fixed_sides = (fixed_size(sample, 2), fixed_size(sample, 3))
        sides = config.numbers("sample_size") or [_USUAL_SIDE]
        self.usual_sides = (
            self.fixed_sides[0] or int(sides[0]),
            self.fixed_sides[1] or int(sides[-1]),
        )
        self.coarsest_step = config.reduction()

    def _ports_by_role(self) -> dict[str, Port]:
        """Exporters agree on the order of the first three inputs, though not all on their names."""
        inputs = self.part.inputs
        ports = {role: inputs[role] for role in (*_ROLES_BY_POSITION, *_XL_ROLES) if role in inputs}
        ranks = ((4,), (0, 1), (3,))
        for role, port, fitting in zip(_ROLES_BY_POSITION, inputs.values(), ranks, strict=False):
            if port.name not in ports and (port.shape is None or len(port.shape) in fitting):
                ports.setdefault(role, port)
        return ports

    def _require_as_many_channels_out(self, count: int | None) -> None:
        if count not in (None, self.channels):
            raise UnsupportedError(
                f"{self.part.path} takes {self.channels} channels and gives {count}; models for "
                "inpainting or upscaling, and those with a learned variance, are not supported"
            )

    def _timestep_shape(self, batch: int) -> tuple[int, ...]:
        port, sample = self._ports["timestep"], self._ports["sample"]
        if not port.shape:
            return () if port.shape is not None else (1,)
        follows_batch = sample.shape is not None and port.shape[0] == sample.shape[0]
        return (fixed_size(port, 0) or (batch if follows_batch else 1),)

    def _text_shapes(self, tokens: int) -> Shapes:
        """For one prompt, without its batch axis."""
        config = self.part.config
        shapes: Shapes = {}
        if self.takes_text:
            width = fixed_size(self._ports["encoder_hidden_states"], 2)
            shapes["encoder_hidden_states"] = (
                tokens,
                width or config.whole("cross_attention_dim", 768),
            )
        if self.is_xl:
            width = fixed_size(self._ports["text_embeds"], 1) or (
                config.whole("projection_class_embeddings_input_dim", 2816)
                - _TIME_IDS * config.whole("addition_time_embed_dim", 256)
            )
            shapes |= {"text_embeds": (width,), "time_ids": (_TIME_IDS,)}
        return shapes

    def choose_batch(self, sides: tuple[int, int], tokens: int, prompts: int) -> Choice[int]:
        """Both prompts of a guided step go in one run, if there is room."""
        fixed = fixed_size(self._ports["sample"], 0)
        rows = {"sample": (self.channels, *sides)} | self._text_shapes(tokens)
        ways = {}
        for batch in [fixed] if fixed else range(prompts, 0, -1):
            shapes = {role: (batch, *shape) for role, shape in rows.items()}
            shapes["timestep"] = self._timestep_shape(batch)
            ways[batch] = {port.name: shapes[role] for role, port in self._ports.items()}
        return self.part.choose(ways)

    def predict(
        self, sample: Array, timestep: float, prompts: list[Conditions], batch: int
    ) -> list[Array]:
        """Returns an output for each prompt."""
        outputs: list[Array] = []
        while len(outputs) < len(prompts):
            group = [prompts[(len(outputs) + row) % len(prompts)] for row in range(batch)]
            values = {role: np.concatenate([each[role] for each in group]) for role in group[0]}
            values["sample"] = sample.repeat(batch, axis=0)
            values["timestep"] = np.full(self._timestep_shape(batch), timestep)
            if missing := self._ports.keys() - values.keys():
                raise ModelError(f'no text encoder gives the "{min(missing)}" that the unet takes')
            feeds = {port.name: values[role] for role, port in self._ports.items()}
            (output,) = self.part.run(feeds, [self._output.name])
            if output.shape != values["sample"].shape:
                raise ModelError(
                    f"unet: gave {output.shape} for a sample of {values['sample'].shape}"
                )
            outputs += np.split(output, batch)
        return outputs[: len(prompts)]
