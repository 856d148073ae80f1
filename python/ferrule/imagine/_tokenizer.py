"""Turns a prompt into the tokens that CLIP or BERT takes."""

import json
from pathlib import Path
from typing import Any

import tokenizers

from ferrule._errors import ModelError
from ferrule.imagine._config import Config, read_text

_CLIP_MARKS = {
    "bos_token": "<|startoftext|>",
    "eos_token": "<|endoftext|>",
    "unk_token": "<|endoftext|>",
    "pad_token": "<|endoftext|>",
}
_BERT_MARKS = {
    "cls_token": "[CLS]",
    "sep_token": "[SEP]",
    "unk_token": "[UNK]",
    "pad_token": "[PAD]",
    "mask_token": "[MASK]",
}
_CLIP_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"

Description = dict[str, Any]
"""The contents of a tokenizer.json, which every version of `tokenizers` reads alike."""


class Tokenizer:
    config: Config
    start: int
    end: int
    pad: int

    def __init__(self, folder: Path) -> None:
        self.config = Config.read_if_present(folder / "tokenizer_config.json")
        try:
            self._load(folder)
        except ModelError:
            raise
        except Exception as error:
            # `tokenizers` raises plain Exceptions, and the files can be wrong at any depth.
            raise ModelError(f"{folder} does not hold a valid tokenizer: {error!r}") from error

    def _load(self, folder: Path) -> None:
        description = _describe(folder, self.config)
        is_bert = "[CLS]" in description["model"]["vocab"]
        marks = _read_marks(folder, self.config, _BERT_MARKS if is_bert else _CLIP_MARKS)
        ids = _add_tokens(description, _added_ids(folder, self.config), set(marks.values()))
        ends = ("cls_token", "sep_token") if is_bert else ("bos_token", "eos_token")
        self.start, self.end, self.pad = (ids[marks[key]] for key in (*ends, "pad_token"))
        bare = dict.fromkeys(["post_processor", "decoder", "padding", "truncation"])
        loaded: Any = tokenizers.Tokenizer.from_str(json.dumps(description | bare))
        self._encoder = loaded.compile() if hasattr(loaded, "compile") else loaded

    def encode(self, text: str) -> list[int]:
        """Without the marks at either end."""
        return list(self._encoder.encode(text, add_special_tokens=False).ids)


def _describe(folder: Path, config: Config) -> Description:
    if (folder / "tokenizer.json").exists():
        return Config.read(folder / "tokenizer.json").values
    if (folder / "vocab.txt").exists():
        return _describe_bert(folder, config)
    if (folder / "vocab.json").exists():
        return _describe_clip(folder)
    raise ModelError(f"{folder} has no tokenizer.json, vocab.json or vocab.txt")


def _describe_clip(folder: Path) -> Description:
    lines = read_text(folder / "merges.txt").splitlines()
    words = {"type": "Split", "pattern": {"Regex": _CLIP_WORDS}, "behavior": "Removed"}
    to_bytes = dict.fromkeys(["add_prefix_space", "trim_offsets", "use_regex"], False)
    return {
        "version": "1.0",
        "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}, {"type": "Lowercase"}]},
        "pre_tokenizer": {
            "type": "Sequence",
            "pretokenizers": [words | {"invert": True}, {"type": "ByteLevel", **to_bytes}],
        },
        "model": {
            "type": "BPE",
            "vocab": Config.read(folder / "vocab.json").values,
            "merges": [line for line in lines if line and not line.startswith("#version")],
            "unk_token": _CLIP_MARKS["unk_token"],
            "continuing_subword_prefix": "",
            "end_of_word_suffix": "</w>",
        },
    }


def _describe_bert(folder: Path, config: Config) -> Description:
    # Chinese vocabularies have U+2028 as a token, at which splitlines() would split.
    tokens = read_text(folder / "vocab.txt").removesuffix("\n").split("\n")
    lowercase = config.flag("do_lower_case", True)
    return {
        "version": "1.0",
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": config.flag("tokenize_chinese_chars", True),
            "strip_accents": config.flag("strip_accents", lowercase),
            "lowercase": lowercase,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {
            "type": "WordPiece",
            "vocab": {token: index for index, token in enumerate(tokens)},
            "unk_token": _BERT_MARKS["unk_token"],
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }


def _read_marks(folder: Path, config: Config, usual: dict[str, str]) -> dict[str, str]:
    """The map wins: Stable Diffusion 2 names its padding there alone."""
    given = config.values | Config.read_if_present(folder / "special_tokens_map.json").values
    marks = {key: given.get(key) or default for key, default in usual.items()}
    return {key: mark["content"] if isinstance(mark, dict) else mark for key, mark in marks.items()}


def _added_ids(folder: Path, config: Config) -> dict[str, int]:
    """The tokens beyond the vocabulary, such as those of textual inversion."""
    by_id = config.values.get("added_tokens_decoder") or {}
    listed = {token["content"]: int(index) for index, token in by_id.items()}
    return Config.read_if_present(folder / "added_tokens.json").values | listed


def _add_tokens(description: Description, added: dict[str, int], marks: set[str]) -> dict[str, int]:
    """Makes added tokens and marks match whole, wherever they stand. Returns the ids of all."""
    entries = {entry["content"]: entry for entry in description.get("added_tokens", [])}
    ids: dict[str, int] = description["model"]["vocab"] | added
    ids |= {token: entry["id"] for token, entry in entries.items()}
    plain = dict.fromkeys(["single_word", "lstrip", "rstrip"], False)
    for token in (added.keys() | marks) & ids.keys() - entries.keys():
        kind = {"special": token in marks, "normalized": token not in marks}
        entries[token] = {"id": ids[token], "content": token, **plain, **kind}
    description["added_tokens"] = sorted(entries.values(), key=lambda entry: entry["id"])
    return ids
