"""Measures what int8 weights do to a model's size, answers, memory and latency."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.engines import load_ferrule, load_onnxruntime, load_oracle
from benchmarks.models import agreement
from benchmarks.models.catalogue import MODELS, minilm
from benchmarks.models.inputs import Array, Feeds
from benchmarks.models.sources import SHARED_MODELS
from benchmarks.process import answers_of
from benchmarks.rounds import Entrant, Outcome, play_round
from benchmarks.worker import Job

TURNS = 7
SENTENCES = [
    "Why does my program crash when it runs out of RAM?",
    "The bakery on the corner opens at seven.",
    "It is a truth universally acknowledged, that a single man in possession of a good fortune, "
    "must be in want of a wife.",
    "Water boils at a lower temperature on a mountain than at sea level.",
    "Thanks!",
    "The committee postponed its decision on the 2031 budget until after the election.",
]


def photographs() -> list[Feeds]:
    """Two crops of each of scikit-learn's, and of the shared ones where they are present."""
    from PIL import Image, ImageOps
    from sklearn.datasets import load_sample_images

    pictures = [Image.fromarray(each) for each in load_sample_images().images]
    pictures += [Image.open(path).convert("RGB") for path in sorted(SHARED_MODELS.glob("images/*"))]
    crops = [ImageOps.fit(each, (224, 224), bleed=cut) for each in pictures for cut in (0, 0.15)]
    scaled = [
        (np.asarray(each) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225] for each in crops
    ]
    return [{"pixel_values": np.array([each.transpose(2, 0, 1)], np.float32)} for each in scaled]


def sentences() -> list[Feeds]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(minilm("tokenizer.json"))).compile()
    encodings = [tokenizer.encode(text) for text in SENTENCES]
    rows = [np.asarray(each.ids)[np.asarray(each.attention_mask) == 1] for each in encodings]
    batches = [row[None].astype(np.int64) for row in rows]
    return [
        {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        for ids in batches
    ]


SAMPLES: dict[str, Callable[[], list[Feeds]]] = {"resnet50": photographs, "minilm": sentences}


@dataclass(frozen=True)
class Shrunk:
    """The first two are ratios to the float32 model."""

    size: float
    weights_in_memory: float
    lowest_cosine: float


def cosine(first: Array, second: Array) -> float:
    """Of two outputs, each averaged over all but its last axis."""
    a, b = (each.reshape(-1, each.shape[-1]).mean(axis=0) for each in (first, second))
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b)))


def shrink(name: str, path: Path, threads: int) -> Shrunk:
    import ferrule

    source = MODELS[name].path()
    report = ferrule.optimize(source, path, weights="int8", threads=threads)
    shapes = {key: value.shape for key, value in MODELS[name].inputs().items()}
    before, after = (
        ferrule.Session(each, threads=threads).estimate(shapes).weights for each in (source, path)
    )
    oracle, engine = load_oracle(str(source), threads), load_ferrule(str(path), threads)
    cosines = [
        cosine(engine.outputs(engine.run(feeds))[0], oracle.run(feeds)[0])
        for feeds in SAMPLES[name]()
    ]
    return Shrunk(report.size / report.source_size, after / before, min(cosines))


def latencies(name: str, path: Path, threads: int, rounds: int) -> list[float]:
    """Ferrule's on the shrunk model, and ONNX Runtime's on the source."""
    feeds = [MODELS[name].inputs()]
    jobs = [
        Job(load_ferrule, str(path), feeds, threads),
        Job(load_onnxruntime, str(MODELS[name].path()), feeds, threads),
    ]
    expected = answers_of(jobs[1])
    entrants = [Entrant(job, agreement.INT8_WEIGHTS, Outcome()) for job in jobs]
    for _ in range(rounds):
        play_round(entrants, TURNS, 0.1, expected)
    outcomes = [entrant.outcome for entrant in entrants]
    if failure := outcomes[0].failure or outcomes[1].failure:
        sys.exit(f"{name}: {failure}")
    return [statistics.median(each.latency_ms for each in outcome.rounds) for outcome in outcomes]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.shrinking", description=__doc__)
    parser.add_argument("--threads", type=int, default=2, help="for each engine (default: 2)")
    parser.add_argument("--rounds", type=int, default=3, help="processes for each (default: 3)")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in SAMPLES:
            path = Path(folder, f"{name}.onnx")
            shrunk = shrink(name, path, arguments.threads)
            own, peer = latencies(name, path, arguments.threads, arguments.rounds)
            print(
                f"{name}: size {shrunk.size:.3f}x, cosine {shrunk.lowest_cosine:.4f}, "
                f"weights in memory {shrunk.weights_in_memory:.3f}x, latency {own / peer:.2f}x "
                f"({own:.1f} ms, against ONNX Runtime's {peer:.1f} ms in float32)"
            )


if __name__ == "__main__":
    main()
