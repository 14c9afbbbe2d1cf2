"""Drives programs/scripted_job.cpp, one rank at a time or all together."""

import os
import select
import tempfile
from pathlib import Path
from typing import NamedTuple

import processes
from launcher import MPIEXEC
from processes import DEADLINE_S

KIB = 1 << 10
MIB = 1 << 20
CHUNK = 512 << 10
GIB = 1 << 30


class Restored(NamedTuple):
    version: int
    seed: int = 1


class Rank:
    """Talks through named pipes, since a launcher gives its own input to one rank only."""

    def __init__(self, folder, number):
        self._pipes = [folder / f"{number}.{end}" for end in ("in", "out")]
        for pipe in self._pipes:
            os.mkfifo(pipe)
        self._commands = open(self._pipes[0], "r+b", buffering=0)  # noqa: SIM115
        self._answers = open(os.open(self._pipes[1], os.O_RDONLY | os.O_NONBLOCK), "rb", 0)  # noqa: SIM115
        self._unread = b""
        self.pid = None

    def redirected(self, command):
        script = 'exec <"$1" >"$2"; shift 2; exec "$@"'
        return ["sh", "-c", script, "sh", *self._pipes, *command]

    def send(self, *commands):
        self._commands.write("".join(f"{command}\n" for command in commands).encode())

    def answer(self):
        while b"\n" not in self._unread:
            assert select.select([self._answers], [], [], DEADLINE_S)[0], "the rank hangs"
            more = self._answers.read(1 << 16)
            assert more, "the rank has ended"
            self._unread += more
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode()

    def ask(self, command):
        self.send(command)
        return self.answer()

    def end_input(self):
        self._commands.close()

    def release(self):
        self._commands.close()
        self._answers.close()


class Job:
    def __init__(self, node, command, variables_of_ranks):
        """One rank runs without a launcher, and without MPI."""
        folder = Path(tempfile.mkdtemp(dir=node.private))
        self.ranks = [Rank(folder, number) for number in range(len(variables_of_ranks))]
        parts = []
        for rank, variables in zip(self.ranks, variables_of_ranks, strict=True):
            node.cleanup.callback(rank.release)
            assignments = [f"{name}={value}" for name, value in variables.items()]
            parts.append(rank.redirected(["env", *assignments, *command]))
        launch = parts[0]
        if len(parts) > 1:
            launch = [MPIEXEC, *[word for part in parts for word in ("-n", 1, *part, ":")][:-1]]
        self._log = folder / "log"
        with self._log.open("w") as log:
            self._launcher = node.spawn(launch, stdout=log, stderr=log)
        for rank in self.ranks:
            rank.pid = int(rank.answer().removeprefix("pid "))

    def send(self, *commands):
        for rank in self.ranks:
            rank.send(*commands)

    def answers(self):
        return [rank.answer() for rank in self.ranks]

    def ask_each(self, command):
        self.send(command)
        return self.answers()

    def answer(self):
        """The answer that all ranks must agree on."""
        first, *others = self.answers()
        assert others == [first] * len(others)
        return first

    def ask(self, command):
        self.send(command)
        return self.answer()

    def do(self, *commands):
        for command in commands:
            assert self.ask(command) == "ok"

    def checkpoint(self, *versions):
        self.do(*(f"checkpoint {version}" for version in versions))

    def restore(self, version=None):
        """Every rank has checked its bytes, and all of them came from the same writer."""
        answer = self.ask("restore" if version is None else f"restore {version}")
        if answer == "none":
            return None
        assert answer[0].isdigit(), answer
        return Restored(*map(int, answer.split()))

    def messages(self):
        return self._log.read_text().splitlines()

    def exit(self):
        """Returns what the job has printed."""
        for rank in self.ranks:
            rank.end_input()
        assert self._launcher.wait(DEADLINE_S) == 0, self.messages()
        return self.messages()

    def close(self):
        self.do("close")
        return self.exit()

    def close_silently(self):
        assert self.close() == []

    def kill(self, rank=0):
        """The launcher ends the other ranks."""
        processes.kill(self.ranks[rank].pid)
        self.wait_for_death()

    def wait_for_death(self):
        assert self._launcher.wait(DEADLINE_S) != 0
        processes.wait_for_exit(*(rank.pid for rank in self.ranks))
