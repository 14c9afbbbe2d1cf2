"""Starts S3 servers on loopback, each with the bucket "bucket".

As a program, for the unit tests, it takes a kind from KINDS. It prints the variables that lead to
the server, or why it can't start one, and then calls a method of the server for each line that it
reads, such as "fail get 503 2", until its input ends.
"""

import contextlib
import http.client
import json
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

from processes import DEADLINE_S, wait_until
from s3_mock import MockServer
from s3_signing import KEY_ID, SECRET, authorization, sha256


class MissingError(Exception):
    """This machine lacks a program."""


class Running(NamedTuple):
    variables: dict
    server: object


def program(name, advice):
    if (path := shutil.which(name)) is None:
        raise MissingError(f"{name} is not on PATH; {advice}")
    return path


def variables_for(endpoint):
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
    }


class SeaweedFS(NamedTuple):
    port: int

    def request(self, method, target, body=b"", timeout=DEADLINE_S):
        """The reply's status and body."""
        headers = {
            "host": f"127.0.0.1:{self.port}",
            "x-amz-date": time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()),
            "x-amz-content-sha256": sha256(body),
        }
        headers["authorization"] = authorization(method, target, headers, "us-east-1")
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)
        with contextlib.closing(connection):
            connection.request(method, target, body, headers)
            reply = connection.getresponse()
            return reply.status, reply.read()

    def takes_objects(self):
        """Release 4.18 takes one, and then no other until it is 15 s old."""
        with contextlib.suppress(OSError):
            self.request("PUT", "/bucket")
            return all(self.request("PUT", f"/bucket/{n}", b"?", 2)[0] == 200 for n in range(2))
        return False


def free_ports(count):
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


@contextlib.contextmanager
def seaweedfs():
    weed = program("weed", "scripts/test installs SeaweedFS if it finds micromamba")
    names = [f"{s}.port{g}" for s in ("s3", "master", "volume", "filer") for g in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = """-dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
        -master.volumeSizeLimitMB=256 -volume.max=64 -filer -filer.localSocket=f.sock
        -s3 -s3.port.iceberg=0 -s3.iam=false -s3.localSocket=s.sock -s3.config=s3.json"""
    identity = {
        "name": "tests",
        "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    with tempfile.TemporaryDirectory(prefix="test-", dir="/var/tmp") as folder:
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
        log = Path(folder, "log")
        command = [weed, "server", *options.split(), *(f"-{n}={p}" for n, p in ports.items())]
        with log.open("w") as out:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env={"HOME": folder, "TMPDIR": folder},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
            )
        try:
            server = SeaweedFS(ports["s3.port"])
            wait_until(lambda: process.poll() is not None or server.takes_objects(), "it serves")
            assert process.poll() is None, log.read_text()
            yield Running(variables_for(f"http://127.0.0.1:{server.port}"), server)
        finally:
            process.kill()  # It takes half a minute to heed SIGTERM.
            process.wait()
            for name, port in ports.items():  # It has no option for where these go.
                Path(f"/tmp/seaweedfs-{name.removesuffix('.port.grpc')}-grpc-{port}.sock").unlink(
                    True
                )


def make_certificate(folder, address):
    """Leaves an authority in ca.pem, and what it has signed for `address` in server.pem."""
    openssl = program("openssl", "install it")
    common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    for words in (
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key "
        f"-addext subjectAltName=IP:{address}",
    ):
        command = [openssl, *common.split(), *words.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)


@contextlib.contextmanager
def mock(certified_address=None):
    with MockServer() as server, tempfile.TemporaryDirectory() as folder:
        scheme = "https" if certified_address else "http"
        variables = variables_for(f"{scheme}://127.0.0.1:{server.server_port}")
        if certified_address:
            make_certificate(folder, certified_address)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(f"{folder}/server.pem", f"{folder}/server.key")
            server.socket = context.wrap_socket(server.socket, server_side=True)
            variables["AWS_CA_BUNDLE"] = f"{folder}/ca.pem"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield Running(variables, server)
        finally:
            server.shutdown()


KINDS = {
    "seaweedfs": seaweedfs,
    "mock": mock,
    "mock-tls": lambda: mock("127.0.0.1"),
    "mock-tls-misnamed": lambda: mock("127.0.0.2"),
}


def main():
    try:
        with KINDS[sys.argv[1]]() as (variables, server):
            print(*map("=".join, variables.items()), sep="\t", flush=True)
            for line in sys.stdin:
                method, *arguments = line.split()
                print(getattr(server, method)(*arguments), flush=True)
    except MissingError as missing:
        print(missing, flush=True)


if __name__ == "__main__":
    main()
