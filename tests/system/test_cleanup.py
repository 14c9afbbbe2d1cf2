"""What a job leaves behind, whether it ends well or not."""

import pytest
from job import Restored
from node import MODES


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("ranks", [1, 3])
def test_a_clean_close_prints_nothing_and_leaves_no_process_and_no_memory(node, mode, ranks):
    job = node.open(ranks, mode=mode)
    assert job.restore() is None
    job.checkpoint(1, 2, 3)
    assert job.close() == []
    assert node.processes() == []
    assert node.staged() == []
    assert [path for path in node.store.rglob("*") if path.suffix in (".tmp", ".hold")] == []
    assert node.versions("durable") == [1, 2, 3]


@pytest.mark.parametrize("mode", MODES)
def test_a_job_that_never_closes_still_gets_its_checkpoints_to_the_store(node, mode):
    job = node.open(2, mode=mode)
    job.checkpoint(1, 2, 3)
    assert job.exit() == []
    node.wait_for_daemons()
    assert node.staged() == []
    assert node.restore(ranks=2) == Restored(3)


@pytest.mark.parametrize("rescuer", ["the next open", "perdure flush"])
def test_memory_that_a_job_in_thread_mode_left_is_freed_once_it_is_flushed(node, rescuer):
    node.settings["mode"] = "thread"
    job = node.open(2, persistent_interval="1h")
    job.checkpoint(1)
    assert job.ask("wait") == "durable"
    job.checkpoint(2)
    job.kill()
    assert node.versions("durable") == [1]
    assert 2 in node.versions("staged")

    if rescuer == "perdure flush":
        node.perdure("flush")
    else:
        node.open(2).close_silently()
    assert node.staged() == []
    assert node.versions("durable") == [1, 2]
    assert node.restore(ranks=2) == Restored(2)


def test_a_job_on_another_store_frees_only_the_leftovers_that_are_safe(node):
    node.strand(1)
    job = node.open(mode="thread", persistent="flushed")
    job.checkpoint(1)
    assert job.ask("wait") == "durable"
    job.kill()
    assert len(list(node.staging.iterdir())) == 2

    node.write(1, persistent="unrelated")
    assert len(list(node.staging.iterdir())) == 1
    assert node.restore() == Restored(1)
    assert node.staged() == []


def test_the_daemon_frees_the_memory_of_a_job_that_died_before_any_checkpoint(node):
    job = node.open(2)
    job.do("begin 1")
    job.kill()
    node.wait_for_daemons()
    assert node.staged() == []
    assert node.restore(ranks=2) is None


@pytest.mark.parametrize("mode", MODES)
def test_a_forked_child_that_exits_does_no_harm(node, mode):
    job = node.open(mode=mode)
    job.do("fork", "checkpoint 1", "fork", "begin 2", "fork", "commit", "start 3", "fork", "fence")
    assert job.ask("select 1") == "1"
    job.do("fork")
    assert job.restore() == Restored(1)
    job.close_silently()
    assert node.staged() == []
    assert node.versions("durable") == [1, 2, 3]
    assert node.restore() == Restored(3)
