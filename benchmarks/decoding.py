"""Times SmolLM2-135M's decoding of tokens beside ONNX Runtime with IO binding.

The file has int4 weights from ONNX Runtime's own quantiser, with accuracy_level=4. Both engines
are given the same tokens, so that their logits can be compared.
"""

import argparse
import logging
import statistics
import sys
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.engines import REFERENCE, SUBJECT, Loaded, onnxruntime_session
from benchmarks.models import agreement
from benchmarks.models.cache import cache_entry
from benchmarks.models.inputs import Array, Feeds, identifiers
from benchmarks.models.sources import EXPORT_LEVEL, exported
from benchmarks.process import answers_of
from benchmarks.rounds import Entrant, Outcome, play_round
from benchmarks.worker import Job

PROMPT_LENGTH = 64
TOKEN_COUNT = 32
VOCABULARY = 49152
TURNS = 5
PAST, PRESENT = "past_key_values.", "present."


def quantised(block_size: int) -> Path:
    with cache_entry(f"models-{EXPORT_LEVEL}/smollm2-int4-{block_size}.onnx") as path:
        if not path.exists():
            from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

            logging.disable(logging.INFO)
            quantiser = MatMulNBitsQuantizer(
                str(exported("smollm2")), block_size=block_size, accuracy_level=4
            )
            quantiser.process()
            partial = path.with_suffix(".partial")
            quantiser.model.save_model_to_file(str(partial))
            partial.replace(path)
    return path


def feeds_for(first: int, end: int) -> Feeds:
    words = identifiers(1, PROMPT_LENGTH + TOKEN_COUNT, low=100, high=5000)
    return {
        "input_ids": words[:, first:end].copy(),
        "attention_mask": np.ones((1, end), np.int64),
        "position_ids": np.arange(first, end)[None],
    }


PROMPT = feeds_for(0, PROMPT_LENGTH)
TOKENS = [feeds_for(at, at + 1) for at in range(PROMPT_LENGTH, PROMPT_LENGTH + TOKEN_COUNT)]


def load_ferrule(path: str, threads: int) -> Loaded:
    """A step decodes all the tokens after the prompt. It raises if a token allocates."""
    import ferrule

    session = ferrule.Session(path, threads=threads, state={f"{PRESENT}*": f"{PAST}*"})
    state = session.create_state(capacity=PROMPT_LENGTH + TOKEN_COUNT)
    session.run(PROMPT, state=state)
    logits = np.zeros((1, 1, VOCABULARY), np.float32)
    run = session.create_run()
    run.bind_state(state)
    run.bind_output("logits", logits)
    allocations = []

    def step(_: Feeds) -> list[Array]:
        state.truncate(PROMPT_LENGTH)
        for feeds in TOKENS:
            run.bind_inputs(feeds)
            run.execute()
        allocations.append(session.memory()["cpu"].allocations)
        if len(allocations) > 1 and allocations[-1] != allocations[-2]:
            raise RuntimeError(f"{allocations[-1] - allocations[-2]} allocations in a step")
        return [logits.copy()]

    return Loaded(step, list)


def load_onnxruntime(path: str, threads: int) -> Loaded:
    """The caches pass from outputs to inputs as its own values, and are never copied here."""
    from onnxruntime import OrtValue

    session = onnxruntime_session(path, threads)
    pasts = [port for port in session.get_inputs() if port.name.startswith(PAST)]
    past_names = [port.name for port in pasts]
    output_names = ["logits", *(name.replace(PAST, PRESENT) for name in past_names)]
    binding = session.io_binding()

    def decode(feeds: Feeds, caches: list[Any]) -> list[Any]:
        for name, array in feeds.items():
            binding.bind_cpu_input(name, array)
        for name, cache in zip(past_names, caches, strict=True):
            binding.bind_ortvalue_input(name, cache)
        for name in output_names:
            binding.bind_output(name)
        session.run_with_iobinding(binding)
        return list(binding.get_outputs())

    empty = [np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32) for port in pasts]
    prompted = decode(PROMPT, [OrtValue.ortvalue_from_numpy(cache) for cache in empty])
    prompted = [OrtValue.ortvalue_from_numpy(value.numpy().copy()) for value in prompted]

    def step(_: Feeds) -> list[Array]:
        outputs = prompted
        for feeds in TOKENS:
            outputs = decode(feeds, outputs[1:])
        return [outputs[0].numpy().copy()]

    return Loaded(step, list)


def compare(path: Path, threads: int, rounds: int) -> dict[str, Outcome]:
    jobs = {
        SUBJECT: Job(load_ferrule, str(path), [{}], threads),
        REFERENCE: Job(load_onnxruntime, str(path), [{}], threads),
    }
    expected = answers_of(jobs[REFERENCE])
    entrants = [Entrant(job, agreement.LOW_PRECISION, Outcome()) for job in jobs.values()]
    for _ in range(rounds):
        play_round(entrants, TURNS, 0.1, expected)
    return {name: entrant.outcome for name, entrant in zip(jobs, entrants, strict=True)}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.decoding", description=__doc__)
    add = parser.add_argument
    add("--block-sizes", type=int, nargs="+", default=[32, 128], help="default: 32 128")
    add("--threads", type=int, default=2, help="for each engine (default: 2)")
    add("--rounds", type=int, default=3, help="processes for each engine (default: 3)")
    arguments = parser.parse_args()
    for block_size in arguments.block_sizes:
        outcomes = compare(quantised(block_size), arguments.threads, arguments.rounds)
        times = {}
        for name, outcome in outcomes.items():
            if outcome.failure:
                print(f"{name} failed: {outcome.failure}", file=sys.stderr)
                return 1
            times[name] = (
                statistics.median(each.latency_ms for each in outcome.rounds) / TOKEN_COUNT
            )
        print(
            f"blocks of {block_size}: {times[SUBJECT]:.2f} ms a token with no allocation, against"
            f" {times[REFERENCE]:.2f} ms ({times[REFERENCE] / times[SUBJECT]:.2f}x);"
            f" cosine similarity of the logits {1 - outcomes[SUBJECT].error:.5f}"
        )
    return 0


if __name__ == "__main__":
    # The workers find the loaders by this module's name.
    from benchmarks import decoding

    sys.exit(decoding.main())
