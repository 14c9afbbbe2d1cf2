"""The example workloads give one result, wherever their data is and however it is partitioned."""

import os
import subprocess

import pytest
from node import BIN
from pools import Pools, url_of
from processes import DEADLINE_S

# Each writes enough that changed blocks are evicted and read again.
CASES = {
    "kv": "kv --requests 1500 --hot 1 --skew 0.5 --writes 0.5 --work 0",
    "agents": "agents --days 12 --cases 40 --reach 0.3",
    "scan": "scan --queries 3 --groups 8000 --selectivity 0.01",
    "spikes": "spikes --steps 60 --active 1 --drive 1200 --learning 0.5 --synapses 64 --reach 0.3",
}
SIMULATIONS = ["agents", "spikes"]


@pytest.fixture(name="pool", scope="module")
def pool_fixture():
    with Pools() as pools:
        yield pools.start()


def launch(*words):
    own = {name: value for name, value in os.environ.items() if not name.startswith("PERDURE_")}
    return subprocess.run(
        [BIN / "perdure-workloads", *map(str, words)],
        env=own | Pools.environment,
        capture_output=True,
        text=True,
        timeout=DEADLINE_S,
        check=False,
    )


def run(case, *words):
    done = launch(*CASES[case].split(), "--size", "512KiB", "--block", "4KiB", *words)
    if done.returncode != 0 and "cannot open a userfaultfd" in done.stderr:
        pytest.skip(done.stderr)
    assert (done.returncode, done.stderr) == (0, "")
    return dict(field.split("=") for field in done.stdout.split())


def result_of(fields):
    costs = ("seconds", "setup_seconds", "transfers", "bytes")
    return {name: value for name, value in fields.items() if name not in costs}


def through(pool, **options):
    return "--pool", url_of(pool, timeout=f"{DEADLINE_S}s", **options)


@pytest.mark.parametrize("mode", ["objects", "pages"])
@pytest.mark.parametrize("case", CASES)
def test_a_workload_gives_the_same_result_with_its_data_in_a_pool(pool, case, mode):
    hot = {"kv": "index", "agents": "health", "scan": "groups", "spikes": "neurons"}[case]
    far = run(case, "--mode", mode, "--local", f"{hot}=0.5", *through(pool, direct="false"))
    assert result_of(far) == result_of(run(case))
    assert int(far["bytes"]) > 512 << 10


@pytest.mark.parametrize("case", CASES)
def test_the_checksum_follows_the_data(case):
    assert run(case, "--seed", 1)["checksum"] != run(case, "--seed", 2)["checksum"]


@pytest.mark.parametrize("reach", [0.05, 0.5])
@pytest.mark.parametrize("case", SIMULATIONS)
def test_partitions_without_staleness_are_exact(pool, case, reach):
    parts = run(case, "--reach", reach, "--workers", 3, *through(pool))
    assert result_of(parts) == result_of(run(case, "--reach", reach))


@pytest.mark.parametrize("case", SIMULATIONS)
def test_staleness_saves_transfers_and_changes_the_result_repeatably(pool, case):
    exact, stale, again = (
        run(case, "--workers", 2, "--staleness", steps, *through(pool)) for steps in (0, 3, 3)
    )
    assert int(exact["transfers"]) == 4 * int(stale["transfers"]) > 0
    assert exact["checksum"] != stale["checksum"] == again["checksum"]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "name a workload"),
        ("kv --workers 2", "unknown option --workers"),
        ("kv --hot 2", "--hot takes a number from 0 to 1"),
        ("kv --size", "--size needs a value"),
        ("scan --local values=0.5", 'scan has no region "values"'),
        ("scan --block 5000", "power of two"),
        ("agents --workers 2", "PERDURE_POOL"),
    ],
)
def test_a_bad_command_line_is_refused(words, complaint):
    done = launch(*words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr
