"""`perdure stagger`, on traces that describe jobs, with commands that only leave marks."""

import json
import os
import signal
import subprocess
from pathlib import Path

import processes
import pytest
from node import BIN
from slurm import Slurm

PERDURE = BIN / "perdure"
MB = 10**6
MACHINE = {"cache": "120 MB", "bandwidth": "100 MB/s", "slots": 4}
ODD_WORDS = ["it's", '"$HOME" `id` $(id) \\', "two\nlines\t", "", "*", "é; touch x #", "%j", "-n"]

pytestmark = pytest.mark.skipif(
    not (BIN / "perdure-profile").exists(), reason="built without perdure stagger"
)


class Folder:
    """The profiles `a` and `b` each read 100 MB of their own six times, and compute for 1.2 s."""

    def __init__(self, node):
        self.node = node
        self.path = node.disk / "the user's $jobs"
        self.path.mkdir()
        self.jobs = self.path / "jobs.yaml"
        self.plan = node.disk / "plan.yaml"
        for name in "ab":
            self.write_profile(name)

    def write_profile(self, name):
        read = {"ph": "X", "cat": "POSIX", "name": "pread", "pid": 1, "tid": 1, "dur": 1}
        part = {"fname": f"/data/{name}", "bytes": 5 * MB}
        events = [
            read | {"ts": 10_000 * n, "args": part | {"offset": n % 20 * 5 * MB}}
            for n in range(120)
        ]
        (self.path / name).write_text(json.dumps({"traceEvents": events}))

    def write(self, jobs, **machine):
        """By default a job logs its start and end, and its name's first letter is its profile."""
        mark = "echo +{0} >>log; echo -{0} >>log"
        jobs = {n: {"command": mark.format(n), "profile": n[0]} | job for n, job in jobs.items()}
        self.jobs.write_text(json.dumps(MACHINE | machine | {"jobs": jobs}, indent=1))

    def stagger(self, *words, **options):
        return self.node.run(PERDURE, "stagger", *words, **options)

    def answer(self, *words, **options):
        return json.loads(self.stagger(*words, "--json", **options).stdout)

    def edit_plan(self, old, new):
        text = self.plan.read_text()
        assert old in text
        self.plan.write_text(text.replace(old, new, 1))

    def log(self):
        return (self.path / "log").read_text().split()

    def most_at_once(self):
        marks = [mark[0] for mark in self.log()]
        return max(2 * marks[:end].count("+") - end for end in range(len(marks)))


@pytest.fixture(name="folder")
def folder_fixture(node):
    return Folder(node)


FOUR = {"a1": {}, "b1": {}, "a2": {}, "b2": {}}


def test_jobs_that_share_data_are_grouped_and_run_apart_from_the_others(folder):
    folder.write(FOUR)
    plan = folder.answer("plan", folder.jobs, "-o", folder.plan)
    groups = {job["name"]: job["group"] for job in plan["jobs"]}
    assert plan["stagger"]
    assert groups["a1"] == groups["a2"] != groups["b1"] == groups["b2"]
    assert plan["device_bytes"] == pytest.approx(200 * MB, rel=0.01)
    assert plan["together_device_bytes"] == pytest.approx(1200 * MB, rel=0.01)
    assert plan["predicted_seconds"] == pytest.approx(2 * (1 + 1.2), rel=0.02)
    assert folder.stagger("plan", folder.jobs).stdout.startswith("stagger: the jobs finish 2.")

    assert "against a predicted 4.4 s" in folder.stagger("run", folder.plan).stdout
    assert "".join(mark[1] for mark in folder.log()) in ("aaaabbbb", "bbbbaaaa")


def test_jobs_that_fit_are_not_staggered_and_still_keep_to_the_slots(folder):
    folder.write(FOUR, cache="1 GB", slots=1)
    assert folder.stagger("plan", folder.jobs).stdout.startswith("don't stagger")
    assert [job["group"] for job in folder.answer("run", folder.jobs)["jobs"]] == [1] * 4
    assert (len(folder.log()), folder.most_at_once()) == (8, 1)


def test_together_starts_all_at_once(folder):
    meet = "echo >>log; until [ $(wc -l <log) = 4 ]; do sleep 0.01; done; echo noise"
    folder.write({name: {"command": meet} for name in FOUR})
    result = folder.answer("run", folder.jobs, "--together")
    assert result["predicted_seconds"] == result["together_seconds"] > 12


def test_a_hundred_jobs_are_planned_by_their_data(folder):
    for name in "cdefghij":
        folder.write_profile(name)
    folder.write({f"{name}{n}": {} for n in range(10) for name in "abcdefghij"}, slots=10)
    assert folder.answer("plan", folder.jobs)["device_bytes"] == pytest.approx(1000 * MB, rel=0.05)


def test_a_recorded_job_is_planned_by_what_it_read(folder):
    (folder.path / "input").write_bytes(bytes(4 * MB))
    command = ["dd", f"if={folder.path}/input", "of=/dev/null", "bs=64k"]
    folder.node.run(PERDURE, "profile", "record", "-o", folder.path / "r", "--", *command)
    folder.write({"r1": {}, "r2": {}})
    assert folder.answer("plan", folder.jobs)["device_bytes"] == pytest.approx(4 * MB, rel=0.05)


def test_a_failed_job_stops_those_that_need_it_and_no_others(folder):
    jobs = {"a1": {"command": "exit 7"}, "a2": {"needs": "a1"}, "a3": {"needs": ["b1", "a2"]}}
    folder.write(jobs | {"b1": {}, "b2": {"command": ["./missing"]}})
    result = folder.stagger("run", folder.jobs, "--json", expect=1)
    states = {j["name"]: (j["state"], j["status"]) for j in json.loads(result.stdout)["jobs"]}
    skipped = {"a2": ("skipped", None), "a3": ("skipped", None)}
    assert states == {"a1": ("failed", 7), "b1": ("succeeded", 0), "b2": ("failed", 127)} | skipped
    assert "a1 failed with status 7, so a2, a3 won't run" in result.stderr
    assert "b2: cannot run ./missing" in result.stderr
    assert folder.log() == ["+b1", "-b1"]


def test_an_interruption_ends_the_jobs_and_their_children_and_starts_no_more(folder):
    folder.write({"a1": {"command": "sleep 1000 & touch up; wait"}, "a2": {"needs": "a1"}})
    command = [PERDURE, "stagger", "run", folder.jobs, "--json"]
    process = folder.node.spawn(command, stdout=subprocess.PIPE)
    processes.wait_until((folder.path / "up").exists, "the job has started")
    process.terminate()
    result = json.loads(process.communicate(timeout=processes.DEADLINE_S)[0])
    assert process.returncode == -signal.SIGTERM
    assert [job["state"] for job in result["jobs"]] == ["interrupted", "not started"]
    assert folder.node.processes() == []


def print_words(target):
    return ["sh", "-c", f'printf "%s\\0" "$@" >{target}', "sh", *ODD_WORDS]


def test_a_saved_plan_keeps_every_word_and_may_be_edited(folder):
    folder.write({"a1": {"command": print_words("words")}})
    folder.stagger("plan", folder.jobs, "-o", folder.plan)
    folder.edit_plan("group: 1", "group: none\n    delay: 200ms")
    assert folder.answer("run", folder.plan)["jobs"][0]["start"] >= 0.2
    assert (folder.path / "words").read_text().split("\0")[:-1] == ODD_WORDS


def test_slurm_runs_the_plan(folder):
    jobs = {"a1": {"slurm": "--comment=it's $1"}, "a2": {"command": print_words("words")}}
    jobs |= {"b1": {"command": "exit 1"}, "b2": {"needs": "b1"}}
    folder.write(jobs)
    folder.stagger("plan", folder.jobs, "-o", folder.plan)
    script = folder.node.disk / "submit"
    script.write_text(folder.stagger("run", folder.plan, "--slurm").stdout)
    slurm = Slurm(folder.node)
    lines = slurm.run("sh", script, "--hold").splitlines()
    ids = {name: number for number, name in map(str.split, lines)}
    assert f"afterok:{ids['b1']}" in slurm.show(ids["b2"])["Dependency"]
    assert slurm.run("squeue", "-h", "-o", "%k", "-j", ids["a1"]) == "it's $1"
    slurm.run("scontrol", "release", ",".join(ids.values()))
    for name, state in {"a1": "COMPLETED", "a2": "COMPLETED", "b2": "CANCELLED"}.items():
        slurm.wait_for(ids[name], JobState=state)
    assert folder.log() == ["+a1", "-a1"]
    assert (folder.path / "words").read_text().split("\0")[:-1] == ODD_WORDS


def test_the_slurm_script_has_groups_slots_and_delays_and_takes_back_half_a_plan(folder):
    jobs = "".join(
        f"  {name}: {{command: [x], predicted_start: 0, predicted_end: {end}, group: {more}}}\n"
        for name, end, more in [("p", 9, 1), ("q", 1, 1), ("r", 1, 1), ("s", 1, "2, delay: 1m")]
    )
    head = "perdure_stagger_plan: 1\nfolder: .\nslots: 2\npredicted: 1\npredicted_together: 1\n"
    folder.plan.write_text(f"{head}jobs:\n{jobs}")
    (folder.node.disk / "submit").write_text(folder.stagger("run", folder.plan, "--slurm").stdout)
    mocks = {
        "sbatch": 'echo "$*" >>calls; n=$(wc -l <calls); [ $n != 4 ] && echo "$n;cluster"',
        "scancel": 'echo "scancel $*" >>calls',
    }
    for name, text in mocks.items():
        (folder.path / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder.path / name).chmod(0o755)
    folder.node.run("sh", "submit", "-w", "n1", expect=1, PATH=f"{folder.path}:{os.defpath}")
    calls = (folder.node.disk / "calls").read_text().splitlines()
    assert [call.split(f"--chdir={folder.node.disk} ")[-1] for call in calls] == [
        "-w n1 --wrap=exec x",
        "-w n1 --wrap=exec x",
        "--dependency=afterany:2 -w n1 --wrap=exec x",
        "--dependency=afterany:1,afterany:2,afterany:3 -w n1 --wrap=sleep 60.000; exec x",
        "scancel 1 2 3",
    ]


def test_darshan_totals_are_enough(folder):
    log = Path(os.environ.get("PERDURE_TEST_DATA", "/none")) / "darshan" / "sample.darshan"
    if not log.exists():
        pytest.skip("PERDURE_TEST_DATA has no Darshan logs")
    folder.write({"job": {"profile": str(log)}}, cache="1 TB")
    posix = json.loads(folder.node.run(PERDURE, "profile", "show", log, "--json").stdout)["posix"]
    moved = folder.answer("plan", folder.jobs)["device_bytes"]
    assert moved == pytest.approx(posix["bytes_written"], rel=0.05)


def test_faults_in_a_file_of_jobs_are_named(folder):
    (folder.path / "prose").write_text("no trace")
    cycle = {"a1": {"needs": "a2"}, "a2": {"needs": "a3"}, "a3": {"needs": "a2"}}
    for jobs, machine, message in [
        (cycle, {}, "a2: it can never start, as a2 needs a3 needs a2"),
        ({"alpha": {}, "b": {"needs": "alfa"}}, {}, 'no job "alfa"; the nearest is alpha'),
        ({"a": {"needs": "b, c"}}, {}, "write a list like [a, b]"),
        ({"c": {}}, {}, 'profile: there is no "c" in'),
        ({"a": {"profile": "prose"}}, {}, "jobs.yaml:8: profile: "),
        ({"a": {"profile": None}}, {}, "a: it needs `profile:`"),
        ({"a": {"command": []}}, {}, "command: it is empty"),
        ({"a": {"command": "a\0b"}}, {}, "has a zero byte"),
        ({"a": {"slurm": "-N 2"}}, {}, "a list of long options"),
        ({"a b": {}}, {}, "a job's name is up to 64 letters"),
        ({}, {}, "from 1 to 1000 jobs"),
        (FOUR, {"slots": 0}, "not a whole number above 0"),
        (FOUR, {"cache": 48}, "write it with a unit"),
        (FOUR, {"bandwidth": "10 Gb/s"}, "looks like bits"),
        (FOUR, {"bandwith": 1}, "the nearest is bandwidth"),
    ]:
        folder.write(jobs, **machine)
        assert message in folder.stagger("run", folder.jobs, expect=2).stderr
    folder.jobs.write_text("jobs:\n\ta:\n\t\tcommand: x\n\t\tprofile: a\n")
    assert "not tabs" in folder.stagger("run", folder.jobs, expect=2).stderr
    assert not (folder.path / "log").exists()


def test_faults_in_a_plan_are_named_and_only_a_plan_is_replaced(folder):
    folder.write({"a1": {}, "a2": {"needs": "a1"}})
    for old, new, message in [
        ("plan: 1", "plan: 2", "a plan of format 2"),
        ("group: 1", "group: 2", "a2: it can never start, as it needs a job of a later group"),
        ("the user's", "no such", "which is no folder"),
        ("\npredicted:", "\n#", "it needs `predicted:`"),
    ]:
        folder.stagger("plan", folder.jobs, "-o", folder.plan)
        folder.edit_plan(old, new)
        assert message in folder.stagger("run", folder.plan, expect=2).stderr
    assert "a plan already" in folder.stagger("plan", folder.plan, expect=2).stderr
    assert (
        "is not a plan" in folder.stagger("plan", folder.jobs, "-o", folder.jobs, expect=2).stderr
    )
    assert json.loads(folder.jobs.read_text())["slots"] == 4
