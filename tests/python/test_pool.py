"""Arrays in a pool, and arrays that are shared through one."""

import io
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import perdure
import pools
import pytest
from processes import DEADLINE_S

PADDED = np.dtype([("flag", "u1"), ("value", "<f8")], align=True)
ARRAYS = {
    "matrix": np.arange(12, dtype=np.float32).reshape(3, 4),
    "fortran": np.asfortranarray(np.arange(24).reshape(2, 3, 4)),
    "big-endian": np.arange(5, dtype=">u2"),
    "scalar": np.array(1 + 2j),
    "empty": np.zeros((0, 3), np.int8),
    "nan": np.array([0x7FF8_0000_0000_1234, 1 << 63], np.uint64).view(np.float64),
    "dates": np.array(["2001-02-03", "NaT"], "datetime64[s]"),
    "text": np.array(["a", "größe"]),
    "padded": np.arange(48, dtype=np.uint8).view(PADDED),
    "fields": np.ones(2, [("λ", "f4", (2,)), ("inner", [("n", "i2")])]),
    "large": np.arange(3 << 17),
}


@pytest.fixture(name="servers", scope="module")
def servers_fixture():
    with pytest.MonkeyPatch.context() as patch, pools.Pools() as servers:
        patch.setattr(pools, "PROGRAM", Path(sys.executable).with_name("perdure"))
        patch.setenv("PERDURE_POOL_TOKEN", pools.TOKEN)
        yield servers


@pytest.fixture(name="server", scope="module")
def server_fixture(servers):
    return servers.start()


@pytest.fixture(name="url")
def url_fixture(server, request):
    return pools.url_of(server, name=request.function.__name__, timeout=f"{DEADLINE_S}s")


@pytest.fixture(name="pool")
def pool_fixture(url):
    with perdure.Pool(url) as pool:
        yield pool


def bytes_of(array):
    return array.view((np.void, array.itemsize)).tobytes()


def npy_of(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, **options)
    return file.getvalue()


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_comes_back_as_it_was_and_is_a_npy_file(pool, name):
    array = ARRAYS[name]
    pool.put(name, array)
    got = pool.get(name)
    assert (got.dtype, got.shape, np.isfortran(got)) == (
        array.dtype,
        array.shape,
        np.isfortran(array),
    )
    assert bytes_of(got) == bytes_of(array)
    assert got.flags.writeable
    assert got.ctypes.data % 64 == 0 or got.size == 0
    loaded = np.load(io.BytesIO(pool.get(name, raw=np.uint8).tobytes()))
    np.testing.assert_array_equal(loaded, array, strict=True)


def test_views_and_what_is_like_an_array_are_stored_as_their_values(pool):
    view = np.arange(40).reshape(5, 8)[::-2, 1::3]
    for value, expected in [
        (view, view),
        ([[1.5], [2]], np.array([[1.5], [2]])),
        (b"a\0", np.array([97, 0], np.uint8)),
    ]:
        pool.put("value", value)
        np.testing.assert_array_equal(pool.get("value"), expected, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_a_npy_file_from_another_writer_is_read(pool, version):
    pool.put("file", npy_of(ARRAYS["fortran"], version=version), raw=True)
    np.testing.assert_array_equal(pool.get("file"), ARRAYS["fortran"], strict=True)


def test_a_raw_object_is_its_elements_in_c_order(pool):
    pool.put("raw", ARRAYS["fortran"], raw=True)
    assert pool.list() == {"raw": 24 * 8}
    assert pool.get("raw", raw=np.int64).tolist() == list(range(24))
    with pytest.raises(perdure.Mismatch, match=r"'raw' has no \.npy header.*raw="):
        pool.get("raw")
    with pytest.raises(perdure.Mismatch, match="192 bytes"):
        pool.get("raw", raw="S5")
    pool.put("raw", b"", raw=True)
    assert pool.get("raw", raw=np.float64).shape == (0,)


def test_what_a_header_cannot_describe_is_refused(pool):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    halves = np.array([1.5, -2], ml_dtypes.bfloat16)
    for value in (np.array([{}]), {"a": 1}, [[1], [2, 3]], np.ma.array([1], mask=[1]), halves):
        with pytest.raises(perdure.WrongType, match="'key'"):
            pool.put("key", value)
    assert pool.list() == {}
    pool.put("key", halves, raw=True)
    assert pool.get("key", raw=ml_dtypes.bfloat16).tolist() == [1.5, -2]


def test_a_header_that_is_wrong_or_holds_a_pickle_is_refused(pool):
    sound = npy_of(np.arange(4))
    for stored in (
        sound[:7],
        sound[:40],
        sound[:-1],
        sound + b"more",
        sound.replace(b"(4,), } ", b"(-4,), }"),
        sound.replace(b"descr", b"other"),
        sound.replace(b"{", b"["),
        npy_of(np.array([{}]), allow_pickle=True),
    ):
        pool.put("file", stored, raw=True)
        with pytest.raises(perdure.Mismatch, match="'file'"):
            pool.get("file")
    pool.put("file", sound[:6] + b"\x09" + sound[7:], raw=True)
    with pytest.raises(perdure.Unsupported):
        pool.get("file")


def test_objects_are_listed_by_folder_and_outlive_their_writer(pool, url, monkeypatch):
    for key in ("b", "a/one", "a/two"):
        pool.put(key, b"12345", raw=True)
    pool.remove("a/one")
    pool.remove("a/one")
    pool.close()
    monkeypatch.setenv("PERDURE_POOL", url)
    with perdure.Pool() as other:
        assert list(other.list()) == ["a/", "b"]
        assert other.list("a") == {"two": 5}
        with pytest.raises(perdure.NotFound, match="a/one"):
            other.get("a/one")
    with pytest.raises(perdure.WrongState, match="closed"):
        pool.get("b")


def test_bad_arguments_a_wrong_secret_and_a_full_pool_raise_their_own_errors(
    pool, url, servers, monkeypatch
):
    subscriber = perdure.Subscriber(pool, "key")
    for call in (
        lambda: perdure.Pool("http://nowhere"),
        lambda: pool.put("a\0b", [1]),
        lambda: pool.put("\ud800", [1]),
        lambda: pool.get(7),
        lambda: pool.get("key", raw=True),
        lambda: pool.get("key", raw=object),
        lambda: subscriber.read(versions=-1),
        lambda: subscriber.read(age=math.nan),
    ):
        with pytest.raises(perdure.InvalidArgument):
            call()
    with perdure.Pool(pools.url_of(servers.start("2MiB"))) as small, pytest.raises(perdure.NoSpace):
        small.put("large", ARRAYS["large"])
    monkeypatch.setenv("PERDURE_POOL_TOKEN", "not the secret for tests")
    with pytest.raises(perdure.Denied):
        perdure.Pool(url)


def test_threads_use_one_pool_at_once(pool):
    def put_and_get(number):
        pool.put(f"of/{number}", np.full(50_000, number))
        return set(pool.get(f"of/{number}").tolist())

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(put_and_get, range(12))) == [{number} for number in range(12)]


def test_a_reader_keeps_its_snapshot_within_either_bound(pool):
    with perdure.Publisher(pool, "key") as writer, perdure.Subscriber(pool, "key") as reader:
        with pytest.raises(perdure.NotFound):
            reader.read()
        assert writer.publish([1.0]) == 1
        first = reader.read()
        writer.publish([2, 2])
        writer.publish([3, 3, 3])
        assert reader.read(versions=2) is first
        assert reader.read(age=math.inf) is first
        assert reader.read(versions=1).version == 3
        writer.publish([4])
        assert reader.read(age=math.inf, at_least=4).array.tolist() == [4]
        with pytest.raises(perdure.Timeout):
            reader.read(at_least=5, wait=0)
    assert (first.version, first.array.tolist()) == (1, [1.0])
    assert not first.array.flags.writeable
    with pytest.raises(perdure.WrongState, match="closed"):
        reader.read()


def test_a_read_that_was_interrupted_leaves_no_old_snapshot_to_pass_for_the_latest(pool):
    with perdure.Publisher(pool, "key") as writer, perdure.Subscriber(pool, "key") as reader:
        writer.publish([1])
        reader.read()
        writer.publish([2])
        native = reader._open

        def interrupted(*arguments):
            """Python raises a signal's exception as soon as the native call has returned."""
            native.read(*arguments)
            raise KeyboardInterrupt

        reader._open = SimpleNamespace(read=interrupted)
        with pytest.raises(KeyboardInterrupt):
            reader.read()
        reader._open = native
        assert reader.read().array.tolist() == [2]


def test_there_is_one_writer_and_the_next_goes_on_from_it(pool):
    with perdure.Publisher(pool, "key", raw=True) as first:
        first.publish(np.int32([7]))
        with pytest.raises(perdure.Busy):
            perdure.Publisher(pool, "key")
    assert pool.get("key", raw=np.int32).tolist() == [7]
    with perdure.Publisher(pool, "key", raw=True) as second:
        assert second.publish(np.int32([8, 9])) == 2
    assert perdure.Subscriber(pool, "key", raw=np.int32).read().array.tolist() == [8, 9]


def test_a_snapshot_is_not_taken_for_other_data_of_the_same_version(pool):
    reader = perdure.Subscriber(pool, "key")
    for value in (1, 2):
        with perdure.Publisher(pool, "key") as writer:
            writer.publish([value])
        assert reader.read().array.tolist() == [value]
        pool.remove("key")


def test_threads_that_wait_for_each_other_hold_no_interpreter_lock(pool):
    def play(mine, theirs):
        with perdure.Publisher(pool, mine) as writer, perdure.Subscriber(pool, theirs) as reader:
            for turn in range(1, 6):
                writer.publish([turn])
                last = reader.read(at_least=turn)
            return last.array.tolist()

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(play, "ab", "ba")) == [[5], [5]]


def test_a_forked_child_is_refused_and_leaves_its_parents_lease_alone(url):
    program = Path(__file__).parent / "programs" / "forking_publisher.py"
    subprocess.run([sys.executable, program, url], check=True, timeout=DEADLINE_S)
