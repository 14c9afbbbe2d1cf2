"""A Slurm cluster of a test's own: two nodes, in a network namespace that has only loopback.

Each node has its own name and its own shared memory for staging.
"""

import os
import shutil
import subprocess

import pytest
from hosts import keep_namespaces
from processes import wait_until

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
    def __init__(self, node):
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
        (folder / "slurm.conf").write_text(SETTINGS.format(folder=folder))
        (folder / "hosts").write_text("127.0.0.1 localhost n1 n2\n")
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)

        # Names resolve only where there is an address besides 127.0.0.1.
        keeper = keep_namespaces(node, ["--net"], "ip link set lo up; ip address add 127.0.0.2/8 dev lo")
        node.enter = ["nsenter", "--target", keeper, "--net"]
        del node.settings["job_id"]
        node.settings |= {"SLURM_CONF": folder / "slurm.conf", "PATH": path, "listen": "127.0.0.1"}
        node.settings |= {"OMPI_MCA_btl": "self,tcp"}
        node.settings |= {f"OMPI_MCA_{part}_tcp_if_include": "lo" for part in ("btl", "oob")}

        files = {"socket": "sock", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        self._start("munged", "-F", "--force", *(f"--{key}={folder}/munge.{end}" for key, end in files.items()))
        wait_until((folder / "munge.sock").exists, "munged listens")
        self._start("slurmctld", "-D", "-c")
        for name in ("n1", "n2"):
            script = ["sh", "-ec", NODE, "sh", name, node.staging, folder / "hosts"]
            self._start("unshare", "--mount", "--uts", *script)
        wait_until(lambda: self.run("sinfo", "-hNp", "low", "-o", "%t") == "idle\nidle", "nodes are up")

    def _start(self, *command):
        self.node.spawn(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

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
        """A job that is requeued would wait for two minutes."""
        self.run("scontrol", "update", f"JobId={job}", "StartTime=now")
