"""Times the indexing of a data loader's run, and each built-in query against rescanning the run.

python3 bench/profile_index.py --build DIR [--only recording|dftracer] [--events N] [--files N]
                               [--rounds N] [--folder DIR]

Each of 16 ranks reads files in a random order, for 10 epochs: an open, 8 reads and a close.
"""

import argparse
import contextlib
import ctypes
import gzip
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

RANKS = 16
EPOCHS = 10
# Backwards, so that the recorder can't take reads together.
OFFSETS = range(7 * 512, -1, -512)
QUERIES_IN_A_TURN = 10


def epochs_of(rank: int, events: int, files: int) -> Iterator[tuple[str, list[int]]]:
    choose = random.Random(rank)
    visits = events // (RANKS * EPOCHS * (len(OFFSETS) + 2))
    for epoch in range(EPOCHS):
        yield f"epoch {epoch}", choose.choices(range(files), k=visits)


def load(rank: int, events: int, files: int, data: Path) -> None:
    mark_phase = ctypes.CDLL(None).perdure_recorder_phase
    for epoch, numbers in epochs_of(rank, events, files):
        mark_phase(epoch.encode())
        for number in numbers:
            descriptor = os.open(f"{data}/sample-{number}.npz", os.O_RDONLY)
            for offset in OFFSETS:
                os.pread(descriptor, 512, offset)
            os.close(descriptor)
        mark_phase(None)


def make_recording(run: Path, perdure: Path, events: int, files: int) -> None:
    with tempfile.TemporaryDirectory(dir=run.parent) as data:
        for number in range(files):
            with open(f"{data}/sample-{number}.npz", "wb") as file:
                file.truncate(4096)
        ranks = f'for r in $(seq 0 {RANKS - 1}); do PMI_RANK=$r "$@" --load $r "$0" & done; wait'
        loader = [sys.executable, __file__, "--events", str(events), "--files", str(files)]
        record = [str(perdure), "profile", "record", "-o", str(run), "--max-size", "64GiB", "--"]
        subprocess.run([*record, "sh", "-c", ranks, data, *loader], check=True)


def dftracer_lines(rank: int, events: int, files: int) -> Iterator[str]:
    who = f'"pid":{1000 + rank},"tid":{1000 + rank}'
    host = '"hhash":9509357668201227806'
    now = 1_744_611_912_981_173
    count = 0
    took = random.Random(rank).choices(range(2, 400), k=997)

    def line(name: str, category: str, kind: str, arguments: str) -> str:
        nonlocal count
        count += 1
        what = f'"id":{count},"name":"{name}","cat":"{category}"'
        return f'{{{what},{who},{kind},"args":{{{host},{arguments}}}}}\n'

    def call(name: str, category: str, arguments: str) -> str:
        nonlocal now
        start, now = now, now + took[count % len(took)] + 3
        return line(
            name,
            category,
            f'"ts":{start},"dur":{now - start - 3},"ph":"X"',
            f'"level":3,{arguments}',
        )

    yield "[\n"
    yield line("PR", "dftracer", '"ph":"M"', f'"name":"rank","value":"{rank}"')
    yield call("start", "dftracer", '"p_idx":-1')
    named = set()
    for epoch, numbers in epochs_of(rank, events, files):
        began = now
        for number in numbers:
            digest = (number + 1) * 0x9E3779B97F4A7C15 % 2**64
            if number not in named:
                named.add(number)
                yield line(
                    "FH",
                    "dftracer",
                    '"ph":"M"',
                    f'"name":"/lustre/train/sample-{number}.npz","value":{digest}',
                )
            file = f'"p_idx":{count},"fhash":{digest}'
            yield call("open", "POSIX", f'{file},"flags":0,"ret":16')
            for offset in OFFSETS:
                yield call(
                    "pread", "POSIX", f'{file},"fd":16,"count":512,"offset":{offset},"ret":512'
                )
            yield call("close", "POSIX", f'{file},"fd":16')
        yield line(epoch, "phase", f'"ts":{began},"dur":{now - began},"ph":"X"', '"level":2')
    yield call("end", "dftracer", '"p_idx":-1')
    yield "]\n"


def make_dftracer(run: Path, events: int, files: int) -> None:
    run.mkdir()
    for rank in range(RANKS):
        with gzip.open(run / f"trace-{rank}-of-{RANKS}.pfw.gz", "wt", compresslevel=1) as file:
            file.writelines(dftracer_lines(rank, events, files))


def timed(*command: object) -> tuple[float, int]:
    """Returns the seconds from its launch to its end, and its peak memory in MiB."""
    words = [str(word) for word in command]
    silent = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(words[0], words, os.environ, file_actions=silent), 0)
    assert status == 0, words
    return time.perf_counter() - start, usage.ru_maxrss // 1024


def measure(run: Path, build: Path, rounds: int) -> None:
    perdure = build / "bin" / "perdure"

    def show(path: Path) -> dict[str, float]:
        return dict(
            json.loads(subprocess.check_output([perdure, "profile", "show", path, "--json"]))
        )

    facts = show(run)
    twin = run.with_name(f"{run.name} twin")
    if not twin.exists():
        shutil.copytree(run, twin)
    show(twin)
    index = Path(str(facts["index"]))
    middle = facts["seconds"] / 2
    queries: dict[str, list[object]] = {"show": ["show", run]}
    queries |= {
        f"--by {what}": ["query", run, "--by", what]
        for what in ("operation", "file", "rank", "phase")
    }
    queries["--stragglers"] = ["query", run, "--stragglers"]
    for part in (0.01, 0.9):
        queries[f"window of {part:.0%}"] = [
            "query",
            run,
            "--from",
            middle * (1 - part),
            "--to",
            middle * (1 + part),
        ]
    queries["--shared"] = ["query", run, twin, "--shared"]

    builds, rescans = [], []
    times: dict[str, list[float]] = {name: [] for name in (*queries, "--help")}
    for _ in range(rounds):
        index.unlink()
        builds.append(timed(perdure, "profile", "show", run))
        rescans.append(timed(build / "bench" / "profile_rescan", run)[0])
        for name, samples in times.items():
            samples += [
                timed(perdure, "profile", *queries.get(name, [name]))[0]
                for _ in range(QUERIES_IN_A_TURN)
            ]

    indexing, rescan = (
        statistics.median(seconds for seconds, _ in builds),
        statistics.median(rescans),
    )
    events, peak_mib = facts["events"], max(mib for _, mib in builds)
    print(f"{run.name}: {events:,} events; the load is {os.getloadavg()[0]:.1f}")
    print(f"  indexing {indexing:.2f} s, {events / indexing / 1e6:.2f} million/s, {peak_mib} MiB")
    print(f"  rescanning {rescan:.2f} s; the index has {index.stat().st_size >> 20} MiB")
    print(f"  {'':16}{'MEDIAN':>10}{'RESCAN / IT':>14}{'INDEXING / IT':>16}")
    for name, samples in times.items():
        each = statistics.median(samples)
        per_run = each / 2 if name == "--shared" else each
        ratios = f"{rescan / per_run:13.0f}x{indexing / per_run:15.0f}x"
        print(f"  {name:16}{1000 * each:7.1f} ms{ratios}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build/release"))
    parser.add_argument("--only", choices=["recording", "dftracer"])
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--folder", type=Path, help="keep the runs here, and use those that are there"
    )
    parser.add_argument("--load", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.load:
        load(int(options.load[0]), options.events, options.files, Path(options.load[1]))
        return
    with contextlib.ExitStack() as stack:
        folder = (
            options.folder or Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        ).resolve()
        folder.mkdir(exist_ok=True)
        os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
        for kind in [options.only] if options.only else ["recording", "dftracer"]:
            run = folder / f"{kind}-{options.events}-{options.files}"
            if not run.exists() and kind == "recording":
                make_recording(
                    run, options.build / "bin" / "perdure", options.events, options.files
                )
            elif not run.exists():
                make_dftracer(run, options.events, options.files)
            measure(run, options.build, options.rounds)


if __name__ == "__main__":
    main()
