"""Encodes a prompt as what the UNet is conditioned on."""

import numpy as np

from ferrule._dtypes import Array
from ferrule._errors import ModelError
from ferrule.imagine._folder import Folder
from ferrule.imagine._part import Part, Setting, fixed_size, log
from ferrule.imagine._tokenizer import Tokenizer

_USUAL_LENGTH = 77
_LONGEST_REAL_LENGTH = 2**20
_LAYER_PREFIX = "hidden_states."


class TextEncoder:
    """A tokenizer and its model. SDXL reads the last layer but one, and the others the last."""

    def __init__(self, folder: Folder, suffix: str, setting: Setting, is_xl: bool) -> None:
        self.part = Part(folder, f"text_encoder{suffix}", setting)
        self._tokenizer = Tokenizer(folder.path / f"tokenizer{suffix}")
        if not self.part.inputs:
            raise ModelError(f"{self.part.path} should take tokens")
        self._ids = "input_ids" if "input_ids" in self.part.inputs else next(iter(self.part.inputs))
        self.part.refuse_other_inputs(
            [self._ids, "attention_mask", "token_type_ids", "position_ids"]
        )
        port = self.part.inputs[self._ids]
        self.length = fixed_size(port, 1) or self._configured_length()
        self._shape = (fixed_size(port, 0) or 1, self.length)
        self._outputs = [self._last_but_one_layer() if is_xl else self._last_layer()]
        if is_xl and "text_embeds" in self.part.outputs:
            self._outputs.append("text_embeds")

    def _configured_length(self) -> int:
        """A tokenizer without a length of its own has a huge number in its place."""
        length = self._tokenizer.config.number("model_max_length", _LONGEST_REAL_LENGTH)
        if 2 <= length < _LONGEST_REAL_LENGTH:
            return int(length)
        return self.part.config.whole("max_position_embeddings", _USUAL_LENGTH, least=2)

    def _last_layer(self) -> str:
        outputs = self.part.outputs
        return "last_hidden_state" if "last_hidden_state" in outputs else next(iter(outputs))

    def _last_but_one_layer(self) -> str:
        layers = [name for name in self.part.outputs if name.startswith(_LAYER_PREFIX)]
        if len(layers) < 2:
            raise ModelError(
                f'{self.part.path} lacks the outputs "{_LAYER_PREFIX}N", which SDXL is '
                "conditioned on; export it with optimum-cli"
            )
        return sorted(layers, key=lambda name: (len(name), name))[-2]

    def need(self) -> int:
        return self.part.choose({None: dict.fromkeys(self.part.inputs, self._shape)}).need

    def _tokens(self, text: str) -> list[int]:
        words = self._tokenizer.encode(text)
        room = self.length - 2
        if len(words) > room:
            log.warning(f"{self.part.name} reads only {room} of a prompt's {len(words)} tokens")
        return [self._tokenizer.start, *words[:room], self._tokenizer.end]

    def encode(self, text: str) -> list[Array]:
        """Returns the states of the tokens and, from SDXL's second encoder, that of the whole."""
        tokens = self._tokens(text)
        positions = np.arange(self.length)
        # As in diffusers, the padding is attended to unless the config says otherwise.
        attended = len(tokens) if self.part.config.flag("use_attention_mask") else self.length
        rows = {
            self._ids: np.array(tokens + [self._tokenizer.pad] * (self.length - len(tokens))),
            "attention_mask": positions < attended,
            "token_type_ids": np.zeros(self.length),
            "position_ids": positions,
        }
        feeds = {name: np.broadcast_to(rows[name], self._shape) for name in self.part.inputs}
        return [output[:1] for output in self.part.run(feeds, self._outputs)]


def conditions_of(encodings: list[list[Array]], height: int, width: int) -> dict[str, Array]:
    """Joins what each encoder made of one prompt."""
    states = np.concatenate([encoding[0] for encoding in encodings], axis=-1)
    conditions = {"encoder_hidden_states": states}
    if len(encodings[-1]) > 1:
        conditions["text_embeds"] = encodings[-1][1]
        # The size of the original, the corner at which it was cropped, and the size of the result.
        conditions["time_ids"] = np.array([[height, width, 0, 0, height, width]], np.float32)
    return conditions
