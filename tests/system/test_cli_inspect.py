"""ls, show and status."""

import os
import shutil

import pytest
from cli_support import PERDURE, needs_mpi, site_fixture, snapshot  # noqa: F401


def test_ls_gives_the_fixed_fields_in_the_order_of_writing(site):
    site.job(100, 200)
    site.job(41)
    rows = site.json("ls", site.store)["versions"]
    assert [row["version"] for row in rows] == [100, 200, 41]
    expected = {
        "name": "heat",
        "ranks": 1,
        "bytes": 65536,
        "stored_bytes": site.pack(41).stat().st_size,
        "levels": ["durable"],
        "pinned": False,
    }
    assert {key: rows[-1][key] for key in expected} == expected
    table = site.perdure("ls", site.store).stdout.splitlines()
    assert table[-1].split()[:5] == ["heat", "41", "1", "64", "KiB"]


def test_ls_picks_a_series_by_name_and_owner(site):
    site.job(1)
    site.job(2, "--owner", 7)
    assert site.versions("heat") == [1]
    assert site.versions("heat:7") == [2]
    assert "it has heat, heat:7" in site.perdure("ls", site.store, "hat", expect=2).stderr


def test_ls_of_an_empty_store_succeeds(site):
    site.job()
    assert site.versions() == []
    assert site.perdure("ls", site.store).stdout == "no versions\n"


@needs_mpi
def test_ls_hides_what_is_not_complete_but_always_notes_what_is_broken(site):
    site.heat(steps=3, every=1)
    site.perdure("pin", site.store, "heat@3")  # Or the job would prune what it replaces.
    site.job(3)
    site.pack(1, rank=1).unlink()
    site.pack(2, rank=1).unlink()
    next(site.store.rglob("*-v2-n2.commit")).unlink()
    assert site.versions() == [3]
    assert "heat@1 is broken" in site.perdure("ls", site.store).stderr
    states = [row["state"] for row in site.json("ls", site.store, "--all")["versions"]]
    assert states == ["broken", "incomplete", "replaced", "complete"]


def test_one_damaged_manifest_does_not_hide_the_others(site):
    site.job(1, 2, 3)
    site.pack(2).write_bytes(b"")
    assert [row["bytes"] for row in site.json("ls", site.store)["versions"]] == [65536, 0, 65536]
    assert str(site.pack(2)) in site.perdure("ls", site.store).stderr
    assert str(site.pack(2)) in site.perdure("show", site.store, "heat@2", expect=1).stderr


def test_a_read_only_store_can_be_inspected_but_not_changed(site):
    site.job(1, 2)
    program = shutil.copy(PERDURE, site.disk)
    site.run(["chmod", "-R", "a+rX,a-w", site.disk])
    site.memory.chmod(0o755)
    before = snapshot(site.store)
    nobody = {"user": 65534} if os.geteuid() == 0 else {}
    for words in (["ls"], ["show", "heat"], ["status"], ["verify"], ["flush"]):
        assert site.run([program, words[0], site.store, *words[1:]], **nobody).stderr == ""
    for words in (["rm", "heat@1"], ["pin", "heat"], ["prune", "--keep", 1]):
        done = site.run([program, words[0], site.store, *words[1:]], expect=2, **nobody)
        assert "permission denied" in done.stderr
    assert snapshot(site.store) == before


@needs_mpi
def test_show_describes_the_newest_version_with_its_boxes(site):
    site.heat(steps=4, every=2)
    shown = site.json("show", site.store, "heat", "--rank", 1)
    assert shown["version"] == 4
    assert shown["command"].startswith("perdure-heat --size 64")
    assert [(tier["tier"], tier["ranks"]) for tier in shown["tiers"]] == [("persistent", [0, 1])]
    (grid,) = (region for region in shown["regions"] if region["name"] == "grid")
    assert (grid["type"], grid["shape"], grid["offset"]) == ("float64", [32, 64], [32, 0])
    assert "at [32, 0] of [64, 64]" in site.perdure("show", site.store, "heat@2").stdout
    assert "no rank 2" in site.perdure("show", site.store, "heat", "--rank", 2, expect=2).stderr
    assert "no version 3" in site.perdure("show", site.store, "heat@3", expect=2).stderr


def test_show_lists_many_regions_only_when_asked(site):
    site.job(1, "--regions", 10_000, "--size", 8)
    brief = site.perdure("show", site.store, "heat").stdout
    assert len(brief.splitlines()) < 60
    assert "and 9960 more" in brief
    assert site.perdure("show", site.store, "heat", "--all").stdout.count(" field") == 10_000
    assert len(site.json("show", site.store, "heat")["regions"]) == 10_000


@pytest.mark.parametrize(("max_age", "verdict", "status"), [("1d", "ok", 0), ("0", "stale", 1)])
def test_status_judges_the_age_of_the_newest_safe_version(site, max_age, verdict, status):
    site.job(1, 2)
    (row,) = site.json("status", site.store, "--max-age", max_age, expect=status)["series"]
    assert (row["status"], row["version"], row["level"]) == (verdict, 2, "durable")
    assert (row["backlog_versions"], row["last_error"]) == (0, None)


def test_status_fails_where_there_is_no_safe_version(site):
    site.job()
    assert site.perdure("status", site.store, expect=1).stdout == "no versions\n"
    site.job(1)
    assert site.json("status", site.store, "other", expect=1)["series"][0]["status"] == "none"


def test_status_shows_the_backlog_and_the_error_behind_it(site):
    site.strand(1, 2)
    (row,) = site.json("status", site.store)["series"]
    assert (row["version"], row["backlog_versions"], row["backlog_bytes"]) == (1, 1, 65536)
    assert str(site.store) in row["last_error"]["message"]
    assert "no later version has completed" in site.perdure("status", site.store).stdout


def test_status_forgets_a_series_that_was_removed(site):
    site.job(1)
    site.job(1, name="old")
    site.perdure("rm", site.store, "old")
    assert [row["name"] for row in site.json("status", site.store)["series"]] == ["heat"]
