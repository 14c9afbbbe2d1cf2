"""Times suspending and resuming one job through the library, and as a CRIU image.

    pip install .
    python bench/transparent.py [--dir FOLDER] [--rounds N]

It needs `criu` on PATH, and so usually root. docs/performance.md has the method.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict

PERDURE = [sys.executable, "-m", "perdure"]
JOB = """
import sys, time, numpy as np
run = __import__("perdure").open() if sys.argv[1] == "library" else None
if run and run.latest("job") is not None:
    state = run.load("job")
else:
    state = {"step": 0, "cells": np.random.default_rng(0).random(1 << 27)}
while True:
    state["step"] += 1
    np.array_split(state["cells"], 100)[state["step"] % 100][:] += 1
    print(state["step"], flush=True)
    time.sleep(0.02)
    if run and run.should_stop():
        sys.exit(run.suspend("job", state["step"], state))
"""


def time_round(way: str, folder: str) -> list[float]:
    """The first suspend, the resume and the next suspend."""
    variables = os.environ | {"PERDURE_PERSISTENT": "store", "PERDURE_JOBS_DIR": "jobs"}
    flags = ["--transparent"] * (way == "transparent")
    launch = ["run", "--job", "job", *flags, "--", sys.executable, "-c", JOB, way]
    seconds, step = [], 0
    for words in (launch, ["resume", "job"]):
        os.sync()
        start = time.perf_counter()
        with subprocess.Popen(
            PERDURE + words, cwd=folder, env=variables, stdout=subprocess.PIPE, text=True
        ) as job:
            assert job.stdout is not None
            first = job.stdout.readline()
            stepping = time.perf_counter()
            suspend = [*PERDURE, "suspend", "job", "--deadline", "5min"]
            subprocess.run(suspend, cwd=folder, env=variables, check=True, capture_output=True)
            seconds += [stepping - start, time.perf_counter() - stepping]
            if int(first) != step + 1:
                raise SystemExit(f"the job stopped after step {step}, but went on with {first}")
            step = int([first, *job.stdout][-1])
    return seconds[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.split("\n", maxsplit=1)[0])
    parser.add_argument("--dir", default=".", help="a folder on the disk to measure")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    rounds: dict[str, list[list[float]]] = defaultdict(list)
    for _ in range(given.rounds):
        for way in ("library", "transparent"):
            with tempfile.TemporaryDirectory(prefix="perdure-bench-", dir=given.dir) as folder:
                rounds[way].append(time_round(way, folder))
    print(f"{'With 1 GiB, in ms':20}{'First suspend':>15}{'Resume':>15}{'Next suspend':>15}")
    for way, times in rounds.items():
        medians = map(statistics.median, zip(*times, strict=True))
        print(f"{way:20}" + "".join(f"{1000 * median:15.0f}" for median in medians))


if __name__ == "__main__":
    main()
