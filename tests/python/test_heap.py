"""Arrays in a class of memory."""

import gc

import numpy as np
import perdure
import pytest


@pytest.fixture(name="heap")
def heap_fixture():
    try:
        return perdure.Heap("local")
    except perdure.Error as error:
        if "no hwloc plug-in" not in str(error):
            raise
        pytest.skip("built without hwloc")


def test_arrays_keep_their_address_and_values_through_a_migration(heap):
    large = heap.array(np.arange(1 << 20).reshape(1024, 1024))
    address = large.ctypes.data
    farthest = perdure.memory_classes()[-1].name
    heap.migrate(farthest)
    assert (heap.memory_class, large.ctypes.data) == (farthest, address)
    assert np.array_equal(large.ravel(), np.arange(1 << 20))
    assert heap.residence().placed_bytes >= large.nbytes


def test_zeros_are_zeros_in_a_block_that_was_used_before(heap):
    used = heap.array([7] * 100, np.int32)
    address = used.ctypes.data
    del used
    again = heap.zeros((10, 10), np.int32)
    assert again.ctypes.data == address
    assert not again.any()
    assert [heap.zeros(shape).shape for shape in (0, (), (2, 0))] == [(0,), (), (2, 0)]


@pytest.mark.usefixtures("heap")
def test_a_view_keeps_its_heap_alive():
    view = perdure.Heap("local").array(range(1 << 20))[5:]
    gc.collect()
    view += 1
    assert view[-1] == 1 << 20


def test_bad_arguments_are_refused(heap):
    for call in (
        lambda: heap.migrate("fast"),
        lambda: heap.zeros(3, object),
        lambda: heap.zeros((-1, -1)),
    ):
        with pytest.raises(perdure.InvalidArgument):
            call()
    with pytest.raises(perdure.NotFound, match="only local"):
        perdure.Heap("cxl99")
    with pytest.raises(perdure.NoSpace):
        heap.empty(1 << 58)
