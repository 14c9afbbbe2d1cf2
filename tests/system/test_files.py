"""Programs that write their own restart files, killed and resumed."""

import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest
from launcher import BUILD, MPIEXEC
from node import BIN
from solvers import kill_a_rank, steps_in

LAMMPS = BIN / "perdure-lammps"

needs_lammps = pytest.mark.skipif(not LAMMPS.exists(), reason="no LAMMPS is built with this MPI")


def files_job(*words):
    """Root is made to heed permissions, like any other user."""
    heed = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    script = Path(__file__).with_name("files_job.py")
    return [
        *heed * (os.geteuid() == 0),
        sys.executable,
        script,
        BUILD / "lib/libperdure.so",
        *words,
    ]


@pytest.mark.parametrize("has_scratch", [False, True])
def test_the_folders_of_a_killed_job_are_cleared_by_the_next(node, has_scratch):
    node.settings |= {"mode": "thread"} | ({"scratch": node.disk / "flash"} if has_scratch else {})
    place = node.settings.get("scratch", node.staging)
    node.run(*files_job(1))
    node.run(*files_job(2, "--die"), expect=-signal.SIGKILL)
    assert len(list(place.rglob("locked"))) == 2

    last = node.run(*files_job(3))
    assert last.stdout == "1\n"
    assert list(place.rglob("*.routed")) == []
    assert node.staged() == []


def test_a_version_is_passed_over_if_writing_out_its_files_kills_three_restarts(node):
    node.settings |= {"mode": "thread", "module_m_path": BUILD / "tests" / "scripted-module.so"}
    for version in (1, 2):
        node.run(*files_job(version))
    for _ in range(3):
        node.run(*files_job(3), module_m_fault="fatal", expect=9)
    assert node.run(*files_job(3)).stdout == "1\n"


def test_the_verbs_take_any_file_name(node):
    node.run(*files_job(1))
    node.perdure("verify")
    shown = json.loads(node.perdure("show", "files", "--json").stdout)
    assert "./locked/1" in [region["name"] for region in shown["regions"]]
    node.perdure("copy", "copy")
    assert node.run(*files_job(2), persistent="copy").stdout == "1\n"


def energy_in(output):
    return float(re.search(r"^finished step \d+ energy (\S+)$", output, re.MULTILINE)[1])


@needs_lammps
def test_lammps_killed_and_resumed_ends_with_the_same_atoms(node):
    announced = kill_a_rank(node, 2, LAMMPS, 20)
    melt = [MPIEXEC, "-n", 2, LAMMPS, announced + 100, 20]
    resumed = node.run(*melt, "resumed")
    node.run(*melt, "unbroken", persistent="other")
    assert steps_in(resumed.stdout, "resumed")[0] >= announced - 20
    atoms = (node.disk / "resumed").read_text()
    assert len(atoms.splitlines()) > 864
    assert atoms == (node.disk / "unbroken").read_text()
    node.wait_for_daemons()
    assert node.staged() == []


@needs_lammps
def test_lammps_resumes_on_other_rank_counts(node):
    node.run(MPIEXEC, "-n", 2, LAMMPS, 20, 20)
    for ranks, steps in ((3, 40), (2, 60), (1, 80)):
        resumed = node.run(MPIEXEC, "-n", ranks, LAMMPS, steps, 20)
        assert steps_in(resumed.stdout, "resumed") == [steps - 20]
    unbroken = node.run(MPIEXEC, "-n", 1, LAMMPS, 80, 20, persistent="other")
    # Forces are summed in another order on another number of ranks.
    assert energy_in(resumed.stdout) == pytest.approx(energy_in(unbroken.stdout), rel=1e-9)
