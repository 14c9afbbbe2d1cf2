"""`perdure profile compare`, on written traces, and on recordings where no timing matters."""

import json
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from browser import CHROMIUM, new_browser
from cli_support import PERDURE, site_fixture  # noqa: F401
from diff_support import described, job_variables, save_run
from launcher import BUILD

pytestmark = pytest.mark.skipif(
    not (BUILD / "bin" / "perdure-profile").exists(), reason="built without SQLite or yaml-cpp"
)

STEPS = 8
RANKS = 3


def write_run(site, name, *, slow_read=0, straggle=0, slow_from=0, race_at=None, file="/in/mesh"):
    """Steps of a second, in which rank 2 reads `file`, and all compute and take a checkpoint."""
    events = []
    clocks = [0.0] * RANKS

    def add(rank, layer, call, seconds, **arguments):
        times = {"ts": round(clocks[rank] * 1e6), "dur": round(seconds * 1e6)}
        who = {"pid": 100 + rank, "tid": 1, "args": arguments | {"rank": rank}}
        events.append({"ph": "X", "cat": layer, "name": call} | times | who)
        clocks[rank] += seconds

    for step in range(STEPS):
        is_slow = step >= slow_from
        add(2, "posix", "pread", 0.1 + is_slow * slow_read, file=file, bytes=4096, site="io.c:7")
        for rank in range(RANKS):
            add(rank, "phase", "solve", 0.8 + (rank == 1 and is_slow) * straggle)
            add(rank, "posix", "write", 0.001, file=f"/tmp/{name}-{rank}.log", bytes=80)
        for sender in (2, 1) if step == race_at else (1, 2):
            add(0, "mpi", "MPI_Recv", 0.001, sender=sender, site="gather.c:12")
        last = max(clocks) + 0.05
        for rank in range(RANKS):
            add(rank, "mpi", "MPI_Barrier", last - clocks[rank])
            add(rank, "perdure", "checkpoint", 0.049, site=f"run@{step}")
    (site.disk / name).write_text(json.dumps(events))


@pytest.fixture(name="compare")
def compare_fixture(site):
    site.environment["XDG_CACHE_HOME"] = str(site.disk / "cache")

    def compare(verdict, *words):
        report = site.json("profile", "compare", *words, expect=int(verdict == "shift"))
        assert report["verdict"] == verdict
        return report

    return compare


def save_stores(site, parting):
    save_run(site, "store-a", {step: {"grid": np.zeros(4)} for step in range(STEPS)})
    drift = {step: {"grid": np.full(4, 1e-3 * (step >= parting))} for step in range(STEPS)}
    save_run(site, "store-b", drift)
    return "--store", "store-a", "--store", "store-b"


def test_like_runs_differ_by_noise_whatever_their_temporary_files_are_called(site, compare):
    write_run(site, "a")
    write_run(site, "b", slow_read=0.04)
    report = compare("noise", "a", "b")
    assert (report["causes"], report["first_divergence"]) == ([], None)
    assert report["noise"]["source"] == "assumed"
    assert compare("shift", "a", "b", "--noise", "0.1%")["causes"][0]["kind"] == "slow_file"


def test_a_slow_file_is_blamed_and_the_ranks_that_wait_are_a_symptom(site, compare):
    write_run(site, "a")
    write_run(site, "b", slow_read=0.5)
    report = compare("shift", "a", "b")
    (cause,) = report["causes"]
    assert (cause["kind"], cause["files"], cause["ranks"]) == ("slow_file", ["/in/mesh"], [2])
    assert cause["by_run"] == pytest.approx([0.8, 4.8])
    leaders = [report[each][0]["name"] for each in ("ranks", "files", "operations")]
    assert leaders == ["rank 2", "/in/mesh", "pread"]
    assert sorted(report["waiting"]["ranks"]) == [0, 1]

    text = site.perdure("profile", "compare", "b", "a", expect=1).stdout
    assert text.startswith("shift: a took 4 s (33%) less than b\n")
    assert "slow file  +4 s   100%  /in/mesh, pread, rank 2\n" in text


def test_groups_are_given_with_vs_or_found(site, compare):
    for name, straggle in {"a": 0, "b": 0.02, "c": 0.6, "d": 0.62, "e": 0.01}.items():
        write_run(site, name, straggle=straggle)
    for words in ("a b e vs c d", "a b c d e"):
        report = compare("shift", *words.split())
        assert [run["name"] for run in report["runs"] if run["side"] == "compared"] == ["c", "d"]
        assert (report["causes"][0]["kind"], report["causes"][0]["ranks"]) == ("straggler", [1])
        assert report["phases"][0]["name"] == "solve"
    assert compare("noise", "a", "c", "vs", "b", "d")["noise"]["source"] == "between_runs"


def test_the_first_difference_in_order_comes_with_its_call_site(site, compare):
    write_run(site, "a")
    write_run(site, "b", race_at=3)
    report = compare("noise", "a", "b")
    race = report["first_divergence"]
    assert (race["kind"], race["rank"], race["calls_before"]) == ("message_race", 0, 6)
    assert [race[side]["sender"] for side in ("baseline", "compared")] == [1, 2]
    assert race["compared"]["site"] == "gather.c:12"
    assert [cause["kind"] for cause in report["causes"]] == ["message_race"]


def test_stores_show_where_results_and_timing_part(site, compare):
    write_run(site, "a")
    write_run(site, "b", straggle=2, slow_from=5)
    stores = save_stores(site, parting=3)
    (series,) = compare("shift", "a", "b", *stores)["series"]
    assert (series["name"], series["results_part"], series["timing_parts"]) == ("run", 3, 5)
    verdicts = [row["verdict"] for row in series["versions"]]
    assert verdicts == ["same"] * 3 + ["different"] + [None] * 4
    text = site.perdure("profile", "compare", "a", "b", *stores, "--atol", 0.01, expect=1).stdout
    assert "In run, the results agree, and the timing parts at version 5\n" in text


def test_recordings_tell_when_each_version_was_reached(site, compare):
    job = [sys.executable, Path(__file__).with_name("arrays_job.py"), BUILD / "lib/libperdure.so"]
    for name in "ab":
        plan = {version: {"x": described(f"{name}{version}".encode())} for version in (10, 20)}
        (site.disk / "plan").write_bytes(pickle.dumps(plan))
        record = [PERDURE, "profile", "record", "-o", name, "--", *job, "heat", "plan"]
        site.run(record, variables=job_variables(f"store-{name}"))
    # With itself, since the two may differ in length by any amount.
    (series,) = compare("noise", "a", "a", "--store", "store-a", "--store", "store-b")["series"]
    first, second = (row["baseline_time"] for row in series["versions"])
    assert 0 < first < second
    assert (series["results_part"], series["timing_parts"]) == (10, None)


def test_darshan_logs_compare_by_their_totals(compare):
    folder = Path(os.environ.get("PERDURE_TEST_DATA", "/none")) / "darshan"
    if not folder.exists():
        pytest.skip("PERDURE_TEST_DATA has no Darshan logs")
    report = compare("shift", folder / "ior_hdf5_example.darshan", folder / "sample.darshan")
    causes = {cause["kind"]: cause for cause in report["causes"]}
    assert set(causes) == {"computation", "more_io"}
    assert causes["more_io"]["files"][0].endswith("/vpicio.hdf5")
    assert sum(cause["seconds"] for cause in causes.values()) == pytest.approx(116, abs=1)
    assert not report["order_compared"]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("a", "two or more runs"),
        ("a a vs", "write vs once"),
        ("a missing", "missing"),
        ("a a --noise 3", "with the sign"),
        ("a a --store x", "2 runs, but 1 store"),
        ("a a --store x --store y", "cannot compare the stores"),
        ("a a --html a", "is not a web page"),
    ],
)
@pytest.mark.usefixtures("compare")
def test_mistakes_are_explained(site, words, complaint):
    write_run(site, "a")
    done = site.perdure("profile", "compare", *words.split(), expect=2)
    assert complaint in done.stderr
    assert done.stdout == ""


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_the_page_draws_spreads_and_timelines_and_names_stay_text(site, compare):
    file, run = "/<script>document.title='ran'</script>{0}", '"><img src=x>&amp;'
    write_run(site, "a", file=file)
    write_run(site, run, file=file, slow_read=2, slow_from=4, race_at=1)
    compare("shift", "a", run, *save_stores(site, parting=2), "--html", "page.html")
    page = site.disk / "page.html"
    with new_browser() as browser:
        browser.open(page)
        assert (browser.requests(), browser.complaints()) == ([page.as_uri()], [])
        assert browser.each("script, img") == []
        assert browser.each(".files bdi") == [file]
        assert browser.each("text.run") == ["a: 8 s", f"{run}: 16 s"]

        widths = browser.each(".lane .ground", "e.getBBox().width")
        assert np.array(widths) / widths[-1] == pytest.approx([0.5] * 3 + [1] * 3, abs=0.01)
        assert browser.each(".lane", "e.querySelectorAll('.c0').length") == [0, 0, 1] * 2
        assert len(browser.each("path.fork")) == 2
        dots = np.array(browser.each(".causes circle", "e.cx.baseVal.value - 6")[:4])
        assert dots / dots[1] * 16 == pytest.approx([8, 16, 0.8, 8.8], abs=0.05)
        assert browser.each(".versions text.first") == ["results: version 2", "timing: version 4"]

        browser.open(page, scheme="dark", width=380)
        assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
