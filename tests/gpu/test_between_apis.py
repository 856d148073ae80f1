"""Copying, mapping and lending tensors across the host, Vulkan and OpenCL."""

import ctypes
import gc
import itertools
import os

import numpy as np
import pyopencl as cl
import pytest

import ferrule
from ferrule import opencl, vulkan
from tests.support import node, random
from tests.support.gpu import shared_device
from tests.support.sharing import BYTES, SHAPE, expected, on, open_session

KINDS = ["cpu", "vulkan", "opencl"]
DLPACK_TYPES = {"opencl": 4, "vulkan": 7}


@pytest.fixture(scope="module")
def devices():
    return {"cpu": ferrule.Device("cpu")} | {api: shared_device(api) for api in KINDS[1:]}


@pytest.fixture
def device(api):
    return shared_device(api)


def opencl_has(devices, extension):
    handle = opencl.handles(devices["opencl"]).device
    return extension in cl.Device.from_int_ptr(handle).extensions.split()


@pytest.fixture(scope="module")
def apis_share(devices):
    same_gpu = devices["vulkan"].description == devices["opencl"].description
    return same_gpu and opencl_has(devices, "cl_khr_external_memory_opaque_fd")


def traffic(*devices):
    return np.sum([device.traffic() for device in devices])


@pytest.mark.parametrize("size", [3, (17 << 20) + 5])
@pytest.mark.parametrize(("source", "target"), list(itertools.product(KINDS, KINDS)))
def test_one_call_copies_between_any_two_and_tells_how(devices, apis_share, source, target, size):
    x = np.random.default_rng(size).integers(0, 256, size, np.uint8)
    sender, receiver = on(devices[source], x), on(devices[target], x * 0)
    before = traffic(*devices.values())
    route = receiver.copy_from(sender)
    stays = apis_share and "cpu" not in {source, target}
    assert route == ("direct" if source == target else "shared" if stays else "staged")
    assert (traffic(*devices.values()) > before) == (route == "staged")
    assert np.array_equal(receiver.numpy(), x)


def test_a_shared_copy_goes_in_pieces_within_the_allocator(devices):
    handles = vulkan.handles(devices["vulkan"])
    twin = vulkan.adopt(handles, ["VK_KHR_external_memory_fd"])
    allocator = ferrule.Allocator(devices["vulkan"], "32MiB")
    x = np.arange((5 << 20) + 1, dtype=np.int32)
    sender, receiver = on(allocator, x), on(twin, x * 0)
    assert receiver.copy_from(sender) == "shared"
    assert np.array_equal(receiver.numpy(), x)
    assert 0 < allocator.stats().by_purpose["sharing"].peak < x.nbytes
    allocator.trim()
    assert allocator.stats().cached == 0
    assert on(vulkan.adopt(handles), x * 0).copy_from(sender) == "staged"


@pytest.mark.parametrize("second", ["opencl", "twin"])
def test_a_device_map_takes_the_same_route(devices, apis_share, second):
    first = devices["vulkan"]
    twin = vulkan.adopt(vulkan.handles(first), ["VK_KHR_external_memory_fd"])
    other = devices.get(second, twin)
    nodes = [node("Abs", "x", "a"), node("Neg", "a", "y")]
    run = open_session(first, nodes, device_map={"op:Neg": other}, optimize=False).create_run()
    x = random(*SHAPE)
    run.bind_input("x", on(first, x))
    run.set_output_device(other)
    before = traffic(first, other)
    y = run.execute()["y"]
    assert traffic(first, other) - before == (0 if apis_share or other == twin else 2 * BYTES)
    np.testing.assert_array_equal(y.numpy(), -abs(x))


def test_a_mapping_reads_and_writes_and_copies_only_where_it_must(device):
    x = random(*SHAPE)
    tensor = on(device, x)
    before = traffic(device)
    with tensor.map() as view:
        assert view.readonly
        np.testing.assert_array_equal(view, x)
    with tensor.map(writable=True) as view:
        np.asarray(view)[1] = 7
    x[1] = 7
    assert traffic(device) - before in ({0} if device.software else {0, 3 * BYTES})
    np.testing.assert_array_equal(open_session(device).run({"x": tensor})["y"], expected(x))


def test_a_tensor_that_is_still_mapped_is_refused(devices):
    tensor = on(devices["opencl"], random(*SHAPE))
    with tensor.map():
        with pytest.raises(ferrule.InputError, match="unmap it first"):
            open_session(devices["opencl"]).run({"x": tensor})
        with pytest.raises(ferrule.ArgumentError, match="unmap it first"):
            tensor.numpy()


def test_exported_memory_is_counted_and_outlives_its_tensor(devices):
    allocator = ferrule.Allocator(devices["vulkan"])
    x = random(*SHAPE)
    exported = ferrule.Tensor.exportable(allocator, SHAPE)
    assert not exported.numpy().any()
    assert allocator.stats().by_purpose["sharing"].in_use == BYTES
    exported.copy_from(x)
    descriptor, size = exported.export_fd()
    del exported
    ferrule.Tensor.exportable(allocator, SHAPE)
    imported = ferrule.Tensor.from_fd(allocator, descriptor, SHAPE, size=size)
    os.close(descriptor)
    np.testing.assert_array_equal(imported.numpy(), x)


def test_what_cannot_be_shared_by_descriptor_is_refused(devices):
    with pytest.raises(ferrule.ArgumentError, match="CPU's"):
        ferrule.Tensor.exportable("cpu", SHAPE)
    with pytest.raises(ferrule.UnsupportedError, match="cannot export"):
        ferrule.Tensor.exportable(devices["opencl"], SHAPE)
    with pytest.raises(ferrule.ArgumentError, match="not created as exportable"):
        on(devices["vulkan"], random(2)).export_fd()
    with pytest.raises(ferrule.ArgumentError, match="descriptor -1"):
        ferrule.Tensor.from_fd(devices["vulkan"], -1, SHAPE, size=BYTES)
    with pytest.raises(ferrule.ArgumentError, match="does not lie within"):
        ferrule.Tensor.from_fd(devices["vulkan"], -1, SHAPE, size=BYTES, offset=256)
    bare = vulkan.adopt(vulkan.handles(devices["vulkan"]))
    with pytest.raises(ferrule.UnsupportedError, match="VK_KHR_external_memory_fd"):
        ferrule.Tensor.exportable(bare, SHAPE)
    with pytest.raises(ferrule.UnsupportedError, match="VK_ANDROID_external_memory"):
        vulkan.import_hardware_buffer(bare, 1, SHAPE)


def test_opencl_names_the_extension_that_it_lacks(devices):
    if opencl_has(devices, "cl_khr_external_memory_opaque_fd"):
        pytest.skip("this driver has it")
    with pytest.raises(ferrule.UnsupportedError, match="cl_khr_external_memory_opaque_fd"):
        ferrule.Tensor.from_fd(devices["opencl"], -1, SHAPE, size=BYTES)
    with pytest.raises(ferrule.UnsupportedError, match="cl_khr_external_semaphore_opaque_fd"):
        opencl.Semaphore(devices["opencl"], -1)


@pytest.mark.parametrize("by_semaphores", [False, True])
def test_vulkan_and_opencl_take_turns_on_one_memory(devices, apis_share, by_semaphores):
    if not apis_share:
        pytest.skip("the two drivers share no memory")
    exported = ferrule.Tensor.exportable(devices["vulkan"], SHAPE)
    descriptor, size = exported.export_fd()
    imported = ferrule.Tensor.from_fd(devices["opencl"], descriptor, SHAPE, size=size)
    os.close(descriptor)
    first, second = (open_session(devices[kind]).create_run() for kind in KINDS[1:])
    first.bind_output("y", exported)
    second.bind_input("x", imported)
    if by_semaphores:
        written = vulkan.Semaphore(devices["vulkan"])
        descriptor = written.export_fd()
        awaited = opencl.Semaphore(devices["opencl"], descriptor)
        os.close(descriptor)
    for x in random(3, *SHAPE):
        first.bind_input("x", x)
        if by_semaphores:
            vulkan.enqueue(first, signal=[written])
            awaited.enqueue_wait()
        else:
            first.execute()
        np.testing.assert_array_equal(second.execute()["y"], expected(expected(x)))


class Capsule(ctypes.Structure):
    """DLManagedTensor, as dlpack.h has it."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("dtype", ctypes.c_uint32),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),
    )

    @classmethod
    def inside(cls, capsule):
        get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        return cls.from_address(
            get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        )


class Stranger:
    """Another library's producer, which lends a tensor's buffer under a deleter of its own."""

    def __init__(self, tensor):
        self.deletions = 0
        self.capsule = tensor.__dlpack__()
        managed = Capsule.inside(self.capsule)
        address = ctypes.cast(managed.deleter, ctypes.c_void_p).value
        self.original = type(managed.deleter)(address)
        self.deleter = managed.deleter = type(managed.deleter)(self.delete)

    def delete(self, managed):
        self.deletions += 1
        self.original(managed)

    def __dlpack__(self):
        return self.capsule


def test_dlpack_describes_a_device_tensor_by_its_buffer(device, api):
    tensor = on(device, random(*SHAPE))
    capsule = tensor.__dlpack__()
    managed, place = Capsule.inside(capsule), getattr(ferrule, api).range_of(tensor)
    assert tuple(managed.device) == tensor.__dlpack_device__() == (DLPACK_TYPES[api], 0)
    assert (managed.data, managed.byte_offset) == (place.buffer, place.offset)


def test_dlpack_shares_a_device_tensor_unless_asked_for_a_copy(device):
    class Copier:
        def __dlpack__(self, **options):
            return tensor.__dlpack__(copy=True, **options)

    x = random(*SHAPE)
    tensor = on(device, x)
    shared, copied = ferrule.Tensor.from_dlpack(tensor), ferrule.Tensor(Copier())
    assert shared.device == copied.device == device.name
    tensor.copy_from(-x)
    np.testing.assert_array_equal(shared.numpy(), -x)
    np.testing.assert_array_equal(copied.numpy(), x)
    np.testing.assert_array_equal(np.from_dlpack(tensor, device="cpu"), -x)
    with pytest.raises(BufferError):
        np.from_dlpack(tensor, device="cpu", copy=False)


def test_dlpack_takes_another_librarys_buffer_and_gives_it_back(device):
    x = random(*SHAPE)
    stranger = Stranger(on(device, x))
    with pytest.raises(BufferError, match="from_dlpack"):
        ferrule.Tensor(stranger)
    tensor = ferrule.Tensor.from_dlpack(stranger, device)
    np.testing.assert_array_equal(open_session(device).run({"x": tensor})["y"], expected(x))
    assert stranger.deletions == 0
    del tensor
    gc.collect()
    assert stranger.deletions == 1
