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


def main() -> None:
    question = sys.argv[1] if len(sys.argv) > 1 else QUESTION
    sentences = sys.argv[2:] or SENTENCES
    feeds = tokenize([question, *sentences])
    session = ferrule.Session(f"hf://{REPOSITORY}/onnx/model.onnx")

    times = []
    for _ in range(2):
        start = time.perf_counter()
        states = session.run(feeds)["last_hidden_state"]
        times.append((time.perf_counter() - start) * 1e3)

    # A text's embedding is the direction of the sum of its tokens' states.
    embeddings = (states * feeds["attention_mask"][:, :, None]).sum(axis=1)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    scores = embeddings[1:] @ embeddings[0]

    print(question)
    for score, sentence in sorted(zip(scores, sentences, strict=True), reverse=True):
        print(f"  {score:5.2f}  {sentence}")
    print(
        f"\n{len(sentences) + 1} texts in {times[1]:.1f} ms on {session.threads} threads "
        f"({times[0]:.1f} ms the first time, which packs the weights)\n\nKernels"
    )
    kernels = Counter((node.op, node.kernel) for node in session.placement())
    for (op, kernel), count in kernels.most_common():
        print(f"  {count:3}  {op:28} {kernel}")


if __name__ == "__main__":
    try:
        main()
    except ferrule.Error as error:
        sys.exit(str(error))
