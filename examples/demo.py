"""Ranks sentences by how near their meaning is to a question.

Usage: python examples/demo.py ["a question" ["a sentence" ...]]
"""

import sys
import time
from collections import Counter

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import ferrule

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
QUESTION = "Why does my program crash when it runs out of RAM?"
SENTENCES = [
    "The bakery on the corner opens at seven.",
    "A failed memory allocation ends in a segmentation fault.",
    "Rams and ewes graze on the hillside all summer.",
    "Setting a memory limit keeps the application alive.",
    "The compiler reported three warnings.",
]


def tokenize(texts: list[str]) -> dict[str, NDArray[np.int64]]:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    encodings = [tokenizer.encode(text) for text in texts]
    rows = [np.asarray(each.ids)[np.asarray(each.attention_mask) == 1] for each in encodings]
    ids = np.zeros((len(rows), max(map(len, rows))), np.int64)
    mask = np.zeros_like(ids)
    for index, row in enumerate(rows):
        ids[index, : len(row)] = row
        mask[index, : len(row)] = 1
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def embed(feeds: dict[str, NDArray[np.int64]], cpu_kernels: str) -> NDArray[np.float32]:
    """Runs the model, says how that went, and gives each text's embedding."""
    session = ferrule.Session(f"hf://{REPOSITORY}/onnx/model.onnx", cpu_kernels=cpu_kernels)
    times = []
    for _ in range(3):
        start = time.perf_counter()
        states = session.run(feeds)["last_hidden_state"]
        times.append((time.perf_counter() - start) * 1e3)

    print(
        f'cpu_kernels="{cpu_kernels}": {len(states)} texts in {times[-1]:.1f} ms on '
        f"{session.threads} threads ({times[0]:.1f} ms the first time, which packs the weights)"
    )
    kernels = Counter((node.op, node.kernel) for node in session.placement())
    for (op, kernel), count in kernels.most_common(4):
        print(f"  {count:3}  {op:28} {kernel}")
    print()

    # A text's embedding is the direction of the sum of its tokens' states.
    embeddings: NDArray[np.float32] = (states * feeds["attention_mask"][:, :, None]).sum(axis=1)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    return embeddings


def main() -> None:
    question = sys.argv[1] if len(sys.argv) > 1 else QUESTION
    sentences = sys.argv[2:] or SENTENCES
    feeds = tokenize([question, *sentences])
    choices = ["onednn", "builtin"] if "onednn" in ferrule.devices()[0].features else ["builtin"]
    results = [embed(feeds, choice) for choice in choices]

    print(question, f"(scored with {' and '.join(choices)} kernels)")
    scores = np.transpose([embeddings[1:] @ embeddings[0] for embeddings in results])
    for row, sentence in sorted(zip(scores.tolist(), sentences, strict=True), reverse=True):
        print("".join(f"  {score:5.2f}" for score in row), f" {sentence}")


if __name__ == "__main__":
    try:
        main()
    except ferrule.Error as error:
        sys.exit(str(error))
