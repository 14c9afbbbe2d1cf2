"""`perdure profile record`, and the reading of what it writes."""

import os
import random
import re
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest
from launcher import BUILD, MPIEXEC
from recordings import PROFILE, PROGRAMS, RECORDER, Recording, needs_recorder, recorder, run

pytestmark = needs_recorder

SOURCE = Path(__file__).parents[2]
IO = PROGRAMS / "recorded_io"
RANKS = PROGRAMS / "recorded_mpi"
needs_mpi = pytest.mark.skipif(not RANKS.exists(), reason="built without MPI")


@pytest.fixture(name="here")
def here_fixture():
    # /tmp may be in RAM, where there is no device to read from.
    with tempfile.TemporaryDirectory(prefix="test-", dir="/var/tmp") as name:
        folder = Path(name).resolve()
        (folder / "in").write_bytes(random.Random(1).randbytes(300_000))
        yield folder


def record(here, *command, options=(), name="the run", **settings):
    done = run(*recorder(name, *options), *command, cwd=here, **settings)
    recording = Recording(here / name)
    recording.output = done.stdout
    return recording


def only_events_file(recording):
    (path,) = recording.folder.glob("*.events")
    return path


def test_each_transfer_has_its_file_range_and_call_site(here):
    before = time.time_ns()
    found = record(here, IO, "transfers")
    reads = [(0, 10), (10, 20), (1000, 30), (2000, 40), (3000, 50), (30, 7), (4000, 7), (37, 7)]
    assert found.ranges("in", "read") == [*reads, (5000, 60), (7000, 70), (5060, 80)]
    writes = [(0, 11), (100, 12), (11, 7), (200, 7), (18, 60), (9000, 70)]
    assert found.ranges("out", "write") == writes
    assert {event.file for event in found.events} == {str(here / "in"), str(here / "out")}
    assert (here / "out").stat().st_mode & 0o777 == 0o640 & (here / "in").stat().st_mode
    assert found.warnings == []
    assert found.facts.command == "recorded_io transfers"
    # The clock may be set meanwhile, so this only finds one that is plainly wrong.
    assert abs(found.facts.start - before) < 600e9
    assert all(found.facts.start <= e.start <= e.end <= found.facts.end for e in found.events)

    sites = [event.site for event in found.events]
    assert re.fullmatch(r"transfers\+0x\w+ \(recorded_io\)", found.where(name="fsync")[0].site)
    assert [event.site for event in record(here, IO, "transfers", name="again").events] == sites


def test_a_file_has_one_name_however_it_is_spelt_in_a_busy_folder(here):
    (here / "sub").mkdir()
    (here / "link").symlink_to(here)
    names = ["in", "./in", "/in", "sub/../in", "link/in", "sub/", "sub/.", "sub/..", "."]
    script = "import os, sys\nfor path in sys.argv[1:]: os.close(os.open(path, os.O_RDONLY))"
    paths = [f"{here}/{name}" for name in names for _ in range(12)]
    found = record(here, sys.executable, "-S", "-I", "-c", script, *paths)
    opened = {event.file for event in found.where(name="open") if str(here) in event.file}
    assert opened == {str(here), str(here / "in"), str(here / "sub")}


def test_a_program_that_has_changed_lends_no_symbols(here):
    program = shutil.copy(IO, here / "solver")
    found = record(here, program, "transfers")
    os.utime(program, (1, 1))
    assert re.fullmatch(r"solver\+0x\w+", Recording(found.folder).where(name="fsync")[0].site)


def test_streams_have_ranges_even_after_calls_that_arent_seen(here):
    found = record(here, IO, "streams")
    assert (here / "text").read_text() == "abcdef12 0.5\nxyz\n"
    assert found.ranges("text", "write") == [(0, 6), (6, 7), (14, 3)]
    assert found.ranges("text", "read") == [(0, 4), (4, 9), (13, 4), (0, 17)]
    assert {event.file for event in found.where(layer="stdio")} == {str(here / "text")}


def test_an_old_getline_still_works_and_dprintf_moves_the_offset(here):
    (here / "old.c").write_text("""
        int getline(char* to, int room, long nothing) { return room + (int)nothing; }
        int old(void) { return getline(0, 1, 2); }""")
    (here / "main.c").write_text("""
        #include <fcntl.h>
        #include <stdio.h>
        #include <unistd.h>
        int old(void);
        int main(void) {
          int file = creat("out", 0600);
          return dprintf(file, "%1000d", 1) != 1000 || write(file, "abc", 3) != old();
        }""")
    run("cc", "-std=c99", "-shared", "-fPIC", "old.c", "-o", "libold.so", cwd=here)
    run("cc", "main.c", "./libold.so", "-o", "main", cwd=here)
    assert record(here, "./main").ranges("out", "write") == [(0, 1000), (1000, 3)]


def test_descriptors_are_followed_through_duplication_and_reuse(here):
    found = record(here, IO, "descriptors")
    assert found.ranges("a", "write") == [(0, 1), (1, 2), (3, 4), (7, 8)]
    assert found.ranges("b", "write") == [(0, 1), (1, 2), (3, 4)]
    assert found.total("bytes") == 15 + 7


def test_files_are_named_by_where_they_are(here):
    deep = here.joinpath(*["long" * 50] * 5)
    deep.mkdir(parents=True)
    (here / "data").mkdir()
    (here / "links").mkdir()
    (here / "shortcut").symlink_to("data")
    names = [f"s{number}" for number in range(20)]
    for name in names:
        (here / "data" / name).write_text("1")
        (here / "links" / name).symlink_to(f"../data/{name}")
    (deep / "far").write_text("12")
    found = record(
        here, "sh", "-c", "cat data/* ./data/../data//* shortcut/* links/* l*/*/*/*/*/far"
    )
    assert {name: found.ranges(f"data/{name}", "read") for name in names} == {
        name: [(0, 1)] * 4 for name in names
    }
    assert found.ranges(deep / "far", "read") == [(0, 2)]


def test_children_of_every_kind_are_recorded(here):
    found = record(here, IO, "children")
    assert found.ranges("out", "write") == [(0, 1), (1, 2), (3, 4), (7, 8), (15, 16)]
    assert found.ranges("other", "write") == [(0, 1), (1, 2), (3, 4), (7, 8)]
    assert len(found.processes) == 5
    assert found.processes[0].command == "sh -c printf 12345678 >&4"
    assert found.warnings == []


def test_threads_and_signal_handlers_lose_no_byte_and_keep_errno(here):
    found = record(here, IO, "crowd")
    assert found.total("bytes", effect="read") == 5 * 10_000 * 8 + int(found.output)
    assert len({event.thread for event in found.where(name="pread")}) == 5
    assert found.warnings == []


MIXED_WORK = f"""
{IO} transfers
dd if=in of=copy bs=1000 status=none
cp in copied
tar cf archive in copy
gzip -k copy
sha256sum copied > sums
{sys.executable} -I -c 'if 1:
    import multiprocessing, shutil
    shutil.copyfile("in", "by python")
    with open("by python", "rb") as file:
        child = multiprocessing.get_context("fork").Process(target=file.read, args=[50_000])
        child.start()
        child.join()
        file.read()'
"""


def bytes_by_strace(here):
    transfers = "/^(p?(read|write)(64|v|v2)?|sendfile|copy_file_range|splice)$"
    strace = ["strace", "-ff", "-y", "-s0", "-o", "traced", "-e", f"trace={transfers}"]
    if not shutil.which("strace") or run(*strace, "true", cwd=here, expect=None).returncode:
        pytest.skip("strace is missing, or may not trace")
    run(*strace, "sh", "-ec", MIXED_WORK, cwd=here)
    counts = Counter()
    for log in here.glob("traced.*"):
        for name, arguments, size in re.findall(r"^(\w+)\((.*)\) += (\d+)$", log.read_text(), re.M):
            effects = {"sendfile": ["write", "read"]}.get(name, ["read", "write"])
            if once := re.search("read|write", name):
                effects = [once[0]]
            for effect, path in zip(effects, re.findall(r"\d<(.*?)>", arguments), strict=True):
                if path.startswith(f"{here}/"):
                    counts[Path(path).name, effect] += int(size)
    return +counts


def test_byte_counts_match_strace(here):
    bare = here / "bare"
    bare.mkdir()
    shutil.copy(here / "in", bare)
    expected = bytes_by_strace(bare)
    counts = Counter()
    for event in record(here, "sh", "-ec", MIXED_WORK).events:
        if event.file.startswith(f"{here}/"):
            counts[Path(event.file).name, event.effect] += event.bytes
    # Its two spaces and the line's end are written by putc, which isn't seen.
    counts["sums", "write"] += 3
    assert +counts == expected
    assert expected["by python", "read"] == 300_000


def test_a_killed_program_leaves_all_its_calls_and_phases(here):
    found = record(here, IO, "killed", expect=-signal.SIGKILL)
    outer, *inner = found.where(layer="phase")
    assert [phase.name for phase in (outer, *inner)] == ["outer", "inner", "inner"]
    for phase, read in zip(inner, found.where(name="read"), strict=True):
        assert outer.start <= phase.start <= read.start <= read.end <= phase.end
    assert found.total("calls", name="pread") == 10_000
    assert outer.end >= found.events[-1].end
    (warning,) = found.warnings
    assert "(recorded_io): killed or still running" in warning


def test_python_marks_phases_and_runs_without_the_recorder(here):
    script = f"""if 1:
        import runpy
        phase = runpy.run_path("{SOURCE}/bindings/python/perdure/_phase.py")["phase"]
        with phase("époque"):
            phase("step")(open)("in").close()"""
    run(sys.executable, "-c", script, cwd=here)
    (here / "script.py").write_text(script)
    found = record(here, sys.executable, "script.py")
    epoch, step = found.where(layer="phase")
    (opened,) = found.where(file=str(here / "in"), effect="open")
    assert (epoch.name, step.name) == ("époque", "step")
    assert epoch.start <= step.start <= opened.start <= step.end <= epoch.end


def test_usage_counts_the_device_and_not_the_cache(here):
    run(IO, "scattered", cwd=here)
    if run(IO, "hungry", cwd=here, expect=None).returncode == 77:
        pytest.skip("this file system has no direct I/O")
    found = record(here, IO, "hungry")
    first, last = found.samples[0], found.samples[-1]
    assert first.cpu == 0
    assert last.cpu >= 20e6
    assert max(sample.resident for sample in found.samples) >= 31 << 20
    if last.device_read == first.device_read:
        pytest.skip("this kernel or file system doesn't count a process's I/O")
    assert last.device_read - first.device_read >= 1 << 20
    assert last.device_written - first.device_written >= 2 << 20


def test_past_the_limit_calls_are_counted_and_the_folder_stops_growing(here):
    script = f"for turn in 1 2 3; do {IO} scattered; done"
    found = record(here, "sh", "-c", script, options=["--max-size", "512KiB"])
    assert sum(path.stat().st_size for path in found.folder.glob("*.events")) <= 512 << 10
    assert found.total("bytes", effect="read") == 3 * 80_000
    assert 0 < found.total("calls", name="unlisted read") < 30_000
    assert "the limit of 512 KiB was reached" in found.warnings[0]

    script = "for turn in $(seq 30); do /bin/true; done"
    crowded = record(here, "sh", "-c", script, options=["--max-size", "64KiB"], name="crowded")
    assert sum(path.stat().st_size for path in crowded.folder.glob("*.events")) <= 64 << 10
    assert "processes that started after the limit" in crowded.warnings[0]


def test_a_limit_on_file_size_doesnt_kill_the_program(here):
    found = record(here, IO, "limited")
    assert found.total("bytes", effect="read") == 80_000
    assert "File too large" in found.warnings[0]


def test_a_program_outlives_its_recording(here):
    run(*recorder("run"), "sh", "-ec", f"rm -r run; {IO} crowd; {IO} children", cwd=here)


def test_the_command_keeps_its_status_signals_and_preloads(here):
    other = PROGRAMS / "serial_mpi.so"
    script = 'echo "$LD_PRELOAD"; exit 7'
    found = record(here, "sh", "-c", script, expect=7, LD_PRELOAD=other)
    assert found.output.strip().endswith(f"{RECORDER.name}:{other}")
    command = [*recorder("stopped"), "sh", "-c", "echo; exec sleep 100"]
    with subprocess.Popen(command, cwd=here, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
    assert process.returncode == -signal.SIGTERM


def test_secrets_are_left_out_of_commands(here):
    found = record(here, "true", "--token", "a b", "--password=c d", "/data/set")
    assert found.facts.command == "true --token *** --password=*** /data/set"
    assert found.processes[0].command == found.facts.command


def test_an_installation_may_have_spaces_in_its_path(here):
    for source in (PROFILE, RECORDER):
        copy = here / "my tools" / source.relative_to(BUILD)
        copy.parent.mkdir(parents=True)
        shutil.copy(source, copy)
    run(here / "my tools/bin" / PROFILE.name, *recorder("run")[1:], IO, "scattered", cwd=here)
    assert Recording(here / "run").total("bytes") == 80_000


def test_the_library_needs_only_the_c_library(here):
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", RECORDER, cwd=here).stdout)
    assert [name for name in needed if not name.startswith("ld-")] == ["libc.so.6"]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["-o", "run"], "give a command after `--`"),
        (["-o", "run", "--", "no-such-program"], "it is not on PATH"),
        (["-o", "run", "--max-size", "1k", "--", "true"], "at least 64 KiB"),
        (["-o", "run", "--max-size", "lots", "--", "true"], "--max-size"),
        (["-o", ".", "--", "true"], "isn't empty"),
        (["-o", "in", "--", "true"], "/in"),
    ],
)
def test_bad_usage_is_refused_and_leaves_nothing(here, words, complaint):
    assert complaint in run(PROFILE, "profile", "record", *words, cwd=here, expect=2).stderr
    assert os.listdir(here) == ["in"]


def test_only_other_ranks_of_the_same_launch_may_join_a_recording(here):
    def start(step, rank, expect):
        variables = {"SLURM_JOB_ID": 5, "SLURM_STEP_ID": step, "SLURM_PROCID": rank}
        return run(*recorder("run"), "true", cwd=here, expect=expect, **variables).stderr

    assert start(0, 1, expect=0) == start(0, 0, expect=0) == ""
    assert "holds another run" in start(0, 1, expect=2)
    assert "holds another run" in start(1, 2, expect=2)
    assert "holds another run" in run(*recorder("run"), "true", cwd=here, expect=2).stderr
    found = Recording(here / "run")
    assert ([process.rank for process in found.processes], found.facts.ranks) == ([1, 0], 2)


def test_a_cut_off_file_gives_what_is_left(here):
    path = only_events_file(record(here, IO, "scattered"))
    os.truncate(path, 100_001)
    found = Recording(path.parent)
    assert 1500 < found.total("calls", name="pread") < 100_000 / 48
    assert found.warnings == [f"{path.name}: cut off, so the last events are missing"]
    os.truncate(path, 100)
    assert "left out" in Recording(path.parent).warnings[0]


def test_a_damaged_block_costs_only_its_own_events(here):
    path = only_events_file(record(here, IO, "scattered"))
    with path.open("r+b") as file:
        file.seek(8192)
        file.write(b"\xff" * 64)
    (path.parent / "manifest").write_bytes(b"")
    found = Recording(path.parent)
    assert 9700 < found.total("calls", name="pread") < 10_000
    assert "the run's command is unknown" in found.warnings[0]
    assert found.warnings[1:] == [f"{path.name}: damaged, so some events are missing"]


def test_no_damage_crashes_the_reader(here):
    path = only_events_file(record(here, IO, "killed", expect=-signal.SIGKILL))
    whole = path.read_bytes()[:8192]
    dice = random.Random(2)
    for copy in range(300):
        data = bytearray(whole)
        for _ in range(dice.randint(1, 30)):
            data[dice.choice([dice.randrange(16, 240), dice.randrange(8192)])] = dice.randrange(256)
        path.with_name(f"{copy}.events").write_bytes(data)
    assert "damaged" in run(PROGRAMS / "recording_dump", path.parent, cwd=here).stdout


def test_a_newer_version_is_refused(here):
    path = record(here, "true").folder / "manifest"
    with path.open("r+b") as file:
        file.seek(8)
        file.write(struct.pack("<I", 2))
    done = run(PROGRAMS / "recording_dump", path.parent, cwd=here, expect=2)
    assert "is in version 2" in done.stderr


def load_privately(module):
    """As Python loads mpi4py: nothing else sees its symbols, or those of its MPI."""
    script = f"import ctypes, sys; sys.exit(ctypes.CDLL('{PROGRAMS / module}').main())"
    return [sys.executable, "-c", script]


@needs_mpi
@pytest.mark.parametrize("how", ["around the launcher", "in each rank, loaded privately"])
def test_each_wildcard_receive_has_its_sender(here, how):
    launcher = [MPIEXEC, "-n", 3]
    if how == "around the launcher":
        command = [*recorder("run"), *launcher, RANKS]
    else:
        command = [*launcher, *recorder("run"), *load_privately("recorded_mpi_module.so")]
    received = [
        [int(n) for n in line.split()] for line in run(*command, cwd=here).stdout.splitlines()
    ]
    found = Recording(here / "run")
    assert found.facts.ranks == 3
    assert sorted(process.rank for process in found.processes if process.rank >= 0) == [0, 1, 2]
    assert found.total("calls", name="MPI_Barrier", effect="wait") == 3
    assert found.total("calls", name="MPI_Send") == 64

    matches = [event for event in found.events if event.sender >= 0]
    assert len(matches) == 2 * len(received) == 64
    assert {found.processes[event.process].rank for event in matches} == {0}
    assert all(event.site.startswith("receive_two+") for event in matches)
    names = ["Irecv"] * 8 + ["Recv", "Recv", "Sendrecv", "Sendrecv_replace"]
    names += ["Mprobe", "Improbe", "Probe", "Iprobe"]
    for (way, *senders), first, second in zip(received, matches[::2], matches[1::2], strict=True):
        assert first.name == second.name == f"MPI_{names[way]}"
        # These ways may complete the second request first.
        in_order = sorted if way in (2, 3, 6, 7) else list
        assert in_order([first.sender, second.sender]) == in_order(senders)


def test_an_unknown_mpi_gets_its_arguments_untouched(here):
    found = record(here, *load_privately("serial_mpi.so"), expect=42)
    assert [(event.name, event.sender) for event in found.where(layer="mpi")] == [
        ("MPI_Sendrecv", -1)
    ]


def test_checkpoints_flushes_and_restores_are_spans(node):
    def job(name, *steps):
        folder = node.disk / name
        started = node.open(before=recorder(folder), mode="async")
        for step in steps:
            step(started)
        started.close_silently()
        found = Recording(folder)
        assert found.warnings == []
        commands = [process.command.split()[0] for process in found.processes]
        return Counter((commands[e.process], e.name) for e in found.where(layer="perdure"))

    first = job("first", lambda started: started.checkpoint(1, 2))
    assert first["scripted_job", "checkpoint"] == 2
    assert first["perdured", "flush"] >= 1
    # The first run's daemon is still there, but records into the first run.
    second = job("second", lambda started: started.restore(), lambda started: started.checkpoint(3))
    assert second["scripted_job", "restore"] == second["scripted_job", "checkpoint"] == 1
    assert second["perdured", "flush"] >= 1
