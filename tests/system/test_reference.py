"""Jobs that compare themselves with a reference run while they run."""

import json

import pytest
from cli_support import flip_byte
from launcher import BUILD, MPIEXEC
from node import BIN, MODES
from prints_support import run_wave


def checks(node, *steps, **settings):
    """The answers of a job whose reference is the store `first`. It must print nothing else."""
    done = run_wave(node, *steps, reference="first", **settings)
    assert done.stderr == ""
    answers = map(json.loads, done.stdout.splitlines())
    return [answer.get("error") or tuple(answer.values()) for answer in answers]


@pytest.mark.parametrize("mode", MODES)
def test_a_job_learns_where_it_left_though_neither_run_keeps_its_data(node, mode):
    node.settings |= {"mode": mode, "max_versions": 1}
    run_wave(node, 1, 2, 4, 5, 6, 7, persistent="first", fingerprint_atol=1e-6)
    steps = ["check", 1, "2+1e-8", 3, "check", 4, "5+1e-4", "6+1", "check", 7, "check"]
    assert checks(node, *steps) == [
        ("undecided", -1, -1, "", 0, 0),
        ("same", 2, -1, "", 2, 1),
        ("different", 4, 5, "u", 4, 1),
        ("different", 4, 5, "u", 4, 1),
    ]


@pytest.mark.parametrize(
    ("settings", "verdict"),
    [({}, "different"), ({"fingerprint_atol": 1e-3}, "same"), ({"fingerprint_rtol": 1e-3}, "same")],
)
def test_the_tolerance_is_the_jobs_or_else_zero(node, settings, verdict):
    run_wave(node, 1, persistent="first")
    assert checks(node, "1+1e-5", "check", **settings)[0][0] == verdict


def test_what_fingerprints_cannot_decide_is_undecided_until_a_version_differs(node):
    run_wave(node, 1, 2, 3, 4, persistent="first", fingerprint_atol=1e-6, max_versions=1)
    assert checks(node, 1, "2+1e-6", 3, "check", "4+1", "check") == [
        ("undecided", 1, 2, "u", 3, 0),
        ("different", 1, 4, "u", 4, 0),
    ]


def test_untyped_regions_take_the_type_of_the_references_fingerprints(node):
    first = {"persistent": "first", "fingerprint_atol": 1e-6, "max_versions": 1}
    run_wave(node, 1, 2, 3, elements="bytes", dtype="float64", **first)
    assert checks(node, 1, "2+1e-8", "check", "3+1", "check", elements="bytes") == [
        ("same", 2, -1, "", 2, 0),
        ("different", 2, 3, "u", 3, 0),
    ]


def test_a_damaged_version_fails_one_check(node):
    run_wave(node, 1, persistent="first")
    (pack,) = (node.disk / "first").rglob("0.pack")
    flip_byte(pack, -20)
    failure, after = checks(node, 1, "check", "check")
    assert failure.startswith("cannot compare version 1 of wave with the reference")
    assert str(pack) in failure
    assert after == ("undecided", -1, 1, "", 1, 0)


def test_all_ranks_get_one_answer_and_a_failed_checkpoint_does_not_count(node):
    node.write(1, 2, 3, ranks=2, persistent="first")
    job = node.open(2, reference="first")
    job.do("start 1")
    assert job.ask("check") == "agrees through 1"
    job.ranks[1].ask("seed 2")
    job.do("begin 2")
    job.ranks[0].send("abort")
    job.ranks[1].send("commit")
    assert job.answer() == "ok"
    job.do("checkpoint 3", "fork")
    assert job.ask("check") == "left at 3 in ../the words/.."
    job.close_silently()


def test_a_solver_on_other_ranks_agrees_with_pruned_versions(node):
    solver = [BIN / "perdure-heat", "--steps", 6, "--every", 2, "--size"]
    node.run(MPIEXEC, "-n", 1, *solver, 64, persistent="first", fingerprint_atol=0, max_versions=1)
    assert node.run(MPIEXEC, "-n", 2, *solver, 64, reference="first").stderr == ""
    said = node.run(MPIEXEC, "-n", 2, *solver, 32, reference="first", persistent="third").stderr
    assert said.count("left the reference run at version 2") == 1


def test_a_veloc_job_gets_one_warning(node):
    settings = node.private / "veloc.cfg"
    settings.touch()
    veloc = {"program": BUILD / "tests" / "scripted_veloc_job", "arguments": [settings]}
    node.write(1, 2, 3, ranks=2, persistent="first", **veloc)
    job = node.open(2, seed=2, reference="first", **veloc)
    job.checkpoint(2, 3)
    (warning,) = job.close()
    assert 'state left the reference run at version 2, in region "0"' in warning


def test_a_reference_that_cannot_be_used_fails_the_open(node):
    node.write(1, persistent="first")
    run_wave(node, 1)
    for reference, says in [
        ("absent", "no such file"),
        (node.private, "is not a Perdure store"),
        ("first", "has no versions of wave"),
        (node.store, "own store"),
    ]:
        said = run_wave(node, reference=reference, expect=1).stderr
        assert "as the reference" in said
        assert says in said
    assert "set `reference`" in run_wave(node, "check").stdout
