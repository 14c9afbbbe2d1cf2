"""`perdure profile show` and `query`, and the index behind them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from cli_support import PERDURE, site_fixture  # noqa: F401
from fabric_service import shared_data

pytestmark = pytest.mark.skipif(
    not PERDURE.with_name("perdure-profile").exists(), reason="built without SQLite"
)


def span(rank, layer, name, start_s, seconds, **args):
    times = {"ts": start_s * 10**6, "dur": seconds * 10**6}
    where = {"pid": 100 + rank, "tid": 1, "args": args | {"rank": rank}}
    return {"ph": "X", "cat": layer, "name": name} | times | where


@pytest.fixture(name="trace")
def trace_fixture(site):
    """Rank 2 is slow to read, and the others wait for it."""
    events = []
    for rank, reading_s in enumerate([2, 2, 7]):
        events += [
            span(rank, "posix", "open", 0, 0, file=f"/in/{rank}"),
            span(rank, "posix", "pread", 0, reading_s, file=f"/in/{rank}", bytes=2048, offset=0),
            span(rank, "mpi", "MPI_Barrier", reading_s, 8 - reading_s),
            span(rank, "posix", "write", 8, 1, file="/out", bytes=100),
            span(rank, "phase", "load", 0, 8),
        ]
    path = site.disk / "the trace.json"
    path.write_text(json.dumps(events))
    return path


def table(site, *words):
    lines = site.perdure("profile", "query", *words).stdout.splitlines()
    return ["|".join(re.split(r"  +", line.strip())) for line in lines]


def test_show_has_the_fixed_fields_and_names_the_straggler(site, trace):
    shown = site.json("profile", "show", trace)
    assert (shown["ranks"], shown["seconds"], shown["events"]) == (3, 9, 15)
    wanted = {"opens": 3, "bytes_read": 6144, "bytes_written": 300, "seconds": 14}
    assert shown["posix"].items() >= wanted.items()
    assert shown["stdio"]["opens"] == 0
    text = site.perdure("profile", "show", trace).stdout
    assert "3 ranks, 4 files, 15 events" in text
    assert re.search(r"Stragglers\n.*\n +2 +102 +mpi +waited for +1 s +6 s +5 s", text)


@pytest.mark.parametrize(
    ("words", "title", "first_row"),
    [
        ([], "LAYER|OPERATION|CALLS|BYTES|TIME|MEAN", "mpi|MPI_Barrier|3|0 B|13 s|4.3 s"),
        (
            ["--by", "Files"],
            "LAYER|PROCESSES|CALLS|OPENS|READ|WRITTEN|TIME|FILE",
            "posix|1|2|1|2 KiB|0 B|7 s|/in/2",
        ),
        (["--by", "rank"], "RANK|PID|I/O|MPI|READ|WRITTEN", "2|102|8 s|1 s|2 KiB|100 B"),
        (
            ["--by", "phase"],
            "PHASE|TIMES|TIME|I/O|MPI|READ|WRITTEN",
            "load|3|24 s|11 s|13 s|6 KiB|-",
        ),
        (
            ["--from", "1500ms", "--to", "2"],
            "LAYER|OPERATION|CALLS|BYTES|TIME|PROCESSES|BUSIEST RANK",
            "phase|load|0|0 B|1.5 s|3|0",
        ),
        (["--sql", "select -2 as a, file from events where rank = 1"], "a|file", "-2|-"),
    ],
)
def test_tables(site, trace, words, title, first_row):
    assert table(site, trace, *words)[:2] == [title, first_row]


def test_processes_without_ranks_are_not_called_ranks(site):
    events = [span(pid, "posix", "read", 0, 1) | {"args": {}} for pid in range(2)]
    (site.disk / "serial.json").write_text(json.dumps(events))
    assert re.search(r"size +2 processes, ", site.perdure("profile", "show", "serial.json").stdout)


def test_json_keeps_integers_whole(site, trace):
    sql = "select -2 as a, -9223372036854775807 as b"
    (row,) = site.json("profile", "query", trace, "--sql", sql)["rows"]
    assert repr(row) == "{'a': -2, 'b': -9223372036854775807}"


def test_a_query_starts_no_library_that_it_does_not_need(site, trace):
    """Highway 1.0 takes longer to start than a query takes."""
    done = site.run([PERDURE, "profile", "show", trace], variables={"LD_DEBUG": "files"})
    started = re.findall(r"calling init: (\S+)", done.stderr)
    assert any("libc.so" in library for library in started)
    assert not [library for library in started if "libhwy" in library]


def test_a_limit_says_that_there_is_more(site, trace):
    answer = site.json("profile", "query", trace, "--by", "file", "--limit", 2)
    assert [row["file"] for row in answer["rows"]] == ["/in/2", "/out"]
    assert answer["more"]
    assert not site.json("profile", "query", trace, "--by", "file", "--limit", 0)["more"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--by", "colour"], "--by takes operation, file"),
        (["--by", "file", "--stragglers"], "one question at a time"),
        (["--by", "file", "--to", "1s"], "by operation only"),
        (["--from", "2s", "--to", "1s"], "--to must be later"),
        (["--from", "noon"], "is not a time"),
        (["--shared"], "two or more"),
        (["./the trace.json", "--shared"], "is given twice"),
        (["--sql", "delete from run"], "can only read"),
        (["--sql", "select * from calls"], "no such table: calls; the main tables are"),
    ],
)
def test_bad_questions_are_refused(site, trace, words, message):
    assert message in site.perdure("profile", "query", trace, *words, expect=2).stderr


def test_the_manuals_sql_runs(site, trace):
    manual = (Path(__file__).parents[2] / "docs" / "profile.md").read_text()
    statements = re.findall(r"^SELECT .*;$", manual, re.MULTILINE)
    rows = [site.json("profile", "query", trace, "--sql", sql)["rows"] for sql in statements]
    assert [len(some) for some in rows] == [0, 2, 1]


def test_commands_that_start_together_agree_and_all_warn(site, trace):
    trace.write_text(trace.read_text()[:-30])
    command = [PERDURE, "profile", "show", trace, "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    started = [subprocess.Popen(command, env=site.environment, **pipes) for _ in range(4)]
    outputs = {process.communicate() for process in started}
    later = site.run(command)
    assert outputs == {(later.stdout, later.stderr)}
    assert "warning" in later.stderr
    assert list((site.memory / "perdure").iterdir()) == [Path(json.loads(later.stdout)["index"])]


def test_a_recording_that_cannot_be_written_is_indexed_in_the_cache(site):
    run = site.disk / "run"
    site.perdure("profile", "record", "-o", run, "--", sys.executable, "-S", "-c", "")
    index = Path(site.json("profile", "show", run)["index"])
    assert index.parent == run.resolve()
    index.unlink()
    # In a namespace that maps no user, even root is held to the permissions.
    unprivileged = ["unshare", "--user"] if run.stat().st_uid == 0 else []
    if subprocess.run([*unprivileged, PERDURE, "--version"], capture_output=True).returncode != 0:
        pytest.skip("root can't give up its rights here")
    run.chmod(0o555)
    shown = site.run([*unprivileged, PERDURE, "profile", "show", run, "--json"])
    assert Path(json.loads(shown.stdout)["index"]).parent == site.memory / "perdure"


def test_the_jobs_of_a_workflow_share_its_files(site):
    logs = sorted(shared_data("darshan").glob("pq_*.darshan"))
    rows = site.json("profile", "query", *logs, "--shared")["rows"]
    figures = [(Path(row["file"]).name, row["jobs"], row["bytes_read"]) for row in rows]
    assert figures[0] == ("A", 3, 20000)
    assert [Path(job).name.split("_")[2] for job in rows[0]["read_by"]] == ["readAB", "read"]
    assert "no timeline" in site.perdure("profile", "query", logs[0], "--to", 1, expect=2).stderr
