"""What a job restores when it comes back with hosts lost, and its ranks in other places."""

import itertools
import shutil

import pytest
from hosts import Cluster
from node import BUILD, needs_ucx

PATTERNS = [lost for count in (1, 2) for lost in itertools.combinations(range(6), count)]


@pytest.fixture(name="written", scope="module")
def written_fixture(module_node):
    """Six hosts that have written two versions, and two spares."""
    cluster = Cluster(module_node)
    cluster.set(redundancy="rs:4+2")
    hosts = cluster.add(6)
    cluster.write(hosts, 1, 2)
    for host in hosts:
        shutil.copytree(host.memory, module_node.memory / f"{host.name} then", symlinks=True)
    return cluster, hosts, cluster.add(2)


@pytest.mark.parametrize("lost", PATTERNS, ids=lambda lost: "+".join(map(str, lost)))
def test_every_loss_of_up_to_two_of_six_hosts_restores(written, lost):
    cluster, hosts, spares = written
    kept = [host for number, host in enumerate(hosts) if number not in lost]
    for host in hosts + spares:
        host.wipe()
    for host in kept:
        then = cluster.node.memory / f"{host.name} then"
        shutil.copytree(then, host.memory, symlinks=True, dirs_exist_ok=True)
    assert cluster.restore(cluster.shuffled(kept + spares[: len(lost)])) == 2


def test_two_hosts_cover_each_other_with_no_setting_but_scratch(cluster):
    hosts = cluster.add(2)
    cluster.write(hosts, 1)
    assert cluster.restore(cluster.lose(hosts, hosts[0])) == 1


@pytest.mark.parametrize(
    ("redundancy", "count", "losses", "mode", "scratch"),
    [
        ("partner", 2, 1, "sync", "disk"),
        ("partner", 5, 1, "thread", "memory"),
        ("xor:3", 4, 1, "async", "disk"),
        ("auto", 6, 1, "sync", "memory"),
        ("rs:4+2", 6, 2, "thread", "disk"),
    ],
)
def test_a_restart_makes_the_version_redundant_again(
    cluster, redundancy, count, losses, mode, scratch
):
    cluster.set(redundancy=redundancy, mode=mode, scratch=getattr(cluster, scratch) / "scratch")
    first = cluster.add(count)
    job = cluster.open(first)
    job.checkpoint(1, 2)
    assert job.ask("wait") == "redundant"
    job.close_silently()

    second = cluster.lose(first, *first[:losses])
    assert cluster.restore(second) == 2
    assert cluster.restore(cluster.lose(second, *first[losses : 2 * losses])) == 2


def test_hosts_with_two_ranks_are_lost_and_others_take_more(cluster):
    cluster.set(redundancy="rs:2+2", scratch=cluster.disk / "scratch")
    a, b, c, d = cluster.add(4)
    cluster.write([a, b, a, c, d, b], 1, 2)
    e, f = cluster.add(2)
    assert cluster.restore([c, e, d, d, f, c]) == 2
    assert cluster.restore([f, f, f, e, e, e], redundancy="partner") == 2


def test_too_few_hosts_get_a_weaker_scheme_and_one_warning(cluster):
    cluster.set(redundancy="rs:4+2")
    hosts = cluster.add(3)
    job = cluster.open(hosts)
    job.checkpoint(1)
    (warning,) = job.close()
    assert "needs 6 failure domains, and this job has 3" in warning
    assert "covers the loss of any 2" in warning
    assert cluster.restore(cluster.lose(hosts, *hosts[:2]), redundancy="auto") == 1


def test_too_many_losses_are_an_error_on_all_ranks_while_any_host_remembers(cluster):
    cluster.set(redundancy="rs:4+2")
    hosts = cluster.add(6)
    cluster.write(hosts, 1, 2)
    spares = cluster.add(5)
    for chosen in (spares[:3] + hosts[3:], spares + hosts[5:]):
        job = cluster.open(chosen)
        answer = job.ask("restore")
        print(answer)
        assert answer.startswith("error no version of state can be restored")
        assert "too little parity" in answer
        job.close_silently()
    # The failed restarts have cost nothing.
    assert cluster.restore(cluster.shuffled(spares[:2] + hosts[2:])) == 2


def test_too_many_losses_give_the_persistent_copy_with_a_warning(cluster, node):
    cluster.set(redundancy="rs:4+2", persistent=node.store, scratch=cluster.disk / "scratch")
    hosts = cluster.add(6)
    cluster.write(hosts, 1)
    cluster.write(hosts, 2, persistent_interval=-1)
    job = cluster.open(cluster.lose(hosts, *hosts[:3]))
    assert job.restore().version == 1
    (warning,) = job.close()
    assert "cannot restore version 2 of state" in warning
    assert "falling back to version 1" in warning


@needs_ucx
def test_shards_and_parity_travel_over_ucx(cluster):
    cluster.set(transport="ucx")
    hosts = cluster.add(3)
    cluster.write(hosts, 1)
    assert cluster.restore(cluster.lose(hosts, hosts[0])) == 1


def test_a_veloc_job_loses_a_host_and_gets_what_its_ec_interval_covered(cluster, node):
    settings = node.private / "veloc.cfg"
    settings.write_text(f"scratch = {cluster.disk}/veloc\nmode = async\nec_interval = 3600\n")
    del node.settings["scratch"], node.settings["persistent"]
    veloc = {"program": BUILD / "tests" / "scripted_veloc_job", "arguments": [settings]}
    hosts = cluster.add(3)
    job = cluster.open(hosts, **veloc)
    for version in range(1, 6):
        job.do(f"checkpoint {version}", "wait")
    job.kill()
    node.wait_for_daemons()
    assert [host.versions_with_parity() for host in hosts] == [{1}] * 3

    hosts = cluster.lose(hosts, hosts[0])
    job = cluster.open(hosts, **veloc)
    assert job.restore().version == 1
    job.checkpoint(2, 3, 4)
    assert "falling back to version 1" in job.close()[0]
    assert cluster.restore(cluster.lose(hosts, hosts[0]), **veloc) == 4
