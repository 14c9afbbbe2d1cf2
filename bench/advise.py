"""Judges `perdure advise` by real runs of workloads, links and loads that it wasn't trained on.

    python3 bench/advise.py BIN FOLDER [--quick] [measure] [predict] [place]

BIN has perdure and perdure-workloads. FOLDER keeps every run, so `predict` can be repeated without
`measure`. All three take about 30 minutes of an idle machine. docs/performance.md has the method.
"""

import argparse
import json
import math
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LIMIT = 1.15
RATE = 0.95  # Of the workloads that must keep the limit.
CONFIDENCES = ("95%", "90%", "80%")  # For each workload that is moved. Most stay local.
PREDICTORS = ("xgboost", "costs", "linear")

# Training has explore's default links. None of these latencies, bandwidths or loads is among them.
HELD_OUT_LINKS = (
    *("--latency", "10us,35us,75us,150us"),
    *("--bandwidth", "350MB/s,750MB/s,1250MB/s"),
    *("--load", "10%,30%,50%,70%"),
    *("--repeat", "1"),  # Which saves time, and counts the host's noise against the model.
)
PLACEMENT_LINKS = (
    {"latency": "10us", "bandwidth": "1250MB/s", "load": "10%"},
    {"latency": "35us", "bandwidth": "1250MB/s", "load": "30%"},
    {"latency": "10us", "bandwidth": "750MB/s", "load": "50%"},
    {"latency": "75us", "bandwidth": "750MB/s", "load": "10%"},
)

Parameters = dict[str, object]

# Each variant's amount of work is set so that it takes about this long, after its setup.
WORK_NS = 2e8
ROUND_NS = 3.5  # Of --work.


def draw_kv(dice: random.Random, _size: int) -> Parameters:
    work = dice.choice([200, 1000, 5000])
    return {
        "work": work,
        "requests": int(WORK_NS / (100 + work * ROUND_NS)),
        "value": dice.choice([128, 256, 1024]),
        "hot": dice.choice([0.02, 0.1, 0.3]),
        "skew": dice.choice([0.7, 0.99, 1.3]),
        "stray": dice.choice([0, 0.001, 0.01]),
        "writes": dice.choice([0, 0.05, 0.3]),
        "block": "values=" + dice.choice(["4KiB", "16KiB", "64KiB"]),
    }


def draw_agents(dice: random.Random, size: int) -> Parameters:
    contacts, cases = dice.choice([16, 32, 64]), dice.choice([1, 2, 8])
    days, reach = dice.choice([40, 100]), dice.choice([0.0005, 0.002, 0.01])
    days_ill = 4.5 * size / (33 + 4 * contacts) * min(0.8, 0.35 * cases * reach * days)
    return {
        "contacts": contacts,
        "cases": cases,
        "days": days,
        "reach": reach,
        "work": max(0, int((WORK_NS / days_ill - 8 * contacts) / ROUND_NS)),
        "block": dice.choice(["16KiB", "64KiB", "256KiB"]),
    }


def draw_scan(dice: random.Random, size: int) -> Parameters:
    recent, selectivity = dice.choice([0.05, 0.2, 0.5, 1]), dice.choice([0.05, 0.2, 0.5])
    disorder, work = dice.choice([0, 0.02, 1]), dice.choice([0, 20, 100])
    passing = recent * selectivity
    query_ns = size / 12 * (2 * min(1, passing + disorder) + passing * (4 + work * ROUND_NS))
    return {
        "recent": recent,
        "selectivity": selectivity,
        "disorder": disorder,
        "work": work,
        "queries": math.ceil(WORK_NS / query_ns),
        "block": dice.choice(["16KiB", "64KiB", "256KiB"]),
    }


def draw_spikes(dice: random.Random, size: int) -> Parameters:
    synapses, work = dice.choice([128, 256, 512]), dice.choice([0, 5, 20])
    step_ns = size / (72 + 8 * synapses) * (6 + work * ROUND_NS + synapses / 100)
    return {
        "synapses": synapses,
        "work": work,
        "steps": int(WORK_NS / step_ns),
        "active": dice.choice([0.03, 0.1, 0.25]),
        "drift": dice.choice([0, 0.1, 0.5]),
        "rest": dice.choice([400, 450, 500]),
        "learning": dice.choice([0, 0.1, 0.5]),
        "block": "synapses=" + dice.choice(["4KiB", "16KiB", "64KiB"]),
    }


PROGRAMS: dict[str, Callable[[random.Random, int], Parameters]] = {
    "kv": draw_kv,
    "agents": draw_agents,
    "scan": draw_scan,
    "spikes": draw_spikes,
}


@dataclass(frozen=True)
class Scale:
    trained: int  # Variants of each program.
    held_out: int
    runs: int  # Of each variant.
    links: int

    def names(self, variant: int) -> list[str]:
        return [f"{program}-{variant}" for program in PROGRAMS]

    def held_out_sets(self) -> list[list[str]]:
        return [self.names(self.trained + index) for index in range(self.held_out)]


FULL = Scale(trained=8, held_out=4, runs=16, links=len(PLACEMENT_LINKS))
QUICK = Scale(trained=2, held_out=1, runs=6, links=1)


def options(values: dict[str, Any]) -> list[str]:
    return [word for key, value in values.items() for word in (f"--{key}", str(value))]


def read_journal(folder: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (folder / "runs.jsonl").read_text().splitlines()]


def write_journal(folder: Path, records: Iterable[dict[str, Any]]) -> Path:
    folder.mkdir()
    (folder / "runs.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return folder


def program_of(record: dict[str, Any]) -> str:
    return str(record.get("name") or record["workload"]).split("-")[0]


def r_squared(measured: list[float], predicted: list[float]) -> float:
    errors = [(a - b) ** 2 for a, b in zip(measured, predicted, strict=True)]
    return 1 - statistics.fmean(errors) / statistics.pvariance(measured)


def print_accuracy(title: str, tests: list[dict[str, Any]]) -> None:
    measured = [value for test in tests for value in test["measured"]]
    print(f"\n{title}: {len(measured)} runs, {min(measured):.2f}x to {max(measured):.1f}x")
    for name in PREDICTORS:
        predicted = [value for test in tests for value in test[name]["predicted"]]
        logarithms = [[math.log(value) for value in values] for values in (measured, predicted)]
        error = statistics.median(abs(b / a - 1) for a, b in zip(measured, predicted, strict=True))
        print(
            f"  {name:8} R2 {r_squared(measured, predicted):6.3f}"
            f"   of the logarithm {r_squared(*logarithms):6.3f}   median error {error:.1%}"
        )


@dataclass
class Case:
    """One workload on one link."""

    size: int
    advised: dict[str, tuple[int, float]]  # The bytes freed and the slowdown, by the confidence.
    blind: dict[float, tuple[int, float]]  # The same two, with all regions at one share.


def print_policy(title: str, cases: list[Case], freed: float, over: float) -> None:
    share = freed / sum(case.size for case in cases)
    print(f"  {title:44} frees {share:6.1%}   keeps {1 - over / len(cases):6.1%} within the limit")


def blind_outcome(cases: list[Case], share: float) -> tuple[float, float]:
    """The bytes freed and the limits broken. A share that wasn't run is far over the limit."""
    runs = [case.blind.get(share, (case.size * (1 - share), math.inf)) for case in cases]
    return sum(freed for freed, _ in runs), sum(slowdown > LIMIT for _, slowdown in runs)


def print_placements(cases: list[Case]) -> None:
    """Each baseline gets the share and the frequency that turn out best for it."""
    print(f"\nPlacement: {len(cases)} cases")
    for confidence in CONFIDENCES:
        moved = [case.advised[confidence] for case in cases if case.advised[confidence][0]]
        worst = max((slowdown for _, slowdown in moved), default=1)
        title = f"advisor at {confidence}: {len(moved)} moved, at worst {worst:.2f}x"
        over = sum(slowdown > LIMIT for _, slowdown in moved)
        print_policy(title, cases, sum(freed for freed, _ in moved), over)
    allowed = (1 - RATE) * len(cases)
    randomly, in_turn = [(0.0, 0.0, "random: none")], [(0.0, 0.0, "round-robin: none")]
    for share in sorted({share for case in cases for share in case.blind} | {0.1}):
        freed, broken = blind_outcome(cases, share)
        chance = min(1.0, allowed / broken) if broken else 1.0
        randomly.append((chance * freed, chance * broken, f"random: {chance:.0%} at {share}"))
        for period in range(1, len(cases) + 1):
            freed, broken = blind_outcome(cases[::period], share)
            if broken <= allowed:
                in_turn.append((freed, broken, f"round-robin: 1 in {period} at {share}"))
    for freed, broken, title in (max(randomly), max(in_turn)):
        print_policy(title, cases, freed, broken)


class Bench:
    def __init__(self, programs: Path, folder: Path, scale: Scale, scratch: Path) -> None:
        self.programs, self.scale, self.scratch = programs, scale, scratch
        self.train, self.test = folder / "train", folder / "test"
        self.cases = folder / "placements.jsonl"

    def advise(self, action: str, *words: object) -> Any:
        command = [str(self.programs / "perdure"), "advise", action, "--json", *map(str, words)]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
        if done.returncode > 1:  # 1 is a check that found a limit broken.
            sys.exit(f"failed: {' '.join(command)}")
        return json.loads(done.stdout)

    def measure(self) -> None:
        """Held-out variants come between the others, so that a drift of the host hits both."""
        if self.train.exists():
            sys.exit(f"{self.train} is there already; name another folder")
        variants = list(range(self.scale.trained + self.scale.held_out))
        random.Random(0).shuffle(variants)
        for variant in variants:
            is_held_out = variant >= self.scale.trained
            folder = self.test if is_held_out else self.train
            for program, name in zip(PROGRAMS, self.scale.names(variant), strict=True):
                dice = random.Random(name)
                size = dice.choice([8, 12, 16, 24]) << 20
                given = options({"mode": "pages", "size": size, **PROGRAMS[program](dice, size)})
                command = [self.programs / "perdure-workloads", program, *given]
                self.advise("profile", folder, name, "--", *command)
                draws = options({"runs": self.scale.runs, "seed": dice.getrandbits(32)})
                self.advise("explore", folder, name, *draws, *(HELD_OUT_LINKS * is_held_out))
                print("measured", name, file=sys.stderr)

    def predict(self) -> None:
        whole = self.advise("train", self.train, "--test", self.test)
        print_accuracy("Cross-validation by workload, within training", [whole["validation"]])
        print_accuracy("Held-out variants, links and loads", [whole["test"]])
        tests = []
        for program in PROGRAMS:
            others = (one for one in read_journal(self.train) if program_of(one) != program)
            own = (one for one in read_journal(self.test) if program_of(one) == program)
            without = write_journal(self.scratch / f"without-{program}", others)
            only = write_journal(self.scratch / f"only-{program}", own)
            tests.append(self.advise("train", without, "--test", only)["test"])
            print_accuracy(f"The same, of {program}, with no {program} in training", tests[-1:])
        print_accuracy("All four of those", tests)

    def place(self) -> None:
        if not self.cases.exists():
            profiles = [one for one in read_journal(self.test) if one["kind"] == "workload"]
            known = write_journal(self.scratch / "known", read_journal(self.train) + profiles)
            self.advise("train", known)
            for link in PLACEMENT_LINKS[: self.scale.links]:
                for names in self.scale.held_out_sets():
                    self.place_set(known, names, link)
        records = [json.loads(line) for line in self.cases.read_text().splitlines()]
        print_placements(
            [Case(one["bytes"], one["advised"], dict(one["blind"])) for one in records]
        )

    def place_set(self, known: Path, names: list[str], link: dict[str, str]) -> None:
        lines = ["[link]", *(f"{key} = {value}" for key, value in link.items())]
        lines += ["[workloads]", *(f"{name} = {LIMIT}x" for name in names)]
        plan = self.scratch / "plan.ini"
        plan.write_text("\n".join(lines))
        cases: dict[str, dict[str, Any]] = {name: {"advised": {}} for name in names}
        for confidence in CONFIDENCES:
            # In a copy, since the advisor would learn from the runs that check it.
            folder = shutil.copytree(known, self.scratch / "copy", dirs_exist_ok=True)
            placed = self.advise("place", folder, plan, "--check", "--confidence", confidence)
            for one in placed["workloads"]:
                case = cases[one["workload"]]
                case["bytes"] = one["bytes"]
                case["advised"][confidence] = (one["freed_bytes"], one["measured"] or 1)
        with self.cases.open("a") as file:
            for name, case in cases.items():
                print(json.dumps(case | {"blind": self.run_blindly(folder, name, link)}), file=file)

    def run_blindly(self, folder: Path, name: str, link: dict[str, str]) -> list[Any]:
        """Without its neighbours' traffic, which favours the baselines."""
        outcomes = []
        for shares in ([0.9], [0.75, 0.5], [0.25, 0.1]):
            wanted = [word for share in shares for word in ("--local", share)]
            runs = self.advise("run", folder, name, *wanted, *options(link))["runs"]
            for share, run in zip(shares, runs, strict=True):
                outcomes.append((share, (run["freed_bytes"], run["slowdown"])))
            if runs[-1]["slowdown"] > 1.2 * LIMIT:
                break
        return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.split("\n", maxsplit=1)[0])
    parser.add_argument("bin", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("stages", nargs="*", default=["measure", "predict", "place"])
    parser.add_argument("--quick", action="store_true", help="too few runs to show anything")
    given = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as scratch:
        scale = QUICK if given.quick else FULL
        bench = Bench(given.bin.resolve(), given.folder, scale, Path(scratch))
        stages = {"measure": bench.measure, "predict": bench.predict, "place": bench.place}
        if unknown := set(given.stages) - set(stages):
            parser.error(f"there is no stage {unknown.pop()}")
        for stage in given.stages:
            stages[stage]()


if __name__ == "__main__":
    main()
