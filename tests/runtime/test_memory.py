"""Estimates, limits, bounds and sharing hold to their figures."""

import numpy as np
import onnx
import pytest

import ferrule
from benchmarks import memory_cases
from benchmarks.memory_cases import footprint, image, largest_live_set
from benchmarks.models.catalogue import MODELS
from benchmarks.workloads import THE_TEN
from tests.support import make_model, node
from tests.support.paths import path_or_skip

NETWORK = memory_cases.image_network()
SHARED = ("ultraface", "fastestdet", "silero-vad")


def check_footprint(model, feeds):
    found = footprint(model, feeds)
    assert found.estimate.complete
    assert found.peak <= found.estimate.total <= 1.1 * found.peak
    assert found.activations <= 1.15 * found.estimate.largest_live_set
    assert found.steady_allocations == 0
    return found


def test_the_estimate_is_close_and_suffices_and_the_arena_is_tight():
    feeds = image(2, 50, 70)
    found = check_footprint(NETWORK, feeds)
    assert found.activations <= 1.15 * largest_live_set(onnx.load_from_string(NETWORK), feeds)


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[] if name in SHARED else pytest.mark.slow) for name in THE_TEN],
)
def test_the_same_holds_for_the_benchmark_models(name):
    check_footprint(path_or_skip(MODELS[name].path), MODELS[name].inputs())


def test_the_estimate_counts_outputs_that_are_copies():
    x = np.ones(100_000, np.float32)
    nodes = [node("Relu", "x", "y"), node("Identity", "y", "again"), node("Identity", "x", "same")]
    model = make_model(nodes, {"x": x}, "y again same w", {"w": x})
    check_footprint(model.SerializeToString(), {"x": x})


def execute(session, way):
    feeds = image(4, 60, 60)
    if way == "strided input":
        feeds["x"] = feeds["x"].transpose(0, 1, 3, 2)
    with session.create_run(feeds) as run:
        if way == "bound output":
            run.bind_output("y", np.empty((4, 8192), np.float32))
        run.execute()


@pytest.mark.parametrize("way", ["plain", "strided input", "bound output"])
def test_the_error_tells_the_limit_that_the_whole_run_needs(way):
    allocator = ferrule.Allocator()
    session = ferrule.Session(NETWORK, allocators=allocator)
    allocator.limit = limit = allocator.stats().in_use + 200_000
    with pytest.raises(ferrule.OutOfMemoryError) as raised:
        execute(session, way)
    error = raised.value
    assert (error.limit, error.requested > 0, bool(error.purpose)) == (limit, True, True)
    assert str(error.needed) in str(error)
    allocator.limit = error.needed - 4096
    with pytest.raises(ferrule.OutOfMemoryError):
        execute(session, way)
    allocator.limit = error.needed
    execute(session, way)


def fill(allocator):
    """Takes every byte that is left, and returns what holds it."""
    ballast = []
    for power in range(26, -1, -1):
        try:
            while True:
                ballast.append(ferrule.Tensor.zeros([1 << power], np.uint8, allocator=allocator))
        except ferrule.OutOfMemoryError:
            continue
    return ballast


def test_no_run_within_the_bounds_runs_out_when_others_take_the_rest():
    allocator = ferrule.Allocator(limit="32MiB")
    session = ferrule.Session(NETWORK, allocators=allocator, bounds={"x": (2, 3, 48, 48)})
    unbounded = ferrule.Session(NETWORK)
    ballast = []
    sizes = np.random.default_rng(0).integers(1, [3, 49, 49], (50, 3)).tolist()
    for size in [*sizes, (2, 48, 48), (2, 48, 47)]:
        ballast += fill(allocator)
        outputs = session.run(image(*size))
        np.testing.assert_allclose(outputs["y"], unbounded.run(image(*size))["y"], atol=1e-5)
    with pytest.raises(ferrule.OutOfMemoryError):
        session.run(image(8, 96, 96))
    session.run(image(2, 48, 48))
    assert allocator.stats().peak <= allocator.limit


def test_sessions_of_one_model_share_its_weights_and_their_packed_copies():
    model = ferrule.Model(NETWORK)
    first, second = ferrule.Session(model, threads=2), ferrule.Session(model, threads=2)

    def weights():
        usage = second.memory()["cpu"].by_purpose
        return usage["weights"].in_use, usage["packed_weights"].in_use

    first.run(image(1, 16, 16))
    alone = weights()
    assert alone[1] >= 32 * 8192 * 4
    second.run(image(1, 16, 16))
    assert weights() == alone
    first.close()
    assert weights() == alone
    second.trim()
    assert weights() == (alone[0], 0)


def test_sessions_take_turns_under_a_limit_that_fits_one():
    feeds = image(2, 64, 64)
    allocator = ferrule.Allocator()
    sessions = [ferrule.Session(NETWORK, allocators=allocator) for _ in range(2)]
    expected = sessions[0].run(feeds)["y"].copy()
    allocator.limit = allocator.stats().peak + 20_000
    for session in sessions * 2:
        np.testing.assert_array_equal(session.run(feeds)["y"], expected)


def test_a_run_that_overrides_an_initializer_is_profiled():
    nodes = [node("Neg", "w", "v", name="negate"), node("Mul", "x v", "y", name="scale")]
    feeds = {"x": np.ones(3, np.float32), "w": np.ones(3, np.float32)}
    session = ferrule.Session(make_model(nodes, feeds, "y", {"w": [1.0, 2, 3]}).SerializeToString())
    assert [each.node for each in session.profile({"x": feeds["x"]})] == ["scale"]
    assert [each.node for each in session.profile(feeds)] == ["negate", "scale"]


@pytest.mark.parametrize("kind", memory_cases.LARGE_GRAPHS)
@pytest.mark.parametrize("count", [500, pytest.param(10_000, marks=pytest.mark.slow)])
def test_memory_grows_linearly_with_the_nodes(kind, count):
    peaks = []
    for nodes in (count, 10 * count):
        session = ferrule.Session(memory_cases.large_graph(kind, nodes), threads=1)
        session.run(memory_cases.LARGE_GRAPH_FEEDS)
        peaks.append(session.memory()["cpu"].peak)
    assert peaks[1] <= 11 * peaks[0]
