"""`perdure copy`, and what else carries a store from one place to another."""

import json
import os
import re
import shutil
import signal
import sys
import time

import chain_job
import processes
import pytest
from chain_job import CHUNKS, MIB
from cli_support import flip_byte, site_fixture, snapshot  # noqa: F401
from node import BIN, BUILD
from test_modules import encrypted
from test_s3 import PLUGIN, running_seaweedfs_fixture, seaweedfs_fixture  # noqa: F401

SHARD = CHUNKS * MIB


def chain(node, order, store=None, **settings):
    """Runs chain_job.py, and returns the versions that it restored."""
    settings = {"mode": "sync", "compression": "off", "persistent": store or node.store} | settings
    library = BUILD / "lib" / "libperdure.so"
    done = node.run(sys.executable, chain_job.__file__, library, CHAIN_JOB=order, **settings)
    assert done.stderr == ""
    return [int(word) for word in done.stdout.split()]


def copy(node, *words, **settings):
    settings = {"compression": "off"} | settings
    return json.loads(node.perdure("copy", *words, "--json", **settings).stdout)


def outcomes(report):
    return {row["version"]: row["outcome"] for row in report["versions"]}


def size_of(store):
    return sum(path.stat().st_size for path in store.rglob("*.pa[cr][kt]"))


def pack(store, version):
    (path,) = store.glob(f"state.series/*-v{version}-n1/0.pack")
    return path


@pytest.fixture(name="there")
def there_fixture(node):
    return node.disk / "new folder" / "the copy"


def test_a_copy_needs_nothing_of_its_source_and_stores_shared_chunks_once(node, there):
    chain(node, "save 1 2 3 4 5 6", compression="zstd")
    node.perdure("pin", "state@3")
    node.perdure("prune", "--keep", 3)
    before = snapshot(node.store)
    assert outcomes(copy(node, there, "--dry-run")) == dict.fromkeys([3, 4, 5, 6], "copied")
    assert not there.parent.exists()

    report = copy(node, there)
    assert outcomes(report) == dict.fromkeys([3, 4, 5, 6], "copied")
    assert report["bytes_written"] == size_of(there) < 0.6 * (SHARD + 3 * MIB)
    assert snapshot(node.store) == before

    copied = snapshot(there)
    for flags in ([], ["--quick"], ["--dry-run"]):
        assert set(outcomes(copy(node, there, *flags)).values()) == {"present"}
    assert snapshot(there) == copied

    shutil.rmtree(node.store)
    node.perdure("verify", persistent=there)
    node.perdure("prune", "--keep", 1, persistent=there)
    assert node.versions(persistent=there) == [3, 6]
    assert chain(node, "check 3 6", there) == [3, 6]


def test_the_newest_stays_the_newest_in_whatever_order_versions_are_copied(node, there):
    chain(node, "save 99 100")
    chain(node, "save 41")
    for name in ("state@41", "state@100", "state"):
        copy(node, name, there)
        assert chain(node, "newest", there) == [41]
    assert chain(node, "check 99 100", there) == [99, 100]


def test_a_later_copy_and_a_job_build_on_what_the_destination_has(node, there):
    chain(node, "save 1 2")
    assert outcomes(copy(node, there, "--newest")) == {2: "copied"}
    chain(node, "save 3", max_versions=1)
    assert copy(node, there)["bytes_written"] < 1.1 * MIB
    chain(node, "save 4", there)
    assert size_of(there) < SHARD + 2.1 * MIB
    assert "stays its newest" in copy(node, there)["notes"][0]
    assert chain(node, "check 2 3 4", there) == [2, 3, 4]


def test_a_copy_outlasts_a_purge_of_the_destinations_old_files(node, there):
    chain(node, "save 1")
    copy(node, there)
    time.sleep(1)
    chain(node, "save 2")
    copy(node, there, "--set-destination", "max_chunk_age=1s")
    pack(there, 1).unlink()
    assert chain(node, "check 2", there) == [2]


def test_what_a_scratch_has_left_of_old_versions_is_not_taken_for_damage(node, there):
    scratch = node.disk / "scratch"
    chain(node, "save 1 2 3 4 5 6 7 8 9 10", scratch=scratch)
    assert node.perdure("copy", "state@4", there, scratch=scratch).stderr == ""
    assert not list(scratch.rglob("*.note"))
    assert chain(node, "check 4", there) == [4]


def test_a_pruned_version_comes_back_among_those_that_need_its_chunks(node, there):
    chain(node, "save 1 2 3 4 5 6 7")
    copy(node, there)
    node.perdure("prune", "--keep", 1)
    report = copy(node, "state@1", node.store, persistent=there)
    assert outcomes(report) == {1: "copied"}
    assert node.versions() == [1, 7]
    assert chain(node, "check 1") + chain(node, "newest") == [1, 7]
    node.perdure("verify")


def test_another_jobs_series_is_refused_unless_it_is_to_be_superseded(node, there):
    chain(node, "save 1 2")
    for order in ("save 2", "save 9"):
        chain(node, order, there, CHAIN_SEED="other")
    before = snapshot(there)
    for flags in ([], ["--dry-run"]):
        assert "from another job" in node.perdure("copy", there, *flags, expect=2).stderr
    assert snapshot(there) == before

    copy(node, there, "--supersede")
    assert chain(node, "newest", there) == [2]
    assert chain(node, "check 9", there, CHAIN_SEED="other") == [9]
    chain(node, "save 3")
    assert outcomes(copy(node, there)) == {1: "present", 2: "present", 3: "copied"}
    assert chain(node, "newest", there) == [3]


def test_a_series_that_a_job_is_writing_is_never_superseded(site):
    other = site.disk / "other"
    site.job(7, persistent=other)
    with site.running_job(1):
        done = site.perdure("copy", other, site.store, "--supersede", expect=2)
    assert "a running job" in done.stderr
    assert site.versions() == [1]


def test_a_damaged_version_is_reported_and_the_others_are_copied(node, there):
    chain(node, "save 1 2 3 4")
    flip_byte(pack(node.store, 1), 2 * MIB + 100)  # Version 2 has changed that chunk.
    pack(node.store, 4).unlink()
    report = copy(node, there, "--part-size", "1MiB", expect=1)
    assert outcomes(report) == {1: "damaged", 2: "copied", 3: "copied", 4: "damaged"}
    assert "fails its checksum" in report["versions"][0]["message"]
    assert not list(there.rglob("*-v1-*"))
    assert chain(node, "check 2 3", there) == [2, 3]


def test_a_damaged_chunk_is_taken_from_another_tier(node, there):
    scratch = node.disk / "scratch"
    chain(node, "save 1", scratch=scratch)
    flip_byte(next(scratch.rglob("0.pack")))
    flip_byte(pack(node.store, 1), 3 * MIB)
    assert "instead" in node.perdure("copy", there, "--scratch", scratch).stderr
    assert chain(node, "check 1", there) == [1]


@pytest.mark.parametrize("harm", ["flip", "cut", "delete", "flip a part"])
def test_a_second_run_mends_the_destination_without_multiplying_it(node, there, harm):
    chain(node, "save 1 2 3")
    copy(node, there, "--part-size", "3MiB")
    first = pack(there, 1)
    if harm == "cut":
        os.truncate(first, MIB)
    elif harm == "delete":
        first.unlink()
    else:
        flip_byte(first if harm == "flip" else first.with_name("1.part"))
    assert outcomes(copy(node, there))[1] == "repaired"
    assert size_of(there) < 2.1 * SHARD
    node.perdure("verify", persistent=there)
    assert chain(node, "check 1 2 3", there) == [1, 2, 3]


def test_a_copy_goes_on_within_a_shard_after_a_full_disk(node, mounts):
    chain(node, "save 1")
    small = node.disk / "small"
    mounts.tmpfs(small, "12m")
    ballast = mounts.fill(small, leave=5 * MIB + MIB // 2)
    done = node.perdure("copy", small, "--part-size", "1MiB", expect=2, compression="off")
    assert re.search("no space.*will go on", done.stderr)
    assert node.versions(persistent=small) == []
    ballast.unlink()
    assert copy(node, small, "--part-size", "1MiB")["bytes_written"] < 4.1 * MIB
    assert chain(node, "check 1", small) == [1]


def test_a_copy_holds_its_source_and_goes_on_after_sigkill(node, there):
    chain(node, "save 1 2")
    slowly = ["--part-size", "1MiB", "--set-destination", "persistent_bandwidth=2MiB"]
    command = [BIN / "perdure", "copy", node.store, there, *slowly]
    copier = node.spawn(command, {"compression": "off"})
    processes.wait_until(lambda: list(there.rglob("*.part")), "a part is written")
    copier.send_signal(signal.SIGSTOP)
    assert "kept state@1" in node.perdure("prune", "--keep", 1).stdout
    assert "another process" in node.perdure("copy", "state@1", there, expect=2).stderr
    copier.kill()
    copier.wait()

    assert node.versions(persistent=there) == []
    assert copy(node, there)["bytes_written"] < SHARD + MIB
    assert not [*there.rglob("*.tmp"), *there.rglob("*.hold")]
    assert chain(node, "check 1 2", there) == [1, 2]


def test_encrypted_chunks_are_copied_without_the_module_and_stay_encrypted(node, there):
    cipher = encrypted(node)
    chain(node, "save 1 2", **cipher)
    assert copy(node, there)["bytes_written"] < SHARD + 1.1 * MIB
    assert chain_job.contents(1)[:64] not in pack(there, 1).read_bytes()
    assert chain(node, "check 1 2", there, **cipher) == [1, 2]


def test_a_destination_with_a_module_encrypts_what_comes_in(node, there):
    cipher = encrypted(node)
    chain(node, "save 1 2", compression="zstd")
    assert copy(node, there, **cipher)["bytes_written"] < SHARD + 1.1 * MIB
    assert chain_job.contents(1)[:64] not in pack(there, 1).read_bytes()
    assert chain(node, "check 1 2", there, **cipher) == [1, 2]


def test_owners_series_and_versions_left_in_staging_are_copied_too(site):
    site.job(5, "--owner", 7, name="solo")
    site.strand(1, 2)
    there = site.disk / "there"
    site.perdure("copy", site.store, there)
    assert site.job("--restore", persistent=there).stdout == "2\n"
    assert site.job("--restore", "--owner", 7, name="solo", persistent=there).stdout == "5\n"


@pytest.mark.skipif(not PLUGIN.exists(), reason="built without libcurl or OpenSSL")
def test_a_series_goes_to_a_bucket_and_back(node, seaweedfs, there):
    bucket = node.settings["persistent"]
    chain(node, "save 1 2 3")
    for outcome in ("copied", "present"):
        report = copy(node, bucket, "--part-size", "5MiB", persistent=node.store)
        assert set(outcomes(report).values()) == {outcome}
    assert "onto itself" in node.perdure("copy", bucket + "/", expect=2).stderr
    assert copy(node, there)["bytes_written"] < SHARD + 2.1 * MIB
    assert chain(node, "check 1 2 3", there) == [1, 2, 3]


def test_bad_arguments_are_refused_before_anything_is_created(site):
    site.job(1)
    (site.disk / "link").symlink_to(site.store)
    (site.disk / "job.ini").write_text(f"persistent = {site.store}\n")
    before = snapshot(site.disk)
    for words, says in [
        ([], "DESTINATION is required"),
        (["heat"], "DESTINATION is required"),
        (["heat@1"], "DESTINATION is required"),
        (["heat", ""], "DESTINATION is empty"),
        (["link"], "onto itself"),
        (["job.ini"], "onto itself"),
        ([f"{site.store}/../{site.store.name}/"], "onto itself"),
        (["heat@2", "new"], "no version 2"),
        (["cold", "new"], "no series called cold"),
        (["new", "--part-size", "3"], "at least 1MiB"),
    ]:
        assert says in site.perdure("copy", site.store, *words, expect=2).stderr
    assert snapshot(site.disk) == before


def test_a_compressed_chain_survives_mv_rsync_and_tar(node):
    for program in ("rsync", "tar"):
        if shutil.which(program) is None:
            pytest.skip(f"{program} is not installed")
    chain(node, "save 1 2 3 4 5 6 7", compression="zstd", max_versions=2)
    node.run("mv", node.store, "moved")
    node.run("rsync", "-a", "moved/", "synced")
    node.run("tar", "-cf", "store.tar", "-C", "synced", ".")
    (node.disk / "untarred").mkdir()
    node.run("tar", "-xf", "store.tar", "-C", "untarred")
    for name in ("moved", "synced", "untarred"):
        store = node.disk / name
        node.perdure("verify", persistent=store)
        before = size_of(store)
        chain(node, "save 8", store, compression="zstd")
        assert size_of(store) < before + MIB
        assert chain(node, "check 6 7 8", store) == [6, 7, 8]
        shutil.rmtree(store)
