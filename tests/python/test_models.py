"""The model cache, from Python and the command line, with real servers."""

import json
import math
import shutil

import numpy as np
import perdure
import processes
import pytest
from states import assert_same, noise

BODY = noise(200_000)


def variant(seed):
    return {"body": BODY, "head": noise(10_000, 1 + seed), "seed": seed}


def names(models):
    return [model.name for model in models]


def test_a_search_flushes_its_best_and_nothing_else(place, capfd):
    with perdure.ModelCache.open(place.store, lowest="loss", keep_best=2) as cache:
        cache.put("base", {"body": BODY})
        for seed, loss in enumerate([0.1, 0.2, math.nan, np.float32(0.5), 0.4]):
            cache.put(f"lr=1e-{seed}/é", variant(seed), {"loss": loss}, parent="base")
        cache.discard("lr=1e-4/é")
        cache.wait()
        listed = cache.list(parent="base")
        assert [(model.version, model.state, model.best) for model in listed] == [
            (2, "durable", True),
            (3, "durable", True),
            (5, "cached", False),
            (4, "cached", False),
        ]
        assert [model.version for model in cache.list(highest="loss", all=True)] == [
            5,
            6,
            3,
            2,
            4,
            1,
        ]
        assert ("base" in cache, "lr=1e-4/é" in cache) == (True, False)
        into = {"body": np.zeros_like(BODY), "head": None, "seed": 0}
        assert_same(cache.get("lr=1e-3/é", into=into), variant(3))
        with pytest.raises(perdure.Exists):
            cache.put("base", {})
        with pytest.raises(perdure.WrongType, match=r"state\['odd'\]"):
            cache.put("odd", {"odd": object()})
        cache.stop()
    assert place.stored_bytes() < 1.2 * BODY.nbytes
    assert list(place.memory.iterdir()) == []
    assert capfd.readouterr() == ("", "")

    place.perdure("verify", place.store)
    with perdure.open(place.store) as run:
        assert_same(run.load("models", 3), variant(1))
    place.perdure("copy", place.store, "copy")
    with perdure.ModelCache.open("copy") as cache:
        assert names(cache.list(lowest="loss")) == ["lr=1e-0/é", "lr=1e-1/é"]
        assert_same(cache.get("lr=1e-1/é"), variant(1))


def test_keeping_an_evicted_model_is_an_error(place):
    with perdure.ModelCache.open(place.store, capacity=BODY.nbytes + 200_000) as cache:
        for seed in range(3):
            cache.put(str(seed), variant(seed))
        with pytest.raises(perdure.NotFound, match='model "0" has been evicted'):
            cache.keep("0")
        cache.keep("1")
    assert [(one.version, one.pinned) for one in perdure.ls(place.store)] == [(2, True)]


def test_trials_on_three_nodes_find_each_other_and_survive_the_loss_of_one(place):
    started = [
        place.start(
            *place.program("trial.py", place.store, trial),
            PERDURE_FAILURE_DOMAIN=f"node{trial % 3}",
        )
        for trial in range(6)
    ]
    for process in started:
        assert place.finish(process).stderr == ""
    place.perdure("models", "wait", place.store)
    addresses = list(place.store.rglob("*.address"))
    assert [
        (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) for path in addresses
    ] == [(0o600, 0o700)] * 3

    before = set(place.processes())
    (victim,) = set(processes.with_variable("PERDURE_FAILURE_DOMAIN", "node0")) & before
    processes.kill(victim)
    with perdure.ModelCache.open(place.store, failure_domain="node1") as cache:
        assert names(cache.list())[:3] == ["0", "1", "2"]
        for seed in range(30):
            assert_same(cache.get(str(seed)), variant(seed))
    assert len(perdure.ls(place.store)) == 3


def test_a_server_that_was_killed_is_started_again_and_one_whose_store_goes_ends(place):
    with perdure.ModelCache.open(place.store) as cache:
        cache.put("0", variant(0))
        processes.kill(*place.processes())
        cache.put("1", variant(1))
        assert_same(cache.get("0"), variant(0))
    shutil.rmtree(place.store)
    processes.wait_for_exit(*place.processes())
    assert list(place.memory.iterdir()) == []


def test_the_command_puts_lists_keeps_gets_and_discards(place):
    def models(action, *words, **options):
        return place.perdure("models", action, place.store, *words, **options)

    np.savez("in.npz", body=BODY, head=noise(3))
    models("put", "first", "in.npz", "--metric", "loss=nan")
    models("put", "second", "in.npz", "--metric", "loss=0.25", "--parent", "first")
    assert models("keep", "second").stdout == "kept second as models@2\n"
    assert models("ls", "--lowest", "loss").stdout.splitlines() == [
        "MODEL   loss  PARENT     SIZE  STATE          COPIES  VERSION",
        "second  0.25  first   1.5 MiB  durable, kept       1        2",
        "first    nan  -       1.5 MiB  cached              1        1",
    ]
    (child,) = json.loads(models("ls", "--parent", "first", "--json").stdout)["models"]
    assert (child["name"], child["metrics"]) == ("second", {"loss": 0.25})
    assert json.loads(models("nodes", "--json").stdout)["nodes"][0]["bytes"] < 1.1 * BODY.nbytes

    with perdure.ModelCache.open(place.store) as cache:
        assert_same(cache.get("first"), {"body": BODY, "head": noise(3)})
        cache.put("third", {"layer": {"w": BODY.reshape(400, 500)}, "epoch": 3})
    models("get", "third", "out.npz")
    with np.load("out.npz") as archive:
        assert_same(dict(archive), {"layer/w": BODY.reshape(400, 500)})

    assert models("discard", "second", "--dry-run").stdout == "would discard second\n"
    assert place.packs()
    models("discard", "second")
    assert not place.packs()
    assert models("stop").stdout == "stopped 1 node, without flushing 2 models\n"
    assert "has been evicted" in models("keep", "first", expect=2).stderr
    assert "NAME=NUMBER" in models("put", "x", "in.npz", "--metric", "loss=low", expect=2).stderr
    assert "nearest is ls" in models("lst", expect=2).stderr
