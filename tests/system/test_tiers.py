"""Named tiers: what a job that dies leaves on them, and who clears it up."""

import json
import shutil

import processes
import pytest
from job import MIB

SIZE = 14 * MIB + 8


@pytest.fixture(name="flash")
def flash_fixture(node):
    """Staging is short and the persistent tier slow, so most of a checkpoint goes to flash."""
    folder = node.disk / "the flash"
    node.settings |= {
        "staging_size": "3MiB",
        "tier_flash_path": folder,
        "persistent_bandwidth": "20MB/s",
        "placement": "fastest",
        "compression": "off",
    }
    return folder


def parts_on(folder):
    return sorted(folder.rglob("*.part*"))


def test_a_spilled_version_survives_its_job_and_daemon(node, flash):
    node.strand(1, size=SIZE)
    assert parts_on(flash)
    assert node.versions("staged") == [1]
    assert node.versions("durable") == []

    assert node.restore(size=SIZE).version == 1
    assert node.versions("durable") == [1]
    assert parts_on(flash) == []
    assert node.staged() == []


def test_what_was_spilled_goes_if_shared_memory_has_no_room_for_the_manifest(node, mounts, flash):
    mounts.tmpfs(node.staging, MIB)
    mounts.fill(node.staging, leave=4096)
    job = node.open(size=4 * MIB)
    job.checkpoint(1, 2, 3)
    assert job.ask("wait") == "durable"
    assert parts_on(flash) == []
    assert job.restore().version == 3
    job.close()


def test_the_daemon_flushes_a_dead_jobs_spill_and_frees_it(node, flash):
    job, daemon = node.open_with_frozen_daemon(2, size=SIZE, staging_size="6MiB")
    job.checkpoint(1)
    assert len(parts_on(flash)) == 2
    job.kill()
    processes.thaw(daemon)
    node.wait_for_daemons()
    assert parts_on(flash) == []

    shutil.rmtree(flash)
    assert node.restore(ranks=2, size=SIZE).version == 1


def test_flush_finds_spilled_chunks_without_the_jobs_settings(node, flash):
    node.strand(1, size=SIZE)
    del node.settings["tier_flash_path"]
    node.perdure("verify")
    node.perdure("flush")

    shutil.rmtree(flash)
    assert node.restore(size=SIZE).version == 1


@pytest.mark.parametrize("shared", ["false", "true"])
def test_a_spill_whose_staging_is_lost_is_no_version_and_is_cleared(node, flash, shared):
    node.settings["tier_flash_shared"] = shared
    node.write(1, size=SIZE)
    node.strand(2, size=SIZE)
    shutil.rmtree(node.staging)
    node.staging.mkdir()

    assert node.restore(size=SIZE).version == 1
    node.write(3, size=SIZE)
    assert node.restore(size=SIZE).version == 3
    assert parts_on(flash) == []


def test_a_tier_that_keeps_versions_shows_its_level(node, flash):
    node.settings |= {"tier_flash_keep": 1, "staging_size": "auto"}
    node.write(1, 2, ranks=2)
    assert node.versions("local") == [2]
    assert node.versions("durable") == [1, 2]
    assert "flash" in json.dumps(json.loads(node.perdure("show", "state", "--json").stdout))
    assert len(list(flash.rglob("*.pack"))) == 2
    assert [pack.name for pack in node.store.rglob("*.pack")] == ["0-1.pack"] * 2
