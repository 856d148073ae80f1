import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ferrule
from tests.support import make_graph, make_model, node, random, run_reference, shared_model
from tests.support.decoders import (
    CACHES,
    FORMS,
    WORDS,
    check_decoding,
    decoder,
    reference_steps,
    step_feeds,
)

CONVERSATION = [[1, 5, 2], [3], [4], [9], [7], [2, 2, 8, 1, 0], [6], [10], [3]]


def open_decoder(form, **options):
    return ferrule.Session(decoder(form).SerializeToString(), state=CACHES, **options)


def open_model(nodes, shape=(2,), **options):
    """The nodes make `after`, which feeds `before`, from `x`."""
    inputs = {"x": (np.float32, [None]), "before": (np.float32, shape)}
    model = make_model([*nodes, node("Neg", "after", "y")], inputs, "y after")
    return ferrule.Session(model.SerializeToString(), state={"after": "before"}, **options)


def summing(**options):
    return open_model([node("Add", "before x", "after")], **options)


def total(session, state, *values):
    return (-session.run({"x": np.float32(values)}, state=state)["y"]).tolist()


def test_states_of_one_session_are_independent():
    session = summing()
    first, second = session.create_state(), session.create_state()
    assert total(session, first, 1, 2) == [1, 2]
    assert total(session, second, 10, 20) == [10, 20]
    fork = first.copy()
    assert total(session, first, 1, 1) == [2, 3]
    assert total(session, fork, 5, 5) == [6, 7]
    first.reset()
    assert total(session, first, 1, 1) == [1, 1]
    assert second["before"].tolist() == [10, 20]


def test_the_carried_ports_belong_to_the_state():
    session = summing()
    state = session.create_state()
    assert [port.name for port in session.inputs + session.outputs] == ["x", "y"]
    assert list(state) == ["before"]
    state["before"] = np.float32([[7, 0], [8, 0]])[:, 0]
    assert total(session, state, 1, 1) == [8, 9]
    with pytest.raises(ferrule.InputError, match="belongs to the state"):
        session.run({"x": random(2), "before": random(2)}, state=state)
    with pytest.raises(ferrule.InputError, match="needs a state"):
        session.run({"x": random(2)})
    with pytest.raises(ferrule.InputError, match=r"expected float32\[2\]"):
        state["before"] = random(3)
    with pytest.raises(ferrule.ArgumentError, match="another session"):
        session.run({"x": random(2)}, state=summing().create_state())
    with pytest.raises(ferrule.UnsupportedError, match="no cache"):
        state.truncate(0)
    assert total(session, state, 1, 1) == [9, 10]


def test_a_state_advances_though_no_output_needs_it():
    session = summing()
    state = session.create_state()
    assert session.run({"x": np.float32([1, 2])}, outputs=[], state=state) == {}
    assert state["before"].tolist() == [1, 2]


def test_a_value_can_come_from_a_branch_or_pass_through():
    branch = make_graph([node("Add", "before x", "sum")], [], "sum")
    nodes = [
        node("ReduceMax", "x", "largest", keepdims=0),
        node("Cast", "largest", "any", to=9),
        node("If", "any", "after", then_branch=branch, else_branch=branch),
    ]
    session = open_model(nodes)
    state = session.create_state()
    assert [total(session, state, 1, 2) for _ in range(3)] == [[1, 2], [2, 4], [3, 6]]
    session = open_model([node("Identity", "before", "after")])
    state = session.create_state()
    state["before"] = np.float32([4, 5])
    assert [total(session, state, 0) for _ in range(3)] == [[4, 5]] * 3


def test_a_first_shape_is_never_guessed_wrong_in_silence():
    session = open_model([node("Concat", "x before", "after", axis=0)], shape=[None])
    state = session.create_state()
    with pytest.raises(ferrule.InputError, match="set its first value"):
        total(session, state, 1)
    state["before"] = np.float32([])
    assert [total(session, state, x) for x in (1, 2, 3)] == [[1], [2, 1], [3, 2, 1]]


def test_values_that_follow_the_length_unevenly_stay_right():
    """The square outgrows its room, and the half changes on every other step only."""
    nodes = [
        node("Concat", "before x", "after", axis=0),
        node("Einsum", "after after", "square", equation="i,j->ij"),
        node("ReduceSum", "square", "sum", keepdims=0),
        node("Shape", "after", "length"),
        node("Div", "length two", "half"),
        node("Slice", "after zero half", "front"),
    ]
    inputs = {"x": (np.float32, [1]), "before": (np.float32, [None])}
    model = make_model(nodes, inputs, "sum front after", {"two": [2], "zero": [0]})
    session = ferrule.Session(model.SerializeToString(), state={"after": "before"})
    state = session.create_state(capacity=8)
    values = random(150, low=0, high=1)
    for count in range(1, len(values)):
        outputs = session.run({"x": values[count - 1 : count]}, state=state)
        assert_allclose(outputs["sum"], values[:count].sum() ** 2, rtol=1e-4)
        assert_array_equal(outputs["front"], values[: count // 2])


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"past.*": "present.*"}, "the output comes first"),
        ({"absent.*": "past.*"}, 'no output "absent.*" goes with input "past.key"'),
        ({"present.key": "past.key", "present.*": "past.*"}, "named twice"),
        ({"logits": "ids"}, "but its output is float32"),
    ],
)
def test_a_wrong_declaration_is_refused(rules, message):
    with pytest.raises(ferrule.ArgumentError, match=message):
        ferrule.Session(decoder("concat").SerializeToString(), state=rules)


def test_a_file_cannot_name_the_operator_that_appends():
    model = make_model(
        [node("Append", "a a", "y", domain="ferrule", axis=5)], {"a": random(2)}, "y"
    )
    with pytest.raises(ferrule.ModelError, match="only Ferrule itself"):
        ferrule.Session(model.SerializeToString())


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_decoding_matches_feeding_the_cache_by_hand(form, optimize):
    session = open_decoder(form, optimize=optimize)
    check_decoding(session, session.create_state(capacity=4), form, CONVERSATION)


@pytest.mark.parametrize("form", FORMS)
def test_a_batch_decodes_together(form):
    session = open_decoder(form)
    chunks = [random(3, count, dtype=np.int64, low=0, high=WORDS) for count in (4, 1, 1, 1, 1)]
    check_decoding(session, session.create_state(batch=3), form, chunks)
    with pytest.raises(ferrule.InputError, match="another size of batch"):
        session.run(step_feeds(chunks[0], 0), state=session.create_state())


@pytest.mark.parametrize("form", FORMS)
def test_a_token_allocates_nothing_and_moves_no_cache(form):
    session = open_decoder(form)
    state = session.create_state(capacity=600)
    with session.create_run(state=state) as run:
        run.bind_output("logits", np.empty((1, 1, WORDS), np.float32))
        for length in range(600):
            if length == 5:
                allocations = session.memory()["cpu"].allocations
            run.bind_inputs(step_feeds([length % WORDS], length))
            run.execute()
        assert session.memory()["cpu"].allocations == allocations
        state.truncate(599)
        cache_bytes = state["past.key"].nbytes
        readers = [each.op for each in run.profile() if each.bytes > cache_bytes]
        assert readers in (["Attention"], ["ferrule.Attention"])


def test_streams_of_different_lengths_take_turns_and_threads():
    session = open_decoder("repeated")
    streams = [
        [[word] * (word + 1)] + [[(word + i) % WORDS] for i in range(20)] for word in range(4)
    ]
    expected = [list(reference_steps("repeated", chunks)) for chunks in streams]
    states = [session.create_state() for _ in streams]
    found = [[] for _ in streams]

    def advance(index, chunks):
        for ids in chunks:
            feeds = step_feeds(ids, states[index].length)
            found[index].append(session.run(feeds, state=states[index])["logits"])

    for step in range(10):
        for index, chunks in enumerate(streams):
            advance(index, [chunks[step]])
    threads = [threading.Thread(target=advance, args=(i, s[10:])) for i, s in enumerate(streams)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for stream, steps in zip(found, expected, strict=True):
        for logits, (wanted, _) in zip(stream, steps, strict=True):
            assert_allclose(logits, wanted, rtol=1e-3, atol=1e-4)


def test_a_cache_can_be_copied_cut_and_set():
    session = open_decoder("attention")
    state = session.create_state()
    *_, (last, _) = reference_steps("attention", CONVERSATION[:3])
    check_decoding(session, state, "attention", CONVERSATION[:2])
    copy, restored = state.copy(), session.create_state(capacity=1)
    for name, value in state.items():
        restored[name] = value
    session.run(step_feeds([8, 8, 8], 4), state=state)
    state.truncate(4)
    for each in (state, copy, restored):
        logits = session.run(step_feeds(CONVERSATION[2], 4), state=each)["logits"]
        assert_allclose(logits, last, rtol=1e-3, atol=1e-4)
    state.reset()
    check_decoding(session, state, "attention", CONVERSATION)


def test_a_failed_run_leaves_the_state_as_it_was():
    allocator = ferrule.Allocator()
    session = open_decoder("repeated", allocators=allocator)
    state = session.create_state(capacity=1)
    for ids, (logits, _) in zip(
        CONVERSATION, reference_steps("repeated", CONVERSATION), strict=True
    ):
        with pytest.raises(ferrule.InputError):
            session.run(step_feeds([WORDS] * len(ids), state.length), state=state)
        allocator.limit = allocator.stats().in_use + 100_000
        with pytest.raises(ferrule.OutOfMemoryError):
            session.run(step_feeds([1] * 400, state.length), state=state)
        allocator.limit = None
        outputs = session.run(step_feeds(ids, state.length), state=state)
        assert_allclose(outputs["logits"], logits, rtol=1e-3, atol=1e-4)


def test_silero_streams_as_when_its_state_is_fed_by_hand():
    import onnx

    path = shared_model("onnx/silero-vad/silero_vad.onnx")
    session = ferrule.Session(path, state={"stateN": "state"})
    state, model = session.create_state(), onnx.load(path)
    by_hand = np.zeros((2, 1, 128), np.float32)
    for _ in range(4):
        feeds = {"input": 0.3 * random(1, 576), "sr": np.array(16000)}
        expected, by_hand = run_reference(model, feeds | {"state": by_hand})
        assert_allclose(session.run(feeds, state=state)["output"], expected, atol=1e-4)
    assert_allclose(state["state"], by_hand, rtol=1e-3, atol=1e-3)
