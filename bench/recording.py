"""Measures how much `perdure profile record` slows LAMMPS and some data loaders.

    python3 bench/recording.py BIN FOLDER [--pairs N] [--mpiexec PROGRAM] [CASE...]

BIN has perdure-profile and perdure-lammps. The data and the recordings go below FOLDER. The loaders
need numpy. docs/performance.md has the method.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

SAMPLE_BYTES = 32 * 32 * 3 + 1  # As in CIFAR-10: a label, and a small picture.
SHARDS = 8
SAMPLES = 16384
FILES = 4096
BATCH = 64

Sample = tuple[int, np.ndarray]


def make_data(folder: Path) -> None:
    dice = random.Random(1)
    for shard in range(SHARDS):
        (folder / f"shard-{shard}").write_bytes(dice.randbytes(SAMPLES // SHARDS * SAMPLE_BYTES))
    for index in range(FILES):
        (folder / f"sample-{index}").write_bytes(dice.randbytes(SAMPLE_BYTES))
    os.sync()


def decode(data: bytes, dice: random.Random) -> Sample:
    """Flips half of the pictures, and scales their values."""
    picture = np.frombuffer(data, np.uint8, offset=1).reshape(3, 32, 32)
    if dice.random() < 0.5:
        picture = picture[:, :, ::-1]
    return data[0], (picture.astype(np.float32) - 120) / 64


def load_epoch(read: Callable[[int], bytes], order: list[int]) -> None:
    dice = random.Random(3)
    for first in range(0, len(order), BATCH):
        batch = [decode(read(index), dice) for index in order[first : first + BATCH]]
        np.array([label for label, _ in batch])
        np.stack([picture for _, picture in batch])


def run_loader(case: str, folder: Path) -> None:
    """Prints the seconds that an epoch took, and its samples."""
    shards = [os.open(folder / f"shard-{shard}", os.O_RDONLY) for shard in range(SHARDS)]

    def from_shard(index: int) -> bytes:
        return os.pread(shards[index % SHARDS], SAMPLE_BYTES, index // SHARDS * SAMPLE_BYTES)

    def from_file(index: int) -> bytes:
        with open(f"{folder}/sample-{index % FILES}", "rb") as file:
            return file.read()

    order = list(range(SAMPLES)) * (8 if case == "reads" else 1)
    random.Random(2).shuffle(order)
    start = time.perf_counter()
    if case == "reads":
        for index in order:
            from_shard(index)
    else:
        load_epoch(from_file if case == "files" else from_shard, order)
    print(time.perf_counter() - start, len(order))


def time_once(case: str, before: list[str], given: argparse.Namespace, work: Path) -> list[float]:
    """Seconds, and how many samples or runs they are for."""
    if case != "lammps":
        command = [*before, sys.executable, __file__, "--loader", case, str(work)]
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        return [float(word) for word in subprocess.check_output(command, env=environment).split()]
    command = [*before, given.mpiexec, "-n", "2", str(given.bin / "perdure-lammps")]
    start = time.perf_counter()
    subprocess.run(command, cwd=work, check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    shutil.rmtree(work / "perdure-store")
    return [seconds, 1]


def median_interval(values: list[float]) -> tuple[float, float]:
    """95%, by resampling."""
    dice = random.Random(4)
    medians = sorted(statistics.median(dice.choices(values, k=len(values))) for _ in range(2000))
    return medians[50], medians[-51]


def measure(case: str, given: argparse.Namespace, work: Path) -> None:
    recorder = [str(given.bin / "perdure-profile"), "profile", "record", "-o", f"{work}/run", "--"]
    plain: list[float] = []
    recorded: list[float] = []
    for pair in range(given.pairs):
        turns = [(plain, []), (recorded, recorder)]
        for times, before in turns if pair % 2 else reversed(turns):
            seconds, count = time_once(case, before, given, work)
            times.append(seconds / count)
        shutil.rmtree(work / "run")
    slowdowns = [after / before - 1 for before, after in zip(plain, recorded, strict=True)]
    low, high = median_interval(slowdowns)
    slowdown, usual = statistics.median(slowdowns), statistics.median(plain)
    cost = f"{usual:.2f} s"
    if case != "lammps":
        cost = f"{usual * 1e9:.0f} ns a sample, and {slowdown * usual * 1e9:+.0f} ns recorded"
    print(f"{case}: {slowdown:+.1%} ({low:+.1%} to {high:+.1%}); {cost}", end="")
    print(f"; load {os.getloadavg()[0]:.1f}", flush=True)


def main() -> None:
    if sys.argv[1:2] == ["--loader"]:
        run_loader(sys.argv[2], Path(sys.argv[3]))
        return
    cases = ["lammps", "shards", "files", "reads"]
    parser = argparse.ArgumentParser(description=__doc__.split("\n", maxsplit=1)[0])
    parser.add_argument("bin", type=lambda name: Path(name).resolve())
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=cases, help=", ".join(cases))
    parser.add_argument("--pairs", type=int, default=40, help="of a plain and a recorded run")
    parser.add_argument("--mpiexec", default="mpiexec")
    given = parser.parse_intermixed_args()
    if unknown := set(given.cases) - set(cases):
        parser.error(f"there is no case {unknown.pop()}")
    Path(given.folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=given.folder) as name:
        work = Path(name).resolve()
        make_data(work)
        for case in given.cases:
            measure(case, given, work)


if __name__ == "__main__":
    main()
