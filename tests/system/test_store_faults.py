"""A store that is full, read-only or gone, and a limit on the size of files."""

import re
import shutil

import pytest
from job import KIB, MIB, Restored
from node import MODES

CAUSES = {"full": "no space left on device", "read-only": "read-only file system"}


class BreakableStore:
    def __init__(self, node, mounts, fault):
        self._store, self._mounts, self._fault = node.store, mounts, fault
        mounts.tmpfs(node.store, 32 * MIB) if fault == "full" else mounts.bind(node.store)

    def break_it(self):
        if self._fault == "full":
            self._ballast = self._mounts.fill(self._store)
        else:
            self._mounts.set_read_only(self._store)

    def mend_it(self):
        if self._fault == "full":
            self._ballast.unlink()
        else:
            self._mounts.set_read_only(self._store, False)


def assert_explains(node, answer, fault):
    assert "persistent tier" in answer
    assert str(node.store) in answer
    assert CAUSES[fault] in answer.lower()


def open_and_break(node, mounts, fault, mode):
    store = BreakableStore(node, mounts, fault)
    job = node.open(2, mode=mode)
    job.checkpoint(1)
    assert not job.ask("wait").startswith("error")
    store.break_it()
    return job, store


@pytest.mark.parametrize("mode", ["thread", "async"])
@pytest.mark.parametrize("fault", CAUSES)
def test_a_failed_flush_is_reported_by_checkpoint_wait_and_close_and_can_be_made_up(
    node, mounts, fault, mode
):
    job, store = open_and_break(node, mounts, fault, mode)
    job.checkpoint(2)
    # No call waits for the flush of 2, but a third slot is only taken once a flush has ended.
    reports = job.ask_each("checkpoint 3") + job.ask_each("checkpoint 4")
    for rank in range(2):
        report = next(answer for answer in reports[rank::2] if answer != "ok")
        assert report.startswith("earlier cannot flush version 2")
        assert_explains(node, report, fault)
    for call in ("wait", "close"):
        answer = job.ask(call)
        assert answer.startswith("error ")
        assert_explains(node, answer, fault)
    job.exit()
    node.wait_for_daemons()
    assert CAUSES[fault] in node.perdure("flush", expect=2).stderr.lower()

    store.mend_it()
    node.perdure("flush")
    assert node.staged() == []
    assert node.restore(ranks=2) == Restored(4)


def test_a_file_that_a_killed_job_left_unfinished_does_not_keep_a_tier_full(node, mounts):
    mounts.tmpfs(node.store, 8 * MIB)
    node.write(1)
    (pack,) = mounts.inside(node.store).rglob("*.pack")
    folder = pack.parent.with_name(pack.parent.name.replace("-s0-v1-", "-s1-v2-"))
    folder.mkdir()
    mounts.fill(node.store, leave=256 * KIB).rename(folder / "0.pack.0123456789abcdef.tmp")
    job = node.open(seed=2)
    job.checkpoint(2)
    assert CAUSES["full"] in job.ask("wait").lower()
    assert not job.ask("wait").startswith("error")
    job.close()
    assert node.restore() == Restored(2, seed=2)


def test_one_node_s_failing_scratch_does_not_fill_the_others(cluster, node):
    scratch = cluster.disk / "scratch"
    cluster.set(persistent=node.store, scratch=scratch, redundancy="none", mode="thread")
    sound, failing = hosts = cluster.add(2)
    job = cluster.open(hosts)
    job.checkpoint(1)
    assert job.ask("wait") == "durable"
    failing.run("mount", "--bind", "-o", "ro", scratch, scratch)
    for version in range(2, 8):
        job.ask_each(f"checkpoint {version}")
        assert CAUSES["read-only"] in job.ask("wait").lower()
    assert len(sound.files("*.pack")) == 2
    job.kill()
    assert cluster.restore(hosts) == 7


@pytest.mark.parametrize("has_staging", [True, False])
def test_a_copy_in_memory_is_no_substitute_for_the_disk_above_it(node, mounts, has_staging):
    scratch = node.disk / "scratch"
    mounts.bind(scratch)
    node.settings |= {"scratch": scratch, "persistent": node.memory / "store"}
    if not has_staging:
        node.staging.rmdir()
    job = node.open(2)
    job.checkpoint(1)
    assert job.ask("wait") == "local"
    mounts.set_read_only(scratch)
    job.checkpoint(2)
    for _ in range(2):
        assert CAUSES["read-only"] in job.ask("wait").lower()

    mounts.set_read_only(scratch, False)
    assert job.ask("wait") == "local"
    job.close()
    assert len(list(scratch.rglob("*-v2-*/*.pack"))) == 2


@pytest.mark.parametrize("fault", CAUSES)
def test_in_sync_mode_the_checkpoint_itself_fails_and_its_version_is_not_lost(node, mounts, fault):
    job, store = open_and_break(node, mounts, fault, "sync")
    for answer in [*job.ask_each("checkpoint 2"), job.ask("close")]:
        assert re.match("error (rank 0: )?cannot flush version 2", answer)
        assert_explains(node, answer, fault)
    job.exit()

    store.mend_it()
    node.perdure("flush")
    assert node.staged() == []
    assert node.restore(ranks=2) == Restored(2)


@pytest.mark.parametrize("fault", CAUSES)
def test_a_job_whose_store_recovers_makes_up_the_flush_at_its_close(node, mounts, fault):
    job, store = open_and_break(node, mounts, fault, "async")
    job.checkpoint(2)
    assert_explains(node, job.ask("wait"), fault)
    store.mend_it()
    job.close()
    assert node.staged() == []
    assert node.restore(ranks=2) == Restored(2)


@pytest.mark.parametrize("fault", CAUSES)
def test_a_relaunch_resumes_from_memory_while_the_store_is_still_broken(node, mounts, fault):
    job, _ = open_and_break(node, mounts, fault, "async")
    job.checkpoint(2)
    job.kill()
    node.wait_for_daemons()

    job = node.open(2)
    assert job.restore() == Restored(2)
    (warning,) = job.close()
    assert_explains(node, warning, fault)


@pytest.mark.parametrize("fault", CAUSES)
def test_a_checkpoint_that_fits_neither_staging_nor_the_store_leaves_the_last(node, mounts, fault):
    node.settings["staging_size"] = "8MiB"
    job, _ = open_and_break(node, mounts, fault, "async")
    job.checkpoint(2)
    job.do(f"resize {8 * MIB}")
    for answer in job.ask_each("checkpoint 3"):
        assert answer.startswith("error cannot take version 3")
        assert_explains(node, answer, fault)
    job.kill()
    node.wait_for_daemons()
    assert node.open(2).restore() == Restored(2)


@pytest.mark.parametrize("fault", CAUSES)
def test_a_store_that_cannot_be_made_fails_the_open(node, mounts, fault):
    BreakableStore(node, mounts, fault).break_it()
    job = node.launch(2)
    answer = job.ask("open 1 8 state")
    assert answer.startswith("error ")
    assert str(node.store) in answer
    assert CAUSES[fault] in answer.lower()
    assert job.exit() == []
    assert node.staged() == []


@pytest.mark.parametrize("mode", MODES)
def test_a_read_only_store_restores_in_silence(node, mounts, mode):
    node.write(1, 2, ranks=2)
    BreakableStore(node, mounts, "read-only").break_it()
    assert node.restore(ranks=2, mode=mode) == Restored(2)
    assert node.staged() == []


def test_a_store_that_is_filling_warns_once_before_it_is_full(node, mounts):
    mounts.tmpfs(node.store, 17 * MIB)
    job = node.open(2)
    for version in range(1, 8):
        job.checkpoint(version)
        assert job.ask("wait") == "staged"
    (warning,) = job.close()
    assert f"{node.store} will soon be full" in warning
    assert "max_versions" in warning


def test_retention_keeps_a_small_store_from_filling(node, mounts):
    mounts.tmpfs(node.store, 32 * MIB)
    node.write(*range(1, 41), ranks=2, max_versions=2)
    assert node.versions() == [39, 40]


def test_a_store_that_is_deleted_under_a_job_is_an_error_and_is_not_made_again(node):
    job = node.open()
    job.checkpoint(1)
    assert job.ask("wait") == "durable"
    shutil.rmtree(node.store)
    job.checkpoint(2)
    for call in ("wait", "restore", "close"):
        answer = job.ask(call)
        assert answer.startswith("error ")
        assert str(node.store) in answer
    assert not node.store.exists()


@pytest.mark.parametrize("mode", MODES)
def test_a_file_size_limit_fails_the_checkpoint_and_not_the_process(node, mode):
    node.write(1)
    job = node.open(mode=mode, before=["prlimit", f"--fsize={256 * KIB}"])
    answer = job.ask("checkpoint 2")
    assert answer.startswith("error ")
    assert "file too large" in answer.lower()
    assert job.restore() == Restored(1)
    job.ask("close")
    job.exit()
    assert node.staged() == []


@pytest.mark.parametrize("mode", MODES)
def test_an_event_log_that_reaches_the_file_size_limit_does_no_harm(node, mode):
    node.write(*range(1, 61), size=64, mode=mode, before=["prlimit", f"--fsize={12 * KIB}"])
    assert node.restore(size=64) == Restored(60)


def test_the_file_size_limit_of_the_job_that_started_the_daemon_does_not_bind_another(node):
    limited = node.open(size=64, persistent="other", before=["prlimit", f"--fsize={256 * KIB}"])
    node.write(1)
    limited.close_silently()
    assert node.versions("durable") == [1]
