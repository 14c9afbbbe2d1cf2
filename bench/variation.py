"""Plants causes of slowness in real MPI runs, and asks `perdure profile compare` to find them.

    python3 bench/variation.py BIN FOLDER [--seed N] [--cases N]

BIN has perdure. FOLDER must be on a disk, and keeps the recordings, so that a second call only
compares them again. It needs Open MPI, and takes about two minutes of an idle machine.
docs/performance.md has the method.
"""

import argparse
import contextlib
import fcntl
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parent
MIB = 1 << 20
SAMPLES_BYTES = 256 * MIB
TABLE = bytes(1 << 16)
WORKERS = (1, 2)
DEADLINE_S = 120

Variables = dict[str, object]


@dataclass
class Case:
    """A job, and how hard and where it is to be disturbed."""

    seed: int
    kind: str
    steps: int
    rounds: int
    reads: int
    gather: str
    victim: int
    delay_s: float  # For each step.
    from_step: int
    other_way: bool

    @classmethod
    def draw(cls, seed: int) -> "Case":
        dice = random.Random(seed)
        steps = dice.randint(8, 14)
        return cls(
            seed=seed,
            kind=list(PLANTS)[seed % len(PLANTS)],
            steps=steps,
            rounds=int(dice.uniform(0.8e8, 1.3e8) / steps),
            reads=dice.randint(25_000, 35_000) // steps,
            gather=dice.choice(["any", "in-turn"]),
            victim=dice.choice(WORKERS),
            delay_s=dice.uniform(0.4, 0.9) / steps,
            from_step=dice.choice([0, 2, 3]),
            other_way=seed // len(PLANTS) % 2 == 1,
        )


@contextlib.contextmanager
def beside(task: Callable[[threading.Event], None]) -> Iterator[None]:
    done = threading.Event()
    thread = threading.Thread(target=task, args=(done,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(DEADLINE_S)


@contextlib.contextmanager
def slow_file(case: Case, data: Path) -> Iterator[Variables]:
    """The victim's table becomes a FIFO that is fed late, or is leased by one who yields late."""
    table = data / f"table-{case.victim}"

    def feed(_done: threading.Event) -> None:
        for _ in range(case.steps):
            with table.open("wb") as fifo:
                time.sleep(case.delay_s)
                fifo.write(TABLE)
                # The reader must see the end of this one, whenever the next is opened.
                table.unlink()
                os.mkfifo(table)

    def lease(done: threading.Event) -> None:
        with table.open("rb") as held:
            while not done.wait(0.002):
                with contextlib.suppress(BlockingIOError):
                    fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
                    while fcntl.fcntl(held, fcntl.F_GETLEASE) == fcntl.F_WRLCK:
                        if done.wait(0.002):
                            return
                    time.sleep(case.delay_s)
                    fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_UNLCK)

    if not case.other_way:
        table.unlink()
        os.mkfifo(table)
    with beside(lease if case.other_way else feed):
        yield {}
    table.unlink()
    table.write_bytes(TABLE)


@contextlib.contextmanager
def straggler(case: Case, _data: Path) -> Iterator[Variables]:
    """From some step on, the victim computes more, or pauses."""
    how: Variables = {f"MORE_PERCENT_{case.victim}": int(200 * case.delay_s * case.steps)}
    if case.other_way:
        how = {f"PAUSE_US_{case.victim}": int(1.4e6 * case.delay_s)}
    yield how | {f"SLOW_FROM_{case.victim}": case.from_step}


@contextlib.contextmanager
def cold_cache(case: Case, data: Path) -> Iterator[Variables]:
    for rank in WORKERS if case.other_way else [case.victim]:
        with (data / f"samples-{rank}").open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    yield {}


@contextlib.contextmanager
def competing_process(case: Case, _data: Path) -> Iterator[Variables]:
    """Busy loops that aren't recorded: one or two for each core."""
    count = len(os.sched_getaffinity(0)) * (2 if case.other_way else 1)
    loops = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
    try:
        yield {}
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


@contextlib.contextmanager
def message_race(_case: Case, _data: Path) -> Iterator[Variables]:
    """The first request arrives 40 ms late, so the workers get each other's tasks."""
    yield {"ASK_AFTER_US_1": 40_000}


PLANTS = {
    plant.__name__: plant
    for plant in (slow_file, straggler, cold_cache, competing_process, message_race)
}


class Bench:
    def __init__(self, programs: Path, folder: Path) -> None:
        self.perdure = programs / "perdure"
        self.folder = folder
        self.data = folder / "data"
        self.job = folder / "variation_job"
        self.data.mkdir(parents=True, exist_ok=True)
        flags = ["-O2", "-g", f"-I{SOURCE.parent / 'include'}", "-o", str(self.job)]
        subprocess.run(["mpicc", *flags, SOURCE / "variation_job.c"], check=True)
        for rank in WORKERS:
            (self.data / f"table-{rank}").unlink(missing_ok=True)
            (self.data / f"table-{rank}").write_bytes(TABLE)
            with (self.data / f"samples-{rank}").open("wb") as file:
                file.write(os.urandom(SAMPLES_BYTES))
                os.fsync(file.fileno())

    def record(self, case: Case, name: str) -> Path:
        run = self.folder / f"{case.seed}-{name}"
        if run.exists():
            return run
        for rank in WORKERS:
            subprocess.run(
                ["cat", self.data / f"samples-{rank}"], stdout=subprocess.DEVNULL, check=True
            )
        launch = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", 1 + len(WORKERS)]
        launch += ["--mca", "mpi_yield_when_idle", 1]
        job = [self.job, case.steps, case.rounds, case.reads, case.gather]
        command = [self.perdure, "profile", "record", "-o", run, "--", *launch, *job]
        with contextlib.ExitStack() as stack:
            variables: Variables = {"ASK_AFTER_US_2": 20_000}
            if name == "planted":
                variables |= stack.enter_context(PLANTS[case.kind](case, self.data))
            subprocess.run(
                [str(word) for word in command],
                env=os.environ | {key: str(value) for key, value in variables.items()},
                cwd=self.data,
                check=True,
                capture_output=True,
                timeout=DEADLINE_S,
            )
        return run

    def compare(self, *runs: Path | str) -> Any:
        command = [self.perdure, "profile", "compare", "--json", *runs]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode > 1:
            sys.exit(done.stderr)
        return json.loads(done.stdout)


def is_found(case: Case, report: Any) -> bool:
    """Whether there is a shift, whose first cause is of the planted kind and in its place."""
    if report["verdict"] != "shift":
        return False
    if not report["causes"] or (cause := report["causes"][0])["kind"] != case.kind:
        return False
    if case.kind == "slow_file":
        return bool(cause["files"][0].endswith(f"/table-{case.victim}"))
    if case.kind == "straggler":
        return bool(cause["ranks"] == [case.victim])
    if case.kind == "cold_cache":
        return any(file.endswith(f"/samples-{case.victim}") for file in cause["files"])
    if case.kind == "message_race":
        race = report["first_race"]
        return bool(race["calls_before"] == 0 and race["compared"]["site"])
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bin", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1000, help="of the first case")
    parser.add_argument("--cases", type=int, default=20)
    options = parser.parse_args()
    signal.signal(signal.SIGIO, signal.SIG_IGN)  # Which tells a lease's holder to give way.
    bench = Bench(options.bin.resolve(), options.folder.resolve())

    found = found_with_two = shifts = other_orders = 0
    print("seed  planted            before  after  planted  undisturbed  ranked first")
    for seed in range(options.seed, options.seed + options.cases):
        case = Case.draw(seed)
        before, planted, after = (bench.record(case, n) for n in ("before", "planted", "after"))
        calm, report = bench.compare(before, after), bench.compare(before, planted)
        found += is_found(case, report)
        found_with_two += is_found(case, bench.compare(before, after, "vs", planted))
        shifts += calm["verdict"] == "shift"
        other_orders += (calm["first_divergence"] or {}).get("kind") == "calls"
        first = report["causes"][0]["kind"] if report["causes"] else "nothing"
        print(
            f"{seed:<5} {case.kind:<18} {calm['baseline_seconds']:6.2f} "
            f"{calm['compared_seconds']:6.2f} {report['compared_seconds']:8.2f}  "
            f"{calm['verdict']:<12} {first}{'' if is_found(case, report) else '  MISSED'}",
            flush=True,
        )
    print(f"\nRanked first: {found} of {options.cases}; with two baseline runs: {found_with_two}")
    print(f"Between undisturbed runs: {shifts} shifts, and {other_orders} other orders of calls")
    print(f"Load: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
