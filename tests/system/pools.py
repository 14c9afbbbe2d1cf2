"""Real `perdure pool serve` processes on loopback. Python's own tests use them too."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import processes

TOKEN = "a secret for tests"
PROGRAM = Path(os.environ.get("PERDURE_TEST_BUILD", "build/release")).resolve() / "bin" / "perdure"


class Pool:
    def __init__(self, size, options, listen, prefix=()):
        self._command = [*prefix, PROGRAM, "pool", "serve", "--size", size, *options]
        self._start(listen)

    def _start(self, listen):
        self.process = subprocess.Popen(
            [*self._command, "--listen", listen],
            env={**os.environ, "PERDURE_POOL_TOKEN": TOKEN},
            stdout=subprocess.PIPE,
            text=True,
        )
        with self.process.stdout as output:
            line = output.readline()
        found = re.search(r"pool://(\S+)/", line)
        assert found, f"the pool didn't start: {line}"
        self.address = found[1]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(processes.DEADLINE_S)

    def restart(self):
        """Empty, at the same address."""
        self.kill()
        self._start(self.address)

    def freeze(self):
        processes.freeze(self.process.pid)

    def thaw(self):
        processes.thaw(self.process.pid)

    def status(self):
        return json.loads(pool_command("status", self.address, "--json").stdout)["pools"][0]


class Pools:
    """Ends the pools that it started. `environment` is what a client needs."""

    environment = {"PERDURE_POOL_TOKEN": TOKEN}  # noqa: RUF012

    def __init__(self):
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for pool in self._started:
            pool.kill()

    def start(self, size="64MiB", *options, listen=None, prefix=()):
        # On an address of its own, no outgoing connection takes its port before a restart.
        own = f"127.{1 + os.getpid() % 250}.{os.getpid() // 250 % 250}.{1 + len(self._started)}:0"
        self._started.append(Pool(size, options, listen or own, prefix))
        return self._started[-1]


def url_of(*pools, name="test", **options):
    query = "&".join(f"{key}={value}" for key, value in options.items())
    return f"pool://{','.join(pool.address for pool in pools)}/{name}" + (query and f"?{query}")


def pool_command(*arguments, status=0, token=TOKEN):
    done = subprocess.run(
        [PROGRAM, "pool", *map(str, arguments)],
        env={**os.environ, "PERDURE_POOL_TOKEN": token},
        capture_output=True,
        text=True,
        timeout=processes.DEADLINE_S,
        check=False,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done
