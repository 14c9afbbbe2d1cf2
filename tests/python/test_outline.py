"""Outlines that pass their hash, but that no release has written."""

import collections
import contextlib
import copy
import json
import random
from pathlib import Path

import numpy as np
import perdure
import pytest
from perdure._outline import Outline

ODD = [None, True, -1, 0, 3, 2**70, 0.5, "", "a", "\ud800", "'|O'", "opaque", "float64", [], {}]
ODD += ["dict", "list", "set", "numpy", "pickle", "numpy.key", [1], ["list", []], ["numpy", "a"]]


def sample():
    ordered = collections.OrderedDict(x=np.float32(1), y=b"text")
    ordered.notes = {"version": 1}
    return {
        "a": np.arange(6.0).reshape(2, 3).T,
        "b": (np.arange(2, dtype=">i2"), np.array(["ab"]), 2**70, 1j, range(3), Path("p")),
        "c": [ordered, collections.defaultdict(list, z=0.5), {1, (2, b"3")}, {np.int8(1): None}],
    }


def places_in(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])


def mutate(fields, dice):
    places = list(places_in(fields))
    (parent, key), (other, other_key) = dice.choices(places, k=2)
    way = dice.randrange(4)
    if way == 0:
        del parent[key]
    else:
        parent[key] = copy.deepcopy(other[other_key] if way == 1 else dice.choice(ODD))


@contextlib.contextmanager
def outlines_changed_by(change, *arguments):
    encode = Outline.encode

    def encode_changed(outline):
        fields = json.loads(encode(outline))
        change(fields, *arguments)
        return json.dumps(fields).encode()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Outline, "encode", encode_changed)
        yield


def outcome_of(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except perdure.Error as error:
        return type(error)
    return None


@pytest.fixture(name="run")
def run_fixture(place):
    with perdure.open(place.memory / "store", mode="sync") as run:
        yield run


def test_a_mutated_state_loads_or_raises_an_error_of_ours(run):
    dice, outcomes = random.Random(1), set()
    for number in range(300):
        with outlines_changed_by(mutate, dice):
            run.save(f"s{number}", 1, sample())
        for options in ({}, {"into": sample()}, {"keys": ["c"]}):
            outcomes.add(outcome_of(run.load, f"s{number}", **options))
    assert outcomes >= {None, perdure.Damaged, perdure.Mismatch, perdure.Unsupported}


def test_so_do_mutated_dense_weights():
    dice, outcomes = random.Random(2), set()
    for _ in range(1000):
        with perdure.TableGroup.open("memory:", {"t": (1, 1)}) as group:
            group.protect("state", sample())
            with outlines_changed_by(mutate, dice):
                group.commit()
            outcomes |= {outcome_of(group.dense), outcome_of(group.abort)}
    assert outcomes >= {None, perdure.Damaged, perdure.Mismatch, perdure.Unsupported}


def test_so_does_a_mutated_version_of_dcp(run):
    torch = pytest.importorskip("torch")
    dcp = pytest.importorskip("torch.distributed.checkpoint")
    ours = pytest.importorskip("perdure.dcp")
    state = {"w": torch.ones(2, 3), "more": {"step": torch.tensor(1), "facts": (torch.int8, 0.5)}}
    dice, outcomes = random.Random(3), set()
    for number in range(150):
        with outlines_changed_by(mutate, dice), pytest.warns(UserWarning, match="distributed"):
            dcp.save(state, storage_writer=ours.StorageWriter(run, f"s{number}", 1))
        outcomes.add(outcome_of(lambda n: ours.StorageReader(run, f"s{n}").read_metadata(), number))
    assert outcomes >= {None, perdure.Damaged}


class Marking:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize(
    "tree",
    [
        ["dict", [["a", ["pickle", "value"]], ["a", None]]],
        ["OrderedDict", [["a", ["bytearray", "value"]]], ["dict", [["b", ["pickle", "value"]]]]],
    ],
)
def test_no_pickle_is_loaded_without_consent_wherever_it_stands(run, tree):
    with outlines_changed_by(lambda fields: fields.update(tree=tree)):
        run.save("train", 1, Marking(), allow_pickle=True)
    outcome = outcome_of(run.load, "train")
    assert (outcome, Path("unpickled").exists()) == (perdure.Damaged, False)
