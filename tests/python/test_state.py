"""What `save` takes, and what `load` gives back."""

import collections
import dataclasses
import pathlib
import random

import numpy as np
import perdure
import pytest
from states import assert_same, noise

GRID = noise(60).reshape(3, 4, 5)

STATES = {
    "nothing": None,
    "one array": GRID,
    "empty": {"dict": {}, "list": [], "tuple": (), "text": "", "bytes": b""},
    "numbers": [True, 0, -(2**63), 2**200, -(10**5000), -0.0, float("nan"), 1e-320, 1 - 2j],
    "named numbers": {"loss": 0.1, "zero": -0.0, "nan": float("nan"), "step": 7},
    "text": ["é\0\n", "\ud83d\ude00", "😀", "\udcff", b"\0\xff", bytearray(b"ab")],
    "keys": {0: GRID, "0": GRID + 1, None: 1, (1, "a"): 2, 1.5: 3, b"k": 4, np.int32(9): 5},
    "names": {
        name: noise(2, 1) for name in ("", "a/b", "perdure.state", "\0", "\udcff", "x" * 5000)
    }
    | {"a": {"b": noise(2)}},
    "collections": [
        collections.OrderedDict(b=1, a=2),
        collections.Counter({30: 1}),
        collections.defaultdict(list, a=[1]),
        {1, "a"},
        frozenset([(1, 2)]),
        range(1, 9, 2),
        pathlib.Path("a/b"),
    ],
    "types": [np.arange(6).astype(code) for code in "?bhilBHILefdFD"],
    "other types": [
        np.array(["a", "bcd"]),
        np.array([b"ab"]),
        np.array(["2030-01-31"], "datetime64[D]"),
        np.array([(1, (2.5, 3))], [("a", "i2"), ("b", ">f4", (2,))]),
        np.arange(4, dtype=">f8"),
    ],
    "numpy scalars": [
        np.float32(1.5),
        np.float64(2),
        np.bool_(True),
        np.str_("a"),
        np.uint64(2**63),
    ],
    "shapes": [np.array(3.0), np.zeros((0, 3)), np.zeros((0, 3)), np.zeros((2, 0), "i1")],
    "strides": [GRID.T, GRID[::2, 1:, ::-1], GRID[1, 2, 3:4], np.broadcast_to(GRID[0, 0], (2, 5))],
    "generators": [
        random.Random(1).getstate(),
        np.random.RandomState(1).get_state(),
        np.random.default_rng(1).bit_generator.state,
    ],
}


@pytest.fixture(name="run")
def run_fixture(place):
    with perdure.open(place.store) as run:
        yield run


@pytest.mark.parametrize("kind", STATES)
def test_state_comes_back_as_it_went_in(place, kind):
    with perdure.open(place.store) as run:
        run.save("train", 1, STATES[kind])
    with perdure.open(place.store) as run:
        assert_same(run.load("train"), STATES[kind])


def test_fortran_order_and_bfloat16_are_kept(run):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    state = [
        np.asfortranarray(GRID),
        GRID.astype(ml_dtypes.bfloat16),
        GRID.astype(ml_dtypes.float8_e5m2),
    ]
    run.save("train", 1, state)
    loaded = run.load("train")
    assert_same(loaded, state)
    assert loaded[0].flags.f_contiguous
    assert all(array.flags.writeable for array in loaded)


def test_any_dlpack_array_comes_back_as_numpys(run):
    class Foreign:
        def __init__(self, array):
            self.array = array

        def __dlpack__(self, **options):
            return self.array.__dlpack__(**options)

        def __dlpack_device__(self):
            return (1, 0)

    run.save("train", 1, [Foreign(GRID), Foreign(GRID[:, 1::2])])
    assert_same(run.load("train"), [GRID, GRID[:, 1::2]])


def test_an_array_that_is_spread_over_devices_is_refused_by_its_key(run):
    class Spread:
        def __dlpack_device__(self):
            raise BufferError

    with pytest.raises(perdure.WrongType, match=r"state\['w'\].*one device"):
        run.save("train", 1, {"w": Spread()})


def test_an_array_with_fields_out_of_order_is_refused_by_its_key(run):
    with pytest.raises(perdure.WrongType, match=r"state\['w'\].*out of order"):
        run.save("train", 1, {"w": np.zeros(2, [("a", "i4"), ("b", "f8")])[["b", "a"]]})


def test_the_values_are_those_at_the_call(run):
    state = {"grid": noise(1 << 20), "history": [1]}
    run.save("train", 1, state)
    state["grid"][:] = 0
    state["history"].append(2)
    assert_same(run.load("train"), {"grid": noise(1 << 20), "history": [1]})


def test_tied_arrays_are_stored_once_and_a_slice_stores_only_itself(run):
    large, other = noise(1 << 17), noise(1 << 20, 1)
    run.save(
        "train", 1, {"in": large, "out": large[:], "slice": other[5:9], "copy": large[:4].copy()}
    )
    assert run.versions()[0].bytes < large.nbytes + 2000
    loaded = run.load("train")
    assert loaded["in"] is loaded["out"]
    assert not np.shares_memory(loaded["in"], loaded["copy"])


@dataclasses.dataclass
class Settings:
    rate: float


def contains_itself():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    "value", [Settings(1), np.array([None]), np.ma.zeros(2), {Settings: 1}, len, contains_itself()]
)
def test_an_unsupported_object_names_its_key_and_stores_nothing(run, value):
    with pytest.raises(perdure.WrongType, match=r"state\['optimizer'\]\[1\]") as raised:
        run.save("train", 1, {"grid": GRID, "optimizer": [0, value]})
    assert isinstance(raised.value, TypeError)
    assert (run.wait(), run.latest("train")) == ("none", None)


def test_pickling_takes_consent_both_ways(run):
    run.save("train", 1, {"grid": GRID})
    run.save("train", 2, {"grid": GRID, "settings": Settings(0.1)}, allow_pickle=True)
    with pytest.raises(perdure.WrongType, match=r"state\['settings'\] was pickled"):
        run.load("train")
    assert_same(run.load("train", keys=["grid"]), {"grid": GRID})
    assert run.load("train", allow_pickle=True)["settings"] == Settings(0.1)


def test_into_fills_arrays_and_replaces_other_values(run):
    run.save("train", 1, {"a": GRID, "b": (GRID, 5), "c": GRID + 1, "step": 7, "rest": [GRID]})
    strided = np.zeros((3, 4, 10))[:, :, ::2]
    into = {
        "a": np.zeros_like(GRID),
        "b": (strided, 0),
        "c": np.zeros_like(GRID),
        "step": 0,
        "rest": None,
    }
    first, last = into["a"], into["c"]
    assert run.load("train", into=into) is into
    assert (into["a"] is first, into["b"][0] is strided, into["c"] is last) == (True,) * 3
    assert_same(into, run.load("train"))


def read_only():
    array = np.zeros(3)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"b": np.zeros(4)}, r"state\['b'\] is float64\[4\] in `into`, but float64\[3\] was saved"),
        ({"b": np.zeros((3, 1))}, r"state\['b'\] is float64\[3, 1\]"),
        ({"b": np.zeros(3, "i8")}, r"state\['b'\] is int64"),
        ({"b": 0}, r"state\['b'\] is of type int"),
        ({"b": read_only()}, "can't be written"),
        ({"c": 1}, "the store lacks 'c'"),
        ({"list": []}, "has 0 items"),
        ({"list": [{}]}, "`into` lacks 'step'"),
    ],
)
def test_into_is_strict_and_left_alone_when_it_doesnt_fit(run, change, message):
    run.save("train", 1, {"a": noise(3), "b": noise(3, 1), "list": [{"step": 1}]})
    into = {"a": np.zeros(3), "b": np.zeros(3), "list": [{"step": 0}]} | change
    with pytest.raises(perdure.Error, match=message):
        run.load("train", into=into)
    assert not into["a"].any()


def test_arrays_that_are_tied_in_into_must_be_equal_in_the_store(run):
    tied = np.zeros(3)
    run.save("train", 1, [noise(3), noise(3, 1)])
    with pytest.raises(perdure.Mismatch, match="are one array"):
        run.load("train", into=[tied, tied])
    assert not tied.any()
    run.save("train", 2, [noise(3), noise(3)])
    run.load("train", into=[tied, tied])
    assert_same(tied, noise(3))
