"""Schedulers and tokenizers against what diffusers and transformers gave; see reference.py."""

import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks.models import vocabulary
from ferrule.imagine._config import Config
from ferrule.imagine._sampling import make_scheduler, scheduler_name
from ferrule.imagine._tokenizer import Tokenizer
from tests.imagine import cases, toy

RECORDED = json.loads(Path(__file__).with_name("recorded.json").read_text())
TOKENIZERS = {
    "clip": vocabulary.write_clip,
    "clip-padded-with-!": lambda folder: vocabulary.write_clip(folder, "!"),
    "bert": vocabulary.write_bert,
}


@pytest.mark.parametrize(
    ("class_name", "name"),
    [(class_name, name) for class_name, configs in cases.SCHEDULERS.items() for name in configs],
)
def test_each_scheduler_matches_diffusers(class_name, name):
    values, steps = cases.SCHEDULERS[class_name][name]
    config = Config(Path("scheduler_config.json"), values | {"_class_name": class_name})
    scheduler = make_scheduler(scheduler_name(config, None, None), config, steps)
    samples = list(scheduler.run(cases.predict, cases.drawer(0, cases.SAMPLE_SHAPE)))
    assert len(samples) == steps
    assert samples[-1].dtype == np.float32
    expected = RECORDED[f"{class_name} {name}"]
    np.testing.assert_allclose(samples[-1].ravel(), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", TOKENIZERS)
def test_each_tokenizer_matches_transformers(name, tmp_path):
    TOKENIZERS[name](tmp_path)
    tokenizer = Tokenizer(tmp_path)
    assert tokenizer.pad == RECORDED[f"{name} pad"]
    for index, text in enumerate(cases.TEXTS):
        tokens = [tokenizer.start, *tokenizer.encode(text), tokenizer.end]
        assert tokens == RECORDED[f"{name} {index}"]


def test_an_added_token_stays_whole(tmp_path):
    vocabulary.write_clip(tmp_path)
    toy.put(tmp_path / "added_tokens.json", {"<my-cat>": 532})
    assert Tokenizer(tmp_path).encode("a <my-cat> cat") == [320, 532, 513]


def test_a_line_separator_is_a_token_like_any_other(tmp_path):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "\N{LINE SEPARATOR}", "猫"]
    (tmp_path / "vocab.txt").write_bytes("\r\n".join(tokens).encode())
    assert Tokenizer(tmp_path).encode("猫") == [5]
