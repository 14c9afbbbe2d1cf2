"""Embedding tables, with numpy."""

import json
import random
import resource
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import perdure
import pools
import pytest
from programs import table_training


@pytest.fixture(name="location", params=["folder", "pmem", "pool"])
def location_fixture(request, place, monkeypatch):
    if request.param != "pool":
        yield place.disk / "emb" if request.param == "folder" else f"pmem:{place.memory}/emb"
        return
    monkeypatch.setattr(pools, "PROGRAM", Path(sys.executable).with_name("perdure"))
    monkeypatch.setenv("PERDURE_POOL_TOKEN", pools.TOKEN)
    with pools.Pools() as servers:
        yield pools.url_of(servers.start())


def contents(group):
    rows = {name: group[name].lookup(np.arange(group[name].rows)).tobytes() for name in group}
    return group.batch, group.cursor, rows, group.dense()["dense"]["bias"].tobytes()


def test_a_table_reopens_at_its_last_batch(location):
    with perdure.Table.open(location, rows=1000, dim=4) as table:
        assert (table.batch, table.cursor) == (0, None)
        table.prepare(table.batch + 1, [7, 3])
        with table.update(table.batch + 1, [7, 3], cursor=(2, {"file": np.int64(5)})) as rows:
            rows -= [[1], [2]]
            assert not table.lookup([7]).any()
        assert table.wait() == ("durable" if isinstance(location, Path) else "staged")
        with pytest.raises(perdure.Busy, match="another writer"):
            perdure.Table.open(location)
    with pytest.raises(perdure.WrongState, match="closed"):
        table.lookup([1])
    with pytest.raises(perdure.Mismatch, match="1000 x 4, and not table of 1000 x 5"):
        perdure.Table.open(location, rows=1000, dim=5)
    with perdure.Table.open(location) as table:
        assert (table.rows, table.dim, table.batch, table.cursor) == (1000, 4, 1, (2, {"file": 5}))
        assert table.lookup([[3, 7, 0]]).tolist() == [[[-2] * 4, [-1] * 4, [0] * 4]]


def test_killed_at_random_moments_it_goes_on_bit_for_bit(place, location):
    dice = random.Random(1)
    with perdure.TableGroup.open("memory:", table_training.TABLES) as undisturbed:
        batches = table_training.train(undisturbed)
        for _ in range(6):
            with place.start(*place.program("table_training.py", location)) as job:
                said = [job.stdout.readline() for _ in range(5)]
                time.sleep(dice.uniform(0, 0.05))
                job.kill()
                said += job.stdout.readlines()
                assert job.stderr.read() == ""
            committed = int([line for line in said if line.endswith("\n")][-1])
            with perdure.TableGroup.open(location) as group:
                lag = 3 if isinstance(location, Path) else 0
                assert committed - lag <= group.batch <= committed + 1
                while undisturbed.batch < group.batch:
                    next(batches)
                assert group.dense_batch == group.batch
                assert contents(group) == contents(undisturbed)


def change(table, ids, batch=2, cursor=None, then=lambda: None):
    with table.update(batch, ids, cursor=cursor) as rows:
        rows += 1
        then()


@pytest.mark.parametrize(
    ("mistake", "kind", "says"),
    [
        (lambda t: change(t, [1], then=lambda: 1 / 0), ZeroDivisionError, "zero"),
        (lambda t: change(t, [1, 10]), perdure.InvalidArgument, "id 10, at position 1, is out"),
        (lambda t: change(t, [-1]), perdure.InvalidArgument, "rows 0 to 9"),
        (lambda t: change(t, np.array([2**63], np.uint64)), perdure.InvalidArgument, "range"),
        (lambda t: change(t, [1.0]), perdure.InvalidArgument, "integers"),
        (lambda t: change(t, [1, 1]), perdure.InvalidArgument, "distinct"),
        (lambda t: change(t, [1], batch=3), perdure.InvalidArgument, "can't follow batch 1"),
        (lambda t: change(t, [1], cursor=object()), perdure.WrongType, "cursor"),
        (lambda t: change(t, [1], then=t.commit), perdure.WrongState, "by itself"),
        (lambda t: t.assign([1], np.ones((1, 3))), perdure.InvalidArgument, r"\(1, 2\), not"),
        (lambda t: t.descend(perdure.SGD(1), [1, 1], [[1]]), perdure.InvalidArgument, "shape"),
        (lambda t: t.descend(perdure.SGD(1), [[1, np.inf]], [[1]]), ValueError, "infinite"),
        (lambda t: t.descend("sgd", [[1, 1]], [[1]]), perdure.InvalidArgument, "perdure.SGD"),
        (lambda t: t.pool([[1]], [0]), perdure.InvalidArgument, "1-D offsets"),
        (lambda t: t.pool([1], [0], [1, 2]), perdure.InvalidArgument, "weights"),
        (lambda t: t.group["user"], perdure.NotFound, "only table"),
        (lambda t: t.group.protect("x", 5), perdure.InvalidArgument, "cannot protect x"),
    ],
)
def test_a_mistake_is_explained_and_leaves_the_last_batch(place, mistake, kind, says):
    with perdure.Table.open(place.memory / "emb", 10, 2) as table:
        change(table, [1], batch=1)
        with pytest.raises(kind, match=says):
            mistake(table)
        change(table, [2])
    with perdure.Table.open(place.memory / "emb") as table:
        assert table.lookup(range(10)).sum(1).tolist() == [0, 2, 2] + [0] * 7


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"rows": 5}, "both"),
        ({"rows": 0, "dim": 1}, "rows of table must be from 1"),
        ({"rows": 1e7, "dim": 1}, "whole number"),
        ({"rows": 5, "dim": 1, "cache_size": 1}, "nearest is cache_bytes"),
        ({"rows": 5, "dim": 1, "log_bytes": "lots"}, "log_bytes"),
        ({"rows": 5, "dim": 1, "timeout": 0}, "timeout"),
        ({"rows": 5, "dim": 1, "initial": np.ones((5, 2))}, "initial values"),
        ({"rows": 5, "dim": 1, "initial": lambda first, count: [1]}, "initial rows"),
    ],
)
def test_bad_arguments_make_no_table(place, arguments, says):
    with pytest.raises(perdure.InvalidArgument, match=says):
        perdure.Table.open("emb", **arguments)
    with pytest.raises(perdure.NotFound):
        perdure.Table.open("emb")


def test_a_file_that_cannot_grow_refuses_commits_until_it_can(place):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with perdure.Table.open("emb", 100_000, 8, max_lag=0) as table:
        change(table, [1], batch=1)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
        try:
            with pytest.raises(perdure.StorageError, match=r"cannot commit batch 2 .*too large"):
                change(table, np.arange(100_000))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        change(table, [2])
    with perdure.Table.open("emb") as table:
        assert (table.batch, table.lookup(range(4))[:, 0].tolist()) == (2, [0, 1, 1, 0])


def test_dense_weights_may_lag_and_are_never_dropped(location):
    weights = np.zeros(3)
    with perdure.TableGroup.open(location, {"a": (4, 1)}, dense_lag=2) as group:
        assert not group.protect("weights", weights)
        for batch in range(1, 7):
            weights[:] = batch
            group.commit()
    with perdure.TableGroup.open(location) as group:
        assert (group.batch, group.dense_batch) == (6, 4)
        with pytest.raises(perdure.WrongState, match="'weights' would be lost"):
            group.commit()
        with pytest.raises(perdure.Mismatch, match="cannot restore weights"):
            group.protect("weights", np.zeros(4))
        assert group.protect("weights", weights)
        assert weights.tolist() == [4, 4, 4]
    with perdure.TableGroup.open(location, dense_lag=9) as group:
        group.protect("weights", weights)
        group.include_dense()
        group.commit()
        assert group.dense_batch == 7


def test_a_batch_that_fails_takes_the_protected_objects_back_with_it():
    weights, sgd = np.zeros(1), perdure.SGD(lr=1)
    with perdure.Table.open("memory:", 10, 2) as table:
        table.group.protect("weights", weights)
        table.group.protect("sgd", sgd)
        table.commit(cursor=5)
        for ids, fails in (([1, 1], lambda: None), ([1], lambda: int("x"))):
            weights += 1
            sgd.lr /= 2
            with pytest.raises(ValueError, match=r"distinct|literal"):
                change(table, ids, then=fails)
            assert (weights[0], sgd.lr) == (0, 1)
        with ThreadPoolExecutor() as threads, table.update(2, [1]):
            assert isinstance(threads.submit(change, table, [2]).exception(), perdure.WrongState)
        assert (table.batch, table.cursor) == (2, 5)


def test_snapshots_store_only_changed_chunks_and_work_with_the_commands(place, location):
    values = np.random.default_rng(0).random((40_000, 32), np.float32)
    with (
        perdure.Table.open(location, *values.shape, initial=values) as table,
        perdure.open(place.store, mode="thread", scratch=place.disk / "scratch") as run,
    ):
        for batch in (1, 2):
            change(table, [5], batch, cursor=batch)
            values[5] += 1
            table.snapshot(run, "emb")
            run.wait()
        assert values.nbytes * 0.8 < place.stored_bytes() < values.nbytes + (600 << 10)
        assert np.array_equal(run.load("emb")["tables/table"], values)
        with perdure.Table.restore("again", run, "emb", 1) as earlier:
            assert (earlier.batch, earlier.cursor) == (1, 1)
            assert np.array_equal(earlier.lookup([5]) + 1, values[5:6])
            change(earlier, [5, 9], cursor=2)
            with perdure.open("other", mode="thread") as other:
                earlier.snapshot(other, "emb")
    assert [version.version for version in perdure.ls(place.store)] == [1, 2]
    place.perdure("export", place.store, "emb", "emb.npz")
    assert np.array_equal(np.load("emb.npz")["tables/table"], values)
    regions = json.loads(place.perdure("diff", place.store, "other", "--json", expect=1).stdout)
    assert {one["name"]: one["differing"] for one in regions["regions"]}["tables/table"] == 32


def test_a_snapshot_may_be_larger_than_staging_and_than_the_cache(place):
    values = np.random.default_rng(0).random((100_000, 50), np.float32)
    with (
        perdure.Table.open("emb", *values.shape, initial=values, cache_bytes="1MiB") as table,
        perdure.open(place.store, mode="thread", staging_size="4MiB") as run,
    ):
        table.snapshot(run, "emb")
        run.wait()
        assert np.array_equal(run.load("emb")["tables/table"], values)


def test_a_table_that_an_earlier_build_stored_opens(place):
    stored = shutil.copytree(Path(__file__).parents[1] / "fixtures/1/table", place.disk / "table")
    with perdure.Table.open(stored) as table:
        assert table.batch == 2
        assert table.lookup([0, 1, 5]).tolist() == [[0, 0], [1, 2], [5, 6]]
