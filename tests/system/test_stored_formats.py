"""What earlier builds have stored. Add to tests/fixtures, and never change what is there."""

import ctypes.util
import gzip
import hashlib
import json
import os
import shutil
import struct
import sys
from pathlib import Path

import pytest
from cli_support import flip_byte
from fabric_service import PERDURE
from launcher import BUILD, MPIEXEC
from node import BIN

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures" / "1"
GRID_SHA256 = "b3bee4457849f2fea346ea4f3bb432c48ce45cec2ef4e6866155f4fa14ef49cb"
LIBRARY = BUILD / "lib" / "libperdure.so"
NATIVE_READER = Path(__file__).with_name("native_reader.py")
HEAT = [BIN / "perdure-heat", "--size", 16]
# Copies what is restored to a folder that outlives the process.
RESTORE_FILES = """
import ctypes, shutil, sys
library, handle, folder = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p(), ctypes.c_char_p()
assert library.perdure_open(b"files", None, ctypes.byref(handle)) == 0
assert library.perdure_files_restore(handle, ctypes.c_int64(5), ctypes.byref(folder), None) == 0
shutil.copytree(folder.value.decode(), "restored", symlinks=True)
assert library.perdure_close(handle) == 0
"""


@pytest.fixture(name="stored")
def stored_fixture(node):
    return shutil.copytree(FIXTURES, node.disk / "stored")


def answer(node, *words, **settings):
    return json.loads(node.run(PERDURE, *words, "--json", **settings).stdout)


def fields(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def int32s(values):
    return struct.pack(f"<{len(values)}i", *values)


def tensors_in(path):
    """The bytes of each tensor in a .safetensors file."""
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    header.pop("__metadata__", None)
    return {name: data[start:][slice(*entry["data_offsets"])] for name, entry in header.items()}


def grid_sha256(node):
    return hashlib.sha256((node.disk / "grid").read_bytes()).hexdigest()


def test_a_store_verifies_and_restores_on_other_ranks(node, stored):
    node.run(PERDURE, "verify", stored / "store")
    solver = [*HEAT, "--steps", 4, "--output", "grid"]
    output = node.run(MPIEXEC, "-n", 3, *solver, persistent=stored / "store").stdout
    assert "resumed at step 4" in output
    assert grid_sha256(node) == GRID_SHA256


def test_a_chain_of_lz4_and_zstd_chunks_is_read(node, stored):
    store = stored / "mixed"
    node.run(PERDURE, "verify", store)
    rows = answer(node, "ls", store, "chain")["versions"]
    assert fields(rows, "version", "reused_bytes", "compression") == [
        (1, 0, ["lz4"]),
        (2, 32768, ["lz4", "zstd"]),
        (3, 65536, ["lz4", "zstd"]),
        (4, 65536, ["lz4", "zstd"]),
    ]
    for version in (1, 2, 3, 4):
        file = node.disk / f"{version}.safetensors"
        node.run(PERDURE, "export", store, f"chain@{version}", file)
        assert tensors_in(file) == {
            "first": int32s([n % 7 for n in range(8192)]),
            "second": int32s([n % 11 if version > 1 else 0 for n in range(8192)]),
            "step": int32s([version]),
            "zeros": bytes(32768),
        }


def test_a_pin_and_a_rejection_hold(node, stored):
    store = stored / "mixed"
    node.run(PERDURE, "prune", store, "chain", "--keep", 1)
    rows = answer(node, "ls", store, "chain")["versions"]
    assert fields(rows, "version", "pinned") == [(1, True), (3, False), (4, False)]
    assert "it diverged" in rows[-1]["passed_over"]
    reader = [sys.executable, NATIVE_READER, LIBRARY, "chain", "step", 1]
    restored = node.run(*reader, persistent=store).stdout.split()
    assert restored == ["3", hashlib.sha256(int32s([3])).hexdigest()]


def test_an_aggregated_pack_restores(node, stored):
    assert [pack.name for pack in stored.glob("mixed/heat.series/*/*")] == ["0-1.pack"]
    solver = [*HEAT, "--steps", 4, "--output", "grid"]
    output = node.run(MPIEXEC, "-n", 2, *solver, persistent=stored / "mixed").stdout
    assert "resumed at step 4" in output
    assert grid_sha256(node) == GRID_SHA256


def test_a_file_checkpoint_restores(node, stored):
    node.run(sys.executable, "-c", RESTORE_FILES, LIBRARY, persistent=stored / "mixed")
    folder = node.disk / "restored"
    names = sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))
    assert names == ["empty", "latest", "out", "out/état", "run.sh"]
    assert (folder / "empty").is_dir()
    assert os.readlink(folder / "latest") == "out/état"
    for name, data, mode in (("out/état", b"step 5\n", 0o640), ("run.sh", b"", 0o755)):
        facts = (folder / name).stat()
        assert (folder / name).read_bytes() == data
        assert (facts.st_mode & 0o777, facts.st_mtime_ns) == (mode, 10**18)


def test_parity_rebuilds_the_shards_of_two_lost_nodes(node, stored):
    assert sorted(pack.name for pack in stored.glob("parity/**/*.pack")) == ["2.pack", "3.pack"]
    launch = []
    for name in ("node0", "node1", "node2", "node3"):
        own = [f"PERDURE_SCRATCH={stored}/parity/{name}", f"PERDURE_FAILURE_DOMAIN={name}"]
        launch += ["-n", 1, "env", *own, *HEAT, "--steps", 4, "--output", "grid", ":"]
    settings = {"persistent": "none", "mode": "thread", "redundancy": "rs:2+2"}
    output = node.run(MPIEXEC, *launch[:-1], listen="127.0.0.1", **settings).stdout
    assert "resumed at step 4" in output
    assert grid_sha256(node) == GRID_SHA256


def test_a_model_cache_has_its_journal_and_its_models(node, stored):
    rows = answer(node, "models", "ls", stored / "cache", "--all")["models"]
    assert fields(rows, "name", "version", "parent", "metrics", "state", "kept", "best") == [
        ("good", 2, "base", {"loss": 0.25}, "durable", False, True),
        ("poor", 3, "base", {"loss": 0.5}, "evicted", False, False),
        ("gone", 4, None, {"loss": "NaN"}, "discarded", False, False),
        ("base", 1, None, {}, "durable", True, False),
    ]
    for head, name in enumerate(["base", "good"]):
        file = node.disk / f"{name}.safetensors"
        node.run(PERDURE, "models", "get", stored / "cache", name, file, listen="127.0.0.1")
        assert tensors_in(file) == {"body": int32s(range(64)), "head": int32s([head, head])}


def test_getting_a_damaged_model_exits_with_1(node, stored):
    for pack in (stored / "cache").rglob("*.pack"):
        flip_byte(pack, 10)
    words = ["models", "get", stored / "cache", "base", node.disk / "base.npz"]
    assert "damaged" in node.run(PERDURE, *words, listen="127.0.0.1", expect=1).stderr


def test_a_suspended_job_is_listed_and_resumed(node, stored):
    """Its folder is /, so its command takes the store's folder and the last step from the shell."""
    step = 1893300
    folder = stored / "job" / "jobs"
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o700 if path.is_dir() else 0o600)
    node.settings |= {"jobs_dir": folder}
    (job,) = answer(node, "jobs")["jobs"]
    assert fields([job], "name", "state", "launches", "exit_status") == [
        ("batch", "suspended", 1, 75)
    ]
    assert job["last_version"] == {"name": "heat", "version": step, "time": "2027-01-02T06:47:33Z"}
    assert job["command"] == 'sh -c cd "$WORK" && exec perdure-heat --size 16 --steps "$STEPS"'

    del node.settings["persistent"]
    shell = {"WORK": stored / "job", "STEPS": step + 1, "PATH": f"{BIN}:{os.environ['PATH']}"}
    output = node.run(PERDURE, "resume", "batch", **shell).stdout
    assert f"resumed at step {step}" in output
    assert f"finished step {step + 1}" in output
    assert fields(answer(node, "jobs")["jobs"], "state") == [("finished",)]


def test_a_stagger_plan_runs(node, stored):
    if not (BIN / "perdure-profile").exists():
        pytest.skip("built without perdure stagger")
    run = answer(node, "stagger", "run", stored / "plan.yaml")
    assert (run["predicted_seconds"], run["together_seconds"]) == (6.53, 24.246)
    assert sorted(fields(run["jobs"], "name", "group", "predicted_start", "predicted_end")) == [
        ("a1", 2, 2.188, 5.34),
        ("a2", 2, 5.34, 6.53),
        ("b1", 1, 0, 2.188),
        ("b2", 2, 2.188, 3.378),
    ]
    log = (stored / "log").read_text().split()
    assert log[0] == "b1"
    assert [name for name in log if name != "b2"] == ["b1", "a1", "a2"]
    assert log.count("b2") == 1


def test_advices_journal_is_listed(node, stored):
    (scan,) = answer(node, "advise", "ls", stored / "advice")["workloads"]
    command = "perdure-workloads scan --mode pages --size 768KiB --block 4KiB --queries 1"
    assert fields([scan], "workload", "bytes", "local_seconds", "runs", "command") == [
        ("scan", 802432, 0.011952052, 30, command.split())
    ]


def test_advices_journal_trains_a_model(node, stored):
    if not ctypes.util.find_library("xgboost"):
        pytest.skip("XGBoost isn't installed")
    _, *runs = map(json.loads, (stored / "advice/runs.jsonl").read_text().splitlines())
    measured = answer(node, "advise", "train", stored / "advice")["validation"]["measured"]
    slowdowns = [run["seconds"] / run["local_seconds"] for run in runs]
    assert sorted(measured) == pytest.approx(sorted(slowdowns))


def test_fingerprints_compare_with_a_new_run(node, stored):
    node.run(MPIEXEC, "-n", 2, *HEAT, "--steps", 4, "--every", 2)
    shutil.rmtree(next(stored.glob("store/heat.series/*-v2-n2")))
    for source in ("heat.fingerprints", "store"):
        output = node.run(PERDURE, "diff", stored / source, node.store, "--atol", "1e-6").stdout
        assert output.startswith("same: in heat, all 2 versions"), output


def test_a_recording_is_indexed(node, stored):
    if not (BIN / "perdure-profile").exists():
        pytest.skip("built without profiles")
    show = [PERDURE, "profile", "show", stored / "recording", "--json"]
    shown = json.loads(node.run(*show, XDG_CACHE_HOME=node.private).stdout)
    assert (shown["posix"]["bytes_read"], shown["warnings"]) == (2048, [])


def test_a_fabric_services_backup_restores(serve, stored):
    backup = stored / "fabric.db"
    backup.write_bytes(gzip.decompress((stored / "fabric.db.gz").read_bytes()))
    service = serve("--driver", "simulated:racks=1", "--poll", "1h")
    service.stop()
    held = ["r1a-gpu5", "r1a-host1", "r1a-memory1", "r1a-memory2"]
    service.hardware("UPDATE devices SET holder = 'train' WHERE id IN (?, ?, ?, ?)", *held)
    service.command("restore", backup)
    service.start()
    (train,) = (s for s in service.admin.get("/overview")["systems"] if s["id"] == "train")
    assert (train["owner"], train["blocks"]) == ("admin", [f"sim-{name}" for name in held])
    own = service.admin.get("/redfish/v1/Systems/train")["Oem"]["Perdure"]
    assert (own["Stack"], own["Rules"][0]["Metric"]) == ("lab", "memory_pressure")
    assert service.admin.own("sim-r1a-gpu1")["Service"] == "Drained"
