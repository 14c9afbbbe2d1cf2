"""Hosts, daemons and links that fail while a shard is on its way."""

import processes
import pytest
from job import KIB, MIB
from node import needs_ucx
from processes import wait_until

# A shard takes many seconds at the slow rate, which the fault cuts short.
SIZE = 6 * MIB
SLOW = "4mbit"
FAST = "100gbit"


@pytest.fixture(autouse=True)
def _short_patience(cluster):
    cluster.set(peer_timeout="2s", daemon_timeout="2s")


def interrupt(job, command, sender, fault):
    """Has all ranks begin the command, and calls `fault` once the host has sent a little."""
    sender.limit_sending(SLOW)
    before = sender.bytes_sent()
    job.send(command)
    wait_until(lambda: sender.bytes_sent() > before + 128 * KIB, "the transfer has begun")
    fault()
    assert sender.bytes_sent() < before + SIZE / 2
    sender.limit_sending(FAST)


def open_with_one_version(cluster, hosts, **options):
    job = cluster.open(hosts, size=SIZE, **options)
    job.checkpoint(1)
    assert job.ask("wait") == "redundant"
    return job


def errors_logged_on(cluster, host):
    events = cluster.node.events(host.memory)
    return [event["message"] for event in events if event["event"] == "error"]


def test_the_daemons_of_a_killed_job_finish_its_parity(cluster, node):
    cluster.set(redundancy="rs:4+2", peer_timeout="20s", daemon_timeout="1h")
    hosts = cluster.add(6)
    job = cluster.open(hosts)
    # The others are done long before this one, which still needs their shards.
    hosts[2].limit_receiving(SLOW)
    daemons = node.daemons()
    for daemon in daemons:
        processes.freeze(daemon)
    job.checkpoint(1)
    job.kill()
    assert not any(host.versions_with_parity() for host in hosts)
    for daemon in daemons:
        processes.thaw(daemon)
    node.wait_for_daemons()
    assert [errors_logged_on(cluster, host) for host in hosts] == [[]] * 6
    hosts[2].limit_receiving(FAST)
    assert cluster.restore(cluster.lose(hosts, *hosts[:2])) == 1


@pytest.mark.parametrize("fault", [processes.kill, processes.freeze], ids=["killed", "frozen"])
def test_a_rank_stands_in_for_a_daemon_that_fails_while_sending(cluster, fault):
    hosts = cluster.add(3)
    job = open_with_one_version(cluster, hosts)
    daemon = hosts[1].daemon()
    interrupt(job, "checkpoint 2", hosts[1], lambda: fault(daemon))
    assert job.answer() == "ok"
    assert job.ask("wait") == "redundant"
    messages = job.close()
    print(messages)
    assert all("cannot use perdured" in message for message in messages)
    processes.kill(daemon)
    assert cluster.restore(cluster.lose(hosts, hosts[1]), size=SIZE) == 2


@pytest.mark.parametrize(
    ("mode", "transport"), [("async", "tcp"), pytest.param("sync", "ucx", marks=needs_ucx)]
)
def test_a_link_that_goes_down_fails_the_wait_and_the_next_makes_up_for_it(
    cluster, mode, transport
):
    cluster.set(mode=mode, transport=transport, peer_timeout="1s")
    # UCX may print that it cannot connect, by default among the ranks' answers.
    cluster.set(UCX_LOG_FILE=cluster.node.private / "ucx-%p.log")
    hosts = cluster.add(3)
    job = open_with_one_version(cluster, hosts)
    interrupt(job, "checkpoint 2", hosts[1], lambda: hosts[1].set_link("down"))
    assert job.answer() == "ok"
    answer = job.ask("wait")
    print(answer)
    assert answer.startswith("error ")
    assert "cannot make version 2 of state redundant" in answer
    assert hosts[1].address in answer
    hosts[1].set_link("up")
    assert job.ask("wait") == "redundant"
    job.close_silently()
    assert cluster.restore(cluster.lose(hosts, hosts[1]), size=SIZE) == 2


@needs_ucx
def test_ucx_gives_up_on_ports_that_never_answer(cluster):
    """Perdure's own connection is made, as when a link fails just after that."""
    ports = "20000-20999"
    cluster.set(mode="sync", transport="ucx", peer_timeout="1s", UCX_TCP_PORT_RANGE=ports)
    hosts = cluster.add(2)
    job = cluster.open(hosts)
    for host in hosts:
        host.lose_packets_to(ports)
    job.checkpoint(1)
    answer = job.ask("wait")
    print(answer)
    assert "cannot make version 1 of state redundant" in answer
    assert "transport is ucx" in answer


def test_the_others_give_up_on_a_frozen_host_and_go_on_when_it_thaws(cluster):
    cluster.set(mode="thread")
    hosts = cluster.add(3)
    job = open_with_one_version(cluster, hosts)
    interrupt(job, "checkpoint 2", hosts[1], lambda: processes.freeze(job.ranks[1].pid))
    for host in (hosts[0], hosts[2]):
        (error,) = wait_until(lambda host=host: errors_logged_on(cluster, host), "it gives up")
        print(error)
        assert hosts[1].address in error
        assert "silent" in error
    processes.thaw(job.ranks[1].pid)
    assert job.answer() == "ok"
    assert "cannot make version 2 of state redundant" in job.ask("wait")
    assert job.ask("wait") == "redundant"
    job.close_silently()


def test_a_host_that_dies_while_sending_leaves_the_version_before(cluster, node):
    cluster.set(scratch_versions=1, peer_timeout="1s")
    hosts = cluster.add(3)
    job = open_with_one_version(cluster, hosts)

    def pull_the_plug():
        hosts[0].set_link("down")
        processes.kill(*hosts[0].processes())

    interrupt(job, "checkpoint 2", hosts[0], pull_the_plug)
    job.wait_for_death()
    node.wait_for_daemons()
    job = cluster.open(cluster.lose(hosts, hosts[0]), size=SIZE)
    assert job.restore().version == 1
    print(job.close())


@pytest.mark.parametrize(("redundancy", "outcome"), [("rs:2+2", "1 1"), ("xor:3", "error ")])
def test_a_rebuild_does_without_a_host_that_is_cut_off_or_fails_on_all_ranks(
    cluster, redundancy, outcome
):
    cluster.set(redundancy=redundancy, mode="thread", peer_timeout="1s")
    hosts = cluster.add(4)
    cluster.write(hosts, 1, size=SIZE)
    hosts[:1] = cluster.add(1)
    job = cluster.open(hosts, size=SIZE)
    interrupt(job, "restore", hosts[2], lambda: hosts[2].set_link("down"))
    answer = job.answer()
    print(answer)
    assert answer.startswith(outcome)
    assert outcome == "1 1" or hosts[2].address in answer
    hosts[2].set_link("up")
    assert job.restore().version == 1
    print(job.ask("close"), job.exit())


def test_hosts_that_cannot_reach_each_other_say_so_at_open(cluster):
    hosts = cluster.add(2)
    job = cluster.launch(hosts, redundancy="partner", listen="lo")
    answer = job.ask("open 1 8 state")
    print(answer)
    assert "cannot set up redundancy" in answer
    assert "`listen`" in answer
    assert job.exit() == []
