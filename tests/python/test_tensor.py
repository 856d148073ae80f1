import pickle
import weakref

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ferrule

VIEWS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.T,
    "reversed": lambda x: x[::-1, ::-2],
    "scalar": lambda x: x[1, 1, ...],
}


class Producer:
    """Shows an array through DLPack alone."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **arguments):
        return self.array.__dlpack__(**arguments)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class LegacyProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def block():
    return np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("way_in", [np.asarray, memoryview, Producer, LegacyProducer])
def test_memory_is_shared_on_every_way_in_and_out(view, way_in):
    array = view(block())
    tensor = ferrule.Tensor(way_in(array))
    assert (tensor.shape, tensor.dtype, tensor.device) == (array.shape, np.float32, "cpu")
    ways_out = [np.asarray, np.from_dlpack, ferrule.Tensor.numpy]
    ways_out += [lambda t: np.asarray(memoryview(t)), lambda t: np.from_dlpack(LegacyProducer(t))]
    for way_out in ways_out:
        assert_array_equal(way_out(tensor), array, strict=True)
        assert np.shares_memory(way_out(tensor), array)


@pytest.mark.parametrize("way_in", [np.asarray, Producer, LegacyProducer])
def test_the_source_lives_exactly_as_long_as_what_shows_it(way_in):
    array = block()
    alive = weakref.ref(array)
    tensor = ferrule.Tensor(way_in(array))
    unused_capsule = tensor.__dlpack__(max_version=(1, 0))
    view = np.from_dlpack(tensor)
    del array, tensor, unused_capsule
    assert alive() is not None
    del view
    assert alive() is None


def test_an_empty_dlpack_tensor_is_ordinary():
    tensor = ferrule.Tensor(Producer(np.zeros((2, 0, 3), np.int64)))
    assert np.from_dlpack(tensor).shape == (2, 0, 3)


def test_read_only_memory_stays_read_only():
    tensor = ferrule.Tensor(np.broadcast_to(np.float32(1), (2, 2)))
    assert tensor.readonly
    assert not np.asarray(tensor).flags.writeable
    assert not np.from_dlpack(tensor).flags.writeable
    with pytest.raises(BufferError):
        tensor.__dlpack__()
    with pytest.raises(ferrule.Error, match="read-only"):
        tensor.copy_from(np.ones((2, 2), np.float32))


def test_a_consumer_that_needs_contiguous_memory_is_refused_a_view():
    with pytest.raises(BufferError, match="contiguous"):
        np.frombuffer(ferrule.Tensor(block()[::-1]))


def test_bfloat16_is_shared_although_no_buffer_format_has_it():
    array = block().astype(ml_dtypes.bfloat16).T
    tensor = ferrule.Tensor(Producer(ferrule.Tensor(array)))
    assert np.asarray(tensor).dtype == ml_dtypes.bfloat16
    assert np.shares_memory(np.asarray(tensor), array)
    with pytest.raises(BufferError):
        memoryview(tensor)


def test_to_copies_only_when_it_must():
    allocator = ferrule.Allocator()
    tensor = ferrule.Tensor(block().T)
    assert tensor.to("cpu") is tensor
    moved = tensor.to(allocator)
    assert_array_equal(moved.numpy(), block().T)
    assert allocator.stats().by_purpose["tensors"].in_use >= moved.nbytes == 48
    with pytest.raises(ferrule.DeviceError):
        tensor.to("tpu")


def test_copy_from_may_overlap_and_checks_the_shape():
    array = block()
    ferrule.Tensor(array).copy_from(array[::-1])
    assert_array_equal(array, block()[::-1])
    with pytest.raises(ferrule.Error, match=r"float32\[3,4\] into float32\[4,3\]"):
        ferrule.Tensor.zeros([4, 3]).copy_from(array)


def test_a_tensor_pickles_as_its_elements():
    assert_array_equal(pickle.loads(pickle.dumps(ferrule.Tensor(block().T))).numpy(), block().T)
