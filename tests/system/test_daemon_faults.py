"""Without a daemon that works, checkpoints go on in a thread, with one warning."""

import shlex
import sys

import processes
import pytest
from job import Restored
from node import PROGRAMS, needs_root


def script(node, body):
    path = node.disk / "daemon"
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def fake(node, fault):
    command = shlex.join([sys.executable, str(PROGRAMS / "fake_daemon.py"), fault])
    return script(node, f'exec {command} "$@"')


def finish_in_a_thread(node, job):
    """Returns the warning."""
    job.checkpoint(1, 2, 3, 4)
    assert job.ask("wait") == "durable"
    (warning,) = job.close()
    assert warning.startswith("perdure: warning: cannot use perdured: ")
    assert "checkpoints go on in a thread" in warning
    assert node.versions("durable") == [1, 2, 3, 4]
    assert node.restore(ranks=len(job.ranks), mode="thread") == Restored(4)
    return warning


def test_a_daemon_that_is_missing(node):
    job = node.open(2, daemon=node.disk / "no such program")
    assert "no such program: no such file" in finish_in_a_thread(node, job).lower()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("exit 3", "ended with status 3"),
        ("kill -KILL $$", "ended with signal 9"),
        ("exit 0", "cannot connect"),
    ],
)
def test_a_daemon_that_fails_to_start(node, body, cause):
    assert cause in finish_in_a_thread(node, node.open(2, daemon=script(node, body)))


def test_a_daemon_that_hangs_as_it_starts(node):
    job = node.open(2, daemon=script(node, "exec sleep 1000"), daemon_timeout="200ms")
    assert "didn't start in time" in finish_in_a_thread(node, job)
    assert node.processes() == []


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("newer", "it speaks protocol version 99"),
        ("foreign", "it speaks another protocol"),
        ("nonsense", "makes no sense"),
        pytest.param("stranger", "belongs to another user", marks=needs_root),
    ],
)
def test_a_daemon_that_is_not_ours(node, fault, cause):
    assert cause in finish_in_a_thread(node, node.open(2, daemon=fake(node, fault)))


@pytest.mark.parametrize("fault", ["mute", "deaf", "stalling"])
def test_a_daemon_that_never_answers(node, fault):
    """It greets no rank, or all of them, or only the first."""
    job = node.open(2, daemon=fake(node, fault), daemon_timeout="2s")
    assert "cannot use perdured" in finish_in_a_thread(node, job)


def test_a_daemon_that_dies_with_flushes_in_hand(node):
    job, daemon = node.open_with_frozen_daemon(3)
    job.checkpoint(1, 2)
    processes.kill(daemon)
    assert job.ask("wait") == "durable"
    assert node.versions("durable") == [1, 2]
    assert "closed the connection" in finish_in_a_thread(node, job)


def test_a_frozen_daemon_is_given_up_and_does_no_harm_when_it_wakes(node):
    job = node.open(2, daemon_timeout="3s")
    daemon = node.daemon()
    processes.freeze(daemon)
    assert "doesn't answer" in finish_in_a_thread(node, job)

    processes.thaw(daemon)
    processes.wait_for_exit(daemon)
    assert node.staged() == []
    node.perdure("verify")


def test_a_frozen_daemon_is_given_up_before_a_shorter_timeout_fails_the_job(node):
    job = node.open(timeout="6s", daemon_timeout="1h")
    processes.freeze(node.daemon())
    assert "doesn't answer" in finish_in_a_thread(node, job)


def test_a_job_on_several_nodes_warns_once_of_a_daemon_that_none_can_start(node):
    ranks = [{"failure_domain": name} for name in "abc"]
    job = node.open(ranks, daemon=script(node, "exit 1"))
    assert "ended with status 1" in finish_in_a_thread(node, job)
