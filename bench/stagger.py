"""Runs jobs together and as `perdure stagger` plans them, behind a small cache and a slow device.

python3 bench/stagger.py [--perdure PROGRAM] [--rounds N] [--only SHAPE,...] [--folder DIR]

Both are those of slow_disk.py, which takes root. The jobs sleep in place of computing.
"""

import argparse
import contextlib
import dataclasses
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from slow_disk import BLOCK, SlowDisk

MIB = 1 << 20
SET_BYTES = 16 * MIB
BYTES_PER_SECOND = 16 * MIB

LOADER = f"""
import os, random, sys, time
data = os.open(sys.argv[1], os.O_RDONLY)
epochs, seed, step, tail = map(float, sys.argv[2:])
offsets = list(range(0, {SET_BYTES}, {BLOCK}))
random.seed(seed)
for _ in range(int(epochs)):
    if seed:
        random.shuffle(offsets)
    for offset in offsets:
        assert len(os.pread(data, {BLOCK}, offset)) == {BLOCK}
        time.sleep(step)
time.sleep(tail)
"""


@dataclasses.dataclass(frozen=True)
class Job:
    data_set: int
    epochs: int = 6
    seed: int = 0  # Of the order in which it reads; 0 for start to end.
    step_seconds: float = 0.002  # After each block.
    tail_seconds: float = 0
    needs: tuple[int, ...] = ()


@dataclasses.dataclass(frozen=True)
class Shape:
    jobs: list[Job]
    cache_bytes: int = 20 * MIB
    slots: int = 4


TWO_SETS = [Job(0), Job(1), Job(0), Job(1)]
SHAPES = {
    "two-sets": Shape(TWO_SETS),
    "shuffled": Shape([Job(n % 2, seed=n + 1) for n in range(4)]),
    "all-fits": Shape(TWO_SETS, cache_bytes=40 * MIB),
    "none-fits": Shape([Job(n % 2, epochs=3) for n in range(4)], cache_bytes=8 * MIB),
    "unshared": Shape([Job(n, epochs=3) for n in range(4)]),
    "unshared-once": Shape([Job(n, epochs=1) for n in range(4)]),
    "computing": Shape([Job(n % 2, epochs=2, step_seconds=0.02) for n in range(4)]),
    "long-tails": Shape([Job(n % 2, epochs=4, tail_seconds=3) for n in range(4)]),
    "pipelines": Shape(
        [Job(0, 1), Job(1, 1), *(Job(n % 2, 4, needs=(n % 2,)) for n in range(4))], slots=2
    ),
}
MANY = Shape(
    [Job(n % 20, 3, 0, 0.001, needs=(n - 20,) * (n >= 80)) for n in range(100)], 40 * MIB, slots=8
)


class Bench:
    def __init__(self, perdure: str, folder: Path, disk: SlowDisk):
        self._perdure = perdure
        self._folder = folder
        self._disk = disk
        (folder / "loader.py").write_text(LOADER)

    def _ask(self, *words: object) -> str:
        return subprocess.run(
            [self._perdure, *map(str, words)], check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    def _describe(self, job: Job, shape: Shape) -> dict[str, Any]:
        """Records the job alone, from an empty cache, unless that has been done."""
        words = [
            str(word)
            for word in (job.data_set, job.epochs, job.seed, job.step_seconds, job.tail_seconds)
        ]
        command = [
            sys.executable,
            "-IS",
            str(self._folder / "loader.py"),
            f"{self._disk.folder}/{words[0]}",
            *words[1:],
        ]
        profile = self._folder / "-".join([*words, str(shape.cache_bytes)])
        if not profile.exists():
            self._disk.reset(shape.cache_bytes, BYTES_PER_SECOND)
            self._ask("profile", "record", "-o", profile, "--", *command)
        return {
            "command": command,
            "profile": profile.name,
            "needs": [f"job{n}" for n in job.needs],
        }

    def write_jobs(self, shape: Shape) -> Path:
        jobs = {f"job{n}": self._describe(job, shape) for n, job in enumerate(shape.jobs)}
        machine = {"cache": shape.cache_bytes, "bandwidth": BYTES_PER_SECOND, "slots": shape.slots}
        (self._folder / "jobs.yaml").write_text(json.dumps(machine | {"jobs": jobs}))
        return self._folder / "jobs.yaml"

    def plan(self, jobs: Path) -> Any:
        return json.loads(
            self._ask("stagger", "plan", jobs, "-o", self._folder / "plan.yaml", "--json")
        )

    def _run(self, shape: Shape, *words: object) -> tuple[float, int]:
        self._disk.reset(shape.cache_bytes, BYTES_PER_SECOND)
        return json.loads(self._ask("stagger", "run", *words, "--json"))[
            "seconds"
        ], self._disk.device_bytes

    def compare(self, name: str, rounds: int) -> None:
        shape = SHAPES[name]
        jobs = self.write_jobs(shape)
        plan = self.plan(jobs)
        runs = [
            (self._run(shape, jobs, "--together"), self._run(shape, self._folder / "plan.yaml"))
            for _ in range(rounds)
        ]
        groups = len({job["group"] for job in plan["jobs"]} - {None})
        delays = sum(job["delay_seconds"] > 0 for job in plan["jobs"])
        line = f"{name:15}" + (
            f"{groups} groups, {delays} delays" if plan["stagger"] else "don't stagger"
        ).ljust(19)
        medians = []
        for way, predicted in enumerate((plan["together_seconds"], plan["predicted_seconds"])):
            medians.append(statistics.median(run[way][0] for run in runs))
            read = statistics.median(run[way][1] for run in runs) / MIB
            line += f"{medians[-1]:9.2f} s{predicted / medians[-1] - 1:+8.1%}{read:6.0f} MiB"
        print(f"{line}{medians[0] / medians[1]:7.2f}x", flush=True)

    def time_planning(self) -> None:
        jobs = self.write_jobs(MANY)
        start = time.perf_counter()
        gain = self.plan(jobs)["gain"]
        seconds = time.perf_counter() - start
        print(f"planning {len(MANY.jobs)} jobs takes {seconds:.1f} s, for a predicted {gain:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--perdure", default="perdure")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default=",".join([*SHAPES, "many"]), help="of %(default)s")
    parser.add_argument("--folder", default="/var/tmp")
    options = parser.parse_args()
    names = options.only.split(",")
    if unknown := set(names) - {*SHAPES, "many"}:
        parser.error(f"there is no shape {unknown.pop()}")
    with tempfile.TemporaryDirectory(dir=options.folder) as temporary:
        folder = Path(temporary).resolve()
        with contextlib.closing(SlowDisk(folder / "disk", SET_BYTES)) as disk:
            bench = Bench(options.perdure, folder, disk)
            ways = "".join(f"{way:>11}{'MODEL':>8}{'READ':>10}" for way in ("TOGETHER", "PLANNED"))
            print(f"{'SHAPE':15}{'PLAN':19}{ways}{'GAIN':>8}")
            for name in names:
                if name == "many":
                    bench.time_planning()
                else:
                    bench.compare(name, options.rounds)


if __name__ == "__main__":
    main()
