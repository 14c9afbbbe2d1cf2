"""Tests of the installed package. PERDURE_TEST_BUILD names a CMake build, where one is needed."""

import os
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "system"))
pytest.register_assert_rewrite("states")

import processes  # noqa: E402
from launcher import MPI_VARIABLES  # noqa: E402

MARKER = "PERDURE_TEST_NODE"
PROGRAMS = Path(__file__).parent / "programs"
SCRIPTS = Path(sys.executable).parent


class Place:
    """A store and shared memory of a test's own, which the environment points to."""

    def __init__(self, disk, memory):
        self.disk = disk
        self.memory = memory
        self.store = disk / "the store"
        self.id = uuid.uuid4().hex

    def start(self, *command, **variables):
        return subprocess.Popen(
            [str(word) for word in command],
            env=os.environ | {name: str(value) for name, value in variables.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    @staticmethod
    def finish(process, expect=0):
        out, err = process.communicate(timeout=processes.DEADLINE_S)
        assert process.returncode == expect, out + err
        return subprocess.CompletedProcess(process.args, expect, out, err)

    def run(self, *command, expect=0, **variables):
        return self.finish(self.start(*command, **variables), expect)

    def program(self, name, *arguments):
        return (sys.executable, PROGRAMS / name, *arguments)

    def perdure(self, *words, **options):
        return self.run(SCRIPTS / "perdure", *words, **options)

    def packs(self):
        return sorted(self.store.rglob("*.pack"))

    def stored_bytes(self):
        return sum(pack.stat().st_size for pack in self.packs())

    def processes(self):
        return [pid for pid in processes.with_variable(MARKER, self.id) if pid != os.getpid()]


@pytest.fixture(name="place")
def place_fixture(monkeypatch):
    with (
        tempfile.TemporaryDirectory(prefix="test-", dir="/var/tmp") as disk,
        tempfile.TemporaryDirectory(prefix="test-", dir="/dev/shm") as memory,
    ):
        place = Place(Path(disk), Path(memory))
        for name in list(os.environ):
            if name.startswith(("PERDURE_", "VELOC_", "SLURM_")):
                monkeypatch.delenv(name)
        variables = MPI_VARIABLES | {MARKER: place.id, "OMP_NUM_THREADS": "1", "TMPDIR": disk}
        variables |= {"PERDURE_STAGING_DIR": memory, "PERDURE_LISTEN": "127.0.0.1"}
        for name, value in (variables | {"GLOO_SOCKET_IFNAME": "lo"}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(disk)
        try:
            yield place
        finally:
            while found := place.processes():
                processes.kill(*found)
