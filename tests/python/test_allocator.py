import concurrent.futures
import ctypes

import numpy as np
import pytest

import ferrule

LARGE = {"x": np.ones((1 << 20, 3), np.float32)}
SMALL = {"x": np.ones((1, 3), np.float32)}


class Heap:
    """Hands out memory that Python owns."""

    def __init__(self):
        self.blocks = {}
        self.refuse = False

    def allocate(self, size, alignment):
        if self.refuse:
            return None
        block = ctypes.create_string_buffer(size + alignment)
        address = -(-ctypes.addressof(block) // alignment) * alignment
        self.blocks[address] = (block, size)
        return address

    def free(self, address, size):
        assert self.blocks.pop(address)[1] == size


@pytest.mark.parametrize(
    ("limit", "count"),
    [(4096, 4096), ("4096", 4096), ("512MiB", 512 << 20), ("1.5 gb", 15 * 10**8), (None, None)],
)
def test_a_limit_is_bytes_or_a_size(limit, count):
    assert ferrule.Allocator("cpu", limit=limit).limit == count


def test_running_out_gives_the_figures_and_the_next_run_that_fits_succeeds(adder):
    session = ferrule.Session(adder, memory_limit="4MiB")
    with pytest.raises(MemoryError) as caught:
        session.run(LARGE)
    error = caught.value
    assert isinstance(error, ferrule.OutOfMemoryError)
    assert error.limit == 4 << 20
    assert error.needed >= error.requested >= LARGE["x"].nbytes
    assert error.purpose in str(error)
    assert session.run(SMALL)["negated"].tolist() == [[-1, -1, -1]]
    assert session.memory()["cpu"].peak <= 4 << 20

    session.allocators["cpu"].limit = session.estimate({"n": 1 << 20}).total
    assert session.run(LARGE)["y"][-1].tolist() == [11, 21, 31]


def test_sessions_share_an_allocator_and_trim_gives_memory_back(adder):
    allocator = ferrule.Allocator()
    first, second = (ferrule.Session(adder, allocators=[allocator]) for _ in range(2))
    outputs = first.run(LARGE)
    assert second.memory() == {"cpu": allocator.stats()}
    assert allocator.stats().by_purpose["tensors"].in_use >= 2 * LARGE["x"].nbytes
    with pytest.raises(ferrule.OutOfMemoryError):
        allocator.limit = "1MiB"
    assert allocator.limit is None

    del outputs
    first.trim()
    allocator.reset_peak()
    stats = allocator.stats()
    assert stats.cached == 0
    assert stats.peak == stats.in_use == sum(x.in_use for x in stats.by_purpose.values()) < 1 << 20


def test_a_device_has_one_allocator_or_one_limit(adder):
    with pytest.raises(ferrule.ArgumentError, match="set the limit on that"):
        ferrule.Session(adder, allocators=[ferrule.Allocator()], memory_limit="1GiB")


@pytest.mark.parametrize("bounds", [{"n": 1 << 20}, {"x": (1 << 20, 3)}])
def test_bounds_that_do_not_fit_fail_at_load(adder, bounds):
    with pytest.raises(ferrule.OutOfMemoryError):
        ferrule.Session(adder, bounds=bounds, memory_limit="4MiB")
    session = ferrule.Session(adder, bounds=bounds, memory_limit="64MiB")
    assert session.run(LARGE)["y"].shape == (1 << 20, 3)


def test_the_callers_functions_supply_all_memory_and_get_it_back(adder):
    heap = Heap()
    allocator = ferrule.Allocator(allocate=heap.allocate, free=heap.free)
    with ferrule.Session(adder, allocators=allocator) as session:
        y = session.run(SMALL)["y"]
        assert any(0 <= y.ctypes.data - start < size for start, (_, size) in heap.blocks.items())
        heap.refuse = True
        with pytest.raises(ferrule.OutOfMemoryError) as caught:
            session.run(LARGE)
        assert caught.value.limit is None
    del y, allocator, caught
    assert heap.blocks == {}


def test_python_callbacks_do_not_deadlock_with_other_threads(adder):
    heap = Heap()
    allocator = ferrule.Allocator(allocate=heap.allocate, free=heap.free)
    session = ferrule.Session(adder, allocators=allocator)

    def work(rows):
        y = session.run({"x": np.zeros((rows, 3), np.float32)})["y"]
        allocator.stats()
        allocator.trim()
        return y.sum()

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(100))) == [60 * rows for rows in range(100)]
