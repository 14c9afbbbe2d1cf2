"""Jobs, verbs and models with real pools as a tier."""

import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from job import MIB, Restored
from node import BIN, MODES, VELOC_JOB
from pools import TOKEN, pool_command, url_of
from supervised import SUSPENDED, stepping

SIZE = "24MiB"
# Only a frozen pool is waited for.
PATIENCE = {"kill": "1m", "freeze": "3s"}


@pytest.fixture(name="pools")
def pools_fixture(node, pools):
    node.settings |= pools.environment | {"compression": "off"}
    yield pools
    node.end_processes()


def store_in(node, pools, count=1, **options):
    started = [pools.start(SIZE) for _ in range(count)]
    node.settings["persistent"] = url_of(*started, **options)
    return started


def lose_node(node):
    node.end_processes()
    shutil.rmtree(node.staging)
    node.staging.mkdir()


@pytest.mark.parametrize("mode", MODES)
def test_a_job_restarts_from_pools_alone_and_old_versions_go(node, pools, mode):
    store_in(node, pools, 3, parity=1)
    job = node.open(mode=mode, max_versions=2)
    assert job.restore() is None
    for version in (1, 2, 3):
        job.checkpoint(version)
        assert job.ask("wait") == "staged"
    job.close_silently()
    lose_node(node)
    assert node.versions() == node.versions("staged") == [2, 3]
    assert node.versions("durable") == node.versions("local") == []
    assert node.restore(mode=mode) == Restored(3)
    assert {path.name for path in node.disk.iterdir()} == {"private"}


def test_nodes_promise_no_redundancy_that_would_end_with_their_job(node, pools):
    store_in(node, pools)
    job = node.open([{"failure_domain": name} for name in "ab"])
    job.checkpoint(1)
    assert job.ask("wait") == "staged"
    job.close_silently()
    lose_node(node)
    assert node.restore(ranks=2) == Restored(1)


def test_the_daemon_gets_the_secret_from_its_rank_and_keeps_it_nowhere(node, pools):
    store_in(node, pools)
    job = node.open()
    job.checkpoint(1)
    assert job.ask("wait") == "staged"
    shown = [Path(f"/proc/{node.daemon()}/{name}") for name in ("cmdline", "environ")]
    for path in [*shown, *(path for path in node.staged() if path.is_file())]:
        with contextlib.suppress(FileNotFoundError):  # A slot may be on its way out.
            assert TOKEN.encode() not in path.read_bytes(), path
    job.close_silently()
    for token, cause in (("another", "secret"), ("", "PERDURE_POOL_TOKEN isn't set")):
        assert cause in node.launch(pool_token=token).ask("open 1 8 state")


def test_the_verbs_work_on_pools(node, pools):
    started = store_in(node, pools, 2, timeout="1m")
    url = node.settings["persistent"]
    assert "(not made yet)" in node.perdure("doctor").stdout
    assert "don't know that name" in node.perdure("ls", expect=2).stderr
    node.write(1, 2, 3)
    node.strand(4)
    assert "if its pools have been restarted since, `rm -r" in node.perdure("doctor").stdout
    node.perdure("flush", persistent=url_of(*started))  # Other options, the same store.
    lose_node(node)
    assert "state" in node.perdure("show", "state@2").stdout
    node.perdure("verify")
    node.perdure("status", "--max-age", "1h")
    tier = json.loads(node.perdure("doctor", "--json").stdout)["tiers"][-1]
    assert (tier["level"], tier["file_system"]) == ("staged", "pool")
    assert 0 < tier["free_bytes"] < 24 * MIB

    node.perdure("pin", "state@1")
    node.perdure("prune", "--keep", 2)
    node.perdure("rm", "state@3")
    assert node.versions() == [1, 4]
    node.perdure("export", "state@4", "state.npz")
    node.perdure("copy", node.store)
    assert node.versions("durable", persistent=node.store) == [1, 4]
    node.run(BIN / "perdure", "diff", url, node.store)
    assert "onto itself" in node.perdure("copy", url_of(*started), expect=2).stderr
    fewer = node.perdure("ls", persistent=url_of(started[0]), expect=2)
    assert "made for 2 pools" in fewer.stderr
    other = url_of(started[0], name="other")
    node.perdure("copy", other, persistent=node.store)
    assert node.restore(persistent=other) == Restored(4)


@pytest.mark.parametrize("failure", PATIENCE)
def test_with_parity_a_pool_that_fails_mid_run_loses_nothing(node, pools, failure):
    started = store_in(node, pools, 3, timeout=PATIENCE[failure])
    job = node.open(mode="thread")
    job.checkpoint(1)
    assert job.ask("wait") == "staged"
    job.checkpoint(2)
    getattr(started[0], failure)()
    job.checkpoint(3)
    assert job.ask("wait") == "staged"
    job.close()
    started[0].kill()
    lose_node(node)
    job = node.open(mode="thread")
    assert [job.restore(version) for version in (1, 2, 3)] == [Restored(n) for n in (1, 2, 3)]
    job.close()

    started[1].restart()
    started[0].restart()
    refusal = node.open(mode="thread").ask("restore")
    assert "it takes 2 of its 3 pieces" in refusal, refusal


@pytest.mark.parametrize("failure", PATIENCE)
def test_without_parity_the_error_names_the_pool_and_staging_keeps_the_version(
    node, pools, failure
):
    (pool,) = store_in(node, pools, timeout=PATIENCE[failure])
    job = node.open(mode="thread")
    getattr(pool, failure)()
    job.checkpoint(1)
    error = job.ask("wait")
    assert "persistent tier" in error, error
    assert pool.address in error
    assert any(path.suffix == ".slot" for path in node.staged())


def test_a_scratch_on_disk_outlasts_its_pool(node, pools):
    (pool,) = store_in(node, pools)
    node.settings["scratch"] = node.disk / "scratch"
    job = node.open()
    job.checkpoint(1)
    assert job.ask("wait") == "local"
    job.close_silently()
    lose_node(node)
    pool.restart()
    assert node.restore() == Restored(1)


def test_an_exceeded_quota_is_an_error_and_earlier_versions_stay(node, pools):
    (pool,) = store_in(node, pools)
    job = node.open(incremental="false")
    job.checkpoint(1)
    assert job.ask("wait") == "staged"
    pool_command("quota", pool.address, "test", "1MiB")
    job.checkpoint(2)
    error = job.ask("wait")
    assert "has a quota of 1 MiB" in error, error
    lose_node(node)
    job = node.open()
    assert job.restore() == Restored(1)
    node.end_processes()
    node.perdure("rm", "state")
    assert node.versions() == []


def test_a_named_tier_in_a_pool_takes_spills_and_restores_what_the_store_lost(node, pools):
    pool = pools.start(SIZE)
    node.settings |= {"tier_near_path": url_of(pool, timeout="1m"), "tier_near_keep": 1}
    job = node.open(size=6 * MIB, staging_size="2MiB", placement="fastest")
    job.checkpoint(1)
    assert job.ask("wait") == "durable"
    job.close()
    lose_node(node)
    shutil.rmtree(node.store / "state.series")
    assert node.restore(size=6 * MIB) == Restored(1)
    assert [name["name"] for name in pool.status()["names"]] == ["test"]


def test_a_job_that_gives_up_its_nodes_is_suspended_to_its_pool(node, pools, jobs):
    store_in(node, pools, timeout="1m")
    job = jobs.start(stepping(), scratch=node.disk / "local", job_id="17")
    assert jobs.suspend()["plan"]["tier"] == "persistent"
    assert job.end(SUSPENDED).numbers("stopping") == node.versions()


def test_a_veloc_program_resumes_from_a_pool(node, pools):
    store_in(node, pools)
    assert node.run(VELOC_JOB).stdout == "0\n"
    lose_node(node)
    assert node.run(VELOC_JOB).stdout == "1\n"


def test_nodes_share_models_through_pools_and_kept_ones_outlast_them(node, pools):
    started = store_in(node, pools, 2)

    def models(action, *words, domain):
        command = (BIN / "perdure", "models", action, node.settings["persistent"], *words)
        return node.run(*command, failure_domain=domain).stdout

    def fetch(name, domain):
        models("get", name, "got.npz", "--force", domain=domain)
        with np.load(node.disk / "got.npz") as arrays:
            return arrays[arrays.files[0]][0]

    for number, options in enumerate(([], ["--keep"])):
        np.save(node.disk / "model.npy", np.full(1000, number))
        models("put", f"trial-{number}", "model.npy", *options, domain="a")
    assert fetch("trial-0", "b") == 0
    listed = json.loads(models("ls", "--json", domain="b"))["models"]
    assert [model["state"] for model in listed] == ["cached", "staged"]
    started[0].kill()
    assert "stopped 1 node" in models("stop", domain="b")
    node.wait_for_daemons()
    assert fetch("trial-1", "b") == 1
