"""A Slurm cluster of a test's own: two nodes, in a network namespace that leads nowhere.

Each node has its own name and its own shared memory for staging.
"""

import contextlib
import os
import shutil
import subprocess
import time

import pytest
from hosts import BRIDGE, SUBNET, keep_namespaces
from processes import kill, name_of, wait_until

SETTINGS = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool-%n
TmpFS={folder}/tmp-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
MailProg=/bin/true
KillWait=1
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=pmix
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0,sched_min_interval=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=n1 NodeHostname=n1 NodeAddr=127.0.0.1 Port=16818 CPUs=1
NodeName=n2 NodeHostname=n2 NodeAddr=127.0.0.1 Port=16819 CPUs=1
PartitionName=low Nodes=n[1-2] PriorityTier=1 GraceTime=120 Default=YES
PartitionName=high Nodes=n[1-2] PriorityTier=10
"""

NODE = """
echo $1 >/proc/sys/kernel/hostname
mount -t tmpfs none "$2"
mount --bind "$3" /etc/hosts
exec slurmd -D -N $1
"""


class Slurm:
    def __init__(self, node, more_settings=""):
        path = f"{os.environ['PATH']}:/usr/sbin"
        for program in ("munged", "slurmctld", "slurmd", "sbatch", "ip"):
            if shutil.which(program, path=path) is None:
                pytest.skip(f"{program} is not installed")
        if os.geteuid() != 0:
            pytest.skip("only root can run Slurm")
        self.node = node
        folder = node.private / "slurm"
        for name in ("spool-n1", "spool-n2", "tmp-n1", "tmp-n2"):
            (folder / name).mkdir(parents=True)
        (folder / "slurm.conf").write_text(SETTINGS.format(folder=folder) + more_settings)
        (folder / "hosts").write_text("127.0.0.1 localhost n1 n2\n")
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)

        # Open MPI won't use loopback between nodes.
        keeper = keep_namespaces(node, ["--net"], BRIDGE, f"{SUBNET}.1")
        # While it is open, no other namespace can get its number.
        self._network = os.open(f"/proc/{keeper}/ns/net", os.O_RDONLY)
        node.cleanup.callback(os.close, self._network)
        node.cleanup.callback(self._end_steps)
        node.enter = ["nsenter", "--target", keeper, "--net"]
        del node.settings["job_id"]
        node.settings |= {"SLURM_CONF": folder / "slurm.conf", "PATH": path, "listen": "switch"}
        node.settings |= {"OMPI_MCA_btl": "self,tcp"}

        files = {"socket": "sock", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        self._start(
            "munged",
            "-F",
            "--force",
            *(f"--{key}={folder}/munge.{end}" for key, end in files.items()),
        )
        wait_until((folder / "munge.sock").exists, "munged listens")
        self._start("slurmctld", "-D", "-c")
        for name in ("n1", "n2"):
            script = ["sh", "-ec", NODE, "sh", name, node.staging, folder / "hosts"]
            self._start("unshare", "--mount", "--uts", *script)
        wait_until(
            lambda: self.run("sinfo", "-hNp", "low", "-o", "%t") == "idle\nidle", "nodes are up"
        )

    def _start(self, *command):
        self.node.spawn(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def _processes(self):
        """slurmstepd overwrites its environment, so only its network tells that it is ours."""
        ours = f"net:[{os.fstat(self._network).st_ino}]"
        found = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                found += [int(pid)] * (os.readlink(f"/proc/{pid}/ns/net") == ours)
        return found

    def _end_steps(self):
        while found := self._processes():
            kill(*found)

    def run(self, *command, **settings):
        return self.node.run(*command, **settings).stdout.strip()

    def submit(self, *words, **settings):
        return self.run("sbatch", "--parsable", "--nodes", 2, "--ntasks", 2, *words, **settings)

    def show(self, job):
        words = self.run("scontrol", "--oneliner", "show", "job", job).split()
        return dict(word.split("=", 1) for word in words if "=" in word)

    def wait_for(self, job, **fields):
        wait_until(lambda: self.show(job).items() >= fields.items(), f"job {job} has {fields}")

    def release(self, job):
        """A job that is requeued would wait for two minutes, and its old steps end meanwhile."""
        wait_until(
            lambda: "slurmstepd" not in map(name_of, self._processes()), "its steps have ended"
        )
        # Slurm refuses a start in the second in which it revoked the job's credential.
        time.sleep(1.1)
        self.run("scontrol", "update", f"JobId={job}", "StartTime=now")
