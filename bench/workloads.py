"""Times the example workloads as objects and as pages, and finds their error against staleness.

    python3 bench/workloads.py [--bin build/release/bin] [--rounds N] [placement] [staleness]

It starts a pool on this host, unless --pool names one. docs/workloads.md has the method.
"""

import argparse
import contextlib
import os
import re
import secrets
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20
COSTS = ("seconds", "setup_seconds", "transfers", "bytes")

PLACEMENT_CASES = (
    "kv",
    "kv --stray 0.0005",
    "kv --scatter 1 --requests 100000",
    "agents",
    "scan",
    "scan --size 384MiB --queries 4 --block 2MiB",
    "scan --disorder 0 --recent 0.2 --queries 600",
    "spikes",
)
STALENESS_CASES = (
    "agents --size 8MiB --reach 0.1 --cases 100 --days 80",
    "spikes --size 8MiB --active 1",
)
STALENESSES = (0, 1, 2, 4, 8, 16)
SEEDS = range(1, 9)
WORKERS = 4


@dataclass(frozen=True)
class Result:
    checksum: str
    numbers: dict[str, float]


@dataclass(frozen=True)
class Runner:
    program: Path
    url: str

    def run(self, case: str, *more: object, direct: bool = False) -> Result:
        url = f"{self.url}{'&' if '?' in self.url else '?'}direct={str(direct).lower()}"
        command = [str(word) for word in (self.program, *case.split(), *more, "--pool", url)]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)} ended with status {done.returncode}")
        fields = dict(field.split("=") for field in done.stdout.split())
        checksum = fields.pop("checksum")
        return Result(checksum, {name: float(value) for name, value in fields.items()})


@contextlib.contextmanager
def own_pool(program: Path) -> Iterator[str]:
    """Gives its URL."""
    os.environ["PERDURE_POOL_TOKEN"] = secrets.token_hex(16)
    command = [str(program), "pool", "serve", "--listen", "127.0.0.1:0", "--size", "512MiB"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            address = re.search(r"127\.0\.0\.1:\d+", server.stdout.readline())
            if address is None:
                sys.exit(f"{' '.join(command)} didn't start")
            yield f"pool://{address[0]}/workloads"
        finally:
            server.terminate()


def median(results: Sequence[Result], name: str) -> float:
    return statistics.median(result.numbers[name] for result in results)


def print_row(*cells: object) -> None:
    print("|", " | ".join(str(cell) for cell in cells), "|", flush=True)


def print_heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row(*columns)
    print("|" + "---|" * len(columns))


def require_same(case: str, results: Sequence[Result]) -> None:
    if len(checksums := {result.checksum for result in results}) != 1:
        sys.exit(f"{case} gave different results: {', '.join(sorted(checksums))}")


def report_placement(runner: Runner, rounds: int, can_map: bool) -> None:
    ways = {"Objects, TCP": ("objects", False), "Pages, TCP": ("pages", False)}
    if can_map:
        ways |= {"Objects, mapped": ("objects", True), "Pages, mapped": ("pages", True)}
    print_heading(
        f"Time against local, with a quarter cached; medians of {rounds}",
        *("Workload", "Local", *ways, "Transfers, MiB: objects", "Pages"),
    )
    for case in PLACEMENT_CASES:
        local: list[Result] = []
        far: list[list[Result]] = [[] for _ in ways]
        for _ in range(rounds):
            local.append(runner.run(case))
            for results, (mode, direct) in zip(far, ways.values(), strict=True):
                results.append(runner.run(case, "--mode", mode, direct=direct))
        require_same(case, [result for results in (local, *far) for result in results])
        seconds = median(local, "seconds")
        print_row(
            f"`{case}`",
            f"{seconds:.2f} s",
            *(f"{median(results, 'seconds') / seconds:.2f}x" for results in far),
            *(f"{median(r, 'transfers'):,.0f}; {median(r, 'bytes') / MIB:,.0f}" for r in far[:2]),
        )


def errors(results: Sequence[Result], exact: Sequence[Result], names: list[str]) -> Iterator[str]:
    """The mean size of each measure's relative error."""
    for name in names:
        pairs = zip(results, exact, strict=True)
        mean = statistics.mean(abs(a.numbers[name] / b.numbers[name] - 1) for a, b in pairs)
        yield f"{mean:.2%}"


def report_staleness(runner: Runner, case: str) -> None:
    exact = [runner.run(case, "--seed", seed) for seed in SEEDS]
    names = [name for name in exact[0].numbers if name not in COSTS]
    print_heading(
        f"`{case}` on {WORKERS} workers over TCP; mean error of {len(SEEDS)} seeds",
        *("Staleness", *names, "Time", "Transfers", "MiB"),
    )
    values = (f"{median(exact, name):.5g}" for name in names)
    print_row("Value, on one worker", *values, f"{median(exact, 'seconds'):.3f} s", "", "")
    print_row("Another seed", *errors([*exact[1:], exact[0]], exact, names), "", "", "")
    for staleness in STALENESSES:
        results = [
            runner.run(case, "--seed", seed, "--workers", WORKERS, "--staleness", staleness)
            for seed in SEEDS
        ]
        if staleness == 0:
            for pair in zip(results, exact, strict=True):
                require_same(case, pair)
        print_row(
            staleness,
            *errors(results, exact, names),
            f"{median(results, 'seconds'):.3f} s",
            f"{median(results, 'transfers'):,.0f}",
            f"{median(results, 'bytes') / MIB:.1f}",
        )


def main() -> None:
    reports = ("placement", "staleness")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="*", help=f"{' or '.join(reports)} (default: both)")
    parser.add_argument("--bin", type=Path, default=Path("build/release/bin"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pool", help="the URL of a pool that is running; it is used over TCP")
    arguments = parser.parse_args()
    wanted = arguments.reports or reports
    if not set(wanted) <= set(reports) or arguments.rounds < 1:
        parser.error("the reports are placement and staleness, and --rounds is at least 1")
    program = arguments.bin / "perdure-workloads"
    if not program.exists():
        parser.error(f"there is no {program}; name a build's bin folder with --bin")
    # It would override the share that is being measured.
    os.environ.pop("PERDURE_FAR_LOCAL", None)

    with contextlib.ExitStack() as cleanup:
        url = arguments.pool or cleanup.enter_context(own_pool(arguments.bin / "perdure"))
        runner = Runner(program, url)
        if "placement" in wanted:
            report_placement(runner, arguments.rounds, can_map=arguments.pool is None)
        if "staleness" in wanted:
            for case in STALENESS_CASES:
                report_staleness(runner, case)


if __name__ == "__main__":
    main()
