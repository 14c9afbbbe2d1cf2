"""Learns which tests involve MPI, so that a run with a second MPI can leave out the others."""

import json
import sys
from pathlib import Path

import pytest
from launcher import MPIEXEC

# The launcher, the verbs that start it, and the programs that may use MPI without it.
MPI_WORDS = {Path(MPIEXEC).name, "demo", "bench", "perdure-heat", "veloc_job", "consumer"}


def read_usage(path):
    return json.loads(path.read_text()) if path.exists() else {}


class NoteMpiUsage:
    def __init__(self, path):
        self._path = path
        self._usage = read_usage(path)
        self._used = False
        sys.addaudithook(self._audit)

    def _audit(self, event, arguments):
        if event == "subprocess.Popen":
            self._used |= any(str(word).rpartition("/")[2] in MPI_WORDS for word in arguments[1])

    def pytest_runtest_logstart(self):
        self._used = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self):
        # A report takes its attributes along from a worker process to the one that writes the file.
        (yield).get_result().used_mpi = self._used

    def pytest_runtest_logreport(self, report):
        if report.when == "call":
            # A test that stopped early may not have come to its use of MPI.
            self._usage[report.nodeid] = not report.passed or report.used_mpi

    def pytest_sessionfinish(self, session):
        if not hasattr(session.config, "workerinput"):
            self._path.write_text(json.dumps(self._usage, indent=1))


class OnlyMpiUsers:
    """A test that the file doesn't know is run."""

    def __init__(self, path):
        self._usage = read_usage(path)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config, items):
        others = [item for item in items if self._usage.get(item.nodeid) is False]
        config.hook.pytest_deselected(items=others)
        items[:] = [item for item in items if item not in others]
