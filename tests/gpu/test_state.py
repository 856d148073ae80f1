import numpy as np
import pytest

import ferrule
from tests.support import make_model, node
from tests.support.decoders import CACHES, FORMS, check_decoding, decoder, step_feeds

CHUNKS = [[1, 5, 2], [3], [4], [9, 9], [7]]


@pytest.mark.parametrize(
    "form",
    [pytest.param(form, marks=[] if form == "repeated" else pytest.mark.slow) for form in FORMS],
)
def test_a_cache_grows_on_the_device(api, form):
    session = ferrule.Session(decoder(form).SerializeToString(), api, state=CACHES, fallback=False)
    state = session.create_state(capacity=4)
    check_decoding(session, state, form, CHUNKS)
    feeds = step_feeds([6], state.length)
    from_copy = session.run(feeds, state=state.copy())["logits"]
    np.testing.assert_array_equal(session.run(feeds, state=state)["logits"], from_copy)


def test_a_state_never_crosses_to_the_host(api):
    nodes = [node("Add", "before x", "after"), node("ReduceMax", "after", "y", keepdims=0)]
    model = make_model(nodes, {"x": (np.float32, []), "before": (np.float32, [4096])}, "y after")
    session = ferrule.Session(model.SerializeToString(), api, state={"after": "before"})
    state, device = session.create_state(), ferrule.Device(api)
    before = sum(device.traffic())
    sums = [session.run({"x": np.float32(2)}, state=state)["y"] for _ in range(3)]
    after = sum(device.traffic())
    assert sums == [2, 4, 6]
    assert after - before < 4096
