"""Far regions on real pools, in a program that runs without privilege."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import tempfile
from pathlib import Path

import pools as pool_processes
import pytest
from pools import Pools, url_of

FAR_JOB = pool_processes.PROGRAM.parents[1] / "tests" / "far_job"
SIZE = 32 << 20
NOBODY = 65534


class FarJob:
    def __init__(self, folder, url, user, variables):
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        own = {name: value for name, value in os.environ.items() if not name.startswith("PERDURE_")}
        own |= Pools.environment | {"PERDURE_POOL": url, "PERDURE_STAGING_DIR": str(folder)}
        self.process = subprocess.Popen(
            [FAR_JOB, *([str(user)] if os.getuid() == 0 else [])],
            env=own | {f"PERDURE_{key.upper()}": str(value) for key, value in variables.items()},
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            text=True,
        )
        with contextlib.suppress(OSError):
            resource.prlimit(self.process.pid, resource.RLIMIT_CORE, (0, 0))

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.process.kill()
        self.process.__exit__(*details)
        self.log.close()

    def tell(self, command):
        print(command, file=self.process.stdin, flush=True)

    def answer(self):
        line = self.process.stdout.readline().strip()
        if "cannot open a userfaultfd" in line:
            pytest.skip(line)
        return line

    def ask(self, command):
        self.tell(command)
        return self.answer()

    def step(self):
        assert self.ask("step") == "0 wrong", self.errors()

    def finish(self):
        self.process.stdin.close()
        return self.process.wait()

    def errors(self):
        self.log.seek(0)
        return self.log.read()


@pytest.fixture(name="pools")
def pools_fixture():
    with Pools() as pools:
        yield pools


@pytest.fixture(name="folder")
def folder_fixture():
    with tempfile.TemporaryDirectory(prefix="test-", dir="/var/tmp") as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


@pytest.fixture(name="start")
def start_fixture(folder):
    with contextlib.ExitStack() as jobs:
        yield lambda url, user=NOBODY, **variables: jobs.enter_context(
            FarJob(folder, url, user, variables)
        )


def reports_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize(("direct", "user"), [("false", NOBODY), ("true", 0)])
def test_threads_work_on_four_times_the_cache_in_bounded_memory(pools, start, folder, direct, user):
    job = start(url_of(pools.start(), direct=direct), user, far_report="report")
    idle_kib = int(job.ask("peak"))
    job.step()
    assert job.ask("fork") == "child gave 0"
    job.step()
    # What is mapped of a pool counts as resident here too.
    assert direct == "true" or int(job.ask("peak")) - idle_kib < (SIZE // 4 + (6 << 20)) >> 10
    assert job.ask("containers") == "full"
    job.tell("exit")
    assert job.finish() == 0
    assert job.errors() == ""

    closed, left_open = reports_in(folder / "report")
    assert (closed["name"], left_open["name"]) == ("containers", "data")
    assert left_open["pages_touched"] * left_open["page_size"] == left_open["size"] == SIZE
    assert left_open["resident_bytes"] <= left_open["local_bytes"] == SIZE // 4
    assert min(left_open["bytes_read"], left_open["bytes_written"]) >= SIZE * 3 // 4
    assert sum(left_open["refaults"]) == left_open["pages_fetched"]


def test_a_share_of_one_needs_no_pool(start, folder):
    assert "PERDURE_POOL" in start("").ask("step")
    assert 'PERDURE_FAR_LOCAL has "data=2"' in start("", far_local="data=2").ask("step")
    job = start("", far_local="*=0.1,data=1", far_report="report")
    job.step()
    assert job.finish() == 0
    (report,) = reports_in(folder / "report")
    assert report["local_bytes"] == report["pages_touched"] * report["page_size"] == SIZE


def test_a_region_that_a_pool_has_no_room_for_is_refused_at_once(pools, start):
    answer = start(url_of(pools.start("16MiB"))).ask("step")
    assert answer.startswith('error -6: cannot open far region "data"')


def test_a_region_is_checkpointed_and_restored(pools, start):
    url = url_of(pools.start("80MiB"), direct="false")
    settings = {"mode": "thread", "write_tracking": "true", "staging_size": "8MiB"}
    first = start(url, **settings)
    for _ in range(2):
        first.step()
        assert first.ask("checkpoint") == "ok"
    assert first.finish() == 0
    second = start(url, **settings)
    assert second.ask("restore") == "ok"
    assert second.ask("steps") == "2"
    second.step()


@pytest.mark.parametrize(("mishap", "count"), [("kill", 3), ("freeze", 2)])
def test_with_redundancy_a_pool_that_fails_mid_run_loses_nothing(pools, start, mishap, count):
    started = [pools.start("40MiB") for _ in range(count)]
    timeout = "3s" if mishap == "freeze" else "60s"
    job = start(url_of(*started, direct="false", timeout=timeout))
    job.step()
    job.tell("step")
    getattr(started[0], mishap)()
    assert job.answer() == "0 wrong"
    job.step()
    assert job.finish() == 0


@pytest.mark.parametrize("mishap", ["kill", "freeze"])
def test_without_redundancy_it_gives_errors_and_a_signal_but_never_zeros(pools, start, mishap):
    pool = pools.start()
    job = start(url_of(pool, direct="false", timeout="3s" if mishap == "freeze" else "60s"))
    job.step()
    assert job.ask("page_out") == "ok"
    getattr(pool, mishap)()
    if mishap == "kill":
        refusal = job.ask("pin")
        assert refusal.startswith("error")
        assert pool.address in refusal
    told = job.ask("step")
    assert told.startswith('callback: far region "data" has lost')
    assert pool.address in told
    assert job.answer() == ""
    assert job.finish() == -signal.SIGBUS
    assert told.removeprefix("callback: ") in job.errors()


def test_the_callback_may_exit_though_that_closes_the_region(pools, start):
    pool = pools.start()
    job = start(url_of(pool, direct="true"))
    job.step()
    assert job.ask("page_out") == "ok"
    pool.kill()
    assert job.ask("exit_on_failure").startswith("callback: ")
    assert job.finish() == 3
