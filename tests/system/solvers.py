"""Runs the examples that announce their checkpoints, and take STEPS and EVERY as arguments."""

import re
import subprocess

import processes
from launcher import MPIEXEC


def steps_in(output, event):
    return [int(step) for step in re.findall(rf"^{event} at step (\d+)$", output, re.MULTILINE)]


def kill_a_rank(node, ranks, program, every):
    """Kills one after three checkpoints, and returns the last step that was announced."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    launcher = node.spawn([MPIEXEC, "-n", ranks, program, 10**9, every], **pipes)
    output = "".join(launcher.stdout.readline() for _ in range(3))
    running = node.processes(program.name[:15])
    assert len(running) == ranks, output
    processes.kill(running[-1])
    output += launcher.stdout.read()
    assert launcher.wait() != 0
    processes.wait_for_exit(*running)
    return max(steps_in(output, "checkpoint"))
