"""Runs the manual's shell examples, section by section, in the scenes of manual_scenes.py."""

import json
import os
import re
import shlex
import shutil
import socket
import sys

import pytest
import s3_servers
from launcher import MPIEXEC, build_setting
from manual import ROOT, Stage, blocks_in
from manual_scenes import SCENES, SHELL, block_for, scene_of
from node import BIN, BUILD
from processes import wait_until

SECTIONS = sorted(
    {block.section for block in blocks_in(*SHELL) if scene_of(block.section)}
    | {name for name in SCENES if not name.endswith("#*")}
)
TOOLS = {
    "mpirun": MPIEXEC,
    "mpiexec": MPIEXEC,
    "mpicc": build_setting("MPI_C_COMPILER"),
    "mpifort": build_setting("MPI_Fortran_COMPILER"),
    "python": sys.executable,
}
NO_SUCH_OPTION = "--no-such-option"


def commands_in(text):
    """Each, with the output that is shown below it. Only a block with prompts shows any."""
    text = text.replace("\\\n", " ")
    if text.startswith("$ "):
        return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE)
    return [(line.strip(), "") for line in text.splitlines() if line.strip()]


def by_start(table, command, default=None):
    return next((value for start, value in table.items() if command.startswith(start)), default)


def columns_in(output):
    """The headings of its tables."""
    rows = re.findall(r"^ *[A-Z]+(?: +[A-Z]+)+$", output, re.MULTILINE)
    return {word for row in rows for word in row.split()}


def free_address():
    """Of this process's own, so that no outgoing connection takes the port meanwhile."""
    host = f"127.{1 + os.getpid() % 250}.{os.getpid() // 250 % 250}.250"
    with socket.create_server((host, 0)) as probe:
        return f"{host}:{probe.getsockname()[1]}"


def write_program(path, command):
    path.write_text(f"#!/bin/sh\nexec {command}\n")
    path.chmod(0o755)


class Shell:
    def __init__(self, node, pools):
        self.node = node
        self.stage = Stage(node.disk, pools)
        self.server = free_address()
        tools, prefix = node.private / "tools", node.disk / "prefix"
        tools.mkdir()
        for name, path in TOOLS.items():
            write_program(tools / name, f'{path} "$@"')
        s3 = node.cleanup.enter_context(s3_servers.mock())
        del node.settings["persistent"]
        node.settings |= s3.variables | pools.environment
        node.settings |= {
            "PATH": f"{tools}:{BIN}:{os.environ['PATH']}",
            "HOME": node.disk,
            "XDG_STATE_HOME": node.disk / ".local/state",
            "XDG_CACHE_HOME": node.disk / ".cache",
            "SOURCE": ROOT,
            "BUILD": BUILD,
            "PREFIX": prefix,
            "PKG_CONFIG_PATH": prefix / build_setting("CMAKE_INSTALL_LIBDIR") / "pkgconfig",
            "PERDURE_LISTEN": "127.0.0.1",
        }

    def run(self, command, expect=0):
        command = self.stage.adapt(re.sub(r"\s+# .*", "", command)).replace("$SERVER", self.server)
        if command.endswith("&"):
            return self._start(command[:-1])
        if command.startswith("export "):
            return self._export(command)
        try:
            return self.node.run("bash", "-eo", "pipefail", "-c", command, expect=expect).stdout
        except AssertionError as failure:
            if lack := re.search(
                r"(cannot open a userfaultfd|predictions need XGBoost).*", str(failure)
            ):
                pytest.skip(lack[0])
            failure.add_note(f"from: {command}")
            raise

    def run_all(self, text):
        for command, _ in commands_in(text):
            self.run(command)

    def _export(self, command):
        for entry in self.node.run("bash", "-ec", f"{command}; env -0").stdout.split("\0"):
            name, _, value = entry.partition("=")
            if f" {name}=" in command:
                self.node.settings[name] = value
        return ""

    def _start(self, command):
        """Returns once a server has printed its address, or a job has a version."""
        log = self.node.private / "background.log"
        log.unlink(missing_ok=True)
        with log.open("w") as output:
            process = self.node.spawn(["bash", "-c", command], stdout=output, stderr=output)

        def is_ready():
            assert process.poll() is None, log.read_text()
            if " serve " in command:
                return "://" in log.read_text()
            jobs = json.loads(self.run("perdure jobs --json"))["jobs"]
            return any(job["state"] == "running" and job["last_version"] for job in jobs)

        wait_until(is_ready, f"`{command}` is ready")
        return ""

    def parse(self, command):
        """Checks all that can be checked of a command without running it."""
        self.node.run("bash", "-n", "-c", command)
        words = shlex.split(re.sub(r"[][]", "", command), comments=True)
        for word in words:
            if re.match(r"(bench|examples|packaging|scripts)/", word):
                assert (ROOT / word).exists()
        if words[0] == "perdure":
            # It would name any wrong option before this one.
            own = words[1 : words.index("--")] if "--" in words else words[1:]
            refusal = self.node.run(BIN / "perdure", *own, NO_SUCH_OPTION, expect=2).stderr
            assert f'no option "{NO_SUCH_OPTION}' in refusal
        elif words[0] == "python3":
            source = (ROOT / words[1]).read_text()
            assert [word for word in words if word[:2] == "--" and f'"{word}"' not in source] == []


@pytest.mark.parametrize("section", SECTIONS)
def test_the_examples_of(node, pools, section):
    scene = scene_of(section)
    for part in scene.needs:
        if not (BUILD / part).exists() and not shutil.which(part):
            pytest.skip(f"there is no {part}")
    shell = Shell(node, pools)
    for file, source in scene.saves.items():
        (node.disk / file).write_text(shell.stage.adapt(block_for(file, source).text))
    for name, command in scene.programs.items():
        write_program(node.disk / name, command)
    text = "".join(block.text for block in blocks_in(*SHELL, section=section))
    assert [old for old in scene.replaces if old not in text] == []

    shell.run_all(scene.before)
    for block in blocks_in(*SHELL, section=section):
        for command, shown in commands_in(block.text):
            if by_start(scene.only_parses, command):
                shell.parse(command)
                continue
            for old, new in scene.replaces.items():
                command = command.replace(old, new)
            printed = shell.run(command, by_start(scene.exits, command, 0))
            assert columns_in(shown) <= {*printed.split()}, printed
    shell.run_all(scene.after)
