"""Reusable runs, and every way to stop one."""

import asyncio
import concurrent.futures
import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ferrule

FOREVER = {"steps": 2**62}


def test_bound_arrays_are_read_and_written_in_place(adder):
    x = np.zeros((2, 3), np.float32)
    y = np.zeros((3, 2), np.float32).T
    run = ferrule.Session(adder).create_run({"x": x}, outputs=["y"])
    run.bind_output("y", y)
    for step in range(3):
        x[:] = step
        outputs = run.execute()
        assert list(outputs) == ["y"]
        assert outputs["y"] is y
        assert_array_equal(y, x + np.float32([10, 20, 30]))
    run.bind_output("y", None)
    assert run.execute()["y"] is not y
    run.reset()
    with pytest.raises(ferrule.InputError, match='"x"'):
        run.execute()


@pytest.mark.parametrize(
    "destination",
    [
        np.zeros((3, 3), np.float32),
        np.zeros((2, 3), np.int32),
        np.zeros((2, 3), ">f4"),
        np.broadcast_to(np.float32(0), (2, 3)),
        [[0, 0, 0], [0, 0, 0]],
    ],
    ids=["shape", "type", "byte order", "read-only", "list"],
)
def test_an_output_that_cannot_be_written_is_refused(adder, destination):
    run = ferrule.Session(adder).create_run({"x": np.ones((2, 3), np.float32)})
    with pytest.raises(ferrule.InputError, match='"y"'):
        run.bind_output("y", destination)
        run.execute()
    assert not np.any(destination)


def test_a_submitted_run_can_be_polled_timed_out_cancelled_and_reused(counter):
    run = ferrule.Session(counter).create_run(FOREVER)
    run.submit()
    assert not run.poll()
    for timeout in (0, 0.06):
        with pytest.raises(TimeoutError):
            run.wait(timeout)
    with pytest.raises(ferrule.ArgumentError):
        run.bind_input("steps", 1)
    run.cancel()
    with pytest.raises(ferrule.CancelledError):
        run.wait()
    run.bind_input("steps", 5)
    run.submit()
    assert run.wait() == {"count": 5}
    assert run.poll()


def test_dropping_a_run_in_flight_cancels_it(counter):
    released = threading.Event()

    class Steps(np.ndarray):
        def __del__(self):
            released.set()

    owner = Steps((), np.int64)
    owner[...] = FOREVER["steps"]
    ferrule.Session(counter).create_run({"steps": owner}).submit()
    del owner
    assert released.wait(30)


def test_async_runs_overlap_and_leave_the_loop_free(counter):
    session = ferrule.Session(counter)

    async def main():
        endless = asyncio.create_task(session.run_async(FOREVER))
        results = await asyncio.gather(*(session.run_async({"steps": n}) for n in range(4)))
        with pytest.raises(ferrule.InputError):
            await session.run_async({})
        endless.cancel()
        with pytest.raises(asyncio.CancelledError):
            await endless
        return results

    assert asyncio.run(main()) == [{"count": n} for n in range(4)]


@pytest.mark.parametrize("way", ["run", "execute", "wait"])
def test_ctrl_c_stops_a_long_run(counter, way):
    session = ferrule.Session(counter)
    # The timer's thread gets to raise the signal only if the run has released the GIL.
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), session.create_run(FOREVER) as run:
        timer.start()
        if way == "run":
            session.run(FOREVER)
        elif way == "execute":
            run.execute()
        else:
            run.submit()
            run.wait()
    timer.join()
    signal.signal(signal.SIGINT, handler)
    assert session.run({"steps": 3}) == {"count": 3}


def test_closing_a_session_lets_a_run_on_another_thread_finish(counter):
    session = ferrule.Session(counter)
    started = threading.Event()

    class Steps:
        def __array__(self, dtype=None, copy=None):
            started.set()
            return np.array(100_000)

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        future = pool.submit(session.run, {"steps": Steps()})
        started.wait()
        session.close()
        assert future.result() == {"count": 100_000}
