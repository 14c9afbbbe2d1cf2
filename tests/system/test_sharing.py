"""Several jobs on one node or store, and one job on several nodes."""

import shutil

import processes
import pytest
from job import Restored
from node import MODES


def two_nodes(node, scratches):
    """Four ranks. Each pair has its own shared memory and, through its job id, its own daemon."""
    ranks = []
    for name, scratch in zip("ab", scratches, strict=True):
        (node.memory / name).mkdir(exist_ok=True)
        own = {"staging_dir": node.memory / name, "job_id": f"{node.id}-{name}"}
        ranks += [own | {"failure_domain": name, "scratch": scratch}] * 2
    return ranks


def shards_in(folder):
    """(version, rank) of each."""
    files = [*folder.rglob("*.pack"), *folder.rglob("*.slot")]
    runs = [(int(file.parent.name.split("-")[3][1:]), file.stem.split("-")) for file in files]
    return sorted(
        (version, r) for version, run in runs for r in range(int(run[0]), int(run[-1]) + 1)
    )


@pytest.mark.parametrize("medium", ["disk", "memory"])
@pytest.mark.parametrize("persistent", [True, False], ids=["with a store", "alone"])
def test_nodes_that_share_a_scratch_keep_whole_versions_in_it(node, medium, persistent):
    scratch = getattr(node, medium) / "scratch"
    node.settings |= {"scratch_versions": 2} | ({} if persistent else {"persistent": "none"})
    ranks = two_nodes(node, [scratch, scratch])
    job = node.open(ranks)
    assert len(node.daemons()) == 2
    job.checkpoint(1, 2, 3, 4, 5)
    job.close_silently()
    assert shards_in(scratch) == [(version, rank) for version in (4, 5) for rank in range(4)]

    shutil.rmtree(node.store, ignore_errors=True)
    job = node.open(ranks[::-1], seed=2)
    assert job.restore() == Restored(5)
    job.checkpoint(6)
    job.close_silently()
    assert shards_in(scratch) == [(version, rank) for version in (5, 6) for rank in range(4)]


@pytest.mark.parametrize("medium", ["disk", "memory"])
def test_each_node_keeps_its_own_shards_and_the_store_replaces_a_lost_node(node, medium):
    scratches = [getattr(node, medium) / f"scratch {name}" for name in "ab"]
    ranks = two_nodes(node, scratches)
    node.write(1, 2, 3, ranks=ranks)
    assert shards_in(scratches[0]) == [(2, 0), (2, 1), (3, 0), (3, 1)]
    assert shards_in(scratches[1]) == [(2, 2), (2, 3), (3, 2), (3, 3)]

    assert node.restore(ranks=ranks[::-1]) == Restored(3)
    shutil.rmtree(scratches[1])
    assert node.restore(ranks=ranks) == Restored(3)


def test_a_version_that_was_only_staged_on_a_lost_node_gives_way_to_the_durable_one(node):
    ranks = two_nodes(node, ["none", "none"])
    job = node.open(ranks, daemon_timeout="1h")
    job.checkpoint(1)
    assert job.ask("wait") == "durable"
    (lost,) = set(node.daemons()).intersection(
        processes.with_variable("PERDURE_JOB_ID", f"{node.id}-b")
    )
    processes.freeze(lost)
    job.checkpoint(2)
    job.kill()
    processes.kill(lost)
    node.wait_for_daemons()
    shutil.rmtree(node.memory / "b")

    assert node.restore(ranks=two_nodes(node, ["none", "none"])) == Restored(1)


def test_halves_of_one_version_from_two_jobs_do_not_make_a_whole(node):
    jobs = [node.open(2, seed=seed, job_id=f"{node.id}-{seed}") for seed in (1, 2)]
    for job in jobs:
        job.checkpoint(1)
    for rank, job in enumerate(jobs):
        assert job.ranks[rank].ask("checkpoint 2") == "ok"
    for job in jobs:
        job.kill()
    node.wait_for_daemons()

    assert {(2, 0), (2, 1)} <= set(shards_in(node.store))
    assert node.restore(ranks=2).version == 1


@pytest.mark.parametrize("mode", MODES)
def test_two_jobs_that_write_and_prune_one_series_never_mix_shards(node, mode):
    node.settings |= {"mode": mode, "max_versions": 2}
    jobs = [node.launch(2) for _ in range(2)]
    script = [*(f"checkpoint {version}" for version in range(1, 16)), "close"]
    for seed, job in enumerate(jobs):
        job.send(f"open {seed} 300000 state", *script)
    for job in jobs:
        assert {job.answer() for _ in ["open", *script]} == {"ok"}
        assert job.exit() == []

    assert node.restore(ranks=2, size=300000).version == 15
    node.perdure("verify")
    node.wait_for_daemons()
    assert node.staged() == []


@pytest.mark.parametrize("daemons", [1, 2])
@pytest.mark.parametrize("medium", [None, "disk", "memory"])
def test_a_second_job_on_the_node_follows_its_own_settings(node, daemons, medium):
    node.settings["scratch"] = getattr(node, medium) / "scratch" if medium else "none"
    other = {
        "persistent": node.disk / "other store",
        "max_versions": 1,
        "job_id": node.id if daemons == 1 else f"{node.id}-other",
    }
    first = node.open(seed=1)
    first.checkpoint(1)
    second = node.open(seed=2, **other)
    assert len(node.daemons()) == daemons
    assert second.restore() is None
    for version in (2, 3):
        first.checkpoint(version)
        second.checkpoint(version)
    first.close_silently()
    second.checkpoint(4)
    second.close_silently()

    assert node.versions("durable") == [1, 2, 3]
    assert node.versions("durable", **other) == [4]
    assert node.restore() == Restored(3, seed=1)
    assert node.restore(**other) == Restored(4, seed=2)


def test_the_death_of_one_job_does_not_disturb_another_on_the_same_daemon(node):
    survivor = node.open(seed=1)
    victim = node.open(seed=2, persistent=node.disk / "other store")
    daemon = node.daemon()
    victim.send("checkpoint 1", "die")
    victim.wait_for_death()
    survivor.checkpoint(1, 2, 3)
    assert node.daemons() == [daemon]
    survivor.close_silently()
    node.wait_for_daemons()

    assert node.staged() == []
    assert node.restore() == Restored(3, seed=1)
    assert node.restore(persistent=node.disk / "other store") == Restored(1, seed=2)
