"""Input past the limits in docs/limits.md is refused clearly, with little memory and CPU time."""

import ctypes
import gzip
import hmac
import io
import os
import resource
import shutil
import socket
import struct
import zipfile
import zlib
from pathlib import Path

import darshan_logs
import processes
import pytest
from cli_support import PERDURE, site_fixture  # noqa: F401
from fabric_service import SYSTEMS, wish
from job import GIB, KIB, MIB, Restored
from pools import TOKEN
from processes import DEADLINE_S
from recordings import needs_recorder

MOST_MEMORY = 256 * MIB
MOST_CPU_SECONDS = 10
STORE = Path(__file__).parents[1] / "fixtures" / "1" / "store"


def refusal(site, *words, expect=2):
    caps = ["prlimit", f"--data={MOST_MEMORY}", f"--cpu={MOST_CPU_SECONDS}", "--core=0"]
    done = site.run([*caps, PERDURE, *words], expect=expect)
    said = done.stdout + done.stderr
    assert "out of memory" not in said
    assert len(said) < 4 * KIB
    return said


def cap(pid):
    """From here on. Most of what a server has by now is its threads' stacks."""
    status = Path(f"/proc/{pid}/status").read_text()
    data = int(status.partition("VmData:")[2].split()[0]) * KIB + MOST_MEMORY
    resource.prlimit(pid, resource.RLIMIT_DATA, (data, data))
    resource.prlimit(pid, resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS))


def cases(table):
    """The table maps a name to a function that makes the input, and to a part of the refusal."""
    return pytest.mark.parametrize(("make", "reason"), table.values(), ids=list(table))


def put(path, content):
    """The content is text, bytes, or the start and end of a sparse file, and its size."""
    start, end, size = content if isinstance(content, tuple) else (content, b"", 0)
    with path.open("wb") as file:
        file.write(start.encode() if isinstance(start, str) else start)
        file.seek(max(file.tell(), size - len(end)))
        file.write(end)
        file.truncate()
    return path


def numbers(*values):
    encoded = bytearray()
    for value in values:
        while value > 127:
            encoded.append(value & 127 | 128)
            value >>= 7
        encoded.append(value)
    return bytes(encoded)


def text(content):
    return numbers(len(content)) + content


class Hash(ctypes.Structure):
    _fields_ = (("low", ctypes.c_uint64), ("high", ctypes.c_uint64))


PACK_HEADER = b"PRDRPACK" + struct.pack("<Ii", 1, ~1)


def trailer(index_size):
    return struct.pack("<Q", index_size) + b"PRDRTAIL"


def pack(regions):
    """Rank 0's shard of the stored fixture's version 4, whose checksum is right."""
    shard = text(b"heat") + numbers(0, 1) + struct.pack("<Q", 0x8B6B3FB840D93318)
    manifest = shard + numbers(1, 4, 2, 0) + bytes(8) + numbers(0, 0, 0) + regions
    index = b"PRDRINDX" + struct.pack("<I", 1) + numbers(1) + text(manifest)
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_128bits
    xxh3.restype = Hash
    index += bytes(xxh3(index, ctypes.c_size_t(len(index))))
    return PACK_HEADER + index + trailer(len(index))


def region(name=b"a", shape=(8,), chunk_size=8, chunks=1):
    """A list of one, of zeros."""
    form = text(name) + numbers(0, 0, 1, len(shape), *shape, 0, 0, 0)
    return numbers(1) + form + numbers(chunk_size, chunks) + numbers(2) + bytes(16)


def with_pack(site, content):
    shutil.copytree(STORE, site.store)
    put(site.pack(4), content)
    return site.store


def test_the_packs_that_are_made_here_can_be_read_within_the_limits(site):
    store = with_pack(site, pack(region(b"a" * 4096, (1,) * 31 + (8,))))
    assert "a" * 100 in site.perdure("show", store, "heat@4").stdout


CONTRADICTS = "0.pack is damaged: its manifest contradicts itself"
CUT_SHORT = "0.pack is damaged: it is cut short, or its end is overwritten"


@cases(
    {
        "index": (lambda: (PACK_HEADER, trailer(GIB + 1), 2 * GIB), CUT_SHORT),
        "no index": (lambda: (PACK_HEADER, trailer(GIB - 1), 2 * GIB), CUT_SHORT),
        "regions": (lambda: pack(numbers(1 << 60)), CONTRADICTS),
        "name": (lambda: pack(region(name=b"a" * 4097)), CONTRADICTS),
        "dimensions": (lambda: pack(region(shape=(1,) * 32 + (8,))), CONTRADICTS),
        "chunk": (lambda: pack(region(shape=(GIB,), chunk_size=GIB)), CONTRADICTS),
        "chunks": (lambda: pack(region(shape=(1 << 50,), chunks=1 << 47)), CONTRADICTS),
    }
)
def test_packs(site, make, reason):
    assert reason in refusal(site, "verify", with_pack(site, make()), expect=1)


@cases(
    {
        "size": (lambda: ("#", b"", 8 * GIB), "1 MiB"),
        "tiers": (lambda: "".join(f"[tier.t{n}]\npath=/t{n}\n" for n in range(65)), "64"),
        "keys": (lambda: "[tier.a]\n" + "".join(f"k{n}=\n" for n in range(100_000)), "4096 keys"),
        "section": (lambda: f"[{'a' * 900_000}]\n" + "k=\n" * 4000, "255 bytes"),
        "scheme": (lambda: "redundancy = rs:65+2", "64"),
        "threads": (lambda: "max_parallelism = 4097", "4096"),
        "time": (lambda: "timeout = 101000w", "100 years"),
        "url": (lambda: "persistent = s3://bucket/" + "a" * 900_000, "512 bytes"),
    }
)
def test_settings(site, make, reason):
    said = refusal(site, "ls", put(site.disk / "run.ini", make()))
    assert "run.ini" in said
    assert reason in said


def test_pools_in_a_url(site):
    addresses = ",".join(f"127.0.0.1:{port}" for port in range(1, 18))
    assert "16" in refusal(site, "ls", f"pool://{addresses}/a")


def npy(shape, descr="<f8"):
    header = repr({"descr": descr, "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header


def npz(member):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as members:
        members.writestr("a.npy", member)
    return archive.getvalue()


def safetensors(header):
    return struct.pack("<Q", len(header)) + header.encode()


@cases(
    {
        "npy header": (lambda: (b"\x93NUMPY\2\0\xff\xff\xff\x7f", b"", 4 * GIB), "header"),
        "npy dimensions": (lambda: npy((1,) * 33) + bytes(8), "32"),
        "npy shape": (lambda: npy((1 << 40,)), "its header calls for"),
        "npz header": (lambda: npz(b"\x93NUMPY\2\0\0\0\0\2" + b" " * 32 * MIB), "header"),
        "npz shape": (lambda: npz(npy((1 << 40,))), "its header calls for"),
        "safetensors header": (lambda: (struct.pack("<Q", GIB) + b'{"', b"", 2 * GIB), "header"),
        "safetensors nesting": (lambda: safetensors('{"a":' + "[" * 20 * MIB), "header"),
    }
)
def test_array_files(site, request, make, reason):
    path = put(site.disk / f"a.{request.node.callspec.id.split()[0]}", make())
    status = 2 if request.node.callspec.id == "npy dimensions" else 1  # The others are damage.
    said = refusal(site, "fingerprint", path, "--atol", 1, "-o", "prints", expect=status)
    assert str(path) in said
    assert reason in said


def gzip_bomb(start, filler):
    """It inflates to 4 GiB."""
    return gzip.compress(start) + gzip.compress(filler * (4 * MIB // len(filler))) * KIB


def darshan_bomb(site):
    """The last region of a real log is replaced by the name of one file, which never ends."""
    log = bytearray(darshan_logs.write_log(site.disk / "sound", "3.41").read_bytes())
    names = zlib.compress(b"a" * 4 * MIB) * KIB
    struct.pack_into("<QQ", log, 32, len(log), len(names))
    return bytes(log) + names


BEGIN = b'{"name":"a","ph":"B","pid":1,"tid":1,"ts":1},\n'


@needs_recorder
@cases(
    {
        "nesting": (lambda _: b'[{"args":' + b"[" * MIB, "256"),
        "event": (lambda _: gzip_bomb(b"[" + BEGIN + b'{"name":"', b"a"), "16 MiB"),
        "open spans": (lambda _: gzip_bomb(b"[", BEGIN), "262144 of its spans are open"),
        "darshan name": (darshan_bomb, "16 MiB"),
    }
)
def test_traces(site, make, reason):
    said = refusal(site, "profile", "show", put(site.disk / "trace", make(site)))
    assert str(site.disk / "trace") in said
    assert reason in said


def laughs():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 12)]
    return "\n".join(["l0: &l0 [a]", *levels])


def batch(jobs):
    return "cache: 1 GiB\nbandwidth: 1 GB/s\nslots: 1\njobs:\n" + "".join(
        f" j{n}: 1\n" for n in range(jobs)
    )


@needs_recorder
@cases(
    {
        "size": (lambda: ("#", b"", 8 * GIB), "1 MiB"),
        "nesting": (lambda: "a: " + "[" * 33 + "]" * 33, "32 levels"),
        "endless nesting": (lambda: "a: " + "[" * 100_000, "32 levels"),
        "cycle": (lambda: "a: &a [*a]", "32 levels"),
        "aliases": (laughs, "200000 values"),
        "aliases of a text": (lambda: f"a: &a {'x' * 500_000}\nb: [{'*a,' * 10_000}]", "16 MiB"),
        "long key": (lambda: f"? {'x' * 500_000}\n: [{'1,' * 10_000}]", "16 MiB"),
        "jobs": (lambda: batch(90_000), "1000"),
    }
)
def test_yaml(site, make, reason):
    said = refusal(site, "stagger", "plan", put(site.disk / "jobs.yaml", make()))
    assert "jobs.yaml" in said
    assert reason in said


def test_redfish_bodies(serve):
    service = serve()
    cap(service.process.pid)
    needs = [{"Kind": "gpu", "Count": 1}]
    for body, reason in (
        (b"[" * (MIB - 1), "32"),
        (wish("a" * 1025, gpu=1), "1024"),
        (wish(gpu=10**18), "100000"),
        (wish(own={"Needs": needs * 65}), "64"),
        (wish(own={"ApartFrom": ["b"] * 100_000}, gpu=1), "1024"),
    ):
        assert reason in service.admin.call("POST", SYSTEMS, body, 400).message

    link = service.socket()
    link.sendall(f"POST {SYSTEMS} HTTP/1.1\r\nContent-Length: {1 << 60}\r\n\r\n".encode())
    with link.makefile("rb") as reply:
        assert f"the body is over {MIB} bytes" in reply.read().decode()
    assert service.admin.members(SYSTEMS) == []


def greet(pool):
    """A connection on which the pool's secret has been proven."""
    host, _, port = pool.address.rpartition(":")
    link = socket.create_connection((host, int(port)), DEADLINE_S)
    secret = hmac.digest(TOKEN.encode(), b"perdure pool", "sha256")
    challenge, response = link.recv(40, socket.MSG_WAITALL), os.urandom(32) + b"\1\0"
    said = f"caller {pool.address}\n".encode() + challenge + response
    link.sendall(response + hmac.digest(secret, said, "sha256"))
    assert len(link.recv(34, socket.MSG_WAITALL)) == 34
    return link


def ask(link, operation, fields=b"", size=0):
    """The pool's answer, as text."""
    message = struct.pack("<IIQQQQ", operation, len(fields), 0, 0, size, 0) + fields
    link.sendall(struct.pack("<Q", len(message)) + message)
    with link.makefile("rb") as reply:
        return reply.read(*struct.unpack("<Q", reply.read(8)))[40:].decode(errors="replace")


def test_messages_to_a_pool(pools):
    pool = pools.start()
    cap(pool.process.pid)
    for start in (struct.pack("<Q", 1 << 60), struct.pack("<QII32x", 5 * MIB, 0, 4 * MIB)):
        with greet(pool) as link:
            link.sendall(start)
            assert link.recv(1) == b""

    hello, allocate, look = 0, 2, 6
    lease = struct.pack("<Q", 1) + numbers(DEADLINE_S * 10**9, 1) + bytes(8)
    with greet(pool) as link:
        assert "up to 255" in ask(link, hello, numbers(1) + text(b"a" * 256) + lease)
        ask(link, hello, numbers(1) + text(b"a") + lease)
        assert "malformed" in ask(link, look, text(b"a" * 2000) + numbers(0))
        assert "malformed" in ask(link, look, numbers(1 << 60))
        assert "free" in ask(link, allocate, size=1 << 60)
    assert pool.status()["used_bytes"] == 0


def test_messages_to_the_daemon(node):
    job = node.open(size=64)
    cap(node.daemon())
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link:
        link.settimeout(DEADLINE_S)
        link.connect("\0" + processes.socket_of(node.daemon()))
        link.send(b"PRDRHELO\4\0\0\0")
        assert link.recv(100).startswith(b"PRDRHELO")
        link.send(b"\0" + numbers(1 << 60) * 10_000)
        while link.recv(64 * KIB):
            pass
    job.checkpoint(1)
    job.close_silently()
    assert node.restore(size=64) == Restored(1)
