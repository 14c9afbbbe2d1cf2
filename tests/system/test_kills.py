"""SIGKILL of ranks and of the daemon."""

import random
import re
import subprocess
import time

import processes
import pytest
from job import MIB, Restored
from launcher import MPIEXEC
from node import BIN, MODES

EVERY = 5


def heat(steps, *flags):
    solver = [BIN / "perdure-heat", "--size", 384, "--steps", steps, *flags]
    return [MPIEXEC, "-n", 2, *solver]


def steps_in(output, event):
    return [int(step) for step in re.findall(rf"^{event} at step (\d+)$", output, re.MULTILINE)]


def run_heat_until_killed(node, flags, chance):
    """Kills a rank, and sometimes the daemon too, at any point of a step or a checkpoint."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    launcher = node.spawn(heat(10**9, *flags), **pipes)
    output = "".join(launcher.stdout.readline() for _ in range(chance.randint(3, 12)))
    ranks = node.processes("perdure-heat")
    assert len(ranks) == 2, output
    victims = [chance.choice(ranks), *(node.daemons() if chance.random() < 0.5 else [])]
    time.sleep(chance.uniform(0, 0.02))
    processes.kill(*victims)
    output += launcher.stdout.read()
    assert launcher.wait() != 0
    processes.wait_for_exit(*ranks)
    return output


@pytest.mark.parametrize(
    ("mode", "extra"), [*((mode, []) for mode in MODES), ("async", ["--two-phase"])], ids=str
)
def test_a_solver_killed_at_random_moments_ends_with_the_same_bits(node, mode, extra):
    node.settings |= {"mode": mode, "max_versions": 2}
    flags = ["--every", EVERY, *extra]
    chance = random.Random(f"{mode} {extra}")
    announced = 0
    for _ in range(4):
        output = run_heat_until_killed(node, flags, chance)
        # When rank 0 announces a checkpoint, the other rank has taken at least the one before.
        assert max(steps_in(output, "resumed"), default=0) >= announced - EVERY, output
        assert not re.search("^perdure: (?!warning: cannot use perdured)", output, re.MULTILINE)
        announced = max(steps_in(output, "checkpoint"))

    steps = announced + 100 * EVERY
    last = node.run(*heat(steps, *flags, "--output", "resumed"))
    node.run(*heat(steps, "--every", 0, "--output", "undisturbed"), persistent="other")
    assert steps_in(last.stdout, "resumed")[0] >= announced - EVERY
    assert (node.disk / "resumed").read_bytes() == (node.disk / "undisturbed").read_bytes()
    assert node.versions() == [steps - EVERY, steps]
    node.wait_for_daemons()
    assert node.staged() == []
    assert list(node.store.rglob("*.tmp")) == []


@pytest.mark.parametrize("seed", range(4))
def test_a_daemon_killed_at_a_random_moment_costs_one_warning_and_no_version(node, seed):
    chance = random.Random(seed)
    job = node.open(2, size=4 * MIB)
    daemon = node.daemon()
    versions = list(range(1, 13))
    job.send(*(f"checkpoint {version}" for version in versions[:-1]))
    answers = [job.answer() for _ in range(chance.randrange(8))]
    time.sleep(chance.uniform(0, 0.02))
    processes.kill(daemon)
    answers += [job.answer() for _ in versions[len(answers) : -1]]
    job.checkpoint(versions[-1])

    assert set(answers) == {"ok"}
    assert job.ask("wait") == "durable"
    (warning,) = job.close()
    assert "checkpoints go on in a thread" in warning
    assert node.staged() == []
    assert list(node.store.rglob("*.tmp")) == []
    job = node.open(2, size=4 * MIB)
    assert [job.restore(version) for version in versions] == [Restored(v) for v in versions]


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_daemon_finishes_the_flush_of_a_killed_job_and_frees_its_memory(node, ranks):
    job, daemon = node.open_with_frozen_daemon(ranks)
    job.checkpoint(1, 2)
    job.kill()
    assert node.versions("durable") == []

    processes.thaw(daemon)
    processes.wait_for_exit(daemon)
    assert node.staged() == []
    assert node.versions("durable") == [1, 2]
    assert node.restore(ranks=ranks) == Restored(2)


def test_a_version_that_one_rank_died_in_is_never_offered(node):
    job = node.open(2)
    job.checkpoint(1)
    job.do("begin 2")
    assert job.ranks[0].ask("commit") == "ok"
    job.kill(rank=1)
    node.wait_for_daemons()

    assert node.staged() == []
    assert node.versions() == [1]
    assert node.restore(ranks=2) == Restored(1)


@pytest.mark.parametrize("thawed", ["before the restore", "while writing", "after the close"])
def test_a_relaunch_goes_on_while_the_old_flush_is_unfinished(node, thawed):
    def thaw_if(moment):
        if moment == thawed:
            processes.thaw(daemon)

    node.settings["max_versions"] = 2
    old, daemon = node.open_with_frozen_daemon(2)
    old.checkpoint(1, 2)
    old.kill()

    new = node.open(2, seed=2, job_id=f"{node.id}-again")
    thaw_if("before the restore")
    assert new.restore() == Restored(2, seed=1)
    thaw_if("while writing")
    new.checkpoint(3, 4, 5)
    new.close_silently()
    thaw_if("after the close")
    node.wait_for_daemons()

    assert node.staged() == []
    assert node.restore(ranks=2) == Restored(5, seed=2)
    node.perdure("verify")


def test_a_late_flush_does_not_replace_what_the_relaunch_wrote_under_its_number(node):
    old, daemon = node.open_with_frozen_daemon(2)
    old.checkpoint(1, 2)
    old.kill()
    new = node.open(2, seed=2, job_id=f"{node.id}-again")
    assert new.restore(1) == Restored(1, seed=1)
    new.checkpoint(2)
    new.close_silently()

    processes.thaw(daemon)
    node.wait_for_daemons()
    assert node.restore(ranks=2) == Restored(2, seed=2)


def test_a_rank_killed_while_its_copy_is_in_the_background_leaves_a_whole_version(node):
    job = node.open(size=32 * MIB)
    job.checkpoint(1)
    job.send("start 2", "die")
    job.wait_for_death()
    assert node.restore(size=32 * MIB) in (Restored(1), Restored(2))
