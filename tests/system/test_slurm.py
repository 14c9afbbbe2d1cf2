"""The example batch script, on two nodes of a real Slurm."""

import os
from pathlib import Path

import processes
import pytest
from launcher import MPIEXEC
from node import BIN
from slurm import Slurm
from supervised import STEPPING_JOB, numbers

SCRIPT = Path(__file__).resolve().parents[2] / "examples" / "slurm" / "job.sbatch"


class Batch:
    def __init__(self, jobs, *options):
        if "hydra" in Path(MPIEXEC).resolve().name:
            pytest.skip("srun starts only Open MPI's ranks here")
        self.jobs = jobs
        self.slurm = Slurm(jobs.node)
        self._log = jobs.node.disk / "log"
        self._log.touch()
        jobs.node.cleanup.callback(self._print_logs)
        command = [SCRIPT, STEPPING_JOB, "mpi", "every=20"]
        path = f"{BIN}:{os.environ['PATH']}"
        self.id = self.slurm.submit("-J", "batch", "-o", self._log, *options, *command, PATH=path)
        self.name = f"batch-{self.id}"
        processes.wait_until(lambda: jobs.row(self.name).get("last_version"), "it has a version")

    def _print_logs(self):
        """pytest shows them if the test has failed."""
        for log in (self._log, *self.jobs.node.private.glob("slurm/*.log")):
            lines = [line for line in log.read_text().splitlines() if not line.startswith("step ")]
            print(log.name, *lines[-20:], sep="\n")

    def numbers(self, event):
        return numbers(self._log.read_text(), event)

    def finish_after_requeue(self):
        """Returns the step that it went on from."""
        self.slurm.wait_for(self.id, JobState="PENDING", Restarts="1")
        expected = self.jobs.undisturbed()
        self.slurm.release(self.id)
        self.slurm.wait_for(self.id, JobState="COMPLETED")
        assert self.numbers("result") == expected, self._log.read_text()
        assert self.jobs.row(self.name)["state"] == "finished"
        return self.numbers("started")[1]


def test_a_preempted_job_is_requeued_and_loses_nothing(jobs):
    batch = Batch(jobs)
    assert len(jobs.node.daemons()) == 2
    urgent = batch.slurm.submit("--partition", "high", "-o", "/dev/null", "--wrap", "true")
    batch.slurm.wait_for(urgent, JobState="COMPLETED")
    assert [batch.finish_after_requeue()] == batch.numbers("stopping")


def test_a_job_whose_rank_is_killed_goes_on_in_a_new_allocation(jobs):
    batch = Batch(jobs)
    jobs.touch("crash")
    assert batch.finish_after_requeue() >= 20
    assert batch.numbers("stopping") == []


def test_a_job_steps_aside_ahead_of_its_time_limit(jobs):
    # Slurm's shortest limit is a minute, and so large a state takes most of that to save.
    batch = Batch(jobs, "--time", 1, "--export", "ALL,PERDURE_PERSISTENT_BANDWIDTH=300kB/s")
    assert [batch.finish_after_requeue()] == batch.numbers("stopping")
