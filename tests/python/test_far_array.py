"""Far arrays on a real pool."""

import numpy as np
import perdure
import pytest
from pools import Pools, url_of


@pytest.fixture(name="pool")
def pool_fixture(place, monkeypatch):
    with Pools() as pools:
        pool = pools.start()
        for name, value in (
            pools.environment | {"PERDURE_POOL": url_of(pool, direct="false")}
        ).items():
            monkeypatch.setenv(name, value)
        try:
            perdure.FarArray("probe", 1 << 20, np.uint8)
        except perdure.Error as error:
            if "cannot open a userfaultfd" not in str(error):
                raise
            pytest.skip(str(error))
        yield pool


def test_it_computes_like_any_array_and_outlives_its_owner(pool):
    far = perdure.FarArray("grid", (512, 1024), np.float64)
    expected = np.random.default_rng(0).random((512, 1024))
    far.array += expected
    assert np.array_equal(far.array, expected)
    counts = far.statistics()
    assert counts["resident_bytes"] <= counts["local_bytes"] == expected.nbytes // 4
    assert counts["bytes_read"] >= expected.nbytes // 2
    row = far.array[3]
    del far
    assert np.array_equal(row, expected[3])


def test_it_is_saved_and_loaded_in_place(pool, place):
    far = perdure.FarArray("grid", 1 << 19, np.int64)
    far.array[:] = np.arange(1 << 19)
    with perdure.open(place.store, mode="thread") as run:
        run.save("state", 1, {"grid": far.array})
        far.advise("discard")
        assert not far.array.any()
        run.load("state", into={"grid": far.array})
    assert np.array_equal(far.array, np.arange(1 << 19))


def test_a_pinned_part_stays_and_a_lost_pool_raises(pool, place):
    far = perdure.FarArray("grid", (64, 1 << 16), np.uint8, local_share=0.5)
    far.array[:] = np.arange(64)[:, None]
    with far.pinned(far.array[5:7]) as part:
        far.advise("page_out")
        assert far.statistics()["resident_bytes"] == part.nbytes
        pool.kill()
        (place.disk / "part").write_bytes(part)
    assert (place.disk / "part").read_bytes() == bytes([5] * (1 << 16) + [6] * (1 << 16))
    with pytest.raises(perdure.Error, match=pool.address):
        far.pin(far.array[9])
    with pytest.raises(perdure.Error, match="has lost"):
        far.check()


def test_mistakes_are_refused(place):
    far = perdure.FarArray("plain", (4, 4), local_share=1)
    for mistake in (
        lambda: far.pin(far.array[:, 0]),
        lambda: far.pin(far.array.copy()),
        lambda: far.advise("soon"),
        lambda: perdure.FarArray("a b", 1),
        lambda: perdure.FarArray("a", (-1, -1)),
        lambda: perdure.FarArray("a", 1, page_size=5000),
    ):
        with pytest.raises(perdure.InvalidArgument):
            mistake()
    with pytest.raises(AttributeError):
        far.array = far.array + 1
    with pytest.raises(perdure.WrongType):
        perdure.FarArray("a", 1, object)
    assert perdure.FarArray("empty", (0, 3)).array.shape == (0, 3)
    assert perdure.FarArray("counted", np.int64(3)).array.tolist() == [0, 0, 0]
