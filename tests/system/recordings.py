"""Records commands, and gives all that the reader finds in a recording."""

import os
import subprocess
from collections import namedtuple

import pytest
from launcher import BUILD, MPI_VARIABLES

PROFILE = BUILD / "bin" / "perdure-profile"
RECORDER = BUILD / "lib" / "perdure" / "libperdure-recorder.so"
PROGRAMS = BUILD / "tests"
DEADLINE_S = 120

needs_recorder = pytest.mark.skipif(not RECORDER.exists(), reason="built without perdure profile")

Process = namedtuple("Process", "pid rank command")
Event = namedtuple(
    "Event",
    "layer effect name file site process thread start end busy calls bytes offset sender",
)
Sample = namedtuple("Sample", "process time cpu runnable resident device_read device_written")
Facts = namedtuple("Facts", "command ranks start end")


def run(*command, cwd, expect=0, **variables):
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=os.environ | MPI_VARIABLES | {name: str(value) for name, value in variables.items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=DEADLINE_S,
    )
    assert expect in (None, done.returncode), done.stdout + done.stderr
    return done


def recorder(folder, *options):
    """What goes before a command."""
    return [PROFILE, "profile", "record", "-o", folder, *options, "--"]


class Recording:
    def __init__(self, folder):
        self.folder = folder
        rows = {"process": [], "event": [], "sample": [], "run": [], "warning": []}
        for line in run(PROGRAMS / "recording_dump", folder, cwd=folder).stdout.split("\n"):
            kind, *fields = line.split("\t")
            rows.get(kind, []).append([int(f) if f.lstrip("-").isdecimal() else f for f in fields])
        self.processes = [Process(*row) for row in rows["process"]]
        self.events = sorted((Event(*row) for row in rows["event"]), key=lambda event: event.start)
        self.samples = [Sample(*row) for row in rows["sample"]]
        self.facts = Facts(*rows["run"][0])
        self.warnings = [row[0] for row in rows["warning"]]

    def where(self, **wanted):
        return [e for e in self.events if all(getattr(e, k) == v for k, v in wanted.items())]

    def total(self, field, **wanted):
        return sum(getattr(event, field) for event in self.where(**wanted))

    def ranges(self, name, effect):
        """(offset, bytes) of the transfers of a file that lies beside the recording."""
        events = self.where(file=str(self.folder.parent / name), effect=effect)
        return [(event.offset, event.bytes) for event in events if event.bytes]
