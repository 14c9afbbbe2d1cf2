"""Finds, freezes and ends the processes that one test started."""

import contextlib
import os
import signal
import time
from pathlib import Path

# Only a hang comes near it.
DEADLINE_S = 300


def wait_until(condition, what):
    """Polls, and returns the condition's first true value."""
    deadline = time.monotonic() + DEADLINE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.005)
    return value


def read_proc(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""


def with_variable(name, value):
    """The processes that have this in their environment."""
    entry = f"{name}={value}".encode()
    pids = [int(folder) for folder in os.listdir("/proc") if folder.isdigit()]
    return [pid for pid in pids if entry in read_proc(pid, "environ").split(b"\0")]


def name_of(pid):
    return read_proc(pid, "comm").decode().strip()


def socket_of(pid):
    """The name that the process listens on, if it does yet."""
    owned = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        owned.add(os.path.realpath(descriptor).rpartition("/")[2])
    for line in Path("/proc/net/unix").read_text().splitlines():
        _, _, _, flags, _, _, inode, *name = line.split()
        if f"socket:[{inode}]" in owned and flags == "00010000":
            return name[0].removeprefix("@")
    return None


def thread_states(pid):
    """The state letters of the threads that have not exited."""
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return set()
    lines = [read_proc(pid, f"task/{thread}/stat") for thread in threads]
    return {chr(line.rpartition(b") ")[2][0]) for line in lines if line} - {"Z", "X"}


def is_running(pid):
    return bool(thread_states(pid))


def wait_for_exit(*pids):
    wait_until(lambda: not any(map(is_running, pids)), f"processes {pids} have ended")


def kill(*pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    wait_for_exit(*pids)


def freeze(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: thread_states(pid) == {"T"}, f"process {pid} has stopped")


def thaw(pid):
    os.kill(pid, signal.SIGCONT)
