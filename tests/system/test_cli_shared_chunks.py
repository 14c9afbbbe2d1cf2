"""The verbs on versions that share chunks, in a folder and in a bucket."""

import json
import random

import pytest
from bytes_job import BytesJobs, wave
from cli_support import flip_byte
from job import CHUNK, MIB
from node import BUILD
from test_modules import PHRASE, TEXT, encrypted, everything_stored
from test_s3 import PLUGIN, mock_fixture  # noqa: F401


@pytest.fixture(name="jobs")
def jobs_fixture(node):
    node.settings["mode"] = "thread"
    return BytesJobs(node, BUILD)


def state(word):
    """A mebibyte for each letter."""
    return b"".join(random.Random(letter).randbytes(MIB) for letter in word)


def save(jobs, *words, **settings):
    for version, word in enumerate(words, 1):
        jobs.save(version, state(word), **settings)


def report(node, *words, **options):
    return json.loads(node.perdure(*words, "--json", **options).stdout)


def pack(node, version):
    (path,) = node.store.rglob(f"*-v{version}-n1/0.pack")
    return path


def bytes_in_packs(node):
    return sum(path.stat().st_size for path in node.store.rglob("*.pack"))


def test_prune_frees_what_it_foretold_and_pruned_versions_are_never_seen_again(node, jobs):
    save(jobs, "abcd", "abcD", "abCD")
    before = bytes_in_packs(node)
    foretold = report(node, "prune", "--keep", 1, "--dry-run")
    assert report(node, "prune", "--keep", 1) == foretold | {"dry_run": False}
    assert before - bytes_in_packs(node) == foretold["freed_bytes"] >= 2 * MIB

    assert [row["version"] for row in report(node, "ls", "--all")["versions"]] == [3]
    assert report(node, "status")["series"][0]["backlog_versions"] == 0
    assert node.perdure("prune", "--keep", 1).stdout == "nothing to remove\n"
    for verb in ("rm", "pin", "show", "verify"):
        assert "no version 1" in node.perdure(verb, "state@1", expect=2).stderr
    assert jobs.restore(3, 4 * MIB) == state("abCD")
    assert [row["version"] for row in report(node, "rm", "state")["removed"]] == [3]
    assert not (node.store / "state.series").exists()


def test_ls_and_show_say_what_a_version_adds_reuses_and_needs(node, jobs):
    same = wave(2 * MIB) + bytes(MIB)
    jobs.save(1, same + state("a"), compression="zstd")
    jobs.save(2, same + state("b"), compression="zstd")
    first, second = report(node, "ls")["versions"]
    assert (first["reused_bytes"], second["reused_bytes"]) == (0, 2 * MIB)
    assert (second["zero_bytes"], second["compression"]) == (MIB, ["zstd"])
    assert second["stored_bytes"] == pack(node, 2).stat().st_size < second["needed_bytes"]
    assert "50%" in node.perdure("ls").stdout.splitlines()[-1].split()
    assert report(node, "show", "state")["builds_on"] == [first["write"]]
    text = node.perdure("show", "state").stdout
    for part in ("2 MiB from 1 earlier write", "1 MiB, which take no space", "zstd; 3 MiB to"):
        assert part in text


def test_verify_names_every_version_that_shares_damage_and_its_file_once(node, jobs):
    save(jobs, "abc", "abC", "aBC", "ABC")
    flip_byte(pack(node, 1))
    found = report(node, "verify", expect=1)
    affected = ["state@1", "state@2", "state@3"]
    assert found["files"] == [{"path": str(pack(node, 1)), "versions": affected}]
    assert found["bytes_read"] == 6 * MIB
    text = node.perdure("verify", expect=1).stdout
    assert text.count(str(pack(node, 1))) == 1
    assert all(f"{version}: damaged" in text for version in affected)


def test_a_later_job_writes_a_damaged_chunk_again_which_mends_the_earlier_versions(node, jobs):
    save(jobs, "abc", "abC")
    flip_byte(pack(node, 1))
    node.perdure("verify", expect=1)
    jobs.save(3, state("aBC"))
    assert jobs.restore(3, 3 * MIB) == state("aBC")
    node.perdure("verify", "--repair")
    assert jobs.restore(2, 3 * MIB) == state("abC")
    assert not list(node.store.rglob("*.note"))


def test_an_encrypted_pack_is_checked_mended_and_repacked_without_its_module(node, jobs):
    changed = b"!" + TEXT[1:]
    settings = encrypted(node) | {"compression": "off", "scratch": node.disk / "flash"}
    jobs.save(1, TEXT, **settings)
    jobs.save(2, changed, **settings)
    flip_byte(pack(node, 1), MIB + 1000)
    node.perdure("verify", expect=1)
    node.perdure("verify", "--repair", "--scratch", settings.pop("scratch"))
    assert report(node, "prune", "--keep", 1)["freed_bytes"] > CHUNK
    assert "aes-256-gcm" in node.perdure("show", "state").stdout
    assert PHRASE not in everything_stored(node)
    assert jobs.restore(2, len(TEXT), **settings) == changed


def test_a_chunk_from_staging_is_not_put_into_an_encrypted_pack_as_it_is(node, jobs):
    settings = encrypted(node) | {"compression": "off"}
    scratch = ["--scratch", node.memory / "kept"]
    jobs.save(1, TEXT, scratch=scratch[1], **settings)
    flip_byte(pack(node, 1))
    assert "module" in node.perdure("verify", "--repair", *scratch, expect=1).stdout
    node.perdure("verify", "--repair", *scratch, **settings)
    assert PHRASE not in everything_stored(node)
    assert jobs.restore(1, len(TEXT), **settings) == TEXT


@pytest.mark.skipif(not PLUGIN.exists(), reason="built without libcurl or OpenSSL")
@pytest.mark.usefixtures("mock")
def test_a_chain_in_a_bucket_is_verified_pruned_and_repacked(node, jobs):
    save(jobs, "abc", "aBC")
    assert report(node, "verify")["bytes_read"] == 5 * MIB
    assert report(node, "prune", "--keep", 1)["freed_bytes"] // MIB == 2
    assert report(node, "verify")["bytes_read"] == 3 * MIB
    assert node.versions() == [2]
    assert jobs.restore(2, 3 * MIB) == state("aBC")
