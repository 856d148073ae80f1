"""The arm64 and wasm builds give the references' answers. FERRULE_SERVER starts one of them."""

import os
import shlex
from functools import partial, reduce

import numpy as np
import pytest
from onnx import TensorProto

import ferrule
from benchmarks.engines import load_oracle
from benchmarks.models.catalogue import MODELS
from tests.conformance.cases import check_case, load_cases
from tests.conformance.run import read_misses
from tests.cross.remote import RemoteSession, Server
from tests.passes.test_random_graphs import check_graphs
from tests.support import check_node, make_graph, make_model, node, random
from tests.support.paths import path_or_skip
from tests.support.pitfalls import PITFALLS

SERVER = os.environ.get("FERRULE_SERVER", "")
pytestmark = [
    pytest.mark.cross,
    pytest.mark.skipif(not SERVER, reason="use `make test-arm64` or `test-wasm`"),
]

# The protocol carries tensors of these types. The others have no code that differs by target.
CARRIED = {*range(TensorProto.FLOAT, TensorProto.FLOAT8E5M2FNUZ + 1)} - {TensorProto.STRING}


def use_server(monkeypatch, **environment):
    command = ["env", *(f"{name}={value}" for name, value in environment.items())]
    server = Server([*command, *shlex.split(SERVER)])
    monkeypatch.setattr(ferrule, "Session", partial(RemoteSession, server))
    return server


@pytest.fixture
def served(monkeypatch):
    server = use_server(monkeypatch)
    yield
    server.close()


def is_carried(case):
    ports = [*case.model.graph.input, *case.model.graph.output]
    return all(port.type.tensor_type.elem_type in CARRIED for port in ports)


def test_node_cases_pass(served):
    misses = read_misses()
    cases = [case for case in load_cases() if is_carried(case) and case.name not in misses]
    failures = {}
    for case in cases:
        try:
            check_case(case, "constant" if "_expanded" not in case.name else "plain")
        except (AssertionError, ferrule.Error) as error:
            failures[case.name] = str(error)
    assert len(cases) > 1500
    assert not failures


def test_pitfalls_give_the_right_answers(served):
    for pitfall in PITFALLS.values():
        pitfall.check()


@pytest.mark.parametrize("first_seed", [0, 50, 100])
def test_random_graphs_keep_their_answers(served, first_seed):
    check_graphs(first_seed)


def test_the_stack_holds_the_deepest_subgraphs_and_a_long_chain(served):
    nodes = [node("Sin", f"link{index}", f"link{index + 1}") for index in range(5000)]
    nodes.append(node("Identity", "link5000", "y0"))
    for depth in range(31):
        other = make_graph([node("Neg", "link0", f"other{depth}")], [], f"other{depth}")
        inner = make_graph(nodes, [], f"y{depth}")
        nodes = [node("If", "goes", f"y{depth + 1}", then_branch=inner, else_branch=other)]
    model = make_model(nodes, {"goes": (np.bool_, []), "link0": (np.float32, [1])}, "y31")
    feeds = {"goes": np.array(True), "link0": np.float32([1])}
    expected = reduce(lambda x, _: np.sin(x), range(5000), 1.0)
    [y] = ferrule.Session(model.SerializeToString()).run(feeds).values()
    assert y == pytest.approx([expected], rel=1e-3)


@pytest.mark.parametrize("processor", ["cortex-a53", "cortex-a76"])
@pytest.mark.parametrize("rows", [1, 7, 20])
def test_integer_products_are_exact_with_and_without_sdot(monkeypatch, processor, rows):
    server = use_server(monkeypatch, QEMU_CPU=processor)
    a = random(rows, 131, dtype="uint8", low=0, high=256)
    b = random(131, 37, dtype="int8", low=-128, high=128)
    check_node("MatMulInteger", [a, b], expected=a.astype("int32") @ b.astype("int32"))
    server.close()


@pytest.mark.parametrize("name", ["mobilenetv2", "ultraface"])
def test_real_model_agrees(served, name):
    model = MODELS[name]
    path, feeds = path_or_skip(model.path), model.inputs()
    actual = list(ferrule.Session(path.read_bytes()).run(feeds).values())
    expected = load_oracle(str(path), 1).run(feeds)
    assert model.agreement.error(actual, expected) <= model.agreement.limit
