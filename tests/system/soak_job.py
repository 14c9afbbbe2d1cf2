"""One of the soak's jobs: what is done to it, and what it has been promised."""

import shutil
import time

import processes
from soak_oracle import Memory, require

KEPT_VERSIONS = 3


class SoakedJob:
    """Two ranks, in the failure domains that `domains` names."""

    def __init__(self, soak, name, job_id, domains):
        self.name = name
        self.job = None
        self._soak, self._chance, self._counts = soak, soak.chance, soak.counts
        self._job_id = f"{soak.node.id}-{job_id}"
        self.memory = Memory(soak.node.memory / name, len(domains), soak.chance)
        roots = soak.disks.roots
        self._ranks = [
            {
                "failure_domain": domain,
                "scratch": roots["scratch"] / f"{name}-{domain}",
                "staging_dir": roots["staging"] / f"{job_id}-{domain}",
            }
            for domain in domains
        ]
        self._store = roots["persistent"] / name
        for rank in self._ranks:
            soak.disks.inside(rank["staging_dir"]).mkdir(exist_ok=True)

        self._last = 0  # The last version begun. No number is used twice.
        self._taken = 0  # The last that every rank took, which must outlive the processes.
        self._durable = []  # Those that must outlive the nodes too.
        self._in_scratch = False  # Whether every scratch has the last of those.
        self._flips = []
        self._opened_without_id = False
        self.may_fail = False  # Whether there has been a fault since the last calm.

    def launch(self):
        self.job = self._soak.node.launch(
            self._ranks,
            persistent=self._store,
            job_id=self._job_id,
            max_versions=KEPT_VERSIONS,
            listen="127.0.0.1",
            compression=self._chance.choice(["auto", "off", "lz4", "zstd"]),
        )
        self._counts["launches"] += 1
        # Staging is named for the store's id, so a job that can't read that has another.
        lacks_id = any(flip.is_in_identity for flip in self._flips)
        if lacks_id or self._opened_without_id:
            self._taken = self._durable[-1]
        self._opened_without_id = lacks_id
        if self._failed(self.job.ask_each("open 1 8 state")):
            self._heal()
            self.job.do("open 1 8 state")
        for rank, paths in zip(self.job.ranks, self.memory.paths, strict=True):
            for path in paths:
                assert rank.ask(f"map {path}") == "ok"

    def checkpoint(self):
        answers = self.job.ask_each(self._next_checkpoint())
        self._failed(answers)
        if not any(answer.startswith("error") for answer in answers):
            self._taken = self._last
            self._counts["checkpoints"] += 1

    def make_durable(self):
        """Takes a version and waits for it."""
        self.checkpoint()
        answer = self.job.ask("wait")
        if self._failed([answer]) or self._taken != self._last:
            return False
        require(answer == "durable", f"wait gave {answer}")
        self._durable = [*self._durable[-KEPT_VERSIONS:], self._last]
        self._in_scratch = True
        self._counts["versions reported durable"] += 1
        return True

    def calm_down(self):
        """With its faults gone, a job must work again. One wait may still report an old one."""
        self._heal()
        require(self.make_durable() or self.make_durable(), "it doesn't recover from its faults")
        self.may_fail = False

    def flip_bits(self):
        folders = [("scratch", rank["scratch"]) for rank in self._ranks]
        for _ in range(self._chance.choice([1, 2, 8, 24])):
            tier, folder = self._chance.choice([*folders, *[("persistent", self._store)] * 2])
            if flip := self._soak.disks.flip(tier, folder, self._chance):
                self._flips.append(flip)
                self._counts["bits flipped"] += 1
        self.may_fail = True

    def restore_newest(self):
        self._restore_at_least(self._taken, "restore")

    def restore_older(self):
        """One that retention must have kept, even if all that were begun since are complete."""
        if kept := [version for version in self._durable if version > self._last - KEPT_VERSIONS]:
            self._restore_at_least(kept[0], f"restore {kept[0]}")

    def daemons(self):
        ours = processes.with_variable("PERDURE_JOB_ID", self._job_id)
        return [pid for pid in self._soak.node.daemons() if pid in ours]

    def kill_daemon(self):
        """The job goes on without it."""
        self.job.send(self._next_checkpoint())
        self._kill_soon([], self.daemons())
        self._failed(self.job.answers())

    def kill_rank(self):
        self._crash([])
        self._restart()

    def kill_rank_and_daemon(self):
        self._crash(self.daemons())
        self._restart()

    def lose_nodes(self):
        """All nodes lose their memory, and some their disks."""
        self._crash(self.daemons())
        processes.kill(*self.daemons())
        for rank in self._ranks:
            lost = [rank["staging_dir"], *[rank["scratch"]] * (self._chance.random() < 0.5)]
            self._in_scratch &= rank["scratch"] not in lost
            for folder in map(self._soak.disks.inside, lost):
                for entry in folder.iterdir():
                    shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        self._taken = self._durable[-1]
        self._counts["losses of nodes"] += 1
        self._restart()

    def _next_checkpoint(self):
        self._last += 1
        self.memory.advance(self._last)
        return f"checkpoint {self._last}"

    def _kill_soon(self, ranks, daemons):
        time.sleep(self._chance.uniform(0, 0.02))
        processes.kill(*ranks, *daemons)
        self._counts["ranks killed"] += len(ranks)
        self._counts["daemons killed"] += len(daemons)

    def _crash(self, daemons):
        self.job.send(*self._chance.choice([[self._next_checkpoint(), "wait"]] * 3 + [["restore"]]))
        self._kill_soon([self._chance.choice(self.job.ranks).pid], daemons)
        self.job.wait_for_death()
        for rank in self.job.ranks:
            rank.release()

    def _restart(self):
        self.launch()
        self.restore_newest()

    def _failed(self, answers):
        failures = [answer for answer in answers if answer.startswith(("error", "earlier"))]
        require(self.may_fail or not failures, f"with no fault to explain it: {failures}")
        self._counts["calls that reported a fault"] += bool(failures)
        return bool(failures)

    def _heal(self):
        self._soak.disks.free()
        while self._flips:
            self._flips.pop().undo()

    def _restore(self, command):
        """The version, whose bytes are right, or 0; and the answer."""
        self.memory.scramble()
        answer = self.job.ask(command)
        require(answer != "wrong bits", f"{command} gave wrong bits")
        if answer == "none" or self._failed([answer]):
            self.memory.check_untouched()
            return 0, answer
        version = int(answer.split()[0])
        self.memory.check(version)
        self._counts["restores checked"] += 1
        return version, answer

    def _restore_at_least(self, promised, command):
        said_before = len(self.job.messages())
        version, answer = self._restore(command)
        if version >= promised:
            return
        loss = f"version {promised} is lost: {command} gave {answer}"
        require(self._may_have_ruined(promised), loss)
        if not answer.startswith("error"):
            require(version > 0, f"{loss}, and no error")
            # The launcher passes the ranks' output on in its own time.
            processes.wait_until(
                lambda: any("warning" in line for line in self.job.messages()[said_before:]),
                f"it warns that {loss}",
            )
        # If the flips were the cause, the version is back once they are undone.
        self._heal()
        require(self._restore(command)[0] >= promised, f"{loss}, also with the flips undone")
        self._counts["restores that reported a ruined version"] += 1

    def _may_have_ruined(self, version):
        """Whether each tier that is known to have had the version has had a bit flipped."""
        flipped = {flip.tier for flip in self._flips}
        had_it = {"persistent"} if version in self._durable else set()
        if version == self._durable[-1] == self._last and self._in_scratch:
            had_it.add("scratch")
        return bool(flipped) and had_it <= flipped
