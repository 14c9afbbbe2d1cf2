"""Three jobs on the same small disks, under random faults. scripts/soak runs it.

steady   lives through the whole run, as does its daemon
guest    shares that daemon, and is killed again and again
doomed   loses ranks, its daemon and whole nodes
"""

import argparse
import collections
import os
import random
import statistics
import sys
import time

import processes
import pytest
from conftest import new_node
from job import KIB
from mounts import Mounts
from soak_faults import Disks, files_in, is_log
from soak_job import SoakedJob
from soak_oracle import LEAST_SAMPLES, BrokenPromiseError, has_grown, windows

STEPS_IN_ROUND = 24

# How much more than the early peak counts as growth, by the last word of a measure's name.
SLACK = {"KiB": 256, "descriptors": 0, "threads": 0, "mappings": 4, "files": 4}

# Otherwise glibc keeps freed buffers in each of many arenas, and memory shows their peaks.
THRIFTY_MALLOC = {"MALLOC_ARENA_MAX": 1, "MALLOC_MMAP_THRESHOLD_": 32 * KIB}


def usage_of(pids):
    usage = collections.Counter()
    for pid in pids:
        assert processes.is_running(pid), f"process {pid} has died"
        lines = processes.read_proc(pid, "status").decode().splitlines()
        status = dict(line.split(":", 1) for line in lines)
        usage["memory, KiB"] += int(status["RssAnon"].split()[0])
        usage["descriptors"] += len(os.listdir(f"/proc/{pid}/fd"))
        usage["threads"] += int(status["Threads"])
        usage["mappings"] += processes.read_proc(pid, "maps").count(b"\n")
    return usage


class Soak:
    """The seed fixes the choices, but not where in a job's work each fault lands."""

    def __init__(self, node, mounts, seed):
        self.node = node
        node.settings |= THRIFTY_MALLOC
        self.chance = random.Random(seed)
        self.counts = collections.Counter()
        self.samples = collections.defaultdict(list)
        self.history = collections.deque(maxlen=2 * STEPS_IN_ROUND)
        self.disks = Disks(node, mounts)
        self.steady = SoakedJob(self, "steady", "lasting", "ab")
        self.guest = SoakedJob(self, "guest", "lasting", "aa")
        self.doomed = SoakedJob(self, "doomed", "passing", "ab")
        self.jobs = [self.steady, self.guest, self.doomed]
        for job in self.jobs:
            job.launch()
            job.calm_down()
        self._daemons = self.steady.daemons()
        assert len(self._daemons) == 1, "the guest has a daemon of its own"

        self.steps = {self.fill_a_disk: 3, self.disks.free: 4, self.guest.kill_rank: 2}
        self.steps |= {self.doomed.kill_rank: 1, self.doomed.kill_rank_and_daemon: 1}
        self.steps |= {self.doomed.kill_daemon: 1, self.doomed.lose_nodes: 2}
        for job in self.jobs:
            self.steps |= {job.checkpoint: 5, job.make_durable: 5, job.flip_bits: 2}
            self.steps |= {job.restore_newest: 2, job.restore_older: 2}

    def fill_a_disk(self):
        self.disks.fill(self.chance)
        self.counts["disks filled"] += 1
        for job in self.jobs:
            job.may_fail = True

    def take(self, step):
        self.history.append(f"{getattr(step.__self__, 'name', 'soak')}.{step.__name__}")
        step()

    def play_round(self, steps=None):
        """Faults pile up, are taken away, and then what is in use is measured."""
        weights = list(self.steps.values())
        for step in steps or self.chance.choices(list(self.steps), weights, k=STEPS_IN_ROUND):
            self.take(step)
        for job in self.jobs:
            self.take(job.calm_down)
        for name, value in self._measure():
            self.samples[name].append(value)
        self.counts["rounds"] += 1

    def _measure(self):
        ranks = [rank.pid for rank in self.steady.job.ranks]
        for who, pids in (("ranks", ranks), ("daemon", self._daemons)):
            yield from ((f"{who}: {name}", value) for name, value in usage_of(pids).items())
        for tier, root in self.disks.roots.items():
            # The event log fills up to a bound of its own, which takes longer than a soak.
            sizes = [n for path, n in files_in(self.disks.inside(root)).items() if not is_log(path)]
            yield f"{tier}: files", len(sizes)
            yield f"{tier}: space, KiB", sum(sizes) // KIB

    def report(self):
        """Prints the counts, and returns whether nothing has grown."""
        for name, count in sorted(self.counts.items()):
            print(f"{count:8}  {name}")
        if self.counts["rounds"] < LEAST_SAMPLES:
            print(f"growth is not judged in under {LEAST_SAMPLES} rounds")
            return True
        print(f"\n{'early':>8}{'late':>8}  (medians)")
        grown = [n for n, values in self.samples.items() if has_grown(values, SLACK[n.split()[-1]])]
        for name, values in self.samples.items():
            early, late = map(statistics.median_low, windows(values))
            print(f"{early:8}{late:8}  {name}{'  HAS GROWN' * (name in grown)}")
        return not grown

    def explain(self):
        time.sleep(1)  # For the launchers to pass on the last warnings.
        for tier, root in self.disks.roots.items():
            inside = self.disks.inside(root)
            for path, size in sorted(files_in(inside).items()):
                if not is_log(path):
                    print(f"{size:10}  {tier}/{path.relative_to(inside)}", file=sys.stderr)
        print("the last steps:", *self.history, file=sys.stderr)
        for job in self.jobs:
            print(f"{job.name} said:", *job.job.messages()[-24:], sep="\n  ", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(prog="scripts/soak")
    parser.add_argument("minutes", type=float)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}", flush=True)
    with new_node() as node:
        soak = Soak(node, Mounts(node), arguments.seed)
        end = time.monotonic() + 60 * arguments.minutes
        try:
            while time.monotonic() < end:
                soak.play_round()
        except (BrokenPromiseError, AssertionError):
            soak.report()
            soak.explain()
            raise
        return 0 if soak.report() else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except pytest.skip.Exception as lack:
        print(f"soak: {lack}", file=sys.stderr)
        sys.exit(2)
