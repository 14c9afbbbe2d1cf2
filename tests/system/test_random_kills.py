"""Seeded mixes of settings, each killed again and again at random moments."""

import random
import time

import processes
import pytest
from job import MIB, Restored
from node import MODES


def choose_settings(node, chance):
    scratch = chance.choice(["none", node.disk / "scratch", node.memory / "scratch"])
    return {
        "mode": chance.choice(MODES),
        "scratch": scratch,
        "persistent": chance.choice([node.store] * 3 + ["none"] * (scratch != "none")),
        "staging_size": chance.choice(["auto", "auto", "14MiB"]),
        "max_versions": chance.choice([1, 2]),
        "scratch_versions": chance.choice([1, 2]),
        "persistent_interval": chance.choice(["0", "0", "30ms", "1h"]),
    }


def write_until_killed(node, job, first, chance):
    """Returns the last version that every rank said it had taken."""
    forms = [["checkpoint {}"], ["begin {}", "commit"], ["start {}", "fence"]]
    writes = [[step.format(first + n) for step in chance.choice(forms)] for n in range(20)]
    job.send(*(step for write in writes for step in write))
    taken = chance.randrange(6)
    for step in (step for write in writes[:taken] for step in write):
        assert job.answer() == "ok", step
    daemons = node.daemons() if chance.random() < 0.4 else []
    time.sleep(chance.uniform(0, 0.03))
    processes.kill(chance.choice(job.ranks).pid, *daemons)
    job.wait_for_death()
    return first + taken - 1


@pytest.mark.parametrize("seed", range(8))
def test_a_version_that_all_ranks_took_is_never_lost(node, seed):
    chance = random.Random(seed)
    node.settings |= choose_settings(node, chance)
    print(node.settings)
    shape = {"ranks": chance.choice([1, 1, 2]), "size": chance.choice([4096, 2 * MIB])}

    node.write(0, **shape)
    safe = 0
    for _ in range(4):
        job = node.open(**shape)
        version = job.restore().version
        assert version >= safe
        safe = write_until_killed(node, job, version + 1, chance)
        printed = [line for line in job.messages() if line.startswith("perdure:")]
        assert [line for line in printed if "cannot use perdured" not in line] == []

    job = node.open(**shape)
    version = job.restore().version
    assert version >= safe
    job.checkpoint(version + 1)
    job.close_silently()
    node.wait_for_daemons()
    assert node.staged() == []
    assert node.restore(**shape) == Restored(version + 1)
