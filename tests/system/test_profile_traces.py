"""`perdure profile` on other tools' traces, and its export."""

import csv
import gzip
import json
import re
from collections import defaultdict
from pathlib import Path

import darshan_logs
import pytest
from cli_support import site_fixture  # noqa: F401
from fabric_service import peer_program, shared_data
from recordings import needs_recorder

pytestmark = needs_recorder


@pytest.fixture(autouse=True)
def _private_cache(site):
    site.environment["XDG_CACHE_HOME"] = str(site.memory)


def export(site, run):
    """Returns the export's events."""
    path = site.memory / f"{Path(run).name}.json"
    site.perdure("profile", "export", run, "-o", path)
    return json.loads(path.read_text())["traceEvents"]


def spans_of(events):
    """The complete events, each with its process's metadata."""
    processes = {e["pid"]: e["args"] for e in events if e["name"] == "process_name"}
    return [(event, processes[event["pid"]]) for event in events if event["ph"] == "X"]


def darshan_figures(events):
    """What an export says, in the terms of darshan_logs.read_with_pydarshan."""
    totals, segments = defaultdict(int), []
    for event, process in spans_of(events):
        args = event["args"]
        first, last = event["ts"] / 1e6, (event["ts"] + event["dur"]) / 1e6
        size, offset, rank = args.get("bytes", 0), args.get("offset", -1), process.get("rank", -1)
        if args["use"] == "timeline":
            where = [event["cat"], rank, process["host"], args["file"], args["effect"]]
            segments.append([*where, offset, size, first, last])
            continue
        key = (event["cat"], rank, args["file"], args["effect"])
        totals[*key, "calls"] += args.get("calls", 1)
        totals[*key, "bytes"] += size
        totals[*key, "busy"] += args["busy_ns"] / 1e9 if "busy_ns" in args else last - first
        totals[*key, "extent"] += offset + size if offset >= 0 else 0
        totals[*key, "first"], totals[*key, "last"] = first, last
    return totals, sorted(segments)


def assert_as_in_pydarshan(site, logs):
    peer = site.run([peer_program("python"), darshan_logs.__file__, *logs])
    for log, expected in zip(logs, json.loads(peer.stdout), strict=True):
        events = export(site, log)
        assert events[0]["args"]["ranks"] == expected["ranks"]
        assert events[0]["args"]["command"] == expected["command"]
        totals, segments = darshan_figures(events)
        # Darshan 3.1 wrote some negative times.
        wanted = {tuple(row[:-1]): max(row[-1], 0) for row in expected["totals"]}
        assert wanted
        for key, value in wanted.items():
            assert totals[key] == pytest.approx(value, abs=1e-8, rel=0), (log.name, key)
        counted = {key for key, value in totals.items() if value and key[-1] in ("calls", "bytes")}
        assert counted <= set(wanted)
        for ours, theirs in zip(segments, sorted(expected["segments"]), strict=True):
            assert ours == pytest.approx(theirs, abs=1e-8, rel=0), log.name


def test_every_darshan_format_reads_as_in_pydarshan(site):
    logs = [darshan_logs.write_log(site.memory / name, name) for name in darshan_logs.FORMATS]
    assert_as_in_pydarshan(site, logs)


def test_real_darshan_logs_read_as_in_pydarshan(site):
    assert_as_in_pydarshan(site, sorted(shared_data("darshan").glob("*.darshan")))


@pytest.mark.parametrize("version", darshan_logs.FORMATS)
def test_the_byte_order_of_a_darshan_log_makes_no_difference(site, version):
    little = export(site, darshan_logs.write_log(site.memory / "little", version))
    big = export(site, darshan_logs.write_log(site.memory / "big", version, order=">"))
    assert len(darshan_figures(little)[1]) == 12
    assert big == little


def test_dxt_with_thread_ids_has_the_same_segments(site):
    older = export(site, darshan_logs.write_log(site.memory / "older", "3.41"))
    newer = export(site, darshan_logs.write_log(site.memory / "newer", "3.41", threads=True))
    assert newer == older


def test_real_darshan_logs_give_the_totals_of_darshan_parser(site):
    folder = shared_data("darshan")
    rows = list(csv.DictReader((folder / "EXPECTED.tsv").read_text().splitlines(), delimiter="\t"))
    assert rows
    for row in rows:
        shown = site.json("profile", "show", folder / row["log"])
        assert (shown["ranks"], shown["warnings"]) == (int(row["ranks"]), [])
        for figure in ("opens", "bytes_read", "bytes_written"):
            assert shown["posix"][figure] == int(row[f"posix_{figure}"]), row["log"]


def test_a_real_dftracer_trace_gives_its_totals(site):
    folder = shared_data("dftracer")
    stated = (folder / "EXPECTED.txt").read_text()
    spans, *preads = map(
        int, re.search(r"'X': (\d+).*calls (\d+) bytes (\d+) dur us (\d+)", stated, re.S).groups()
    )
    for run in (folder, *folder.glob("*.pfw.gz")):
        shown = site.json("profile", "show", run)
        assert (shown["source"], shown["events"], shown["warnings"]) == ("dftracer", spans, [])
        assert (shown["posix"]["opens"], shown["posix"]["bytes_read"]) == (101, preads[1])
    found = [event for event in export(site, folder) if event["name"] == "pread"]
    sums = [sum(e["args"]["bytes"] for e in found), sum(e["dur"] for e in found)]
    assert [len(found), *sums] == preads


def documented_trace(site):
    page = (Path(__file__).parents[2] / "docs" / "traces.md").read_text()
    path = site.memory / "example"
    path.write_text(re.search(r"```json\n(.*?)```", page, re.S)[1])
    return path


def test_an_export_names_processes_and_threads_and_has_counters(site):
    events = export(site, documented_trace(site))
    names = [e["args"]["name"] for e in events if e["name"] in ("process_name", "thread_name")]
    assert names == ["rank 0 on n1: heat", "thread 1"]
    assert [(e["name"], e["ts"], e["dur"]) for e, _ in spans_of(events)] == [
        ("load", 0, 900),
        ("pread", 10, 250.5),
        ("MPI_Recv", 300, 500),
    ]
    assert [e["args"]["cpu_ns"] for e in events if e["ph"] == "C"] == [400000]


@pytest.mark.parametrize("source", ["chrome", "darshan"])
def test_an_export_reads_back_as_the_same_run(site, source):
    log = site.memory / "log"
    run = documented_trace(site) if source == "chrome" else darshan_logs.write_log(log, "3.41")
    first = export(site, run)
    exported = run.with_name(f"{run.name}.json")
    assert sorted(map(json.dumps, export(site, exported))) == sorted(map(json.dumps, first))
    shown, shown_again = (site.json("profile", "show", path) for path in (run, exported))
    for key in ("source", "command", "seconds", "ranks", "events", "posix", "stdio", "mpiio"):
        assert shown_again[key] == shown[key]


def test_a_trace_that_is_cut_off_gives_what_is_left_with_a_warning(site):
    call = {"ph": "X", "cat": "POSIX", "name": "read", "dur": 1, "args": {"ret": 10}}
    lines = "".join(json.dumps(call | {"ts": 1000 - i}) + "\n" for i in range(1000))
    whole = gzip.compress(lines.encode())
    (site.memory / "cut.pfw.gz").write_bytes(whole[: len(whole) // 2])
    done = site.perdure("profile", "show", site.memory / "cut.pfw.gz", "--json")
    shown = json.loads(done.stdout)
    assert "the trace is cut off" in done.stderr
    assert 300 < shown["events"] < 700
    assert shown["posix"]["bytes_read"] == 10 * shown["events"]


def test_a_darshan_log_from_the_future_is_refused(site):
    log = darshan_logs.write_log(site.memory / "log", "3.41")
    log.write_bytes(b"4.00" + log.read_bytes()[4:])
    refusal = site.perdure("profile", "show", log, expect=2).stderr
    assert f'cannot read {log}: it is a Darshan log of format "4.00"' in refusal


def test_an_export_replaces_only_another_export_unless_forced(site):
    run, out = documented_trace(site), site.memory / "out"
    out.mkdir()
    notes = out / "notes.json"
    notes.write_text("mine")
    assert "--force" in site.perdure("profile", "export", run, "-o", notes, expect=2).stderr
    assert notes.read_text() == "mine"
    site.perdure("profile", "export", run, "-o", notes, "--force")
    assert site.json("profile", "export", run, "-o", notes)["bytes"] == notes.stat().st_size
    assert list(out.iterdir()) == [notes]
    refusal = site.perdure("profile", "export", run, "-o", run, "--force", expect=2).stderr
    assert "is the run itself" in refusal
