"""A moment of scripts/soak, and that its oracle notices what it is there for."""

import pytest
from soak import Soak
from soak_oracle import BrokenPromiseError, has_grown


@pytest.fixture(name="soak")
def soak_fixture(node, mounts):
    return Soak(node, mounts, seed=1)


def test_jobs_keep_their_promises_through_each_kind_of_fault(soak):
    soak.play_round(list(soak.steps))
    for kind in ("ranks killed", "daemons killed", "losses of nodes", "disks filled"):
        assert soak.counts[kind] > 0
    assert soak.counts["bits flipped"] > 0
    assert soak.counts["restores checked"] > 0


def test_the_oracle_notices_a_wrong_byte_and_a_lost_version(soak, monkeypatch):
    steady, ask = soak.steady, soak.steady.job.ask

    def ask_and_spoil(command):
        answer = ask(command)
        with steady.memory.paths[1][2].open("r+b") as region:
            byte = region.read(1)[0]
            region.seek(0)
            region.write(bytes([byte ^ 1]))
        return answer

    monkeypatch.setattr(steady.job, "ask", ask_and_spoil)
    with pytest.raises(BrokenPromiseError, match="came back wrong"):
        steady.restore_newest()

    # The oracle is told of a version that was never taken.
    monkeypatch.setattr(soak.guest.job, "ask_each", lambda _: ["ok", "ok"])
    soak.guest.checkpoint()
    with pytest.raises(BrokenPromiseError, match="version 2 is lost"):
        soak.guest.restore_newest()


def test_a_leak_is_growth_and_noise_or_warming_up_is_not():
    assert has_grown([10 + sample // 20 for sample in range(80)], slack=0)
    assert not has_grown([10 + sample % 7 for sample in range(80)], slack=0)
    assert not has_grown([min(sample, 15) for sample in range(80)], slack=0)
