"""`perdure run --transparent`, with the CRIU on PATH, and stand-ins for those that won't do."""

import json
import os
import shutil
import sys
from pathlib import Path

import processes
import pytest
from supervised import SUSPENDED, Command

COUNTER = """
import hashlib, os, random, time
table = bytearray(random.Random(1).randbytes(16 << 20))
for step in range(2000):
    table[step] ^= table[step + 1]
    if not os.path.exists("fast"):
        print("step", step, flush=True)
        time.sleep(0.02)
print("result", int(hashlib.sha256(table).hexdigest(), 16))
"""
COMMAND = [sys.executable, "-c", COUNTER]


@pytest.fixture(name="criu")
def criu_fixture(jobs):
    probe = Command(jobs.node, "run", "--job", "probe", "--transparent", "--", "true")
    if probe.process.wait() != 0:
        pytest.skip(probe.output.strip())


@pytest.mark.usefixtures("criu")
def test_an_unmodified_program_is_resumed_and_relaunched_from_incremental_images(jobs):
    job = jobs.start(
        COMMAND, "--transparent", "--retries", 1, needs="last_version", interval="300ms"
    )
    assert jobs.suspend()["saved"]
    before = job.end(SUSPENDED).numbers("step")
    first, *_, last = json.loads(jobs.node.perdure("ls", "batch", "--json").stdout)["versions"]
    assert last["stored_bytes"] < first["stored_bytes"] / 2
    jobs.node.perdure("verify")

    other = jobs.perdure("run", "--job", "batch", "--transparent", "--", "true", expect=2)
    assert "the image of another command" in other.stderr
    job = jobs.start(COMMAND, "--transparent", "--retries", 1)
    assert job.numbers("step")[0] == before[-1] + 1
    processes.kill(*jobs.node.processes(Path(sys.executable).name))
    job.wait_for_text("relaunching")
    jobs.touch("fast")
    assert f"result {job.end().numbers('result')[0]}\n" == jobs.node.run(*COMMAND).stdout
    assert (
        jobs.perdure("run", "--job", "batch", "--transparent", "--", "echo", "anew").stdout
        == "anew\n"
    )


@pytest.mark.usefixtures("criu")
def test_a_suspend_whose_image_cannot_be_stored_fails(jobs):
    job = jobs.start(COMMAND, "--transparent")
    (jobs.node.store / "batch.series").symlink_to("/dev/null/nowhere")
    done = jobs.perdure("suspend", "batch", "--deadline", "1min", expect=1)
    assert "batch.series" in done.stderr
    job.process.wait()


@pytest.mark.usefixtures("criu")
def test_what_criu_cannot_capture_is_told(jobs):
    script = "import socket; s = socket.create_server(('127.0.0.1', 0)); "
    script += "c = socket.create_connection(s.getsockname())" + COUNTER
    job = jobs.start([sys.executable, "-c", script], "--transparent")
    outcome = jobs.suspend()
    assert not outcome["saved"]
    assert "CRIU cannot dump it" in outcome["warnings"]
    job.end(SUSPENDED)


@pytest.mark.parametrize(
    ("script", "says"),
    [
        ("echo 'Version: 3.17.1'", 'is version "3.17.1"'),
        (
            "[ $1 = check ] && echo 'Error (a.c:1): no caps' && exit 1; echo 'Version: 4.2'",
            "no caps",
        ),
        (None, "`criu` is not on PATH"),
    ],
)
def test_a_criu_that_will_not_do_is_named_before_anything_runs(jobs, script, says):
    folder = jobs.node.private
    if script:
        (folder / "criu").write_text(f"#!/bin/sh\n{script}\n")
        (folder / "criu").chmod(0o755)
    elif os.path.exists("/usr/sbin/criu"):
        pytest.skip("CRIU is installed")
    done = jobs.perdure(
        "run", "--transparent", "--", shutil.which("echo"), "ran", PATH=folder, expect=2
    )
    assert says in done.stderr
    assert done.stdout == ""
