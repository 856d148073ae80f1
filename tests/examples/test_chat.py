"""SmolLM2 with its cache in a state, against transformers."""

import json
import subprocess
import sys

import pytest

import ferrule
from benchmarks.models.sources import exported
from benchmarks.models.torch_environment import torch_python
from tests.support import REPOSITORY

pytestmark = pytest.mark.slow

QUESTION = "Name three colours of the rainbow."
GENERATE = f"""
import json, torch, transformers
name = "HuggingFaceTB/SmolLM2-135M-Instruct"
tokenizer = transformers.AutoTokenizer.from_pretrained(name)
model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
turns = [
    dict(role="system", content="You are a helpful assistant."),
    dict(role="user", content="{QUESTION}"),
]
prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt")
tokens = model.generate(**prompt, do_sample=False, max_new_tokens=200)[0].tolist()
start = prompt["input_ids"].shape[1]
text = tokenizer.decode(tokens[start:], skip_special_tokens=True)
print(json.dumps(dict(prompt=tokens[:start], answer=tokens[start:], text=text)))
"""


@pytest.fixture(scope="module")
def expected():
    return json.loads(subprocess.check_output([torch_python(), "-I", "-c", GENERATE]))


def test_greedy_tokens_are_those_of_transformers(expected):
    from examples.chat import END_OF_TURN, answer

    session = ferrule.Session(exported("smollm2"), state={"present.*": "past_key_values.*"})
    tokens = list(answer(session, session.create_state(), expected["prompt"]))
    assert len(tokens) > 10
    assert tokens == [token for token in expected["answer"] if token != END_OF_TURN]


def test_the_example_answers_a_question(expected):
    command = [sys.executable, REPOSITORY / "examples/chat.py", exported("smollm2")]
    assert subprocess.check_output(command, input=QUESTION, text=True) == expected["text"] + "\n"
