"""Fingerprints that jobs take, and what becomes of them."""

import shutil

import processes
import pytest
from job import MIB
from node import MODES, VELOC_JOB
from prints_support import as_json, print_files, printed, run_wave

SPILLED = {"staging_size": "3MiB", "tier_flash_path": "flash", "placement": "fastest"}


@pytest.fixture(autouse=True)
def take_fingerprints(node):
    node.settings["fingerprint_atol"] = 1e-6


def assert_they_are_of_the_data(node, version, **settings):
    """The command takes them anew from the stored version, and must get the same bytes."""
    (file,) = print_files(node.store, version)
    taken = file.read_bytes()
    file.unlink()
    node.perdure("fingerprint", f"@{version}", "--atol", 1e-6, **settings)
    assert file.read_bytes() == taken


@pytest.mark.parametrize("mode", MODES)
def test_they_outlive_retention(node, mode):
    assert run_wave(node, 1, 2, 3, 4, mode=mode, max_versions=1).stderr == ""
    assert node.versions() == [4]
    assert printed(node) == [1, 2, 3, 4]
    assert node.staged() == []
    assert_they_are_of_the_data(node, 4)


@pytest.mark.parametrize(
    ("mode", "names"), [("async", ["0-1.prints"]), ("thread", ["0.prints", "1.prints"])]
)
def test_a_wait_covers_one_file_for_each_pack_also_of_unflushed_versions(node, mode, names):
    job = node.open(2, mode=mode, persistent_interval="1h")
    job.checkpoint(1, 2, 3)
    assert job.ask("wait") == "durable"
    for version in (1, 2, 3):
        assert [file.name for file in print_files(node.store, version)] == names
    job.close_silently()
    assert node.versions() == [1, 3]
    assert as_json(node, "verify")["fingerprints"] == {"files": 3 * len(names), "problems": []}


@pytest.mark.parametrize(
    "settings",
    [
        {"staging_size": "3MiB"},
        {"staging_size": "4KiB", "mode": "sync"},
        SPILLED | {"persistent_bandwidth": "50MB/s"},
        {"scratch": "scratch", "max_parallelism": 1},
    ],
    ids=["streamed", "unstaged", "spilled", "scratch"],
)
def test_they_are_taken_whichever_way_a_shard_goes(node, settings):
    job = node.open(size=6 * MIB + 8, **settings)
    job.checkpoint(1, 2)
    job.close()
    assert_they_are_of_the_data(node, 1)
    assert_they_are_of_the_data(node, 2)


@pytest.mark.parametrize("place", ["disk", "memory"])
def test_they_go_to_scratch_when_that_is_the_lowest_tier(node, place):
    scratch = getattr(node, place) / "scratch"
    run_wave(node, 1, 2, 3, persistent="none", scratch=scratch, scratch_versions=1)
    assert node.versions(persistent=scratch) == [3]
    assert printed(node, persistent=scratch) == [1, 2, 3]


@pytest.mark.parametrize("finisher", ["daemon", "flush", "next job"])
def test_whoever_finishes_a_dead_jobs_versions_takes_them(node, finisher):
    job, daemon = node.open_with_frozen_daemon(persistent_interval="1h")
    job.checkpoint(1, 2)
    job.kill()
    del node.settings["fingerprint_atol"]
    if finisher == "daemon":
        processes.thaw(daemon)
        node.wait_for_daemons()
    else:
        processes.kill(daemon)
        node.perdure("flush") if finisher == "flush" else node.write()
    assert printed(node) == [1, 2]
    assert_they_are_of_the_data(node, 2)
    assert node.staged() == []


def test_flush_takes_those_of_a_version_that_left_nothing_on_the_node(node):
    node.write(1, 2)
    shutil.rmtree(print_files(node.store, 2)[0].parent)
    node.perdure("flush")
    assert printed(node) == [1, 2]


@pytest.mark.parametrize("mode", MODES)
def test_a_failure_is_reported_and_costs_no_data(node, mode):
    obstacle = node.store / "state.series" / "fingerprints"
    job = node.open(mode=mode)
    obstacle.parent.mkdir(exist_ok=True)
    obstacle.touch()
    job.checkpoint(1)
    answer = job.ask("wait")
    assert answer.startswith("error cannot take the fingerprints of version 1 of state: persistent")
    assert str(obstacle) in answer
    assert node.versions("durable") == [1]
    obstacle.unlink()
    job.checkpoint(2)
    job.close()
    assert printed(node) == [2]


def test_those_of_an_abandoned_write_are_removed(node):
    job = node.open(2)
    job.do("begin 1")
    job.ranks[0].send("abort")
    job.ranks[1].send("commit")
    assert job.answer() == "ok"
    job.checkpoint(2)
    job.close_silently()
    assert print_files(node.store) == print_files(node.store, 2) != []


def test_retention_takes_them_when_told_to(node):
    run_wave(node, 1, 2)
    node.perdure("pin", "wave@1")
    run_wave(node, 3, 4, 5, max_versions=2, keep_fingerprints="false")
    assert printed(node) == node.versions() == [1, 4, 5]


def test_a_new_attempt_follows_writes_of_which_only_they_are_left(node):
    run_wave(node, 1)
    for path in node.store.glob("wave.series/g1-*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    run_wave(node, 2)
    assert as_json(node, "show", "wave")["write"].startswith("g2-")


def test_dtype_types_them_and_nothing_that_is_restored(node):
    node.run(VELOC_JOB)
    node.run(VELOC_JOB, dtype="0=bfloat16")
    assert node.run(VELOC_JOB).stdout == "2\n"
    untyped, typed = (print_files(node.store, version)[0].stat().st_size for version in (1, 2))
    assert untyped < 1000
    assert typed > MIB / 4
    assert as_json(node, "show", "state:0@2")["regions"][0]["type"] == "opaque"


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("fingerprint_atol", "-1"),
        ("fingerprint_atol", "inf"),
        ("fingerprint_rtol", "nan"),
        ("fingerprint_rtol", "1%"),
        ("dtype", "real"),
    ],
)
def test_a_bad_setting_fails_the_open(node, key, value):
    said = run_wave(node, expect=1, **{key: value}).stderr
    assert f"PERDURE_{key.upper()}: bad value for {key}" in said
    assert value in said


def test_ranks_must_have_the_same_tolerance(node):
    job = node.launch([{}, {"fingerprint_atol": 1}])
    assert "the ranks differ in `fingerprint_atol`" in job.ask("open 1 8 state")
    job.exit()
