"""Shared memory that is small, full or gone, and checkpoints that don't fit in it."""

import re
import shutil
from pathlib import Path

import processes
import pytest
from job import GIB, MIB, Restored
from node import MODES


def empty(folder):
    for entry in folder.iterdir():
        shutil.rmtree(entry)


def write_and_check(node, job, **options):
    """Returns what the job printed."""
    job.checkpoint(1, 2, 3)
    assert job.ask("wait") == "durable"
    printed = job.close()
    reader = node.open(len(job.ranks), **options)
    assert [reader.restore(version) for version in (1, 2, 3)] == [Restored(v) for v in (1, 2, 3)]
    reader.close()
    return printed


@pytest.mark.parametrize("mode", MODES)
def test_64_mib_of_shared_memory_take_a_larger_checkpoint_with_one_warning(node, mounts, mode):
    mounts.tmpfs(node.staging, 64 * MIB)
    job = node.open(2, size=40 * MIB, mode=mode)
    (warning,) = write_and_check(node, job, size=40 * MIB)
    assert "staging shrinks" in warning
    assert list(mounts.inside(node.staging).iterdir()) == []


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("when", ["before the open", "after the open"])
def test_full_shared_memory_only_slows_checkpoints(node, mounts, mode, when):
    mounts.tmpfs(node.staging, 64 * MIB)
    if when == "before the open":
        mounts.fill(node.staging)
    job = node.open(2, size=8, mode=mode)
    if when == "after the open":
        job.checkpoint(0)
        assert job.ask("wait") == "durable"
        mounts.fill(node.staging)
    job.do(f"resize {4 * MIB}")
    (warning,) = write_and_check(node, job, size=4 * MIB)
    assert "staging" in warning
    assert [entry.name for entry in mounts.inside(node.staging).iterdir()] == ["ballast"]


@pytest.mark.parametrize("lack", ["full", "missing"])
def test_a_checkpoint_that_gets_no_slot_reuses_the_chunks_of_the_last(node, mounts, lack):
    node.write(1)
    if lack == "full":
        mounts.tmpfs(node.staging, MIB)
        mounts.fill(node.staging)
    else:
        node.staging.rmdir()
    job = node.open()
    assert job.restore() == Restored(1)
    job.checkpoint(1)
    assert job.ask("wait") == "durable"
    assert job.restore() == Restored(1)
    job.close()
    assert sum(pack.stat().st_size for pack in node.store.rglob("*.pack")) < 2 * MIB


def test_a_scratch_in_memory_that_is_too_small_fails_the_checkpoint_and_keeps_the_last(
    node, mounts
):
    scratch = node.memory / "scratch"
    mounts.tmpfs(scratch, 16 * MIB)
    node.settings |= {"scratch": scratch, "persistent": "none"}
    job = node.open()
    job.checkpoint(1)
    job.do(f"resize {32 * MIB}")
    answer = job.ask("checkpoint 2")
    assert answer.startswith("error cannot take version 2")
    assert str(scratch) in answer
    job.kill()
    assert node.restore() == Restored(1)


@pytest.mark.parametrize("mode", MODES)
def test_without_shared_memory_checkpoints_go_to_the_store_with_one_warning(node, mode):
    node.staging.rmdir()
    (warning,) = write_and_check(node, node.open(2, mode=mode))
    assert str(node.staging) in warning
    assert "without staging" in warning


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("what", ["emptied", "removed"])
def test_shared_memory_that_vanishes_during_the_run_loses_nothing(node, mode, what):
    job = node.open(2, mode=mode)
    job.checkpoint(8, 9)
    assert job.ask("wait") == "durable"
    empty(node.staging) if what == "emptied" else shutil.rmtree(node.staging)
    assert job.restore() == Restored(9)
    assert len(write_and_check(node, job)) <= 1
    assert node.staged() == []


def test_versions_that_vanish_before_the_daemon_gets_to_them_are_still_flushed(node):
    job, daemon = node.open_with_frozen_daemon(2)
    job.checkpoint(1, 2)
    empty(node.staging)
    processes.thaw(daemon)
    job.close_silently()
    assert node.versions("durable") == [1, 2]
    assert node.restore(ranks=2) == Restored(2)


def test_when_a_dead_job_s_memory_vanishes_its_last_durable_version_is_offered(node):
    node.write(1, ranks=2)
    node.strand(2, ranks=2)
    empty(node.staging)
    assert node.restore(ranks=2) == Restored(1)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("scratch", ["none", "scratch"])
def test_a_checkpoint_larger_than_staging_streams_through_it(node, mode, scratch):
    node.settings |= {"mode": mode, "staging_size": "8MiB", "scratch": scratch}
    job = node.open(2, size=11 * MIB + 8)
    job.checkpoint(0)
    assert job.ask("wait") == "durable"
    assert 0 < sum(path.stat().st_size for path in node.staged() if path.is_file()) <= 9 * MIB
    assert write_and_check(node, job, size=11 * MIB + 8, scratch="none") == []
    node.perdure("verify")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("scratch", ["none", "scratch"])
def test_a_checkpoint_larger_than_staging_survives_a_kill_straight_after_it(node, mode, scratch):
    node.settings |= {"mode": mode, "staging_size": "8MiB", "scratch": scratch, "max_versions": 1}
    job = node.open(size=20 * MIB)
    job.send("checkpoint 1", "checkpoint 2", "die")
    job.wait_for_death()
    assert node.restore(size=20 * MIB) == Restored(2)
    node.wait_for_daemons()
    assert node.staged() == []
    assert node.restore(size=20 * MIB, scratch="none") == Restored(2)


def test_a_region_over_4_gib_is_restored_from_staging_and_from_the_store(node):
    size = 4 * GIB + MIB + 8
    available = int(re.search(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())[1]) << 10
    limit = Path("/sys/fs/cgroup/memory.max")
    if limit.exists() and limit.read_text().strip().isdigit():
        available = min(available, int(limit.read_text()))
    room = min(shutil.disk_usage(folder).free for folder in (node.disk, node.memory))
    if available < 3 * size or room < 1.5 * size:
        pytest.skip("needs 12 GiB of memory, and 6 GiB each of disk and shared memory")

    job = node.open(size=size, staging_size="4200MiB")
    job.checkpoint(1)
    assert job.restore() == Restored(1)
    assert job.ask("wait") == "durable"
    empty(node.staging)
    assert job.restore() == Restored(1)
    job.close_silently()
    assert {event["tier"] for event in node.events() if event["event"] == "restore"} == {
        "staging",
        "persistent",
    }
