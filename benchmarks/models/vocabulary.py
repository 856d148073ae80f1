"""Small tokenizers for seeded pipelines, in the files that the trained ones come in."""

import json
from itertools import accumulate
from pathlib import Path

# CLIP gives each byte a visible character.
_VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = [chr(code) for code in [*_VISIBLE, *range(256, 512 - len(_VISIBLE))]]
_WORDS = ("cat", "photo", "the", "moon", "blurry", "çĮ«")


def _merges(word: str) -> list[tuple[str, str]]:
    pieces = [*word[:-1], f"{word[-1]}</w>"]
    return list(zip(accumulate(pieces), pieces[1:], strict=False))


CLIP_MERGES = [merge for word in _WORDS for merge in _merges(word)]
CLIP_MARKS = ("<|startoftext|>", "<|endoftext|>")
CLIP_TOKENS = [
    *_BYTES,
    *(f"{byte}</w>" for byte in _BYTES),
    *map("".join, CLIP_MERGES),
    *CLIP_MARKS,
]
BERT_TOKENS = [
    *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"),
    *"一只猫在月亮上的照片模糊油画\N{FULLWIDTH COMMA}。,!",
    *("a", "cat", "##s", "cafe", "3", "##d"),
]


def _write(folder: Path, files: dict[str, object]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        text = content if isinstance(content, str) else json.dumps(content)
        (folder / name).write_text(text, encoding="utf-8")


def write_clip(folder: Path, pad: str = CLIP_MARKS[1]) -> None:
    """Stable Diffusion 2 pads with "!", and says so only in the map of special tokens."""
    start, end = CLIP_MARKS
    marks = {"bos_token": start, "eos_token": end, "unk_token": end, "pad_token": end}
    files: dict[str, object] = {
        "vocab.json": {token: index for index, token in enumerate(CLIP_TOKENS)},
        "merges.txt": "#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in CLIP_MERGES),
        "tokenizer_config.json": {"tokenizer_class": "CLIPTokenizer", "model_max_length": 77}
        | marks,
        "special_tokens_map.json": marks | {"pad_token": pad},
    }
    _write(folder, files)


def write_bert(folder: Path) -> None:
    config = {"tokenizer_class": "BertTokenizer", "do_lower_case": True, "model_max_length": 77}
    _write(folder, {"vocab.txt": "\n".join([*BERT_TOKENS, ""]), "tokenizer_config.json": config})
