"""`perdure suspend` and `preempt`. Deadlines are for the fake clock and the benchmark to judge."""

import json
import os
import shutil
import sys

import processes
import pytest
from job import MIB
from launcher import MPIEXEC
from node import BIN, NOBODY, needs_root
from supervised import AMPLE, PERDURE, SUSPENDED, Command, stepping


@pytest.mark.parametrize("mode", ["sync", "thread", "async"])
def test_a_suspend_loses_nothing_and_frees_all(jobs, mode):
    job = jobs.start(stepping(), mode=mode)
    assert jobs.plan().items() >= {"action": "save_now", "tier": "persistent"}.items()
    assert jobs.row()["state"] == "running"
    said = jobs.perdure("suspend", "batch", "--deadline", AMPLE)
    assert jobs.node.processes("stepping_job") == []
    assert not list(jobs.node.staging.rglob("*.slot"))
    (step,) = job.end(SUSPENDED).numbers("stopping")
    assert said.stdout.startswith("plan: checkpoint now")
    assert said.stdout.endswith(f"at version {step} of state; progress lost: none\n")
    assert said.stderr == ""
    again = jobs.perdure("suspend", "batch", "--deadline", AMPLE, expect=2)
    assert "already suspended; `perdure resume batch`" in again.stderr
    assert jobs.resume_to_the_end() == step


def test_two_ranks_are_resumed_as_three(jobs):
    job = jobs.start(stepping(ranks=2))
    assert jobs.suspend()["saved"]
    assert [jobs.resume_to_the_end("--ranks", 3)] == job.end(SUSPENDED).numbers("stopping")
    assert " -n 3 " in jobs.row()["command"]


def test_the_fortran_example_steps_aside(jobs):
    if not (program := BIN / "perdure-heat-fortran").exists():
        pytest.skip("built without Fortran")
    job = Command(
        jobs.node, "run", "--job", "batch", "--", MPIEXEC, "-n", 2, program, 10**9, 50, 32
    )
    job.wait_for(lambda: jobs.row().get("last_version"), "it has a version")
    version = jobs.suspend()["last_version"]["version"]
    assert f"suspending at step {version}\n" in job.end(SUSPENDED).output


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_veloc_program_is_stopped_after_its_next_checkpoint(jobs, ranks):
    job = jobs.start(stepping("veloc", "every=25", ranks=ranks))
    before = job.numbers("step")[-1]
    outcome = jobs.suspend()
    assert outcome["plan"]["action"] == "await_checkpoint"
    assert outcome["saved"]
    job.end(SUSPENDED)
    assert jobs.resume_to_the_end() == outcome["last_version"]["version"] >= before


def test_independent_processes_are_all_saved(jobs):
    script = 'PERDURE_PERSISTENT=one "$0" & PERDURE_PERSISTENT=two "$0"; wait'
    job = jobs.start(["sh", "-c", script, *stepping()])
    job.wait_for(lambda: len(list(jobs.folder.rglob("*.report"))) == 2, "both have reported")
    assert jobs.suspend()["saved"]
    saved = [jobs.node.versions(persistent=jobs.node.disk / name)[0] for name in ("one", "two")]
    assert sorted(saved) == sorted(job.end(SUSPENDED).numbers("stopping"))


@pytest.mark.parametrize(("job_id", "tier"), [("", "scratch"), ("17", "persistent")])
def test_a_local_disk_will_do_unless_the_allocation_ends(jobs, job_id, tier):
    job = jobs.start(stepping(), scratch=jobs.node.disk / "local", job_id=job_id)
    assert jobs.suspend()["plan"]["tier"] == tier
    assert job.end(SUSPENDED).numbers("stopping") == jobs.node.versions("durable")


def test_a_job_that_changes_little_computes_on_while_it_is_pre_copied(jobs):
    job = jobs.start(stepping("every=10", "mib=16"), persistent_bandwidth="20MB/s")
    job.wait_for(lambda: jobs.plan()["action"] == "pre_copy", "pre-copying pays")
    outcome = jobs.suspend()
    assert outcome["saved"]
    assert [jobs.resume_to_the_end(like=["mib=16"])] == job.end(SUSPENDED).numbers("stopping")


def test_a_job_that_cannot_be_saved_in_time_is_given_up(jobs):
    job = jobs.start(stepping("mib=8"), persistent_bandwidth="100kB/s")
    job.wait_for(lambda: jobs.plan("3s")["action"] == "give_up", "its size is known")
    dry = jobs.perdure("suspend", "batch", "--deadline", "3s", "--dry-run").stdout
    assert "no version to fall back to" in dry
    outcome = jobs.suspend("3s")
    assert not outcome["saved"]
    assert outcome["lost_seconds"] > 0
    job.end(SUSPENDED)
    assert jobs.resume_to_the_end(like=["mib=8"]) == 0


@pytest.mark.parametrize(("how", "ranks"), [("hangs", 2), ("is frozen", None)])
def test_a_job_that_does_not_answer_is_killed_and_falls_back(jobs, how, ranks):
    job = jobs.start(stepping("every=2", ranks=ranks), needs="last_version")
    jobs.touch("hang")
    job.wait_for_text("hanging")
    if how == "is frozen":
        processes.freeze(*jobs.node.processes("stepping_job"))
    outcome = jobs.suspend("500ms")
    assert "even killing this job can take" in outcome["warnings"]
    assert not outcome["saved"]
    assert jobs.node.processes("stepping_job") == []
    job.end(SUSPENDED)
    version = jobs.row()["last_version"]["version"]
    assert jobs.resume_to_the_end() == version > 0


@pytest.mark.parametrize("words", [[], ["veloc", "every=25"]])
def test_a_save_that_fails_is_told_and_the_job_can_be_resumed(jobs, words):
    job = jobs.start(stepping(*words))
    jobs.node.store.rename(away := jobs.node.disk / "away")
    outcome = jobs.suspend(expect=1)
    assert not outcome["saved"]
    assert "persistent tier" in outcome["warnings"]
    job.end(SUSPENDED)
    away.rename(jobs.node.store)
    jobs.resume_to_the_end()


def test_a_program_without_perdure_gets_sigterm_and_what_it_detached_is_killed(jobs):
    script = "trap 'echo bye; exit' TERM; setsid sleep 999 & echo up; while :; do sleep 0.01; done"
    job = Command(jobs.node, "run", "--job", "batch", "--", "sh", "-c", script)
    job.wait_for_text("up")
    assert jobs.suspend()["plan"]["action"] == "terminate"
    assert jobs.node.processes("sh", "sleep") == []
    assert "bye" in job.end(SUSPENDED).output


def start_endless_suspend(jobs):
    job = jobs.start(stepping("every=2"), needs="last_version")
    jobs.touch("hang")
    job.wait_for_text("hanging")
    suspend = Command(jobs.node, "suspend", "batch", "--deadline", AMPLE)
    suspend.wait_for_text("plan:")
    return job, suspend


def test_a_second_suspend_is_refused_and_the_first_goes_on(jobs):
    job, first = start_endless_suspend(jobs)
    second = jobs.perdure("suspend", "batch", "--deadline", "1s", expect=2)
    assert "already being suspended" in second.stderr
    (jobs.node.disk / "hang").unlink()
    assert "progress lost: none" in first.end().output
    assert [jobs.resume_to_the_end()] == job.end(SUSPENDED).numbers("stopping")


def test_a_supervisor_killed_midway_is_told_of_and_leaves_the_job_resumable(jobs):
    job, suspend = start_endless_suspend(jobs)
    processes.kill(job.process.pid)
    (jobs.node.disk / "hang").unlink()
    assert "has lost its supervisor" in suspend.end(2).output
    assert jobs.node.processes("stepping_job") == []
    assert jobs.row()["state"] == "lost"
    assert jobs.resume_to_the_end() > 0


def test_resume_ends_what_a_killed_supervisor_left_running(jobs):
    job = jobs.start(["sh", "-c", '"$0"; exit', *stepping()])
    processes.kill(job.process.pid)
    resumed = Command(jobs.node, "resume", "batch")
    resumed.wait_for_text("started")
    assert "ended 1 process that job batch had left running" in resumed.output
    assert resumed.numbers("started") == job.numbers("stopping")


@needs_root
def test_another_host_lists_and_suspends_a_job(jobs):
    job = jobs.start(stepping())
    elsewhere = ["unshare", "--pid", "--fork", "--mount-proc", "--uts", "--net", PERDURE]
    if jobs.node.spawn([*elsewhere, "--version"]).wait() != 0:
        pytest.skip("cannot make namespaces")
    assert " running " in jobs.node.run(*elsewhere, "jobs").stdout
    assert "lost: none" in jobs.node.run(*elsewhere, "suspend", "batch", "--deadline", AMPLE).stdout
    job.end(SUSPENDED)


@needs_root
def test_only_the_owner_and_named_managers_can_suspend(jobs):
    jobs.node.disk.chmod(0o755)
    program = shutil.copy(PERDURE, jobs.node.disk)

    def suspend_as(user, **options):
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        return jobs.node.run(*become, program, "suspend", "batch", "--deadline", AMPLE, **options)

    job = jobs.start(stepping())
    assert "open only to its owner" in suspend_as(NOBODY, expect=2).stderr
    jobs.suspend()
    job.end(SUSPENDED)

    job = jobs.start(stepping(), "--manager", NOBODY)
    assert "who has not named" in suspend_as(NOBODY - 1, expect=2).stderr
    # The supervisor goes by whose file a request is, whatever a command has checked.
    processes.freeze(job.process.pid)
    forged = Command(jobs.node, "suspend", "batch", "--deadline", AMPLE)
    (request,) = forged.wait_for(lambda: list(jobs.folder.glob("*/*/requests/[!.]*")), "it asks")
    os.chown(request, NOBODY - 1, -1)
    processes.thaw(job.process.pid)
    assert "who has not named" in forged.end(2).output
    assert jobs.row()["state"] == "running"
    assert "progress lost: none" in suspend_as(NOBODY).stdout
    job.end(SUSPENDED)


@pytest.mark.parametrize(("ranks", "options"), [(None, []), (2, []), (None, ["--wait"])])
def test_a_preempted_job_waits_for_the_urgent_one_and_then_goes_on(jobs, ranks, options):
    job = jobs.start(stepping(ranks=ranks))
    script = "echo urgent; until [ -e done ]; do sleep 0.01; done; exit 5"
    words = ["preempt", "batch", "--deadline", AMPLE, *options]
    assert "the command would start" in jobs.perdure(*words, "--dry-run", "--", "true").stdout
    foreseen = json.loads(jobs.perdure(*words, "--dry-run", "--json", "--", "true").stdout)
    assert (foreseen["job"], foreseen["overlaps"]) == ("batch", options == [])
    urgent = Command(jobs.node, *words, "--", "sh", "-c", script)
    urgent.wait_for_text("progress lost: none")
    urgent.wait_for_text("urgent")
    assert jobs.row()["state"] == "preempted"
    assert jobs.node.processes("stepping_job") == []
    assert "already preempted" in jobs.perdure(*words, "--", "true", expect=2).stderr
    expected = jobs.undisturbed()
    jobs.touch("done")
    urgent.end(5)
    assert job.end().numbers("result") == expected
    assert job.numbers("started") == [0, *job.numbers("stopping")]


def test_the_urgent_job_grows_only_as_the_batch_job_shrinks(jobs):
    small = {"staging_size": "4MiB"}
    job = jobs.start(stepping("mib=64"), **small)
    (batch,) = jobs.node.processes("stepping_job")
    jobs.touch("hang")
    job.wait_for_text("hanging")
    script = (
        "import time; [(bytes([n]) * 2**20, time.sleep(0.005)) for n in range(64)]; print('loaded')"
    )
    words = ["preempt", "batch", "--deadline", AMPLE, "--memory", 110 * MIB]
    urgent = Command(jobs.node, *words, "--", sys.executable, "-c", script)

    def is_held_back():
        return any(processes.thread_states(pid) == {"T"} for pid in jobs.node.processes())

    urgent.wait_for(is_held_back, "the urgent job is stopped")
    assert processes.is_running(batch)
    (jobs.node.disk / "hang").unlink()
    assert "loaded" in urgent.end().output
    expected = jobs.undisturbed("mib=64")
    assert job.end().numbers("result") == expected


def test_a_job_stays_away_while_the_urgent_one_outlives_preempt_and_can_be_suspended_then(jobs):
    job = jobs.start(stepping())
    urgent = Command(jobs.node, "preempt", "batch", "--deadline", AMPLE, "--", "sleep", 999)
    urgent.wait_for_text("progress lost")
    processes.kill(urgent.process.pid)
    assert jobs.suspend()["state"] == "suspended"
    assert job.end(SUSPENDED).numbers("started") == [0]
    assert [jobs.resume_to_the_end()] == job.numbers("stopping")
