"""What a job's ports and its parity give away."""

import base64
import struct
import subprocess
import sys

import processes
from node import BUILD, PROGRAMS
from test_modules import encrypted

CHALLENGE_BYTES = 40
PORTS = (7400, 7401)  # The rank's and the daemon's.


def open_and_learn_secret(cluster, hosts):
    notes = cluster.node.private / "broadcasts"
    preload = BUILD / "tests" / "note_broadcasts.so"
    job = cluster.open(hosts, LD_PRELOAD=preload, PERDURE_TEST_BROADCASTS=notes)
    (secret,) = set(notes.read_text().split())
    notes.unlink()
    return job, secret


def bytes_given_to(caller, host, manners):
    """Calls both ports in each manner, all at once."""
    program = [*caller.enter, sys.executable, PROGRAMS / "caller.py", host.address]
    calls = [
        caller.node.spawn([*program, port, manner], stdout=subprocess.PIPE)
        for manner in manners
        for port in PORTS
    ]
    return {int(call.communicate(timeout=processes.DEADLINE_S)[0]) for call in calls}


def test_a_caller_without_this_launchs_secret_gets_a_challenge_and_no_more(cluster):
    cluster.set(listen=f":{PORTS[0]}", peer_timeout="2s")
    *hosts, stranger = cluster.add(3)
    job, old_secret = open_and_learn_secret(cluster, hosts)
    job.checkpoint(1)
    job.close_silently()
    cluster.node.wait_for_daemons()

    job, secret = open_and_learn_secret(cluster, hosts)
    manners = ["silence", "request", "00" * 32, old_secret]
    assert bytes_given_to(stranger, hosts[0], manners) == {CHALLENGE_BYTES}
    assert min(bytes_given_to(stranger, hosts[0], [secret])) > CHALLENGE_BYTES
    job.checkpoint(2)
    assert job.ask("wait") == "redundant"
    job.close_silently()


def test_the_secret_is_in_no_file_message_or_command_line(cluster, node):
    cluster.set(persistent=node.store, scratch=cluster.disk / "scratch", peer_timeout="1s")
    hosts = cluster.add(2)
    job, secret = open_and_learn_secret(cluster, hosts)
    job.checkpoint(1)
    assert job.ask("wait") == "durable"
    hosts[1].set_link("down")
    job.checkpoint(2)
    failure = job.ask("wait")
    assert "cannot make version 2 of state redundant" in failure

    seen = [failure.encode()]
    seen += [
        processes.read_proc(pid, name)
        for pid in node.processes()
        for name in ("cmdline", "environ")
    ]
    job.kill()
    node.wait_for_daemons()
    # MPI's own buffers are in another folder.
    for folder in (node.disk, *(host.memory for host in hosts)):
        seen += [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    raw = bytes.fromhex(secret)
    for form in (raw, secret.encode(), secret.upper().encode(), base64.b64encode(raw)):
        assert not any(form[:16] in text for text in seen)


def words_of_rank_zero(version):
    """Four from the middle of what programs/job_state.hpp makes."""
    start = 0x9E3779B97F4A7C15 + version * 0xBF58476D1CE4E5B9
    return struct.pack("4Q", *((start + at * 0xD6E8FEB86659FD93) % 2**64 for at in range(500, 504)))


def test_a_partners_copy_is_encrypted_on_its_disk_and_rebuilds_with_the_key(cluster, node):
    cluster.set(redundancy="partner", scratch=cluster.disk / "scratch", compression="off")

    def files_with_plain_text(host, version):
        return [file for file in host.files() if words_of_rank_zero(version) in file.read_bytes()]

    hosts = cluster.add(2)
    cluster.write(hosts, 1)
    assert [file.suffix for file in files_with_plain_text(hosts[1], 1)] == [".parity"]

    cluster.set(**encrypted(node))
    cluster.write(hosts, 2)
    again = cluster.lose(hosts, hosts[0])
    assert cluster.restore(again) == 2
    for host in hosts + again:
        assert 2 in host.versions_with_parity()
        assert files_with_plain_text(host, 2) == []
