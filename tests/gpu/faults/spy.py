"""Stand-ins for the two loaders. They pass calls on, count objects, and fail on request.

A stand-in has its loader's soname, so once it is loaded, Ferrule finds it in place of the real one.
Every function takes at most ten integers and pointers, so one signature serves for all.
"""

import ctypes
import os
import re
import subprocess
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import ferrule
from tests.support import REPOSITORY

ARGUMENT_COUNT = 10
FUNCTION = ctypes.CFUNCTYPE(ctypes.c_ssize_t, *[ctypes.c_size_t] * ARGUMENT_COUNT)


@dataclass(frozen=True)
class Failure:
    """What a driver can answer, to which functions, and what Ferrule must then raise."""

    code: int
    functions: str
    error: type
    loses_device: bool = False


@dataclass(frozen=True)
class Fault:
    function: str
    occurrence: int
    failure: Failure
    lasts: bool


def _forwarder(name):
    arguments = [f"a{index}" for index in range(ARGUMENT_COUNT)]
    parameters = ", ".join(f"void* {argument}" for argument in arguments)
    return (
        f"void* (*{name}_target)({parameters});\n"
        f"void* {name}({parameters}) {{ return {name}_target({', '.join(arguments)}); }}\n"
    )


def _build_stand_in(folder, soname, names):
    source = "".join(map(_forwarder, names))
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", f"-Wl,-soname,{soname}", "-xc", "-"]
    subprocess.run([*command, "-o", folder / soname], input=source, text=True, check=True)
    return ctypes.CDLL(str(folder / soname))


def _address(function):
    return ctypes.cast(function, ctypes.c_void_p).value


class Spy:
    def __init__(self, folder, loader_path, exports):
        self.calls = Counter()
        self.live = Counter()
        self.struck = False
        self._fault = None
        self._wrappers = {}
        stand_in = _build_stand_in(folder, self.SONAME, exports)
        loader = ctypes.CDLL(loader_path)
        for name in exports:
            target = ctypes.c_void_p.in_dll(stand_in, f"{name}_target")
            target.value = self.wrap(name, _address(getattr(loader, name)))

    def wrap(self, name, address):
        if (name, address) not in self._wrappers:
            self._wrappers[name, address] = FUNCTION(partial(self._call, name, FUNCTION(address)))
        return _address(self._wrappers[name, address])

    @contextmanager
    def watching(self, fault=None):
        """Counts calls from zero, and strikes at the fault's."""
        self.calls, self.struck, self._fault = Counter(), False, fault
        try:
            yield self.calls
        finally:
            self._fault = None

    def _strikes(self, name):
        fault = self._fault
        if fault is None:
            return False
        if not self.struck:
            return name == fault.function and self.calls[name] == fault.occurrence
        if fault.failure.loses_device:
            return bool(re.fullmatch(fault.failure.functions, name))
        return fault.lasts and name == fault.function

    def _call(self, name, function, *arguments):
        strikes = self._strikes(name)
        self.calls[name] += 1
        if not strikes:
            return self.pass_on(name, function, arguments)
        self.struck = True
        # The real driver is healthy, and must not be left working on memory that is then freed.
        if re.search("Wait|Finish", name):
            function(*arguments)
        elif name == "vkGetFenceStatus":
            while ctypes.c_int32(function(*arguments)).value > 0:
                continue
        return self.refuse(name, arguments, self._fault.failure.code)

    def leaks(self):
        return {kind: count for kind, count in self.live.items() if count != 0}


class VulkanSpy(Spy):
    SONAME = "libvulkan.so.1"
    FAILURES = (
        Failure(
            -2,  # VK_ERROR_OUT_OF_DEVICE_MEMORY
            "vk(Create|Allocate|Begin|End|Bind|Reset|Enumerate|Queue|Wait).*"
            "|vkGet(FenceStatus|PipelineCacheData|QueryPoolResults|.*CooperativeMatrix.*)",
            ferrule.OutOfMemoryError,
        ),
        Failure(-5, "vkMapMemory", ferrule.OutOfMemoryError),  # VK_ERROR_MEMORY_MAP_FAILED
        Failure(-13, "vkCreateComputePipelines", ferrule.DeviceError),  # VK_ERROR_UNKNOWN
        Failure(
            -4,  # VK_ERROR_DEVICE_LOST
            "vk(CreateDevice|Queue.*|WaitForFences|GetFenceStatus|GetQueryPoolResults)",
            ferrule.DeviceError,
            loses_device=True,
        ),
    )

    def __init__(self, folder, loader_path):
        super().__init__(folder, loader_path, ["vkGetInstanceProcAddr"])

    @staticmethod
    def _kind(verbs, name):
        """The kind of object that a function makes or ends. The instance lasts for the process."""
        match = re.fullmatch(f"vk(?:{verbs})(?:Compute)?(.*?)s?", name)
        ends_with_its_pool = match and match[1] in ("Instance", "CommandBuffer", "DescriptorSet")
        return match[1] if match and not ends_with_its_pool else None

    def pass_on(self, name, function, arguments):
        result = function(*arguments)
        if name.endswith("ProcAddr"):
            return result and self.wrap(ctypes.string_at(arguments[1]).decode(), result)
        if (kind := self._kind("Create|Allocate", name)) and ctypes.c_int32(result).value == 0:
            self.live[kind] += 1
        elif (kind := self._kind("Destroy|Free", name)) and arguments[kind != "Device"]:
            self.live[kind] -= 1
        return result

    def refuse(self, name, arguments, code):
        # The specification leaves the output of a failed call undefined.
        if name == "vkMapMemory" or self._kind("Create|Allocate", name):
            position = 5 if name in ("vkMapMemory", "vkCreateComputePipelines") else 3
            ctypes.c_uint64.from_address(arguments[position]).value = 0xBAD0
        return code


class OpenClSpy(Spy):
    SONAME = "libOpenCL.so.1"
    FAILURES = (
        Failure(
            -6, "cl(?!Release|Retain|GetExt).*", ferrule.OutOfMemoryError
        ),  # OUT_OF_HOST_MEMORY
        Failure(-12, "clEnqueueMapBuffer", ferrule.DeviceError),  # CL_MAP_FAILURE
        Failure(-11, "clBuildProgram", ferrule.DeviceError),  # CL_BUILD_PROGRAM_FAILURE
        Failure(
            -36,  # CL_INVALID_COMMAND_QUEUE, which is how drivers answer after a reset
            "cl(Enqueue.*|Flush|Finish|WaitForEvents)",
            ferrule.DeviceError,
            loses_device=True,
        ),
    )

    def __init__(self, folder, loader_path):
        required = re.findall(
            r"X\((cl\w+)\)", (REPOSITORY / "backends/opencl/loader.h").read_text()
        )
        super().__init__(folder, loader_path, required)

    # The position of `errcode_ret`, in the functions that return something else.
    _CODE_POSITIONS = (
        ("clCreateContext", 5),
        ("clCreateCommandQueue", 3),
        ("clCreateBuffer", 4),
        ("clCreateProgramWithSource", 4),
        ("clCreateProgramWithBinary", 6),
        ("clCreateKernel", 2),
        ("clEnqueueMapBuffer", 9),
    )
    _EVENT_POSITIONS = (
        ("clEnqueueNDRangeKernel", 8),
        ("clEnqueueReadBuffer", 8),
        ("clEnqueueWriteBuffer", 8),
        ("clEnqueueCopyBuffer", 8),
        ("clEnqueueMarkerWithWaitList", 3),
    )

    def pass_on(self, name, function, arguments):
        result = function(*arguments)
        if match := re.fullmatch("cl(Create|Retain|Release)(.*?)(With.*)?", name):
            self.live[match[2].replace("Buffer", "MemObject")] += -1 if match[1] == "Release" else 1
        elif (position := dict(self._EVENT_POSITIONS).get(name)) and arguments[position]:
            self.live["Event"] += 1
        return result

    def refuse(self, name, arguments, code):
        position = dict(self._CODE_POSITIONS).get(name)
        if position is None:
            return code
        ctypes.c_int32.from_address(arguments[position]).value = code
        return 0


SPIES = {"vulkan": VulkanSpy, "opencl": OpenClSpy}
