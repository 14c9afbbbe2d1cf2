"""verify, with and without --repair."""

import shutil

import pytest
from cli_support import flip_byte, needs_mpi, site_fixture, snapshot  # noqa: F401


def test_a_sound_store_verifies_quietly_and_is_left_as_it_was(site):
    site.job(1, 2)
    before = snapshot(site.store)
    done = site.perdure("verify", site.store)
    assert "2 sound" in done.stdout
    assert done.stderr == ""
    assert snapshot(site.store) == before


def test_damage_is_named_by_version_rank_tier_file_and_region(site):
    site.job(1, 2, "--regions", 2)
    flip_byte(site.pack(1), 70_000)
    text = site.perdure("verify", site.store, expect=1).stdout
    for part in ("heat@1", "rank 0", "persistent", site.pack(1), "field1", "cannot be restored"):
        assert str(part) in text
    damaged, sound = site.json("verify", site.store, expect=1)["versions"]
    assert (damaged["restorable"], damaged["problems"][0]["regions"]) == (False, ["field1"])
    assert sound["condition"] == "sound"
    site.perdure("verify", site.store, "heat", expect=1)
    for words in (["--newest"], ["heat", "--newest"], ["heat@2"]):
        (checked,) = site.json("verify", site.store, *words)["versions"]
        assert checked["version"] == 2
    site.perdure("verify", site.store, "heat@1", expect=1)


def test_repair_leaves_the_only_copy_alone_and_says_that_it_failed(site):
    site.job(1)
    flip_byte(site.pack(1))
    site.perdure("verify", site.store, expect=1)
    assert len(list(site.store.rglob("*.note"))) == 1
    before = snapshot(site.store)
    for dry_run in (["--dry-run"], []):
        done = site.perdure("verify", site.store, "--repair", *dry_run, expect=1)
        assert f"not repaired: cannot mend {site.pack(1)}" in done.stdout
    assert snapshot(site.store) == before


def test_repair_rewrites_damaged_and_missing_packs_from_scratch(site):
    site.job(1, 2, scratch=site.scratch)
    sound = snapshot(site.store)
    flip_byte(site.pack(1))
    site.pack(2).unlink()
    verify = ["verify", site.store, "--scratch", site.scratch]
    assert site.perdure(*verify, expect=1).stdout.count("can still be restored") == 2

    damaged = snapshot(site.store)
    assert "would rewrite" in site.perdure(*verify, "--repair", "--dry-run", expect=1).stdout
    assert snapshot(site.store) == damaged
    assert "2 repaired" in site.perdure(*verify, "--repair").stdout
    assert snapshot(site.store) == sound


def test_repair_mends_a_checkpoint_that_was_larger_than_staging(site):
    size = ["--size", 24 << 20]
    site.job(1, *size, scratch=site.scratch, staging_size="8MiB")
    (part,) = site.scratch.rglob("*.part")
    flip_byte(part)
    verify = ["verify", site.store, "--scratch", site.scratch]
    assert str(part) in site.perdure(*verify, expect=1).stdout
    site.perdure(*verify, "--repair")
    shutil.rmtree(site.store / "heat.series")
    assert site.job("--restore", *size, scratch=site.scratch).stdout == "1\n"


def test_repair_rewrites_records_and_the_identity(site):
    site.job(1)
    flip_byte(site.store / "perdure.store", 14)
    flip_byte(next(site.store.rglob("*.commit")), 14)
    assert site.json("verify", site.store, expect=1)["identity"] == "damaged"
    assert site.json("verify", site.store, "--repair")["identity"] == "repaired"
    assert site.perdure("verify", site.store).stderr == ""
    assert site.job("--restore").stdout == "1\n"


@pytest.mark.parametrize("is_named", [True, False])
def test_a_repaired_identity_keeps_a_scratch_in_memory_usable(site, is_named):
    scratch = site.memory / "only"
    site.job(1, persistent="none", scratch=scratch)
    (scratch / "perdure.store").unlink()
    site.perdure("verify", scratch, *["--scratch", scratch] * is_named, "--repair")
    assert site.json("ls", scratch)["versions"][0]["bytes"] == 65536


@needs_mpi
def test_a_missing_shard_is_damage_only_if_the_write_was_committed(site):
    site.heat(steps=2, every=1)
    pack = site.pack(2, rank=1)
    pack.unlink()
    assert f"{pack} is missing" in site.perdure("verify", site.store, "heat", expect=1).stdout
    next(site.store.rglob("*-v2-n2.commit")).unlink()
    assert site.json("verify", site.store)["incomplete"] == ["heat@2"]
    assert "is incomplete" in site.perdure("verify", site.store, "heat@2", expect=2).stderr
