"""What all verbs share: help, usage errors, and how STORE is found."""

import shutil

import pytest
from cli_support import PERDURE, flip_byte, site_fixture, snapshot  # noqa: F401

STORE_VERBS = {
    "ls": [],
    "show": ["heat"],
    "status": [],
    "verify": [],
    "prune": ["--keep", "1"],
    "rm": ["heat"],
    "pin": ["heat"],
    "unpin": ["heat"],
    "reject": ["heat"],
    "accept": ["heat"],
    "flush": [],
    "export": ["heat", "out.npz"],
}


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ([], "Usage"),
        (["verfy"], "the nearest is verify"),
        (["--json", "ls"], "a command must come before"),
        (["ls"], "STORE"),
        (["ls", ""], "STORE is empty"),
        (["ls", "s", "--frob"], "--frob"),
        (["ls", "s", "-x"], 'there is no option "-x"'),
        (["ls", "s", "--jsn"], "the nearest is --json"),
        (["ls", "s", "--json=no"], "--json takes no value"),
        (["ls", "s", "heat", "extra"], '"extra" is one argument too many'),
        (["prune", "s", "--keep", "1", "--keep=2"], "--keep is given twice"),
        (["run", "mpirun", "--np", "2"], "a command goes after `--`"),
        (["preempt", "job", "--deadline", "1", "--"], "give a command after `--`"),
        (["preempt", "job", "--deadline", "1", "--json", "--", "true"], "needs --dry-run"),
        (["ls", "s", "--set", "mode"], "KEY=VALUE"),
        (["ls", "s", "--set", "mode=fast"], "bad value for mode"),
        (["ls", "absent.ini"], "absent.ini"),
        (["prune", "s"], "--keep"),
        (["prune", "s", "--keep", "0"], "from 1"),
        (["prune", "s", "--keep=-1"], "from 1"),
        (["show", "s", "heat@last"], "version's number"),
        (["rm", "s", "heat@"], "version's number"),
        (["rm", "s", "../heat"], "can't name a checkpoint"),
        (["status", "s", "--max-age", "soon"], "is not a time"),
        (["demo", "--ranks", "1"], "from 2"),
    ],
)
def test_a_usage_error_exits_with_2_and_says_why(site, words, says):
    done = site.perdure(*words, expect=2)
    assert says in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("verb", STORE_VERBS)
def test_a_folder_that_is_no_store_is_refused_and_left_alone(site, verb):
    assert "no such file" in site.perdure(verb, site.store, *STORE_VERBS[verb], expect=2).stderr
    done = site.perdure(verb, site.disk, *STORE_VERBS[verb], expect=2)
    assert "is not a Perdure store" in done.stderr
    assert snapshot(site.disk) == snapshot(site.memory) == {}


def test_a_version_that_has_lost_a_shard_is_damage_to_every_verb_that_needs_it(site):
    site.job(1)
    site.pack(1).unlink()
    for verb, *rest in (["show"], ["pin"], ["export", "out.npz"], ["copy", "there"]):
        site.perdure(verb, site.store, "heat@1", *rest, expect=1)


def test_a_damaged_chunk_is_1_except_in_diff_where_that_means_different(site):
    site.job(1)
    site.job(2, persistent="other")
    flip_byte(site.pack(1), 5000)
    for words in (["export", site.store, "heat", "out.npz"], ["copy", site.store, "there"]):
        assert "damaged" in site.perdure(*words, expect=1).stderr
    done = site.perdure(
        "diff", site.store, "other", "--in-a", "heat@1", "--in-b", "heat@2", expect=2
    )
    assert "damaged" in done.stderr


def test_a_settings_file_leads_to_all_tiers(site):
    site.job(1, scratch=site.scratch)
    (site.disk / "run.ini").write_text(f"persistent = {site.store}\nscratch = {site.scratch}\n")
    assert site.json("ls", "run.ini")["versions"][0]["levels"] == ["local", "durable"]
    assert site.json("ls", "run.ini", "--set", "scratch=none")["versions"][0]["levels"] == [
        "durable"
    ]


def test_a_folder_beats_the_environment_which_still_gives_the_rest(site):
    site.job(1, scratch=site.scratch)
    variables = {"PERDURE_PERSISTENT": "elsewhere", "VELOC_SCRATCH": site.scratch}
    listing = site.json("ls", site.store.name, variables=variables)
    assert listing["versions"][0]["levels"] == ["local", "durable"]


@pytest.mark.parametrize(("place", "level"), [("disk", "local"), ("memory", "staged")])
def test_the_scratch_of_a_job_without_a_persistent_tier_is_a_store(site, place, level):
    scratch = getattr(site, place) / "only"
    site.job(1, 2, persistent="none", scratch=scratch)
    for variables in ({}, {"PERDURE_SCRATCH": scratch}):
        assert site.json("ls", scratch, variables=variables)["versions"][-1]["levels"] == [level]
    site.perdure("verify", scratch)
    site.perdure("status", scratch)
    site.perdure("prune", scratch, "--keep", 1)
    site.perdure("flush", scratch)
    assert [row["version"] for row in site.json("ls", scratch)["versions"]] == [2]


def test_output_that_cannot_be_written_is_a_failure(site):
    done = site.run(["sh", "-c", '"$0" --help > /dev/full', PERDURE], expect=2)
    assert "no space left" in done.stderr.lower()


def test_bench_passes_on_all_its_arguments_and_its_status(site):
    program = shutil.copy(PERDURE, site.disk)
    assert (
        "libopenmpi-dev"
        in site.run([program, "bench"], expect=2, variables={"PATH": site.disk}).stderr
    )
    stand_in = site.disk / "perdure-bench"
    stand_in.write_text('#!/bin/sh\nprintf "%s|" "$@"\nexit 3\n')
    stand_in.chmod(0o755)
    assert site.run([program, "bench", "--help", "a b"], expect=3).stdout == "--help|a b|"
