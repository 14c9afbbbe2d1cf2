"""Logins, roles, bad requests and events; and the DMTF's own validator and clients."""

import base64
import http.client
import json
import re
import shutil
import ssl
import subprocess

import pytest
from fabric_mocks import Receiver
from fabric_service import (
    ACCOUNTS,
    BLOCKS,
    COMPOSE,
    PASSWORD,
    PERDURE,
    ROOT,
    SESSIONS,
    SIMULATED,
    SUBSCRIPTIONS,
    SYSTEMS,
    Stream,
    peer_program,
    shared_data,
    specific,
    wish,
)
from processes import wait_until

GPU = "sim-r1a-gpu1"
AUDIT = f"{ROOT}/Managers/perdure/LogServices/Audit/Entries"


def basic(name, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode()}


def test_only_the_root_is_open_and_each_role_has_its_limits(serve):
    service = serve()
    stranger = service.client()
    for path in ("/redfish", f"{ROOT}/", f"{ROOT}/$metadata", f"{ROOT}/odata", "/"):
        assert stranger.call("GET", path, expect=200).headers["OData-Version"] == "4.0"
    for path in (SYSTEMS, SESSIONS, "/metrics", "/overview", "/none", f"{ROOT}/EventService/SSE"):
        refused = stranger.call("GET", path, expect=401)
        assert (refused.code, refused.headers["WWW-Authenticate"][:5]) == (
            "NoValidSession",
            "Basic",
        )
    stranger.compose(specific(GPU), 401)
    service.client(**basic("admin", PASSWORD)).get(SYSTEMS)

    reader, operator = service.account("reader", "ReadOnly"), service.account("operator")
    assert reader.compose(specific(GPU), 403).code == "InsufficientPrivilege"
    operator.compose(specific(GPU))
    operator.post(f"{BLOCKS}/{GPU}/Actions/Oem/Perdure.Drain", {}, 403)
    operator.call("GET", AUDIT, expect=403)
    operator.call("PATCH", f"{ACCOUNTS}/operator", {"RoleId": "Administrator"}, 403)
    operator.call("DELETE", reader.session, expect=404)
    service.admin.call("DELETE", f"{ACCOUNTS}/admin", expect=409)

    older = service.log_in("reader")
    reader.call("PATCH", f"{ACCOUNTS}/reader", {"Password": "another password"}, 200)
    older.call("GET", SYSTEMS, expect=401)
    reader.call("DELETE", reader.session, expect=204)
    reader.call("GET", SYSTEMS, expect=401)
    entries = service.admin.get(AUDIT)["Members"]
    told = {(entry.get("Username"), entry["Message"].partition(",")[0]) for entry in entries}
    assert {("operator", f"POST {SYSTEMS} a: 201"), ("reader", f"POST {SYSTEMS}: 403")} <= told
    stored = b"".join(path.read_bytes() for path in service.state.glob("fabric.db*"))
    assert PASSWORD.encode() not in stored
    assert operator.headers["X-Auth-Token"].encode() not in stored


def test_guessing_locks_an_address_out(serve):
    service = serve()
    for _ in range(10):
        service.client().post(SESSIONS, {"UserName": "admin", "Password": "guess"}, 401)
    service.client(**basic("admin", PASSWORD)).call("GET", SYSTEMS, expect=401)
    service.admin.get(SYSTEMS)


def test_bad_requests_get_redfish_errors(serve):
    service = serve(*SIMULATED, "--request-timeout", "5s")
    admin = service.admin
    for body in (
        b"{",
        b"[]",
        b"\xff",
        b'{"a":1e999}',
        b"[" * 100_000,
        b'{"a":' * 40 + b"1" + b"}" * 40,
    ):
        assert admin.compose(body, 400).code == "MalformedJSON"
    wrong = [
        {},
        {"Links": 1},
        {"Links": {"ResourceBlocks": [3]}},
        wish(gpu=-1),
        wish(gpu=0.5),
        wish("x" * 2000, gpu=1),
    ]
    for body in (*wrong, wish(own={"Wait": 1}, gpu=1), specific(GPU, GPU), specific("../x")):
        assert admin.compose(body, 400).code.startswith("Property")
    assert admin.call("PUT", SYSTEMS, {}, 405).headers["Allow"] == "GET, HEAD, POST"
    admin.call("POST", SYSTEMS, {}, 415, {"Content-Type": "text/plain"})
    admin.call("GET", SYSTEMS, None, 406, {"Accept": "application/xml"})
    admin.call("GET", SYSTEMS, None, 412, {"OData-Version": "5.0"})
    admin.call("GET", f"{SYSTEMS}?$expand=.", expect=501)
    admin.call("GET", f"{SYSTEMS}/none", expect=404)
    assert admin.members(f"{BLOCKS}?$skip=1&$top=2") == admin.members(BLOCKS)[1:3]
    admin.call(
        "GET", BLOCKS, None, 304, {"If-None-Match": admin.call("HEAD", BLOCKS).headers["ETag"]}
    )

    start = b"POST /redfish/v1/Systems HTTP/1.1\r\n"
    raw = [
        (400, b"nonsense\r\n\r\n"),
        (413, start + b"Content-Length: 2000000\r\n\r\n" + b"x" * 2_000_000),
        (413, start + b"Transfer-Encoding: chunked\r\n\r\n200000\r\nx"),
        (431, start + b"X: " + b"x" * 20_000),
        (408, start),
        (408, start + b"Content-Length: 9\r\n\r\n{"),
    ]
    sockets = [service.socket() for _ in raw]
    for socket, (_, text) in zip(sockets, raw, strict=True):
        socket.sendall(text)
    for socket, (status, _) in zip(sockets, raw, strict=True):
        response = http.client.HTTPResponse(socket)
        response.begin()
        assert (response.status, list(json.load(response))) == (status, ["error"])
    assert service.check() == {}


def test_events_go_only_where_the_operator_allows(node, serve):
    allowed, other = Receiver(node), Receiver(node)
    service = serve(*SIMULATED, "--allow-events", f"{allowed.url}/in")
    tricks = [f"{allowed.url}/{path}" for path in ("out", "inside", "in/../out", "in/%2e%2e/out")]
    for url in (*tricks, f"{other.url}/in", f"{allowed.url}@{other.url[7:]}/in", "file:///in"):
        service.admin.post(SUBSCRIPTIONS, {"Destination": url, "Protocol": "Redfish"}, 400)
    service.admin.post(SUBSCRIPTIONS, {"Destination": f"{allowed.url}/in", "Protocol": "SMTP"}, 400)
    assert service.admin.members(SUBSCRIPTIONS) == []


def test_streams_are_filtered_replayed_and_closed(serve):
    service = serve()
    admin = service.admin
    idle = [Stream(service, "?$filter=ResourceType%20eq%20'Task'") for _ in range(100)]
    stream = Stream(service)
    admin.compose(specific(GPU))
    (event,) = stream.until("composed")
    assert event["OriginOfCondition"] == {"@odata.id": f"{SYSTEMS}/a"}
    stream.response.close()
    stream.connection.close()
    wait_until(lambda: len(admin.members(SUBSCRIPTIONS)) == 100, "its subscription has gone")
    admin.call("DELETE", f"{SYSTEMS}/a", expect=204)
    assert len(Stream(service, **{"Last-Event-ID": stream.last_id}).until("decomposed")) == 1
    admin.finish(admin.begin(SYSTEMS, specific(GPU)))
    assert [e["MessageId"][14:] for e in idle[0].until("Completed")] == [
        "TaskStarted",
        "TaskCompletedOK",
    ]
    admin.call("DELETE", admin.session, expect=204)
    assert b"composed" not in idle[-1].response.read()


def test_it_makes_up_a_password_once_and_takes_the_sites_certificate(node):
    key, certificate = node.disk / "key", node.disk / "certificate"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site"
    node.run(
        "openssl",
        *request.split(),
        "-addext",
        "subjectAltName=DNS:localhost",
        "-keyout",
        key,
        "-out",
        certificate,
    )
    command = [
        PERDURE,
        "fabric",
        "serve",
        "--state",
        "state",
        "--listen",
        ":0",
        "--certificate",
        certificate,
    ]
    assert "cannot read the key" in node.run(*command, expect=2).stderr
    process = node.spawn([*command, "--key", key], stdout=subprocess.PIPE)
    password = re.search(r"password (\w{24})", process.stdout.readline())[1]
    url = process.stdout.readline().split()[1]
    assert url.startswith("https://127.0.0.1:")
    assert ssl.get_server_certificate(("127.0.0.1", int(url[18:-1]))) == certificate.read_text()
    status = [PERDURE, "fabric", "status", "--url", url.replace("127.0.0.1", "localhost")]
    assert "certificate" in node.run(*status, expect=2, fabric_password=password).stderr
    assert "compute" in node.run(*status, "--ca", certificate, fabric_password=password).stdout
    assert "compute" in node.run(*status[:3], "--state", "state", fabric_password=password).stdout
    assert "is running" in node.run(*command, "--key", key, expect=2).stderr


def test_the_dmtf_service_validator_finds_no_failure(node, serve):
    validator, schemas = peer_program("rf_service_validator"), shared_data("redfish/csdl")
    receiver = Receiver(node)
    lower = serve("--driver", "simulated:racks=0")
    drivers = [
        "--driver",
        "simulated:racks=1,delay=0",
        "--driver",
        "local",
        "--driver",
        f"redfish:url={lower.url}",
    ]
    service = serve(*drivers, "--allow-events", receiver.url)
    # Two of each kind show as much as all would.
    service.hardware("DELETE FROM devices WHERE id NOT GLOB '*1'")
    service.hardware("DELETE FROM enclosures WHERE id NOT IN (SELECT enclosure FROM devices)")
    service.restart()
    admin = service.admin
    admin.finish(admin.begin(SYSTEMS, wish(compute=1, gpu=1, memory=1, drive=1, nic=1)), 201)
    stanza = {"StanzaType": "ComposeSystem", "StanzaId": "b", "Request": wish(gpu=1)}
    admin.post(
        COMPOSE,
        {
            "RequestFormat": "Manifest",
            "RequestType": "PreviewReserve",
            "Manifest": {"Stanzas": [stanza]},
        },
        200,
    )
    admin.post(SUBSCRIPTIONS, {"Destination": receiver.url, "Protocol": "Redfish"}, 201)
    admin.post(
        f"{ROOT}/Chassis/sim-r1b-memory/MemoryDomains/1/MemoryChunks",
        {"MemoryChunkSizeMiB": 1},
        201,
    )
    service.command("drain", "sim-r1b-drive1")
    login = ["-r", service.url, "-u", "admin", "-p", PASSWORD, "--authtype", "Session"]
    output = node.run(
        validator, *login, "--skipschema", "--schema_directory", schemas, NO_PROXY="*"
    ).stdout
    passed, failed = re.search(
        r"\| +(\d+) +\| +\d+ +\| +(\d+) +\|", re.sub(r"\x1b\[\d+m", "", output)
    ).groups()
    assert (int(passed) > 1500, failed) == (True, "0"), output


def test_redfishtool_logs_in_composes_and_logs_out(node, serve):
    if not shutil.which("redfishtool"):
        pytest.skip("redfishtool is not installed")
    service = serve()
    tool = [
        "redfishtool",
        "-r",
        service.url[8:],
        "-S",
        "Always",
        "-A",
        "Session",
        "-u",
        "admin",
        "-p",
        PASSWORD,
    ]
    node.run(*tool, "raw", "POST", SYSTEMS, "-d", json.dumps(specific(GPU)), NO_PROXY="*")
    assert (
        json.loads(node.run(*tool, "Systems", "-I", "a", NO_PROXY="*").stdout)["SystemType"]
        == "Composed"
    )
    assert (service.check(), len(service.admin.members(SESSIONS))) == ({GPU: "a"}, 1)


def test_the_python_library_logs_in_composes_and_logs_out(node, serve):
    python, service = peer_program("python"), serve()
    script = f"""
import redfish, time
trusted = {str(service.certificate)!r}
client = redfish.redfish_client({service.url!r}, "admin", {PASSWORD!r}, cafile=trusted)
client.login(auth="session")
task = client.post({SYSTEMS!r}, body={specific(GPU)!r}, headers={{"Prefer": "respond-async"}})
while (reply := task.monitor(client)).is_processing:
    time.sleep(0.01)
print(reply.status)
client.logout()
"""
    assert node.run(python, "-c", script, NO_PROXY="*").stdout == "201\n"
    assert (service.check(), len(service.admin.members(SESSIONS))) == ({GPU: "a"}, 1)
