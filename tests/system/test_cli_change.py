"""prune, rm, pin, unpin and flush."""

import contextlib
import fcntl
import os
import subprocess

import pytest
from cli_support import DEADLINE_S, PERDURE, flip_byte, site_fixture, snapshot  # noqa: F401

FLUSHER_LOCK_BYTE = 2


@contextlib.contextmanager
def flusher_of(site, version):
    """Takes the lock by which an engine says that it is flushing a slot."""
    (slot,) = site.memory.rglob(f"*-v{version}-n1/0.slot")
    with slot.open("rb") as file:
        fcntl.lockf(file, fcntl.LOCK_SH, 1, FLUSHER_LOCK_BYTE)
        yield


def versions_in(rows):
    return [row["version"] for row in rows]


@pytest.mark.parametrize("words", [["prune", "--keep", 1], ["rm", "heat@1"]])
def test_a_dry_run_says_what_would_go_and_changes_nothing(site, words):
    site.job(1, 2)
    before = snapshot(site.store)
    done = site.perdure(words[0], site.store, *words[1:], "--dry-run")
    removed, freed = done.stdout.splitlines()
    assert removed == "would remove heat@1"
    assert freed.startswith("would free ")
    assert snapshot(site.store) == before
    done = site.perdure(words[0], site.store, *words[1:])
    assert done.stdout.splitlines() == ["removed heat@1", freed.replace("would free", "freed")]


def test_prune_keeps_the_newest_of_the_series_named_on_all_tiers(site):
    scratch = ["--scratch", site.scratch]
    site.job(1, 2, 3, scratch=site.scratch, scratch_versions=0)
    site.job(7, 8, name="other")
    report = site.json("prune", site.store, "heat", "--keep", 2, *scratch)
    assert versions_in(report["removed"]) == [1]
    assert site.versions(*scratch) == [2, 3, 7, 8]
    site.perdure("prune", site.store, "--keep", 1, *scratch)
    assert site.versions(*scratch) == [3, 8]


def test_prune_keeps_the_last_version_on_disk_if_later_ones_are_only_in_memory(site):
    store = site.memory / "store"
    site.job(1, 2, persistent=store, scratch=site.scratch)
    site.job(3, persistent=store)
    report = site.json("prune", store, "--keep", 1, "--scratch", site.scratch)
    assert versions_in(report["removed"]) == [1]


def test_flush_brings_the_version_before_one_that_is_rejected(site):
    site.job(1, 2, 3, scratch=site.scratch)
    site.perdure("rm", site.store, "heat@2")
    assert site.versions() == [1, 3]
    site.perdure("reject", site.store, "heat@3")
    site.perdure("flush", site.store, "--scratch", site.scratch)
    assert site.job("--restore").stdout == "2\n"


def test_a_rejection_follows_a_version_to_an_earlier_copy_and_into_an_export(site):
    site.job(1, 2)
    copy = site.disk / "copy"
    site.perdure("copy", site.store, copy)
    for _ in range(3):
        assert site.job("--restore", persistent=copy).stdout == "2\n"
    site.perdure("reject", site.store, "heat@2", "--reason", "it diverged")
    site.perdure("copy", site.store, copy)
    assert site.job("--restore", persistent=copy).stdout == "1\n"
    assert "it diverged" in site.perdure("export", site.store, "heat", site.disk / "a.npz").stderr


def test_prune_never_removes_the_last_version_that_restores(site):
    site.job(1, 2, 3)
    flip_byte(site.pack(3))
    assert (
        "kept heat@3: it does not verify" in site.perdure("prune", site.store, "--keep", 1).stdout
    )
    assert site.job("--restore").stdout == "2\n"
    flip_byte(site.pack(2))
    assert "none was removed" in site.perdure("prune", site.store, "--keep", 1, expect=1).stderr
    assert site.versions() == [2, 3]


def test_a_pin_holds_against_prune_rm_and_retention_until_it_is_released(site):
    site.job(1, 2)
    assert site.perdure("pin", site.store, "heat@1").stdout == "pinned heat@1\n"
    assert "kept heat@1: it is pinned" in site.perdure("prune", site.store, "--keep", 1).stdout
    assert "perdure unpin" in site.perdure("rm", site.store, "heat", expect=2).stderr
    assert site.versions() == [1, 2]
    site.job(3, max_versions=1)
    assert site.versions() == [1, 3]
    assert site.perdure("unpin", site.store, "heat").stdout == "heat@3 was not pinned\n"
    assert site.perdure("unpin", site.store, "heat@1").stdout == "unpinned heat@1\n"
    site.perdure("prune", site.store, "--keep", 1)
    assert site.versions() == [3]


def test_unpin_reaches_a_write_that_has_been_replaced(site):
    site.job(1)
    site.perdure("pin", site.store, "heat")
    site.job(1)
    site.perdure("rm", site.store, "heat@1", expect=2)
    site.perdure("unpin", site.store, "heat@1")
    assert versions_in(site.json("rm", site.store, "heat@1")["removed"]) == [1, 1]


def test_rm_of_a_version_makes_the_job_resume_from_the_one_before(site):
    site.strand(1, 2)
    site.perdure("rm", site.store, "heat@2")
    assert snapshot(site.memory) == {}
    assert site.job("--restore").stdout == "1\n"
    assert "no version 2" in site.perdure("rm", site.store, "heat@2", expect=2).stderr


def test_rm_of_a_series_leaves_the_others(site):
    site.job(1, 2, "--owner", 7)
    site.job(3)
    site.perdure("rm", site.store, "heat:7")
    assert site.versions() == [3]
    assert not (site.store / "7.owner").exists()


def test_nothing_is_taken_from_a_running_job(site):
    with site.running_job(1, 2, 3, 4):
        assert "running job" in site.perdure("rm", site.store, "heat@4", expect=2).stderr
        assert site.json("flush", site.store)["freed_bytes"] == 0
        site.perdure("rm", site.store, "heat@1")
        site.perdure("prune", site.store, "--keep", 1)
        site.perdure("verify", site.store)
    assert site.job("--restore").stdout == "4\n"


def test_flush_saves_what_a_dead_job_left_and_frees_its_memory(site):
    site.strand(1, 2)
    assert site.json("ls", site.store)["versions"][-1]["levels"] == ["staged"]
    assert "perdure flush" in site.perdure("pin", site.store, "heat", expect=2).stderr

    before = snapshot(site.store), snapshot(site.memory)
    assert "would flush rank 0 of heat@2" in site.perdure("flush", site.store, "--dry-run").stdout
    assert (snapshot(site.store), snapshot(site.memory)) == before

    report = site.json("flush", site.store)
    assert [(row["version"], row["complete"]) for row in report["flushed"]] == [(2, True)]
    assert report["freed_bytes"] >= 65536
    assert snapshot(site.memory) == {}
    assert len(list(site.store.rglob("*-v2-n1.commit"))) == 1
    assert site.job("--restore").stdout == "2\n"
    assert site.perdure("flush", site.store).stdout == "nothing to flush\n"


def test_a_flush_that_fails_keeps_the_version_in_staging(site):
    site.strand(1, 2)
    (slot,) = site.memory.rglob("*-v2-n1/0.slot")
    obstacle = site.store / "heat.series" / slot.parent.name
    obstacle.symlink_to("nowhere")
    assert "cannot flush version 2" in site.perdure("flush", site.store, expect=2).stderr
    assert slot.exists()
    obstacle.unlink()
    site.perdure("flush", site.store)
    assert site.pack(2).is_file()


def test_a_prune_that_damage_stops_exits_with_1(site):
    site.job(1, 2, 3, max_versions="all")
    site.perdure("pin", site.store, "heat@2")
    site.pack(2).write_bytes(b"\xff" * site.pack(2).stat().st_size)
    said = site.perdure("prune", site.store, "--keep", 1, expect=1).stderr
    assert "cannot prune heat" in said
    assert site.pack(1).is_file()


def test_a_flush_that_finds_damage_exits_with_1(site):
    site.strand(1, 2)
    (slot,) = site.memory.rglob("*-v2-n1/0.slot")
    slot.write_bytes(b"\xff" * slot.stat().st_size)
    assert "damaged" in site.perdure("flush", site.store, expect=1).stderr


def test_flush_gives_up_on_another_flusher_at_its_deadline(site):
    site.strand(1, 2)
    with flusher_of(site, 2):
        done = site.perdure("flush", site.store, "--set", "timeout=300ms", expect=2)
    assert "another process is flushing rank 0 of version 2" in done.stderr
    assert "%" not in done.stderr
    assert site.versions() == [1, 2]


def test_flush_shows_progress_on_a_terminal_and_takes_over_from_a_flusher_that_dies(site):
    site.strand(1, 2)
    screen, terminal = os.openpty()
    with flusher_of(site, 2):
        command = [PERDURE, "flush", site.store]
        flush = subprocess.Popen(command, env=site.environment, stderr=terminal)
        os.close(terminal)
        assert b"flushing [" in os.read(screen, 100)
    assert flush.wait(DEADLINE_S) == 0
    os.close(screen)
    assert site.pack(2).is_file()
