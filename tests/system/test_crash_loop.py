"""Versions that kill the jobs that restore them, or that those reject."""

import json
import subprocess

import pytest
from launcher import BUILD, MPIEXEC
from processes import DEADLINE_S

FRAGILE_JOB = BUILD / "tests" / "fragile_job"

both_apis = pytest.mark.parametrize("api", ["native", "veloc"])


class Launches:
    """Launches of one job, which has written versions 1 and 2."""

    def __init__(self, node, api, ranks=1, **settings):
        node.settings |= {"mode": "thread"} | settings
        self.node = node
        self.command = [FRAGILE_JOB, api]
        if ranks > 1:
            self.command = [MPIEXEC, "-n", ranks, *self.command, "--mpi"]
        self.name = "state:0" if (api, ranks) == ("veloc", 1) else "state"
        self.write(1, 2)

    def write(self, *versions):
        self.node.run(*self.command, "write", *versions)

    def restart(self, action="kill", version=2, **options):
        """The version that it ends up with, and what it warns of."""
        done = self.node.run(*self.command, action, version, **options)
        lines = [line for line in done.stderr.splitlines() if "another command line" not in line]
        return int(done.stdout or 0), "\n".join(lines)

    def crash(self, times, action="kill", version=2):
        for _ in range(times):
            job = self.node.spawn([*self.command, action, version], stderr=subprocess.DEVNULL)
            assert job.wait(timeout=DEADLINE_S) not in (0, 2)

    def pause(self):
        job = self.node.spawn(
            [*self.command, "pause", 2], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert job.stdout.readline() == "restoring\n"
        return job

    def listed(self, field, **settings):
        rows = json.loads(self.node.perdure("ls", "--json", **settings).stdout)["versions"]
        return {row["version"]: row[field] for row in rows}


@both_apis
@pytest.mark.parametrize("ranks", [1, 2])
def test_a_version_that_kills_three_restarts_is_passed_over_until_it_is_accepted(node, api, ranks):
    job = Launches(node, api, ranks)
    job.crash(3)
    version, warning = job.restart()
    assert version == 1
    assert f"version 2 of {job.name} is passed over, since restoring it failed 3 times" in warning
    assert "passed over" in node.perdure("ls").stdout
    assert "failed 3 times in a row" in node.perdure("show", f"{job.name}@2").stdout

    assert node.perdure("accept", f"{job.name}@2").stdout == f"accepted {job.name}@2\n"
    assert job.restart(version=0) == (2, "")


@both_apis
def test_a_restore_that_ends_resets_the_count(node, api):
    job = Launches(node, api)
    job.crash(2, "exit")
    assert job.listed("failed_restores") == {1: 0, 2: 2}
    assert job.restart(version=0) == (2, "")
    job.crash(2)
    assert job.restart(version=0) == (2, "")


@both_apis
def test_a_job_that_does_not_fit_the_version_never_counts_against_it(node, api):
    job = Launches(node, api)
    for _ in range(3):
        job.restart("misfit", expect=2)
    assert job.restart(version=0) == (2, "")


@pytest.mark.parametrize("scratch_in", ["disk", "memory"])
def test_it_works_with_only_a_scratch(node, scratch_in):
    scratch = getattr(node, scratch_in) / "scratch"
    job = Launches(node, "native", persistent="none", scratch=scratch, scratch_versions=2)
    job.crash(3)
    assert job.restart()[0] == 1
    job.write(3)
    assert node.versions(persistent=scratch, scratch="") == [1, 2, 3]


def test_it_does_not_push_the_last_good_version_off_any_tier(node):
    scratch = node.disk / "scratch"
    job = Launches(node, "native", scratch=scratch, scratch_versions=2, max_versions=2)
    # From a node that doesn't see the job's scratch, which learns of it at the next restart.
    node.perdure("reject", "state", "--reason", "it diverged", scratch="")
    assert "rejected (it diverged)" in job.restart()[1]
    job.write(3)
    assert job.listed("levels")[1] == ["local", "durable"]

    job.write(4, 5)
    node.perdure("prune", "--keep", "1")
    assert job.listed("levels") == {2: ["durable"], 5: ["local", "durable"]}
    node.perdure("rm", "state@2")
    assert not list(node.disk.rglob("*.rejected"))


def test_prune_counts_back_from_the_newest_version_that_is_not_passed_over(node):
    Launches(node, "native").restart("reject")
    node.perdure("prune", "--keep", "1")
    assert node.versions() == [1, 2]


def test_a_copy_is_passed_over_like_its_original(node):
    job = Launches(node, "native")
    job.restart("reject")
    node.perdure("copy", "whole")
    version, warning = job.restart(version=0, persistent="whole")
    assert version == 1
    assert "it is cursed" in warning

    node.perdure("accept", "state@2", persistent="whole")
    node.perdure("copy", "whole")
    assert job.restart(version=0, persistent="whole") == (2, "")

    node.perdure("copy", "newest", "--newest")
    assert node.versions(persistent="newest") == [1]


def test_a_sweep_from_one_version_is_no_crash_loop_even_if_it_is_killed(node):
    job = Launches(node, "native")
    sweep = [job.pause() for _ in range(4)]
    assert job.restart(version=0) == (2, "")
    for process in sweep:
        process.kill()
        process.wait(timeout=DEADLINE_S)
    assert job.listed("failed_restores")[2] == 1
    assert job.restart(version=0) == (2, "")


@both_apis
def test_if_every_version_is_passed_over_that_is_an_error(node, api):
    job = Launches(node, api)
    assert job.restart("reject")[0] == 1
    job.crash(3, version=1)
    assert f"no version of {job.name} can be restored" in job.restart(expect=2)[1]


def test_one_rank_ending_its_veloc_restart_without_success_rejects_it_for_all(node):
    job = Launches(node, "veloc", ranks=2)
    assert job.restart("reject")[0] == 1
    assert "rank 1 ended its restart without success" in job.listed("passed_over")[2]


@both_apis
def test_on_a_read_only_store_a_rejection_holds_for_the_job_alone(node, mounts, api):
    mounts.bind(node.store)
    job = Launches(node, api)
    mounts.set_read_only(node.store)
    version, warning = job.restart("reject")
    assert version == 1
    assert "only this job will pass over version 2" in warning
    assert job.restart(version=0) == (2, "")
    node.perdure("reject", job.name, expect=2)


def test_beside_a_read_only_store_a_scratch_keeps_the_count(node, mounts):
    mounts.bind(node.store)
    job = Launches(node, "native", scratch=node.disk / "scratch")
    mounts.set_read_only(node.store)
    job.crash(3)
    assert job.restart()[0] == 1
