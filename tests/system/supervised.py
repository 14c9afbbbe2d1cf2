"""Runs programs/stepping_job.cpp under `perdure run`, and reads what it prints."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from launcher import BUILD, MPIEXEC
from node import BIN
from processes import DEADLINE_S, wait_until

PERDURE = BIN / "perdure"
STEPPING_JOB = BUILD / "tests" / "stepping_job"
SUSPENDED = 75
# So long that only a hang comes near it.
AMPLE = "5min"


def stepping(*words, ranks=None):
    return [MPIEXEC, "-n", ranks, STEPPING_JOB, "mpi", *words] if ranks else [STEPPING_JOB, *words]


def numbers(text, event):
    return [int(number) for number in re.findall(rf"^{event} (\d+)$", text, re.MULTILINE)]


class Command:
    """A `perdure` command in the background."""

    def __init__(self, node, *words, **settings):
        self.node = node
        self.log = Path(tempfile.mkdtemp(dir=node.private)) / "log"
        with self.log.open("w") as log:
            self.process = node.spawn([PERDURE, *words], settings, stdout=log, stderr=log)

    @property
    def output(self):
        return self.log.read_text()

    def numbers(self, event):
        return numbers(self.output, event)

    def wait_for(self, condition, what):
        def look():
            has_ended = self.process.poll() is not None
            found = condition()
            assert found or not has_ended, self.output
            return found

        return wait_until(look, what)

    def wait_for_text(self, text):
        self.wait_for(lambda: text in self.output, f"it says {text}")

    def end(self, expect=0):
        assert self.process.wait(DEADLINE_S) == expect, self.output
        return self


class Jobs:
    def __init__(self, node):
        self.node = node
        self.folder = node.disk / "the jobs"
        node.settings |= {"jobs_dir": self.folder}

    def perdure(self, *words, **options):
        return self.node.run(PERDURE, *words, **options)

    def row(self, name="batch"):
        rows = json.loads(self.perdure("jobs", "--json").stdout)["jobs"]
        return next((row for row in rows if row["name"] == name), {})

    def start(self, command, *options, needs="seconds_to_suspend", **settings):
        """Returns once it is stepping, and `perdure jobs` has that field."""
        job = Command(self.node, "run", "--job", "batch", *options, "--", *command, **settings)
        job.wait_for(lambda: len(job.numbers("step")) > 2, "it has taken steps")
        job.wait_for(lambda: self.row().get(needs), f"it has a {needs}")
        return job

    def plan(self, deadline=AMPLE):
        words = ["suspend", "batch", "--deadline", deadline, "--dry-run", "--json"]
        return json.loads(self.perdure(*words).stdout)["plan"]

    def suspend(self, deadline=AMPLE, expect=0):
        """A busy machine may miss a short deadline, which is for the benchmark to judge."""
        words = [PERDURE, "suspend", "batch", "--deadline", deadline, "--json"]
        process = self.node.spawn(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        out, err = process.communicate(timeout=DEADLINE_S)
        assert process.returncode in ((expect,) if deadline == AMPLE else (0, 1)), err
        return json.loads(out) | {"warnings": err}

    def touch(self, name):
        (self.node.disk / name).touch()

    def undisturbed(self, *words):
        """The result of a job that nothing disturbs. From now on, all jobs run at full speed."""
        self.touch("fast")
        (self.node.disk / "hang").unlink(missing_ok=True)
        output = self.node.run(*stepping(*words), persistent=self.node.private / "other").stdout
        return numbers(output, "result")

    def resume_to_the_end(self, *options, like=()):
        """Returns the step that it went on from."""
        expected = self.undisturbed(*like)
        output = self.perdure("resume", "batch", *options).stdout
        assert numbers(output, "result") == expected
        assert self.row()["state"] == "finished"
        return numbers(output, "started")[0]
