"""A store, shared memory and a job id of a test's own, and whatever it runs on them."""

import json
import os
import subprocess
import uuid
from pathlib import Path

import processes
import pytest
from job import MIB, Job
from launcher import BUILD, MPI_VARIABLES
from processes import DEADLINE_S

BIN = BUILD / "bin"
SCRIPTED_JOB = BUILD / "tests" / "scripted_job"
VELOC_JOB = BUILD / "tests" / "veloc_job"
PROGRAMS = Path(__file__).parent / "programs"

MODES = ["sync", "thread", "async"]
NOBODY = 65534

# Every process that a test starts inherits it, which tells them from the machine's others.
MARKER = "PERDURE_TEST_NODE"
FOREIGN_VARIABLES = ("PERDURE_", "VELOC_", "SLURM_", "PBS_", "LSB_", "FLUX_", "SGE_")

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
needs_ucx = pytest.mark.skipif(
    not (BUILD / "lib/perdure/libperdure-ucx.so").exists(), reason="built without UCX"
)


def as_variables(settings):
    """`mode` becomes PERDURE_MODE. A name that starts with a capital is a variable already."""
    return {
        name if name[0].isupper() else f"PERDURE_{name.upper()}": str(value)
        for name, value in settings.items()
    }


class Node:
    def __init__(self, disk, memory, cleanup):
        self.disk = disk
        self.memory = memory
        self.cleanup = cleanup
        self.store = disk / "the store"
        self.staging = memory / "staging area"
        self.private = disk / "private"
        self.id = uuid.uuid4().hex
        self.enter = []  # What goes before each command.
        for folder in (self.staging, self.private, memory / "mpi"):
            folder.mkdir()
        self.settings = {"persistent": self.store, "staging_dir": self.staging, "job_id": self.id}
        self._environment = (
            {name: v for name, v in os.environ.items() if not name.startswith(FOREIGN_VARIABLES)}
            | MPI_VARIABLES
            # A killed launcher leaves its own files behind.
            | {"TMPDIR": str(self.private), "OMPI_MCA_btl_vader_backing_directory": f"{memory}/mpi"}
            | {MARKER: self.id}
        )

    def spawn(self, command, settings=None, **options):
        process = subprocess.Popen(
            [str(word) for word in (*self.enter, *command)],
            env=self._environment | as_variables(self.settings | (settings or {})),
            cwd=self.disk,
            text=True,
            **{"stdin": subprocess.DEVNULL} | options,
        )
        self.cleanup.enter_context(process)
        return process

    def run(self, *command, expect=0, **settings):
        process = self.spawn(command, settings, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        out, err = process.communicate(timeout=DEADLINE_S)
        assert expect in (None, process.returncode), out + err
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def perdure(self, verb, *words, **settings):
        store = (self.settings | settings)["persistent"]
        return self.run(BIN / "perdure", verb, store, *words, **settings)

    def versions(self, level=None, **settings):
        """The numbers of the complete versions, or of those that have reached a level."""
        rows = json.loads(self.perdure("ls", "--json", **settings).stdout)["versions"]
        return sorted(row["version"] for row in rows if level is None or level in row["levels"])

    def launch(self, ranks=1, *, program=SCRIPTED_JOB, before=(), arguments=(), **settings):
        """`ranks` is their number, or a list of each one's own settings."""
        each = [{}] * ranks if isinstance(ranks, int) else ranks
        command = [*before, program, *["--mpi"] * (len(each) > 1), *arguments]
        return Job(self, command, [as_variables(settings | own) for own in each])

    def open(self, ranks=1, *, seed=1, size=MIB + 8, **options):
        job = self.launch(ranks, **options)
        job.do(f"open {seed} {size} state")
        return job

    def write(self, *versions, **options):
        """Runs a whole job, which must print nothing."""
        job = self.open(**options)
        job.checkpoint(*versions)
        job.close_silently()

    def restore(self, version=None, **options):
        """Runs a whole job, which must print nothing."""
        job = self.open(**options)
        restored = job.restore(version)
        job.close_silently()
        return restored

    def open_with_frozen_daemon(self, ranks=1, **options):
        """The job's checkpoints stay in staging until the daemon, also returned, is thawed."""
        job = self.open(ranks, daemon_timeout="1h", **options)
        daemon = self.daemon()
        processes.freeze(daemon)
        return job, daemon

    def strand(self, *versions, **options):
        """Leaves up to two versions in staging alone, with neither their job nor its daemon."""
        job, daemon = self.open_with_frozen_daemon(**options)
        job.checkpoint(*versions)
        job.kill()
        processes.kill(daemon)

    def processes(self, *names):
        found = processes.with_variable(MARKER, self.id)
        return [pid for pid in found if not names or processes.name_of(pid) in names]

    def daemons(self):
        return self.processes("perdured", "veloc-backend")

    def daemon(self):
        (pid,) = self.daemons()
        return pid

    def wait_for_daemons(self):
        processes.wait_for_exit(*self.daemons())

    def staged(self):
        return sorted(self.staging.rglob("*"))

    def events(self, folder=None):
        logs = (folder or self.store).rglob("*.jsonl")
        lines = [line for log in logs for line in log.read_text().splitlines(keepends=True)]
        return [json.loads(line) for line in lines if line.endswith("\n")]

    def end_processes(self):
        while found := self.processes():
            processes.kill(*found)
