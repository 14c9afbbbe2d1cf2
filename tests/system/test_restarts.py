"""Which version a job resumes from, and what retention leaves it."""

import shutil

import processes
import pytest
from job import Restored
from node import MODES


@pytest.mark.parametrize("mode", MODES)
def test_restarting_twice_with_no_new_checkpoint_finds_the_same_version(node, mode):
    node.settings["max_versions"] = 1
    node.strand(1, 2, ranks=2)
    for _ in range(2):
        job = node.open(2, mode=mode)
        assert job.restore() == Restored(2)
        job.kill()
    for _ in range(2):
        assert node.restore(ranks=2, mode=mode) == Restored(2)
    assert 2 in node.versions("durable")


@pytest.mark.parametrize("mode", MODES)
def test_after_a_rollback_the_last_written_version_is_the_newest_and_is_kept(node, mode):
    node.settings |= {"mode": mode, "max_versions": 3}
    node.write(40, 70, 100, ranks=2)

    job = node.open(2, seed=2)
    assert job.restore(40) == Restored(40, seed=1)
    job.checkpoint(41)
    job.kill()

    job = node.open(2, seed=3)
    assert job.restore() == Restored(41, seed=2)
    job.checkpoint(42, 43)
    job.close_silently()
    assert node.versions() == [41, 42, 43]
    assert node.restore(ranks=2) == Restored(43, seed=3)


@pytest.mark.parametrize("pruner", ["the command", "another job"])
def test_a_prune_spares_the_version_that_a_slow_rank_is_restoring(node, pruner):
    node.write(1, 2, 3, ranks=2)
    reader = node.open(2)
    assert reader.ask("select 1") == "1"
    slow = reader.ranks[1].pid
    processes.freeze(slow)
    reader.send("restore")

    def prune(version):
        if pruner == "the command":
            node.perdure("prune", "--keep", 1)
        else:
            node.write(version, ranks=2, max_versions=1, job_id=f"{node.id}-other")

    prune(4)
    assert node.versions()[:-1] == [1]
    processes.thaw(slow)
    assert reader.answer() == "1 1"
    reader.close_silently()
    prune(5)
    assert node.versions()[:-1] == []


def test_a_reader_that_died_holds_nothing(node):
    node.write(1, 2)
    reader = node.open()
    assert reader.ask("select 1") == "1"
    reader.kill()
    node.perdure("prune", "--keep", 1)
    assert node.versions() == [2]


def test_a_reader_always_finds_a_version_while_a_writer_keeps_only_one(node):
    writer = node.open(2, max_versions=1)
    writer.checkpoint(0)
    assert writer.ask("wait") == "durable"
    elsewhere = node.memory / "other node"
    elsewhere.mkdir()
    reader = node.open(2, staging_dir=elsewhere, job_id=f"{node.id}-reader")

    writer.send(*(f"checkpoint {version}" for version in range(1, 61)), "close")
    seen = [0]
    while seen[-1] < 60:
        seen.append(reader.restore().version)
    assert seen == sorted(seen)
    assert {writer.answer() for _ in range(61)} == {"ok"}
    assert writer.exit() == []
    reader.close_silently()


def test_deleting_the_store_starts_afresh_whatever_is_left_in_memory(node):
    node.strand(1)
    shutil.rmtree(node.store)
    assert node.restore() is None


def test_another_command_line_is_restored_with_one_warning(node):
    node.write(1, ranks=2, arguments=["--viscosity", 1])
    job = node.open(2, arguments=["--viscosity", 2])
    assert job.restore() == Restored(1)
    (warning,) = job.close()
    assert "another command line" in warning
    assert "--viscosity 1" in warning


def test_another_job_array_index_is_restored_with_one_warning(node):
    node.write(1, SLURM_ARRAY_TASK_ID=3)
    assert node.restore(SLURM_ARRAY_TASK_ID=3) == Restored(1)
    job = node.open(SLURM_ARRAY_TASK_ID=4)
    assert job.restore() == Restored(1)
    (warning,) = job.close()
    assert "job-array index 3" in warning
    assert "is 4" in warning
