"""Times a compose with 100 blocks, with 10,000, and with 500 idle event streams, interleaved.

python3 bench/fabric.py [--perdure PROGRAM] [--rounds N] [--folder DIR]
"""

import argparse
import contextlib
import http.client
import json
import os
import resource
import secrets
import ssl
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = "/redfish/v1"
NEEDS = {"compute": 1, "gpu": 4, "memory": 2, "drive": 1}
COMPOSES_IN_A_TURN = 50


class Service:
    """Half of its racks are full, so that the allocator has some to pass over."""

    def __init__(self, stack: contextlib.ExitStack, perdure: str, folder: Path, racks: int):
        self._stack = stack
        password = secrets.token_hex(8)
        command = [perdure, "fabric", "serve", "--state", str(folder), "--listen", ":0"]
        command += ["--driver", f"simulated:racks={racks},delay=0"]
        variables = os.environ | {"PERDURE_FABRIC_PASSWORD": password}
        process = stack.enter_context(
            subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True)
        )
        stack.callback(process.terminate)
        assert process.stdout
        self._address = process.stdout.readline().split("/")[2]
        self._trust = ssl.create_default_context(cafile=folder / "certificate.pem")
        self._connection = self._connect()
        self._headers = {"Content-Type": "application/json"}
        login = {"UserName": "admin", "Password": password}
        self._headers["X-Auth-Token"] = self._call(
            "POST", f"{ROOT}/SessionService/Sessions", login
        )["X-Auth-Token"]
        for _ in range(4 * (racks // 2)):
            self._compose()

    def _connect(self) -> http.client.HTTPSConnection:
        connection = http.client.HTTPSConnection(self._address, context=self._trust)
        self._stack.callback(connection.close)
        return connection

    def _call(self, method: str, path: str, body: Any = None) -> http.client.HTTPMessage:
        self._connection.request(method, path, body and json.dumps(body).encode(), self._headers)
        response = self._connection.getresponse()
        text = response.read()
        assert response.status in (201, 204), text
        return response.headers

    def _compose(self) -> str:
        needs = [{"Kind": kind, "Count": count} for kind, count in NEEDS.items()]
        body = {"Name": secrets.token_hex(4), "Oem": {"Perdure": {"Needs": needs}}}
        return str(self._call("POST", f"{ROOT}/Systems", body)["Location"])

    def open_streams(self, count: int) -> list[http.client.HTTPResponse]:
        """They are sent every event, and never read."""
        connections = [self._connect() for _ in range(count)]
        for connection in connections:
            connection.request("GET", f"{ROOT}/EventService/SSE", headers=self._headers)
        return [connection.getresponse() for connection in connections]

    def time_compose(self) -> float:
        start = time.perf_counter()
        system = self._compose()
        seconds = time.perf_counter() - start
        self._call("DELETE", system)
        return seconds


def time_syncs(path: Path) -> float:
    """A compose syncs its intent, its result and its audit entry."""
    with path.open("ab", buffering=0) as file:
        start = time.perf_counter()
        for _ in range(3):
            file.write(bytes(4096))
            os.fsync(file.fileno())
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--perdure", default="perdure")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--folder", default="/var/tmp")
    options = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(4096, most_files), most_files))
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=options.folder)))
        racks = {"100 blocks": 2, "10,000 blocks": 200, "100 blocks, 500 streams": 2}
        services = {
            name: Service(stack, options.perdure, folder / name, count)
            for name, count in racks.items()
        }
        for stream in services["100 blocks, 500 streams"].open_streams(500):
            stack.enter_context(stream)
        times: dict[str, list[float]] = {name: [] for name in (*services, "three syncs")}
        for _ in range(options.rounds):
            for name, service in services.items():
                times[name] += [service.time_compose() for _ in range(COMPOSES_IN_A_TURN)]
                time.sleep(0.3)
            times["three syncs"] += [time_syncs(folder / "log") for _ in range(COMPOSES_IN_A_TURN)]
    print(f"{'':26}{'MEDIAN':>10}{'MEAN':>10}{'99%':>10}{'MEDIAN / FIRST':>16}")
    for name, samples in times.items():
        figures = (
            statistics.median(samples),
            statistics.mean(samples),
            statistics.quantiles(samples, n=100)[98],
        )
        ratio = figures[0] / statistics.median(times["100 blocks"])
        print(
            f"{name:26}" + "".join(f"{1000 * one:7.2f} ms" for one in figures) + f"{ratio:15.2f}x"
        )


if __name__ == "__main__":
    main()
