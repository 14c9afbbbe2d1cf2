"""Fixtures for tests of whole processes. PERDURE_TEST_BUILD names the build folder."""

import contextlib
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite(
    "fabric_service",
    "hosts",
    "job",
    "mounts",
    "node",
    "pools",
    "processes",
    "solvers",
    "supervised",
)

from fabric_service import Service  # noqa: E402
from hosts import Cluster  # noqa: E402
from mounts import Mounts  # noqa: E402
from mpi_usage import NoteMpiUsage, OnlyMpiUsers  # noqa: E402
from node import BIN, SCRIPTED_JOB, Node  # noqa: E402
from pools import Pools  # noqa: E402
from supervised import Jobs  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--note-mpi", type=Path, help="note in this file which tests involve MPI")
    parser.addoption("--only-mpi", type=Path, help="leave out the tests that, by this file, don't")


def pytest_configure(config):
    for option, plugin in (("--note-mpi", NoteMpiUsage), ("--only-mpi", OnlyMpiUsers)):
        if path := config.getoption(option):
            config.pluginmanager.register(plugin(path))


@contextlib.contextmanager
def new_node():
    assert (BIN / "perdured").exists(), f"nothing is built in {BIN}; set PERDURE_TEST_BUILD"
    if not (BIN / "perdure-heat").exists():
        pytest.skip("built without MPI")
    assert SCRIPTED_JOB.exists(), "build with -DPERDURE_BUILD_TESTS=ON"
    with contextlib.ExitStack() as cleanup:
        # /tmp may be in RAM, where no version is durable.
        disk, memory = (
            Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="test-", dir=parent)))
            for parent in ("/var/tmp", "/dev/shm")
        )
        node = Node(disk.resolve(), memory.resolve(), cleanup)
        try:
            yield node
        finally:
            node.end_processes()


@pytest.fixture(name="node")
def node_fixture():
    with new_node() as node:
        yield node


@pytest.fixture(name="module_node", scope="module")
def module_node_fixture():
    with new_node() as node:
        yield node


@pytest.fixture(name="mounts")
def mounts_fixture(node):
    return Mounts(node)


@pytest.fixture(name="cluster")
def cluster_fixture(node):
    return Cluster(node)


@pytest.fixture(name="jobs")
def jobs_fixture(node):
    return Jobs(node)


@pytest.fixture(name="pools")
def pools_fixture():
    with Pools() as pools:
        yield pools


@pytest.fixture(name="serve")
def serve_fixture(node):
    """Starts `perdure fabric serve` with those options."""
    return lambda *options, **settings: Service(node, *options, **settings)
