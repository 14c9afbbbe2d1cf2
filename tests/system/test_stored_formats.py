"""What earlier builds have stored. Add to tests/fixtures, and never change what is there."""

import gzip
import hashlib
import json
import shutil
from pathlib import Path

import pytest
from fabric_service import PERDURE
from launcher import MPIEXEC
from node import BIN

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures" / "1"
GRID_SHA256 = "b3bee4457849f2fea346ea4f3bb432c48ce45cec2ef4e6866155f4fa14ef49cb"


@pytest.fixture(name="stored")
def stored_fixture(node):
    return shutil.copytree(FIXTURES, node.disk / "stored")


def test_a_store_verifies_and_restores_on_other_ranks(node, stored):
    node.run(PERDURE, "verify", stored / "store")
    solver = [BIN / "perdure-heat", "--size", 16, "--steps", 4, "--output", "grid"]
    output = node.run(MPIEXEC, "-n", 3, *solver, persistent=stored / "store").stdout
    assert "resumed at step 4" in output
    assert hashlib.sha256((node.disk / "grid").read_bytes()).hexdigest() == GRID_SHA256


def test_fingerprints_compare_with_a_new_run(node, stored):
    node.run(MPIEXEC, "-n", 2, BIN / "perdure-heat", "--size", 16, "--steps", 4, "--every", 2)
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
