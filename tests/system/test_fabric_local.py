"""The local driver's pools, GPUs and folders, with a script in place of nvidia-smi."""

import contextlib
import os
import sqlite3

import pytest
from fabric_service import BLOCKS, SYSTEMS, link, specific, wish
from processes import wait_until
from supervised import stepping

FIRST, SECOND = "local-gpu-aaaaaaaa", "local-gpu-bbbbbbbb"
ROWS = {FIRST: "GPU-aaaaaaaa-1, 81559, 700.00, X", SECOND: "GPU-bbbbbbbb-2, 81559, 700.00, X"}


def script(path, text):
    draft = path.with_suffix(".new")
    draft.write_text(f"#!/bin/sh\n{text}\n")
    draft.chmod(0o755)
    return draft.rename(path)


def list_gpus(node, *lines, status=0):
    text = "".join(f"echo '{line}';" for line in lines)
    script(node.private / "nvidia-smi", f"case $1 in --query-gpu=*) {text} esac; exit {status}")


def names(pool):
    return {one["name"]: one for one in pool.status()["names"]}


@pytest.fixture(name="lender")
def lender_fixture(node, serve, pools):
    def start(*options):
        pool = pools.start("64MiB")
        driver = f"local:pool={pool.address},slice=16MiB"
        service = serve("--driver", driver, "--poll", "50ms", *options, **pools.environment)
        service.admin.compose(wish(compute=1, memory=1))
        (node.disk / "fast").touch()
        for name in ("a", "fabric-a"):
            url = f"pool://{pool.address}/{name}"
            node.run(*stepping("every=1000"), persistent=url, **pools.environment)
        return service, pool

    return start


def test_a_pools_data_goes_only_with_its_own_system_and_only_for_good(node, lender):
    hook = script(node.disk / "hook", f'! test -e "{node.disk}/refuse"')
    service, pool = lender("--after-attach", hook)
    admin, before = service.admin, names(pool)
    (core,) = admin.blocks(kind="core")
    (node.disk / "refuse").touch()
    swap = {"Links": {"ResourceBlocks": [link(f"{BLOCKS}/{b}") for b in (core, "local-scratch")]}}
    admin.call("PATCH", f"{SYSTEMS}/a", swap, 502)
    assert names(pool) == before
    (node.disk / "refuse").unlink()
    admin.call("PATCH", f"{SYSTEMS}/a", swap, 200)
    assert names(pool)["fabric-a"]["objects"] == before["fabric-a"]["objects"] > 0
    admin.call("DELETE", f"{SYSTEMS}/a", expect=204)
    assert {name: one for name, one in names(pool).items() if one["objects"]} == {"a": before["a"]}


def test_a_pool_that_is_down_at_the_start_has_failed_and_gets_its_quotas_back(lender):
    service, pool = lender()
    (block,) = service.admin.blocks(kind="pool")
    service.stop()
    pool.kill()
    service.start(*service.options, "--read-only")
    assert len(service.admin.members(BLOCKS)) == len(os.sched_getaffinity(0)) + 1 + 4

    def health():
        return service.admin.get(f"{BLOCKS}/{block}")["Status"]["Health"]

    assert health() == "Critical"
    pool.restart()
    wait_until(lambda: health() == "OK", "it is seen")
    service.admin.post(f"{SYSTEMS}/a/Actions/Oem/Perdure.Inspect", {}, 204)
    assert names(pool) == {}
    service.restart()
    assert names(pool)["fabric-a"]["quota_bytes"] == 16 << 20


def test_a_gpu_fails_only_when_the_tool_says_so_and_comes_back_free(node, serve):
    list_gpus(node, *ROWS.values())
    service = serve(
        "--driver", "local", "--poll", "50ms", PATH=f"{node.private}:{os.environ['PATH']}"
    )
    service.admin.compose(specific(FIRST))
    list_gpus(node, "Failed to initialize NVML: Driver/library version mismatch", status=18)
    service.restart()
    admin = service.admin
    assert admin.get(f"{SYSTEMS}/a")["Status"]["Health"] == "OK"
    list_gpus(
        node, "Unable to determine the device handle for GPU0000:01:00.0", ROWS[SECOND], status=15
    )
    wait_until(lambda: admin.blocks() == [SECOND], "it is swapped")
    list_gpus(node, *ROWS.values())
    admin.post(f"{SYSTEMS}/a/Actions/Oem/Perdure.Inspect", {}, 204)
    assert admin.holders() == {SECOND: "a"}


def test_a_lost_gpu_that_stops_the_list_does_not_take_the_others_along(node, serve):
    list_gpus(node, *ROWS.values())
    admin = serve("--driver", "local", PATH=f"{node.private}:{os.environ['PATH']}").admin
    admin.compose(specific(SECOND))
    answers = f"--id=GPU-b*) echo '{ROWS[SECOND]}';; *) echo Unable to determine the device handle"
    script(node.private / "nvidia-smi", f"case $2 in {answers}; exit 15;; esac")
    admin.post(f"{SYSTEMS}/a/Actions/Oem/Perdure.Inspect", {}, 204)
    assert admin.get(f"{SYSTEMS}/a")["Status"]["Health"] == "OK"
    assert FIRST not in admin.members(BLOCKS)


def test_a_restore_finds_later_systems_and_a_new_one_gets_no_old_data(node, lender):
    service, pool = lender()
    service.command("backup", node.disk / "backup")
    service.admin.compose(wish("later", memory=1))
    service.stop()
    service.command("restore", node.disk / "backup")
    service.start()
    assert set(service.admin.holders().values()) == {"a", "local-later"}

    # As if the pool hadn't answered when `a` was decomposed.
    service.stop()
    with contextlib.closing(sqlite3.connect(service.state / "fabric.db")) as ledger, ledger:
        key = f"ended lent {pool.address} a"
        ledger.execute("INSERT INTO records VALUES ('driver local', ?, 'yes')", [key])
    service.start()
    assert not names(pool).get("fabric-a", {}).get("objects")


def test_a_systems_folder_is_as_open_as_the_one_above(node, serve):
    (shared := node.disk / "shared").mkdir()
    shared.chmod(0o1777)
    serve("--driver", f"local:scratch={shared}").admin.compose(wish(drive=1))
    assert (shared / "a").stat().st_mode == shared.stat().st_mode
