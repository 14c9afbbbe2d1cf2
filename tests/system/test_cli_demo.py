"""demo."""

import contextlib
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from cli_support import DEADLINE_S, PERDURE, needs_mpi, site_fixture  # noqa: F401


def processes_under(folder):
    """Those whose TMPDIR is below that folder, which only this test's demo starts."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"TMPDIR={folder}/".encode() in (process / "environ").read_bytes():
                found.append(process)
    return found


def demo_memory():
    return set(Path("/dev/shm").glob("perdure-demo-*"))


@needs_mpi
def test_the_demo_kills_resumes_and_cleans_up_whatever_the_user_has_set(site):
    before = demo_memory()
    variables = {"TMPDIR": site.disk, "PERDURE_MODE": "nonsense", "VELOC_SCRATCH": "unwanted"}
    story = site.perdure("demo", variables=variables).stdout
    killed_after = int(re.search(r"SIGKILL .* after step (\d+)", story)[1])
    assert int(re.search(r"Resumed at step (\d+)", story)[1]) > killed_after / 2
    assert len(set(re.findall(r"checksum (\w+)", story))) == 1
    assert "identical" in story
    assert list(site.disk.iterdir()) == []
    assert processes_under(site.disk) == []
    assert demo_memory() <= before


@needs_mpi
@pytest.mark.skipif(not PERDURE.with_name("perdure-fabric").exists(), reason="no fabric service")
def test_a_job_that_goes_through_everything_ends_as_an_undisturbed_one(site):
    before = demo_memory()
    story = site.perdure("demo", "--full", "--keep", variables={"TMPDIR": site.disk}).stdout
    suspended = [int(step) for step in re.findall(r"suspending at step (\d+)", story)]
    resumed = [int(step) for step in re.findall(r"resumed at step (\d+)", story)]
    assert len(resumed) == 4, story
    assert suspended == [resumed[0], resumed[2], resumed[3]], story
    assert resumed[1] > resumed[0], story
    assert "in its place" in story
    assert re.search(r"same: in heat, all \d+ versions agree exactly", story), story
    assert len(set(re.findall(r"checksum (\w+)", story))) == 1
    (store,) = site.disk.glob("*/*")
    assert site.json("ls", store)["versions"][-1]["ranks"] == 2
    assert processes_under(site.disk) == []
    assert demo_memory() <= before


@needs_mpi
def test_the_demo_keeps_a_sound_store_on_request(site):
    site.perdure("demo", "--keep", "--ranks", 3, variables={"TMPDIR": site.disk})
    (store,) = site.disk.glob("*/*")
    assert site.json("ls", store)["versions"][-1]["ranks"] == 3
    site.perdure("verify", store)


@needs_mpi
def test_an_interrupted_demo_cleans_up(site):
    before = demo_memory()
    environment = site.environment | {"TMPDIR": str(site.disk)}
    with subprocess.Popen([PERDURE, "demo"], env=environment, stdout=subprocess.PIPE) as demo:
        assert any(b"SIGKILL" in line for line in demo.stdout)
        demo.terminate()
        assert demo.wait(DEADLINE_S) == -signal.SIGTERM
    assert list(site.disk.iterdir()) == []
    assert processes_under(site.disk) == []
    assert demo_memory() <= before


@needs_mpi
def test_the_demo_quotes_a_launcher_that_fails(site):
    launcher = site.disk / "launcher"
    launcher.write_text("#!/bin/sh\necho no slots left >&2\nexit 5\n")
    launcher.chmod(0o755)
    done = site.perdure("demo", "--mpiexec", launcher, expect=2, variables={"TMPDIR": site.disk})
    assert "status 5" in done.stderr
    assert "no slots left" in done.stderr
    assert list(site.disk.iterdir()) == [launcher]


def test_the_demo_says_what_to_install_if_the_solver_is_missing(site):
    program = shutil.copy(PERDURE, site.disk)
    done = site.run([program, "demo"], expect=2, variables={"PATH": site.disk})
    assert "libopenmpi-dev" in done.stderr
