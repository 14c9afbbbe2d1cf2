"""A real `perdure fabric serve` on loopback, a client of it, and its simulated hardware."""

import contextlib
import http.client
import json
import os
import signal
import socket
import sqlite3
import ssl
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from node import BIN
from processes import DEADLINE_S, wait_until

PERDURE = BIN / "perdure"
PASSWORD = "a password for tests"
ROOT = "/redfish/v1"
SYSTEMS = f"{ROOT}/Systems"
COMPOSITION = f"{ROOT}/CompositionService"
BLOCKS = f"{COMPOSITION}/ResourceBlocks"
COMPOSE = f"{COMPOSITION}/Actions/CompositionService.Compose"
SESSIONS = f"{ROOT}/SessionService/Sessions"
ACCOUNTS = f"{ROOT}/AccountService/Accounts"
SUBSCRIPTIONS = f"{ROOT}/EventService/Subscriptions"
SIMULATED = ["--driver", "simulated:delay=0", "--poll", "50ms"]


def link(uri):
    return {"@odata.id": uri}


def ids(links):
    return sorted(one["@odata.id"].rpartition("/")[2] for one in links)


def specific(*blocks, name="a"):
    return {"Name": name, "Links": {"ResourceBlocks": [link(f"{BLOCKS}/{b}") for b in blocks]}}


def wish(name="a", own=None, **counts):
    needs = [{"Kind": kind, "Count": count} for kind, count in counts.items()]
    return {"Name": name, "Oem": {"Perdure": {"Needs": needs} | (own or {})}}


def shared_data(name):
    if "PERDURE_TEST_DATA" not in os.environ:
        pytest.skip("PERDURE_TEST_DATA is not set")
    return Path(os.environ["PERDURE_TEST_DATA"]) / name


def peer_program(name):
    if "PERDURE_TEST_PEERS" not in os.environ:
        pytest.skip("PERDURE_TEST_PEERS is not set")
    return Path(os.environ["PERDURE_TEST_PEERS"]) / name


class Reply(NamedTuple):
    status: int
    headers: dict
    body: dict

    @property
    def code(self):
        return self.body["error"]["@Message.ExtendedInfo"][0]["MessageId"].rpartition(".")[2]

    @property
    def message(self):
        return self.body["error"]["message"]

    @property
    def constraint(self):
        return self.body["error"]["@Message.ExtendedInfo"][0]["Oem"]["Perdure"]["Constraint"]


class Client:
    def __init__(self, service, headers):
        self.headers = headers
        self.connection = http.client.HTTPSConnection(
            "127.0.0.1", service.port, context=service.trust, timeout=DEADLINE_S
        )
        service.node.cleanup.callback(self.connection.close)

    def call(self, method, path, body=None, expect=None, headers=None):
        text = body if body is None or isinstance(body, bytes) else json.dumps(body)
        all_headers = {"Content-Type": "application/json"} | self.headers | (headers or {})
        self.connection.request(method, path, text, all_headers)
        response = self.connection.getresponse()
        data = response.read().decode()
        is_json = data and "json" in response.headers["Content-Type"]
        reply = Reply(response.status, response.headers, json.loads(data) if is_json else data)
        return reply if expect is None else self.finish(reply, expect)

    def finish(self, reply, expect=None):
        """Follows the task, if it is one."""
        if reply.status == 202 and expect != 202:
            monitor = reply.headers["Location"]
            reply = wait_until(
                lambda: (r := self.call("GET", monitor)).status != 202 and r, "the task ends"
            )
        assert expect in (None, reply.status), reply.body
        return reply

    def get(self, path):
        return self.call("GET", path, expect=200).body

    def post(self, path, body, expect):
        return self.call("POST", path, body, expect)

    def begin(self, path, body):
        return self.call("POST", path, body, 202, {"Prefer": "respond-async"})

    def compose(self, body, expect=201):
        return self.post(SYSTEMS, body, expect)

    def blocks(self, system="a", kind=""):
        found = ids(self.get(f"{SYSTEMS}/{system}")["Links"]["ResourceBlocks"])
        return [block for block in found if kind in block]

    def own(self, block):
        return self.get(f"{BLOCKS}/{block}")["Oem"]["Perdure"]

    def members(self, path):
        return ids(self.get(path)["Members"])

    def holders(self):
        return {b["id"]: b["system"] for b in self.get("/overview")["blocks"] if b["system"]}


class Service:
    def __init__(self, node, *options, **settings):
        if not (BIN / "perdure-fabric").exists():
            pytest.skip("built without the fabric service")
        self.node = node
        self.state = Path(tempfile.mkdtemp(dir=node.disk, prefix="the fabric "))
        self.options = options or SIMULATED
        self.login = {"fabric_state": self.state, "fabric_password": PASSWORD}
        self.settings = self.login | settings
        self.port = 0
        self.start()

    def start(self, *options):
        command = [PERDURE, "fabric", "serve", "--listen", f"127.0.0.1:{self.port}"]
        self.process = self.node.spawn(
            [*command, *(options or self.options)], self.settings, stdout=subprocess.PIPE
        )
        line = self.process.stdout.readline()
        assert line.startswith("serving"), line
        self.url = line.split()[1].rstrip("/")
        self.port = int(self.url.rpartition(":")[2])
        self.certificate = self.state / "certificate.pem"
        self.trust = ssl.create_default_context(cafile=self.certificate)
        if not self.node.enter:
            self.admin = self.log_in()

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        return self.process.wait(DEADLINE_S)

    def restart(self, *options):
        self.stop()
        self.start(*options)

    def client(self, **headers):
        return Client(self, headers)

    def log_in(self, name="admin", password=PASSWORD):
        client = self.client()
        reply = client.post(SESSIONS, {"UserName": name, "Password": password}, 201)
        client.headers["X-Auth-Token"] = reply.headers["X-Auth-Token"]
        client.session = reply.headers["Location"]
        return client

    def account(self, name, role="Operator", **quota):
        body = {"UserName": name, "Password": PASSWORD, "RoleId": role}
        self.admin.post(ACCOUNTS, body | {"Oem": {"Perdure": {"Quota": quota}}}, 201)
        return self.log_in(name)

    def socket(self):
        plain = socket.create_connection(("127.0.0.1", self.port), DEADLINE_S)
        return self.node.cleanup.enter_context(
            self.trust.wrap_socket(plain, server_hostname="127.0.0.1")
        )

    def command(self, *words, **options):
        return self.node.run(PERDURE, "fabric", *words, **self.login | options)

    def json(self, *words):
        return json.loads(self.command(*words, "--json").stdout)

    def hardware(self, sql, *values):
        path = self.state / "simulated-sim.db"
        with contextlib.closing(
            sqlite3.connect(path, DEADLINE_S, isolation_level=None)
        ) as database:
            return database.execute(sql, values).fetchall()

    def check(self):
        """That blocks, systems, pools and the hardware all say the same. Returns who holds what."""
        admin = self.admin
        held = {}
        for system in admin.members(SYSTEMS):
            for block in admin.blocks(system):
                assert held.setdefault(block, system) == system
        for block in admin.members(BLOCKS):
            body = admin.get(f"{BLOCKS}/{block}")
            assert ids(body["Links"]["ComputerSystems"]) == ([held[block]] if block in held else [])
            assert body["CompositionStatus"]["CompositionState"] == (
                "Composed" if block in held else "Unused"
            )
        assert admin.members(f"{COMPOSITION}/ActivePool") == sorted(held)
        assert admin.members(f"{COMPOSITION}/FreePool") == sorted(
            {*admin.members(BLOCKS)} - {*held}
        )
        assert (
            dict(self.hardware("SELECT 'sim-' || id, holder FROM devices WHERE holder <> ''"))
            == held
        )
        return held


class Stream:
    """Server-sent events."""

    def __init__(self, service, query="", **headers):
        client = service.client(**service.admin.headers | headers)
        client.connection.request("GET", f"{ROOT}/EventService/SSE{query}", headers=client.headers)
        self.response = client.connection.getresponse()
        self.connection = client.connection
        assert self.response.headers["Content-Type"] == "text/event-stream"

    def until(self, text):
        """The events up to the first whose message has that."""
        events = []
        while not any(text in event["Message"] for event in events):
            line = self.response.readline().decode()
            assert line, events
            if line.startswith("id: "):
                self.last_id = line[4:].strip()
            if line.startswith("data: "):
                events += json.loads(line[6:])["Events"]
        return events
