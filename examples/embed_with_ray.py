"""Embeds a file of texts, one a line, with Ray Data, and writes Parquet files.

Usage: python examples/embed_with_ray.py TEXTS OUT_FOLDER [--actors N] [--threads N]

Each actor holds one session. When an actor dies, Ray starts another and gives it the lost batches.
"""

import argparse
import math
from typing import Any

import numpy as np
import ray
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import ferrule

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 256
TEXTS_A_BLOCK = 256
TEXTS_A_RUN = 32
SESSION_SHARE_OF_MEMORY = 0.6
"""The rest of an actor's memory is for Python, the tokenizer and the batches."""

Batch = dict[str, NDArray[Any]]


class Embedder:
    def __init__(self) -> None:
        resources = ray.get_runtime_context().get_assigned_resources()
        self.session = ferrule.Session(
            f"hf://{REPOSITORY}/onnx/model.onnx",
            threads=math.ceil(resources["CPU"]),
            memory_limit=int(resources["memory"] * SESSION_SHARE_OF_MEMORY),
        )
        path = hf_hub_download(REPOSITORY, "tokenizer.json")
        self.tokenizer = Tokenizer.from_file(path).compile()

    def tokens(self, text: str) -> NDArray[np.int64]:
        encoding = self.tokenizer.encode(text)
        length = min(sum(encoding.attention_mask), MOST_TOKENS)
        return np.array(encoding.ids[:length], np.int64)

    def __call__(self, batch: Batch) -> Batch:
        rows = [self.tokens(text) for text in batch["text"]]
        lengths = np.array([len(row) for row in rows])
        mask = (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)
        ids = np.zeros_like(mask)
        ids[mask == 1] = np.concatenate(rows)
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self.session.run(feeds)["last_hidden_state"]
        sums = states.sum(axis=1, where=mask[:, :, None] == 1)
        return {**batch, "embedding": sums / np.linalg.norm(sums, axis=1, keepdims=True)}


def embed_file(
    texts: str,
    folder: str,
    actors: int,
    threads: int,
    memory: int,
    embedder: type[Embedder] = Embedder,
) -> None:
    lines = ray.data.read_text(texts).repartition(target_num_rows_per_block=TEXTS_A_BLOCK)
    embedded = lines.map_batches(
        embedder,
        batch_size=TEXTS_A_RUN,
        compute=ray.data.ActorPoolStrategy(size=actors),
        num_cpus=threads,
        memory=memory,
    )
    embedded.write_parquet(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description="Embeds a file of texts with Ray Data.")
    parser.add_argument("texts")
    parser.add_argument("folder")
    parser.add_argument("--actors", type=int, default=1, help="leave a CPU for reading and writing")
    parser.add_argument("--threads", type=int, default=1, help="of each actor")
    parser.add_argument("--memory-mib", type=int, default=1024, help="of each actor")
    options = parser.parse_args()
    embed_file(
        options.texts, options.folder, options.actors, options.threads, options.memory_mib << 20
    )


if __name__ == "__main__":
    main()
