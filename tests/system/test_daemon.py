"""How perdured starts, whom it serves, and when it exits."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import processes
import pytest
from job import Restored
from node import BIN, NOBODY, VELOC_JOB, needs_root
from processes import DEADLINE_S, wait_until

PERDURED = BIN / "perdured"

GREET = """
import os, socket, sys
os.setuid(int(sys.argv[1]))
link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
link.connect("\\0" + sys.argv[2])
try:
    link.send(b"PRDRHELO\\1\\0\\0\\0")
    print("served" if link.recv(100) else "refused")
except ConnectionError:
    print("refused")
"""


def start_in_foreground(node, *arguments):
    daemon = node.spawn([PERDURED, *arguments])
    wait_until(lambda: processes.socket_of(daemon.pid), "the daemon listens")
    return daemon


def test_the_ranks_of_a_node_start_one_daemon_between_them(node):
    job = node.open(4)
    job.checkpoint(1)
    assert len(node.daemons()) == 1
    job.close_silently()


def test_without_a_job_id_each_store_has_a_daemon(node, mounts):
    # The namespace keeps these jobs from a daemon that the machine's user may have started.
    del node.settings["job_id"]
    jobs = [node.open(persistent=store) for store in ("a", "a", "b")]
    assert len(node.daemons()) == 2
    for job in jobs:
        job.checkpoint(1)
        job.close_silently()
    assert node.daemons() == []


@pytest.mark.parametrize("mode", ["sync", "thread"])
def test_the_other_modes_start_no_daemon(node, mode):
    job = node.open(mode=mode)
    job.checkpoint(1)
    assert node.daemons() == []


@pytest.mark.parametrize("how", ["perdured", "perdured --detach", "veloc-backend"])
def test_a_daemon_that_a_job_script_started_serves_one_run_after_another(node, how):
    if how == "perdured":
        start_in_foreground(node, "--idle", "1h")
    elif how == "perdured --detach":
        assert node.run(PERDURED, "--detach", "--idle", "1h").stderr == ""
    else:
        (node.disk / "veloc.cfg").write_text("scratch = a\npersistent = b\nmode = async\n")
        assert node.run(BIN / "veloc-backend", "veloc.cfg", "--disable-ec").stderr == ""
    daemon = node.daemon()

    # A job that tried to start its own would warn.
    node.settings["daemon"] = "/bin/false"
    node.write(1, ranks=2)
    node.write(2, ranks=2)
    assert node.daemons() == [daemon]
    assert node.versions("durable") == [1, 2]
    assert node.staged() == []


def test_of_many_daemons_started_at_once_one_stays(node):
    command = [PERDURED, "--detach", "--idle", "1h"]
    starts = [node.spawn(command, stderr=subprocess.PIPE) for _ in range(16)]
    assert {start.communicate(timeout=DEADLINE_S)[1] for start in starts} == {""}
    assert {start.returncode for start in starts} == {0}
    assert len(node.daemons()) == 1


def test_processes_that_open_at_once_share_one_daemon(node):
    jobs = [node.launch() for _ in range(12)]
    for number, job in enumerate(jobs):
        job.send(f"open 1 4096 series{number}", "checkpoint 1")
    assert {job.answer() for job in jobs for _ in range(2)} == {"ok"}
    assert len(node.daemons()) == 1
    assert [line for job in jobs for line in job.close()] == []
    assert node.versions("durable") == [1] * len(jobs)


def test_processes_that_come_as_the_daemon_goes_all_get_one(node):
    jobs = [node.launch() for _ in range(4)]
    rounds = 15
    for number, job in enumerate(jobs):
        job.send(*[f"open 1 4096 series{number}", "checkpoint 1", "close"] * rounds)
    assert {job.answer() for job in jobs for _ in range(3 * rounds)} == {"ok"}
    assert [line for job in jobs for line in job.exit()] == []
    node.wait_for_daemons()
    assert node.staged() == []


def test_an_idle_daemon_exits(node):
    assert node.run(PERDURED, "--idle", "50ms").stderr == ""


def test_after_sigterm_the_daemon_sees_its_ranks_out_and_exits(node):
    daemon = start_in_foreground(node, "--idle", "1h")
    job = node.open()
    job.checkpoint(1)
    daemon.terminate()
    job.checkpoint(2)
    job.close_silently()
    assert daemon.wait(DEADLINE_S) == 0
    assert node.versions("durable") == [1, 2]


def test_the_daemon_ignores_signals_that_a_scheduler_means_for_the_application(node):
    job = node.open()
    for number in (signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        os.kill(node.daemon(), number)
    job.checkpoint(1)
    assert job.close() == []


@needs_root
def test_the_daemon_serves_only_its_own_user(node):
    name = processes.socket_of(start_in_foreground(node, "--idle", "1h").pid)
    assert node.run(sys.executable, "-c", GREET, NOBODY, name).stdout == "refused\n"
    assert node.run(sys.executable, "-c", GREET, os.geteuid(), name).stdout == "served\n"


def test_the_watchdog_logs_a_silent_rank_under_log_prefix(node):
    logs = node.disk / "my logs"
    job = node.open(watchdog_interval="100ms", log_prefix=logs)
    reports = wait_until(
        lambda: [event for event in node.events(logs) if event["event"] == "warning"],
        "the watchdog reports",
    )
    assert "rank 0 has been silent" in reports[0]["message"]
    job.checkpoint(1)
    job.close_silently()
    assert {"checkpoint", "flush", "complete"} <= {event["event"] for event in node.events(logs)}
    assert node.events(node.store) == []


def test_finalizing_without_a_drain_leaves_the_flush_to_the_daemon(node):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    # It waits this long for the daemon to take its leave.
    job = node.spawn([VELOC_JOB, "--no-drain"], {"daemon_timeout": "5s"}, **pipes)
    assert job.stdout.readline() == "0\n"
    daemon = node.daemon()
    processes.freeze(daemon)
    assert job.communicate(timeout=DEADLINE_S) == ("", "")
    assert job.returncode == 0
    assert node.versions("durable") == []

    processes.thaw(daemon)
    processes.wait_for_exit(daemon)
    assert node.versions("durable") == [1]
    assert node.staged() == []
    assert node.run(VELOC_JOB, "--no-drain").stdout == "1\n"


def test_a_daemon_outlives_the_process_group_of_its_job(node):
    job = node.open(before=["setsid"])
    daemon = node.daemon()
    processes.freeze(daemon)
    job.checkpoint(1)
    os.killpg(job.ranks[0].pid, signal.SIGKILL)
    job.wait_for_death()
    processes.thaw(daemon)
    processes.wait_for_exit(daemon)
    assert node.staged() == []
    assert node.restore() == Restored(1)


def test_velocs_threaded_setting_starts_no_daemon(node):
    job = node.open(mode="async", threaded="true")
    job.checkpoint(1)
    assert node.daemons() == []
    job.close_silently()


def test_a_library_that_was_loaded_by_a_relative_path_finds_its_daemon(node):
    script = """
import ctypes, os, sys
os.chdir(sys.argv[1])
library = ctypes.CDLL("./libperdure.so")
os.chdir("/")
handle = ctypes.c_void_p()
assert library.perdure_open(b"state", None, ctypes.byref(handle)) == 0
assert library.perdure_close(handle) == 0
"""
    folder = next(BIN.parent.glob("lib*/libperdure.so")).parent
    assert node.run(sys.executable, "-c", script, folder, PATH="").stderr == ""


def test_veloc_bin_says_where_the_daemon_is(node):
    copy = Path(shutil.copy(PERDURED, node.disk))
    job = node.open(before=["env", f"VELOC_BIN={node.disk}"])
    assert Path(f"/proc/{node.daemon()}/exe").resolve() == copy.resolve()
    job.close_silently()


@pytest.mark.parametrize("threads", [1, 2])
def test_max_parallelism_bounds_the_engines_threads(node, threads):
    job = node.open(3, max_parallelism=threads, scratch=node.disk / "scratch")
    job.checkpoint(1, 2, 3)
    assert job.ask("wait") == "durable"
    names = [path.read_text() for path in Path(f"/proc/{node.daemon()}/task").glob("*/comm")]
    assert names.count("perdure-engine\n") == threads
    job.close_silently()
