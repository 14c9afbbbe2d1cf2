"""Hosts in namespaces of a test's own, joined by a bridge that is in one too.

Each has a name, an address and a boot id, and sees its own disk and memory at the paths that the
settings give to all. The launcher runs beside the bridge. MPI itself goes through shared memory,
so that a link can fail Perdure alone.
"""

import os
import random
import re
import shutil
import subprocess
import uuid
from pathlib import Path

import processes
import pytest
from job import KIB
from node import BIN

SUBNET = "192.0.2"
HOST_VARIABLE = "PERDURE_TEST_HOST"

BRIDGE = """
ip link set lo up
ip link add switch address 02:00:00:00:00:01 type bridge
ip address add $1/24 dev switch
ip link set switch up
"""

HOST = """
echo $1 >/proc/sys/kernel/hostname
mount --bind "$3" /proc/sys/kernel/random/boot_id
mount --bind "$4" "$5"
mount --bind "$6" "$7"
ip -batch - <<END
link set lo up
link add eth0 type veth peer name $1 netns $8
address add $2/24 dev eth0
link set eth0 up
END
nsenter --target $8 --net ip link set $1 master switch up
"""


def keep_namespaces(node, kinds, script, *arguments):
    """Returns the process that holds them until the test ends."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    shell = ["sh", "-ec", f"{script}\necho ready; exec cat", "sh", *arguments]
    keeper = node.spawn(["unshare", *kinds, *shell], **pipes)
    if keeper.stdout.readline() != "ready\n":
        pytest.skip(f"cannot make hosts in namespaces: {keeper.stderr.read().strip()}")
    return keeper.pid


def enter_host(node, pid):
    return ["nsenter", "--target", pid, "--net", "--mount", "--uts", "env", "-C", node.disk]


class Host:
    def __init__(self, cluster, number):
        node = self.node = cluster.node
        self.name = f"host{number}"
        self.address = f"{SUBNET}.{number + 1}"
        # Where the test sees what the host has at the cluster's `disk` and `memory`.
        self.disk = node.disk / self.name
        self.memory = node.memory / self.name
        self.disk.mkdir()
        self.memory.mkdir()
        boot_id = node.private / f"{self.name}.boot"
        boot_id.write_text(f"{uuid.uuid4()}\n")
        mounts = [boot_id, self.disk, cluster.disk, self.memory, cluster.memory]
        kinds = ["--net", "--mount", "--uts"]
        self.pid = keep_namespaces(
            node, kinds, HOST, self.name, self.address, *mounts, cluster.bridge
        )
        self.enter = enter_host(node, self.pid)

    def run(self, *command, **options):
        return self.node.run(*self.enter, *command, **options)

    def perdure(self, verb, *words, **options):
        settings = self.node.settings
        store = settings["scratch" if settings["persistent"] == "none" else "persistent"]
        return self.run(BIN / "perdure", verb, store, *words, **options)

    def processes(self, *names):
        here = processes.with_variable(HOST_VARIABLE, self.pid)
        return [pid for pid in self.node.processes(*names) if pid in here]

    def daemon(self):
        (pid,) = self.processes("perdured")
        return pid

    def files(self, pattern="*"):
        """It may be called while a job makes and removes them."""
        tops = (self.disk, self.memory)
        paths = (Path(at, name) for top in tops for at, _, names in os.walk(top) for name in names)
        return [path for path in paths if path.match(pattern)]

    def stored_bytes(self, pattern):
        return sum(path.stat().st_size for path in self.files(pattern))

    def versions_with_parity(self):
        return {version_of(path) for path in self.files("*.parity")}

    def wipe(self):
        for entry in [*self.disk.iterdir(), *self.memory.iterdir()]:
            shutil.rmtree(entry)

    def set_link(self, state):
        self.run("ip", "link", "set", "eth0", state)

    def lose_packets_to(self, ports):
        """In silence, as behind a firewall. The kernel tries for hours to connect."""
        nobody = f"{SUBNET}.253"
        self.run("ip", "neighbour", "add", nobody, "lladdr", "02:00:00:00:00:02", "dev", "eth0")
        self.run("ip", "route", "add", "default", "via", nobody, "table", 9)
        rule = ["ip", "rule", "add", "dport", ports, "table", 9]
        run_or_skip(self.node, [*self.enter, *rule], "route by port")
        self.run("sh", "-c", "echo 127 >/proc/sys/net/ipv4/tcp_syn_retries")

    def bytes_sent(self):
        counters = processes.read_proc(self.pid, "net/dev").partition(b"eth0:")[2].split()
        return int(counters[8])

    def limit_sending(self, rate):
        limit_rate(self.node, self.enter, "eth0", rate)

    def limit_receiving(self, rate):
        limit_rate(self.node, [], self.name, rate)


def limit_rate(node, enter, interface, rate):
    """The queue is too long to drop anything."""
    queue = ["root", "tbf", "rate", rate, "burst", "32kb", "limit", "64mb"]
    tc = [*enter, "tc", "qdisc", "replace", "dev", interface, *queue]
    run_or_skip(node, tc, "slow a link down")


def run_or_skip(node, command, purpose):
    """For what a kernel may be built without."""
    process = node.spawn(command, stderr=subprocess.PIPE)
    if process.wait() != 0:
        pytest.skip(f"cannot {purpose}: {process.stderr.read().strip()}")


def version_of(file):
    return int(re.search(r"-v(\d+)-", file.parent.name)[1])


class Cluster:
    """From here on, everything that the node runs is inside the bridge's namespace.

    Jobs have a scratch in memory and no persistent tier, until the node's settings are changed.
    They take a host for each rank.
    """

    def __init__(self, node):
        for program in ("ip", "tc"):
            if shutil.which(program) is None:
                pytest.skip(f"{program} is not on PATH; it is in iproute2")
        self.node = node
        self.disk = node.disk / "local"
        self.memory = node.staging
        self.disk.mkdir()
        self._made = 0
        self._random = random.Random(1)
        is_root = os.geteuid() == 0
        kinds = ["--net", *([] if is_root else ["--map-root-user"])]
        self.bridge = keep_namespaces(node, kinds, BRIDGE, f"{SUBNET}.254")
        user = [] if is_root else ["--user", "--preserve-credentials"]
        node.enter = ["nsenter", "--target", self.bridge, "--net", *user]
        # Open MPI's ranks reach their launcher over TCP, by default on loopback.
        node.enter += ["env", "PMIX_MCA_ptl_base_if_include=switch"]
        self.set(persistent="none", scratch=self.memory / "scratch")

    def set(self, **settings):
        self.node.settings |= settings

    def add(self, count):
        """New hosts, which are empty."""
        self._made += count
        return [Host(self, number) for number in range(self._made - count, self._made)]

    def lose(self, hosts, *lost):
        """Returns the hosts in another order, with a spare for each that is lost."""
        for host in lost:
            processes.kill(*host.processes())
            host.set_link("down")
        spares = dict(zip(lost, self.add(len(lost)), strict=True))
        return self.shuffled([spares.get(host, host) for host in hosts])

    def shuffled(self, hosts):
        while (order := self._random.sample(hosts, len(hosts))) == hosts:
            pass
        return order

    def launch(self, hosts, **options):
        enter = " ".join(enter_host(self.node, f"${HOST_VARIABLE}")[:-1])
        before = ["sh", "-c", f'exec {enter} "$0" "$@"', self.node.disk]
        ranks = [{HOST_VARIABLE: host.pid} for host in hosts]
        return self.node.launch(ranks, before=before, **options)

    def open(self, hosts, *, size=600 * KIB, **options):
        """The shards differ in size, and the least has `size`."""
        job = self.launch(hosts, **options)
        for number, rank in enumerate(job.ranks):
            rank.send(f"open 1 {size + number % 3 * size // 2 + 8 * number} state")
        assert job.answer() == "ok"
        return job

    def write(self, hosts, *versions, **options):
        """Runs a whole job, which must print nothing."""
        job = self.open(hosts, **options)
        job.checkpoint(*versions)
        job.close_silently()
        self.node.wait_for_daemons()

    def restore(self, hosts, **options):
        """Runs a whole job, which must print nothing, and returns the version."""
        job = self.open(hosts, **options)
        restored = job.restore()
        job.close_silently()
        self.node.wait_for_daemons()
        return restored and restored.version

    def wait_for_parity(self, hosts, version):
        """Without a call that would also flush it."""
        processes.wait_until(
            lambda: all(version in host.versions_with_parity() for host in hosts),
            f"all hosts have parity of version {version}",
        )
