"""`perdure run`, `jobs` and `resume` as a supervisor's user sees them."""

import os
import pty
import signal
import subprocess

import processes
import pytest
from supervised import AMPLE, PERDURE, SUSPENDED, Command, numbers, stepping

# Started with a shell's `&`, the tests would hand down an ignored SIGINT.
ON_A_TERMINAL = ["env", "--default-signal=INT", "setsid", "--ctty"]


def test_streams_and_status_pass_through_and_nothing_is_added(jobs):
    script = "cat; echo out; echo err >&2; exit 7"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    process = jobs.node.spawn([PERDURE, "run", "--", "sh", "-c", script], **pipes)
    assert process.communicate("in\n") == ("in\nout\n", "err\n")
    assert process.returncode == 7
    assert jobs.row("sh").items() >= {"state": "failed", "exit_status": 7}.items()
    jobs.perdure("run", "--", "sh", "-c", "kill -SEGV $$", expect=128 + signal.SIGSEGV)
    jobs.perdure("run", "--", "sh", "-c", "exit 0", "--help")
    assert jobs.row("sh")["state"] == "finished"


def test_an_interrupt_reaches_a_job_whose_input_is_not_the_terminal(jobs):
    ours, theirs = pty.openpty()
    script = 'exec "$0" run -- sh -c "echo up; exec sleep 999" </dev/null'
    command = [*ON_A_TERMINAL, "sh", "-c", script, PERDURE]
    process = jobs.node.spawn(command, stdin=theirs, stdout=subprocess.PIPE)
    assert process.stdout.readline() == "up\n"
    os.write(ours, b"\x03")
    assert process.wait(processes.DEADLINE_S) == 128 + signal.SIGINT
    os.close(ours)
    os.close(theirs)


def test_on_a_terminal_the_job_can_read_and_an_interrupt_is_not_retried(jobs):
    ours, theirs = pty.openpty()
    command = [*ON_A_TERMINAL, PERDURE, "run", "--retries", 3, "--"]
    command += ["sh", "-c", "read word; echo got $word; read word"]
    process = jobs.node.spawn(command, stdin=theirs, stdout=subprocess.PIPE)
    os.write(ours, b"it\n")
    assert process.stdout.readline() == "got it\n"
    os.write(ours, b"\x03")
    assert process.wait(processes.DEADLINE_S) == 128 + signal.SIGINT
    assert jobs.row("sh")["launches"] == 1
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_crash_is_relaunched_from_the_last_version(jobs, ranks):
    job = jobs.start(stepping("every=2", ranks=ranks), "--retries", 1, needs="last_version")
    jobs.touch("crash")
    job.wait_for(lambda: len(job.numbers("started")) == 2, "it is relaunched")
    expected = jobs.undisturbed()
    assert job.end().numbers("result") == expected
    assert job.numbers("started")[1] >= 2
    assert "relaunching it (1 of 1)" in job.output


def test_retries_run_out(jobs):
    done = jobs.perdure("run", "--retries", 2, "--", "sh", "-c", "echo x; exit 3", expect=3)
    assert done.stdout == "x\n" * 3


@pytest.mark.parametrize("mode", ["thread", "async"])
def test_what_a_crash_leaves_in_staging_is_flushed_before_the_exit(jobs, mode):
    slow = {"mode": mode, "persistent_bandwidth": "4MB/s", "incremental": "false"}
    job = jobs.start(stepping("every=2"), needs="last_version", **slow)
    jobs.touch("crash")
    job.end(128 + signal.SIGKILL)
    last = job.numbers("step")[-1]
    assert (
        jobs.node.versions("durable")[-1] == jobs.row()["last_version"]["version"] == last // 2 * 2
    )
    jobs.node.wait_for_daemons()
    assert jobs.node.staged() == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
@pytest.mark.parametrize("whom", ["supervisor", "one rank"])
def test_a_signal_becomes_a_suspend(jobs, number, whom):
    ranks = 2 if (whom, number) == ("one rank", signal.SIGTERM) else None
    job = jobs.start(stepping(ranks=ranks), "--deadline", AMPLE)
    os.kill(
        job.process.pid if whom == "supervisor" else jobs.node.processes("stepping_job")[-1], number
    )
    assert "progress lost: none" in job.end(SUSPENDED).output
    assert [jobs.resume_to_the_end()] == job.numbers("stopping")


@pytest.mark.parametrize("words", [[], ["veloc", "every=2"]])
def test_a_job_stops_ahead_of_its_time_limit(jobs, words):
    job = Command(jobs.node, "run", "--job", "batch", "--", *stepping(*words), time_limit="3s")
    job.end(SUSPENDED)
    jobs.resume_to_the_end()


def test_jobs_lists_state_version_and_time_to_suspend_but_no_secret(jobs):
    assert "no jobs" in jobs.perdure("jobs").stdout
    jobs.start(stepping("every=2", "--token=hush"), needs="last_version")
    heading, row = jobs.perdure("jobs").stdout.splitlines()
    assert heading.split()[:3] == ["JOB", "STATE", "HOST"]
    assert row.split()[:2] == ["batch", "running"]
    assert "state@" in row
    assert 1 < jobs.row()["seconds_to_suspend"] < 1000
    readable = [path for path in jobs.folder.rglob("*") if path.is_file() and path.name != "recipe"]
    assert not any(b"hush" in path.read_bytes() for path in readable if path.name[0] != ".")


def test_a_name_in_use_is_refused_and_a_default_one_gets_a_number(jobs):
    jobs.start(stepping())
    for words in (["run", "--job", "batch", "--", "true"], ["resume", "batch"]):
        assert "job batch is running, under process" in jobs.perdure(*words, expect=2).stderr
    sleepers = [Command(jobs.node, "run", "--", "sleep", 999) for _ in range(3)]
    for name in ("sleep", "sleep-2", "sleep-3"):
        sleepers[0].wait_for(lambda name=name: jobs.row(name), f"{name} is listed")


def test_resume_goes_back_to_the_jobs_folder_and_settings(jobs):
    job = jobs.start(stepping(), persistent="relative store")
    jobs.suspend()
    job.end(SUSPENDED)
    for mistake in (["--", "./absent"], ["--ranks", 2]):
        jobs.perdure("resume", "batch", *mistake, expect=2)
    expected = jobs.undisturbed()
    output = jobs.node.run("env", "-C", "/", PERDURE, "resume", "batch").stdout
    assert numbers(output, "started") == job.numbers("stopping")
    assert numbers(output, "result") == expected
    assert "has finished" in jobs.perdure("resume", "batch", expect=2).stderr
    assert jobs.perdure("resume", "batch", "--", "pwd").stdout == f"{jobs.node.disk}\n"


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["run"], "give a command after `--`"),
        (["run", "true"], "a command goes after `--`"),
        (["run", "--", "absent"], "not on PATH"),
        (["run", "--job", "../up", "--", "true"], "can't name a job"),
        (["run", "--manager", "no such one", "--", "true"], "there is no user"),
        (["run", "--jobs-dir", "/proc/jobs", "--", "true"], "PERDURE_JOBS_DIR"),
        (["suspend", "batch"], "--deadline"),
        (["suspend", "batch", "--deadline", "soon"], "is not a time"),
        (["suspend", "batch", "--deadline", "1s"], "there is no job batch"),
        (["resume", "batch"], "there is no job batch"),
        (["preempt", "batch", "--deadline", "1s"], "give a command after `--`"),
    ],
)
def test_a_mistake_is_explained_and_leaves_no_job(jobs, words, says):
    assert says in jobs.perdure(*words, expect=2).stderr
    assert "no jobs" in jobs.perdure("jobs").stdout
