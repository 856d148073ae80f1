"""Chats with SmolLM2-135M-Instruct, whose KV cache stays in a state.

Usage: python examples/chat.py MODEL.onnx < questions.txt
"""

import sys
from collections.abc import Iterator

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import ferrule

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
END_OF_TURN = 2
LONGEST_ANSWER = 200


def next_token(session: ferrule.Session, state: ferrule.State, tokens: list[int]) -> int:
    """Adds tokens to the conversation, and gives the likeliest one to follow."""
    length = state.length + len(tokens)
    feeds = {
        "input_ids": np.array([tokens]),
        "attention_mask": np.ones((1, length), np.int64),
        "position_ids": np.arange(state.length, length)[None],
    }
    needed = {port.name: feeds[port.name] for port in session.inputs}
    return int(session.run(needed, state=state)["logits"][0, -1].argmax())


def answer(session: ferrule.Session, state: ferrule.State, prompt: list[int]) -> Iterator[int]:
    token = next_token(session, state, prompt)
    for _ in range(LONGEST_ANSWER):
        if token == END_OF_TURN:
            return
        yield token
        token = next_token(session, state, [token])


def main() -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    session = ferrule.Session(sys.argv[1], state={"present.*": "past_key_values.*"})
    state = session.create_state(capacity=2048)
    opening = "<|im_start|>system\nYou are a helpful assistant."
    for question in sys.stdin:
        turn = (
            f"<|im_end|>\n<|im_start|>user\n{question.strip()}<|im_end|>\n<|im_start|>assistant\n"
        )
        prompt = list(tokenizer.encode(opening + turn).ids)
        opening = ""
        print(tokenizer.decode(list(answer(session, state, prompt))), flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        main()
    except ferrule.Error as error:
        sys.exit(str(error))
