"""Runs the `perdure` command, and small jobs that make stores for it."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from launcher import BUILD, MPI_VARIABLES, MPIEXEC

PERDURE = BUILD / "bin" / "perdure"
HEAT = BUILD / "bin" / "perdure-heat"
DEADLINE_S = 300

needs_mpi = pytest.mark.skipif(not HEAT.exists(), reason="built without MPI")


def flip_byte(path, offset=100):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0xFF
    path.write_bytes(data)


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


class Site:
    """A folder on disk and one in RAM, where nothing else runs."""

    def __init__(self, disk, memory):
        self.disk = disk
        self.memory = memory
        self.store = disk / "my store"
        self.scratch = disk / "scratch"
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PERDURE_", "VELOC_"))
        } | {"PERDURE_STAGING_DIR": str(memory), "XDG_CACHE_HOME": str(memory)}

    def run(self, command, *, expect=0, variables=None, **options):
        done = subprocess.run(
            [str(word) for word in command],
            env=self.environment | {name: str(v) for name, v in (variables or {}).items()},
            cwd=self.disk,
            capture_output=True,
            text=True,
            timeout=DEADLINE_S,
            **options,
        )
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    def perdure(self, *words, **options):
        return self.run([PERDURE, *words], **options)

    def json(self, *words, **options):
        return json.loads(self.perdure(*words, "--json", **options).stdout)

    def versions(self, *words):
        return [row["version"] for row in self.json("ls", self.store, *words)["versions"]]

    def job(self, *words, name="heat", expect=0, **settings):
        """Runs cli_job.py. Keywords are settings."""
        command = self._job_command(name, words)
        return self.run(command, expect=expect, variables=self._variables(settings))

    def strand(self, *versions):
        """Leaves the last version in staging alone."""
        self.job(*versions, "--strand", expect=-signal.SIGKILL)

    @contextlib.contextmanager
    def running_job(self, *versions):
        with subprocess.Popen(
            self._job_command("heat", [*versions, "--pause"]),
            env=self.environment | self._variables({}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as job:
            assert job.stdout.readline() == "paused\n"
            yield
        assert job.returncode == 0

    def heat(self, steps, every):
        """Runs the solver on two ranks, with a 64 x 64 plate."""
        variables = self._variables({}) | MPI_VARIABLES
        flags = ["--size", 64, "--steps", steps, "--every", every]
        self.run([MPIEXEC, "-n", 2, HEAT, *flags], variables=variables)

    def pack(self, version, rank=0, tier=None):
        (path,) = (tier or self.store).rglob(f"*-v{version}-n*/{rank}.pack")
        return path

    def _job_command(self, name, words):
        script = Path(__file__).with_name("cli_job.py")
        library = BUILD / "lib" / "libperdure.so"
        return [str(word) for word in (sys.executable, script, library, name, *words)]

    def _variables(self, settings):
        settings = {"persistent": self.store, "mode": "thread"} | settings
        return {f"PERDURE_{key.upper()}": str(value) for key, value in settings.items()}


@pytest.fixture(name="site")
def site_fixture():
    # /tmp may be in RAM, where no version is durable.
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as disk,
        tempfile.TemporaryDirectory(dir="/dev/shm") as memory,
    ):
        yield Site(Path(disk), Path(memory))
