"""Fails each driver call that a small model makes, in turn: trials.py API LOADER FOLDER [--all]

It needs a process of its own, since the stand-in must be loaded before the real loader. Without
--all, it takes only the first and the last call of each function.
"""

import re
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import ferrule
from tests.gpu.faults.spy import SPIES, Fault
from tests.support import assert_same, node_model

X = np.float32([1, 2, 3, 4])
MODEL = node_model("Add", [X, 10 * X], constants=[1])[0].SerializeToString()
LARGE = 3 << 18  # elements; drivers allocate such a tensor in another way

# Their failure costs a cache entry, or comes while something is being freed.
HARMLESS = re.compile(
    "vk(Create|Get)PipelineCache.*|cl(GetProgramInfo|.*WithBinary|EnqueueUnmap.*|Flush|Finish)"
)


def check_sum(session, x=X, **options):
    assert_same(np.asarray(session.run({"x0": x}, **options)["y0"]), 11 * X)


class Trials:
    """Each stage prepares something, and gives the work during which calls are failed."""

    def __init__(self, api, loader_path, folder, takes_all):
        self.api = api
        self.spy = SPIES[api](folder, loader_path)
        self.cache = folder / "cache"
        self.takes_all = takes_all
        self.warm_device = None
        self.on_cpu = ferrule.Session(MODEL, threads=1)

    def open_session(self, **options):
        return ferrule.Session(MODEL, self.api, threads=1, cache_dir=self.cache, **options)

    @contextmanager
    def opening(self):
        yield lambda: ferrule.Device(self.api)

    @contextmanager
    def restoring(self):
        with self.open_session() as session:
            yield lambda: check_sum(session)

    def compiling(self):
        shutil.rmtree(self.cache, ignore_errors=True)
        return self.restoring()

    @contextmanager
    def running(self):
        if self.warm_device is None:
            self.warm_device = ferrule.Device(self.api)
            check_sum(self.open_session())
        allocators = [ferrule.Allocator("cpu"), ferrule.Allocator(self.api)]
        with self.open_session(allocators=allocators) as session:
            yield lambda: self.use_in_every_way(session, allocators[1])
        assert [allocator.stats().in_use for allocator in allocators] == [0, 0]

    def use_in_every_way(self, session, allocator):
        check_sum(session)
        first = ferrule.Tensor(X).to(allocator)
        for tensor in (first, first.to(allocator)):
            check_sum(session, tensor, output_device=self.api)
        assert len(session.profile({"x0": X})) == 1
        ferrule.Tensor(np.zeros(LARGE, np.float32)).to(allocator)

    def attempt(self, work, fault):
        """Returns the type and the message of the error, and lets go of all that it refers to."""
        with self.spy.watching(fault):
            try:
                work()
            except ferrule.Error as error:
                return type(error), str(error)
        return None, ""

    def try_fault(self, stage, fault):
        with stage() as work:
            error, message = self.attempt(work, fault)
            if fault.failure.loses_device:
                self.warm_device = None
            else:
                work()
        del work
        check_sum(self.on_cpu)
        assert self.warm_device is not None or not self.spy.leaks(), self.spy.leaks()
        if error is None:
            assert not (self.spy.struck and fault.lasts) or HARMLESS.fullmatch(fault.function)
        elif stage == self.opening and "no device" in message:
            assert error is ferrule.DeviceError
        else:
            assert error is fault.failure.error, message
            assert fault.function in message or "lost" in message, message

    def faults(self, stage, functions, durations):
        with stage() as work, self.spy.watching() as calls:
            work()
        return [
            Fault(function, occurrence, failure, lasts)
            for failure in self.spy.FAILURES
            for function, count in calls.items()
            if re.fullmatch(failure.functions, function) and re.search(functions, function)
            for occurrence in (range(count) if self.takes_all else sorted({0, count - 1}))
            for lasts in ([True] if failure.loses_device else durations)
        ]

    def try_stage(self, stage, functions="", durations=(True,)):
        faults = self.faults(stage, functions, durations)
        for fault in faults:
            print(stage.__name__, fault, flush=True)
            self.try_fault(stage, fault)
        assert faults

    def check_replay(self):
        """A start with a cache compiles nothing, and a second run only submits."""
        with self.restoring() as work:
            with self.spy.watching() as first:
                work()
            with self.spy.watching() as second:
                work()
        assert not first.keys() & {"clCreateProgramWithSource", "vkGetPipelineCacheData"}, first
        assert not re.search("Create|Allocate|Begin|Update|SetKernelArg", " ".join(second)), second

    def try_all(self):
        if self.api == "vulkan":
            self.try_fault(self.opening, Fault("vkCreateInstance", 0, self.spy.FAILURES[0], True))
        self.try_stage(self.opening)
        self.try_stage(self.compiling, "Program|Pipeline|Shader")
        self.try_stage(self.restoring, "Program|Pipeline|Shader")
        self.check_replay()
        self.try_stage(self.running, durations=(True, False))
        self.warm_device = None
        assert not self.spy.leaks(), self.spy.leaks()


if __name__ == "__main__":
    Trials(sys.argv[1], sys.argv[2], Path(sys.argv[3]), "--all" in sys.argv).try_all()
