"""`perdure flush` on the hosts that are left of a dead job."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import processes
import pytest


@pytest.fixture(autouse=True)
def _private_staging(cluster, node):
    cluster.set(persistent=node.store, scratch="none", persistent_interval="1h")


def open_with_version_two_on_the_hosts(cluster, hosts):
    """Only the first version is due for the persistent tier."""
    job = cluster.open(hosts)
    job.checkpoint(1)
    assert job.ask("wait") == "durable"
    job.checkpoint(2)
    cluster.wait_for_parity(hosts, 2)
    return job


def survivors_of_a_job(cluster, count, lost):
    """Surviving daemons, if there are any, have done what they can."""
    hosts = cluster.add(count)
    job = open_with_version_two_on_the_hosts(cluster, hosts)
    processes.kill(*(pid for rank in lost for pid in hosts[rank].processes("perdured")))
    job.kill(lost[0])
    cluster.node.wait_for_daemons()
    assert cluster.node.versions("durable") == [1]
    return [host for rank, host in enumerate(hosts) if rank not in lost]


def check_version_two_needs_no_host(cluster, ranks):
    node = cluster.node
    assert node.versions("durable") == [1, 2]
    assert list(node.store.rglob("*.parity")) == []
    node.perdure("verify")
    assert cluster.restore(cluster.add(1) * ranks, redundancy="none") == 2


def files_in_store(node):
    return sorted(node.store.rglob("*"))


def test_the_last_of_the_survivors_rebuilds_the_lost_shards(cluster, node):
    cluster.set(redundancy="rs:4+2", mode="thread")
    *others, last = survivors_of_a_job(cluster, 6, lost=[0, 3])
    for host in others:
        said = host.perdure("flush").stdout
        print(said)
        assert "flush the job's other nodes" in said
        assert node.versions("durable") == [1]

    before = files_in_store(node), last.files()
    said = last.perdure("flush", "--dry-run").stdout
    print(said)
    assert "would rebuild ranks 0, 3 of state@2" in said
    assert (files_in_store(node), last.files()) == before

    report = json.loads(last.perdure("flush", "--json").stdout)
    print(report)
    (parity,) = report["parity"]
    assert (parity["version"], parity["rebuilt"], parity["missing"]) == (2, [0, 3], [])
    assert report["freed_bytes"] > 0
    assert last.files() == []
    check_version_two_needs_no_host(cluster, 6)
    for host in others:
        print(host.files(), host.perdure("flush").stdout)
        assert host.files() == []


@pytest.mark.parametrize(("mode", "scratch"), [("async", None), ("thread", "disk")])
def test_the_survivors_flush_all_at_once(cluster, mode, scratch):
    cluster.set(redundancy="rs:4+2", mode=mode)
    if scratch:
        cluster.set(scratch=cluster.disk / "scratch")
    survivors = survivors_of_a_job(cluster, 6, lost=[0, 1])
    with ThreadPoolExecutor(len(survivors)) as pool:
        said = [done.stdout for done in pool.map(lambda host: host.perdure("flush"), survivors)]
    print(said)
    assert any("from parity; that makes it durable" in text for text in said)
    check_version_two_needs_no_host(cluster, 6)


@pytest.mark.parametrize("mishap", ["rejected", "cut short", "flipped"])
def test_the_survivors_rebuild_an_older_version_if_the_newest_is_of_no_use(cluster, node, mishap):
    cluster.set(mode="thread", scratch=cluster.disk / "scratch")
    hosts = cluster.add(3)
    job = open_with_version_two_on_the_hosts(cluster, hosts)
    job.checkpoint(3)
    cluster.wait_for_parity(hosts, 3)
    job.kill(2)
    (parity,) = hosts[0].files("*-v3-*/*.parity")
    if mishap == "rejected":
        for host in hosts[:2]:
            host.perdure("flush")
        hosts[0].perdure("reject", "state@3")
    elif mishap == "cut short":
        os.truncate(parity, 100)
    else:
        with parity.open("r+b") as file:
            file.seek(4096)
            file.write(bytes(400 << 10))
    for host in hosts[:2] * 2:
        host.perdure("flush", expect=None)
    assert 2 in node.versions("durable")


def test_too_few_survivors_say_what_is_missing_and_publish_nothing(cluster, node):
    cluster.set(mode="thread")
    (survivor,) = survivors_of_a_job(cluster, 3, lost=[0, 1])
    said = survivor.perdure("flush").stdout
    print(said)
    assert "flush the job's other nodes to get ranks 0" in said
    assert node.versions("durable") == [1]
    job = cluster.open(cluster.add(3))
    assert job.restore().version == 1
    print(job.close())


def test_the_daemons_of_a_killed_job_free_all_of_its_memory(cluster, node):
    hosts = cluster.add(3)
    open_with_version_two_on_the_hosts(cluster, hosts).kill()
    node.wait_for_daemons()
    assert node.versions("durable") == [1, 2]
    assert [host.files() for host in hosts] == [[]] * 3


def test_a_running_job_is_left_alone(cluster, node):
    hosts = cluster.add(2)
    job = open_with_version_two_on_the_hosts(cluster, hosts)
    for host in hosts:
        assert "nothing to flush" in host.perdure("flush").stdout
        assert 2 in host.versions_with_parity()
    assert node.versions("durable") == [1]
    job.close_silently()
    assert node.versions("durable") == [1, 2]
    assert [host.files() for host in hosts] == [[], []]
