"""`perdure advise` on real workloads. Times are the host's, so the model learns made-up ones."""

import ctypes.util
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from cli_support import DEADLINE_S, PERDURE, Site, site_fixture  # noqa: F401
from fabric_service import wish
from pools import Pools, url_of

WORKLOADS = PERDURE.with_name("perdure-workloads")
SCAN = [WORKLOADS, "scan", "--mode", "pages", "--size", "768KiB", "--block", "4KiB", "--queries", 1]
LINK = ["--latency", "20us", "--bandwidth", "1GB/s"]
PLAN = """
[workloads]
scan = 1000000x
[link]
bandwidth = 1 GB/s
load = {load}
[dimms]
32 GiB = 100
128 GiB = 1000
[node]
memory = 1 TiB
"""


def advise(site, action, *words, **options):
    return json.loads(site.perdure("advise", action, "--json", *words, **options).stdout)


def journal(site):
    return [json.loads(line) for line in (site.disk / "notes/runs.jsonl").read_text().splitlines()]


def add_runs(site, count, slowdown):
    run = next(record for record in journal(site) if record["kind"] == "run")
    run |= {"latency_seconds": 1e-4, "bandwidth": 5e8, "load": 2.5e8, "local_seconds": 1}
    run |= {"seconds": slowdown, "shares": dict.fromkeys(run["shares"], 0.9)}
    with (site.disk / "notes/runs.jsonl").open("a") as file:
        file.write((json.dumps(run) + "\n") * count)


@pytest.fixture(name="first", scope="module")
def first_fixture():
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder), Path(folder))
        command = [PERDURE, "advise", "measure", "notes", "scan", "--regions", "--repeat", "1"]
        command += ["--json", "--", *map(str, SCAN)]
        done = subprocess.run(
            command, cwd=folder, env=site.environment, capture_output=True, text=True, check=False
        )
        if "userfaultfd" in done.stderr:
            pytest.skip(done.stderr)
        assert done.returncode == 0, done.stderr
        yield site.disk / "notes", json.loads(done.stdout)


@pytest.fixture(name="measured")
def measured_fixture(site, first):
    shutil.copytree(first[0], site.disk / "notes")
    return site


@pytest.fixture(name="taught")
def taught_fixture(measured):
    """Its profile, with runs that all took 1.05 times as long."""
    profile = journal(measured)[0]
    add_runs(measured, 30, 1.05)
    lines = [json.dumps(record) + "\n" for record in [profile, *journal(measured)[-30:]]]
    (measured.disk / "notes/runs.jsonl").write_text("".join(lines))
    if not ctypes.util.find_library("xgboost"):
        pytest.skip("XGBoost isn't installed")
    assert "on 30 runs of 1 workload" in measured.perdure("advise", "train", "notes").stdout
    return measured


def test_measure_counts_paging_and_tries_each_region_on_three_links(first):
    regions = {region["name"]: region for region in first[1]["regions"]}
    assert regions["sales"]["bytes"] == 512 * 1024
    assert regions["sales"]["curve"][0]["bytes_read"] > 0
    assert [part["region"] for part in first[1]["classes"]] == [None, "dates", "groups", "sales"]
    for part in first[1]["classes"]:
        links = [(run["link"]["latency_seconds"], run["link"]["bandwidth"]) for run in part["runs"]]
        assert links == [(0, None), (1e-4, None), (0, 2.5e8)]
        plain, late, narrow = (run["seconds"] for run in part["runs"])
        worse = "latency-bound" if late >= narrow else "bandwidth-bound"
        assert part["class"] == (worse if max(late, narrow) >= 1.1 * plain else "insensitive")
    shares = first[1]["classes"][-1]["runs"][0]["shares"]
    assert shares == {"dates": 1, "groups": 1, "sales": first[1]["share"]}


def test_runs_are_kept_even_after_a_line_that_was_cut_short(measured):
    with (measured.disk / "notes/runs.jsonl").open("a") as file:
        file.write('{"format": 1, "ki')
    runs = advise(measured, "explore", "notes", "scan", "--runs", 2, "--load", "30%")["runs"]
    assert [run["link"]["load"] / run["link"]["bandwidth"] for run in runs] == [0.3, 0.3]
    listed = measured.perdure("advise", "ls", "notes", "--json")
    assert "runs.jsonl:14: leaving out this damaged line" in listed.stderr
    assert json.loads(listed.stdout)["workloads"][0]["runs"] == 14


def test_a_real_pool_is_probed_and_used(measured):
    with Pools() as pools:
        pool = pools.start()
        words = ["notes", "scan", "--local", 0.5, "--pool", url_of(pool, direct="false")]
        advise(measured, "run", *words, *LINK, variables=pools.environment)
        assert pool.status()["bytes_read"] > 0
        link = advise(measured, "predict", *words, variables=pools.environment)["link"]
        assert link["bandwidth"] > 0
        assert link["load"] == 0


def test_with_few_runs_the_answer_is_local_and_needs_no_xgboost(measured):
    absent = {"PERDURE_XGBOOST": "/absent/libxgboost.so"}
    words = ["advise", "predict", "notes", "scan", "--local", 0.9]
    assert "local: the model needs 30 runs" in measured.perdure(*words, variables=absent).stdout
    assert "explore" in measured.perdure("advise", "train", "notes", expect=2).stderr
    add_runs(measured, 30, 1.05)
    assert "libxgboost-dev" in measured.perdure(*words, variables=absent, expect=2).stderr


def test_later_runs_change_the_advice_and_an_unseen_load_is_local(taught):
    def predict(*words):
        answer = advise(taught, "predict", "notes", "scan", "--local", 0.9, *LINK, *words)
        return answer["predictions"][0]

    assert predict()["advice"] == "far"
    unseen = predict("--load", "90%")
    assert (unseen["advice"], unseen["slowdown"]) == ("local", None)
    assert "load, 90%" in unseen["doubt"]
    add_runs(taught, 30, 3)
    later = predict()
    assert (later["advice"], later["doubt"]) == ("local", None)


def test_the_fabric_service_composes_as_much_far_memory_as_is_advised(taught, serve):
    link = ["--advice-link", "20us,1GB/s"]
    admin = serve("--simulate", "--advice", taught.disk / "notes", *link).admin

    def compose(name, gib, slowdown, expect=201):
        workload = {"Name": "scan", "Bytes": gib << 30, "Slowdown": slowdown}
        return admin.compose(wish(name, {"Workload": workload}, compute=1), expect)

    assert compose("far", 200, 1000).body["Oem"]["Perdure"]["FarLocal"] != "1"
    assert admin.blocks("far", "memory")
    assert compose("near", 200, 1).body["Oem"]["Perdure"]["FarLocal"] == "1"
    assert not admin.blocks("near", "memory")
    assert compose("large", 300, 1, 409).constraint == "size"


def test_a_placement_is_priced_and_checked_by_running_it(taught):
    (taught.disk / "plan.ini").write_text(PLAN.format(load="90%"))
    assert (
        "1 (local: the link's load, 90%"
        in taught.perdure("advise", "place", "notes", "plan.ini").stdout
    )
    (taught.disk / "plan.ini").write_text(PLAN.format(load="20%"))
    plan = advise(taught, "place", "notes", "plan.ini", "--check", "--repeat", 1)
    (placed,) = plan["workloads"]
    assert plan["freed_bytes"] == placed["freed_bytes"] > 0
    assert plan["bill"]["before"] == {"dimms": 8, "dimm_bytes": 128 << 30, "price": 8000}
    run = journal(taught)[-1]
    assert (run["shares"], run["load"]) == (placed["shares"], pytest.approx(2e8))
    assert run["seconds"] / run["local_seconds"] == pytest.approx(placed["measured"])


@pytest.mark.parametrize("file", ["model.json", "runs.jsonl"])
def test_a_newer_format_is_refused_and_left_alone(taught, file):
    (taught.disk / "notes" / file).write_text('{"format": 2}\n')
    assert "of format 2" in taught.perdure("advise", "train", "notes", expect=2).stderr
    assert (taught.disk / "notes" / file).read_text() == '{"format": 2}\n'


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["ls", "elsewhere"], "holds no measurements"),
        (["profile", "notes", "a b", "--", "true"], "can't name a workload"),
        (["profile", "notes", "x"], "after `--`"),
        (["profile", "notes", "x", "--", "true"], "no far region"),
        (["profile", "notes", "x", "--", "./absent"], "no such file"),
        (["profile", "notes", "x", "--", "sh", "-c", "echo oh; exit 3"], "status 3, saying: oh"),
        (["profile", "notes", "x", "--timeout", "10ms", "--", "sleep", 300], "killed after 10 ms"),
        (["predict", "notes", "scna", "--local", 0.5], "nearest is scan"),
        (["predict", "notes", "scan"], "--local 0.5"),
        (["run", "notes", "scan", "--local", 0.5, "--load", "20%"], "bandwidth"),
        (["run", "notes", "scan", "--local", 0.5, *LINK, "--load", "2GB/s"], "leaves nothing"),
        (["place", "notes", "absent.ini"], "absent.ini"),
    ],
)
def test_a_mistake_is_explained_and_records_nothing(measured, words, says):
    before = journal(measured)
    assert says in measured.perdure("advise", *words, expect=2).stderr
    assert journal(measured) == before


def test_an_interrupted_run_leaves_no_process_or_file(site):
    os.mkfifo(site.disk / "started")
    script = "sleep 300 & echo $! > started; wait"
    with subprocess.Popen(
        [PERDURE, "advise", "profile", "notes", "x", "--", "sh", "-c", script],
        cwd=site.disk,
        env=site.environment | {"TMPDIR": str(site.memory)},
    ) as advisor:
        grandchild = int((site.disk / "started").read_text())
        advisor.terminate()
        assert advisor.wait(DEADLINE_S) == -signal.SIGTERM
    assert not Path(f"/proc/{grandchild}").exists()
    assert list(site.memory.iterdir()) == []
