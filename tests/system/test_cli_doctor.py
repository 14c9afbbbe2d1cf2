"""doctor."""

import os
import shutil

import pytest
from cli_support import BUILD, PERDURE, site_fixture, snapshot  # noqa: F401
from node import needs_ucx
from s3_servers import mock

CPUS = max(os.sched_getaffinity(0)) + 1


def test_doctor_measures_the_tiers_and_leaves_nothing_behind(site):
    report = site.json("doctor", site.store / "deep", "--scratch", site.scratch)
    levels = {tier["tier"]: tier["level"] for tier in report["tiers"]}
    assert levels == {"staging": "staged", "scratch": "local", "persistent": "durable"}
    for tier in report["tiers"]:
        assert tier["write_bytes_per_second"] > 0
        assert tier["read_bytes_per_second"] > 0
    assert "io_uring" in [feature["name"] for feature in report["kernel"]]
    assert "Checkpoints will work here" in site.perdure("doctor").stdout
    assert snapshot(site.disk) == snapshot(site.memory) == {}


@pytest.mark.skipif(
    not (BUILD / "lib/perdure/libperdure-hwloc.so").exists(), reason="built without hwloc"
)
def test_doctor_lists_the_classes_of_memory(site):
    assert site.json("doctor")["memory_classes"][0]["name"] == "local"
    # One socket with every processor, its own memory and an expander.
    machine = {"HWLOC_SYNTHETIC": f"pack:1 [numa(memory=2GB)] [numa(memory=8GB)] pu:{CPUS}"}
    found = site.json("doctor", variables=machine)["memory_classes"]
    assert [(one["name"], one["nodes"]) for one in found] == [("local", [0]), ("cxl", [1])]
    assert "cxl " in site.perdure("doctor", variables=machine).stdout


def test_doctor_shows_named_tiers_in_their_order(site):
    (site.disk / "run.ini").write_text("[tier.ssd]\npath=s\n[tier.buffer]\npath=b\nshared=true\n")
    report = site.json("doctor", "run.ini")
    assert [(tier["tier"], tier["level"]) for tier in report["tiers"][1:]] == [
        ("ssd", "local"),
        ("buffer", "durable"),
        ("persistent", "durable"),
    ]
    report = site.json("doctor", "run.ini", "--set", "tier.ssd.path=run.ini/s", expect=1)
    assert "set tier.ssd.path" in report["problems"][0]


@pytest.mark.skipif(
    not (BUILD / "lib/perdure/libperdure-s3.so").exists(), reason="built without S3"
)
def test_doctor_tries_a_bucket_and_leaves_it_empty(site):
    site.environment = {n: v for n, v in site.environment.items() if not n.startswith("AWS_")}
    with mock() as (variables, server):
        variables |= {"HOME": site.disk}
        report = site.json("doctor", "s3://bucket/run", variables=variables)
        tier = report["tiers"][-1]
        assert (tier["path"], tier["level"]) == ("s3://bucket/run", "durable")
        assert tier["write_bytes_per_second"] > 0
        assert not any("s3://" in warning for warning in report["warnings"])
        assert server.bucket.objects == {}

        variables |= {"AWS_SECRET_ACCESS_KEY": "hush-hush"}
        text = site.perdure("doctor", "s3://bucket/run", variables=variables, expect=1).stdout
        assert "persistent tier: " in text
        assert "hush" not in text
    assert snapshot(site.disk) == {}


def test_doctor_shows_where_peers_would_connect_and_how(site):
    report = site.json("doctor", "--set", "listen=lo:7400")
    assert (report["listen"]["address"], report["listen"]["first_port"]) == ("127.0.0.1", 7400)
    assert report["transport"]["name"] == "tcp"
    text = site.perdure("doctor", "--set", "listen=lo:7400", "--set", "transport=tcp").stdout
    for line in ("127.0.0.1 (the address of lo)", "7400 to 7415", "tcp (as set)"):
        assert line in text


def test_doctor_fails_on_an_address_that_the_host_lacks_unless_it_is_not_needed(site):
    elsewhere = ("--set", "listen=2001:db8::/32")
    (problem,) = site.json("doctor", *elsewhere, expect=1)["problems"]
    assert "no address in 2001:db8::/32" in problem
    assert "127.0.0.1 on lo" in problem
    assert problem in site.json("doctor", *elsewhere, "--set", "redundancy=none")["warnings"]


FORCED_UCX = ("--set", "listen=lo", "--set", "transport=ucx")


@needs_ucx
def test_doctor_warns_of_ucx_without_rdma(site):
    report = site.json("doctor", *FORCED_UCX)
    assert (report["transport"]["name"], report["transport"]["rdma"]) == ("ucx", False)
    assert any("secret doesn't guard" in warning for warning in report["warnings"])


def test_doctor_says_what_to_install_when_the_ucx_plugin_is_missing_or_broken(site):
    (site.disk / "bin").mkdir()
    command = [shutil.copy(PERDURE, site.disk / "bin"), "doctor", *FORCED_UCX]
    assert "libucx-dev" in site.run(command, expect=1).stdout
    (site.disk / "lib/perdure").mkdir(parents=True)
    (site.disk / "lib/perdure/libperdure-ucx.so").touch()
    assert "libucx0" in site.run(command, expect=1).stdout


def test_doctor_says_where_each_setting_came_from(site):
    (site.disk / "run.ini").write_text("mtbf = 2h\nmax_version = 3\n")
    report = site.json("doctor", "run.ini", "--set", "timeout=5s", variables={"VELOC_MODE": "sync"})
    settings = {row["key"]: (row["value"], row["origin"]) for row in report["settings"]}
    assert settings["mtbf"] == ("2h", "run.ini:1")
    assert settings["mode"] == ("sync", "VELOC_MODE")
    assert settings["timeout"] == ("5s", "the command line")
    assert settings["max_versions"] == ("0", "default")
    assert any("max_versions" in warning for warning in report["warnings"])


def test_doctor_fails_on_what_would_stop_checkpoints(site):
    (problem,) = site.json("doctor", expect=1, variables={"PERDURE_MODE": "fast"})["problems"]
    assert "PERDURE_MODE" in problem
    (site.disk / "file").touch()
    (problem,) = site.json("doctor", "file/store", expect=1)["problems"]
    assert "not a directory" in problem


def test_doctor_only_warns_of_a_store_in_memory_or_a_missing_daemon(site):
    warnings = site.json("doctor", site.memory / "store", "--set", "daemon=/absent")["warnings"]
    assert any("survive a reboot" in warning for warning in warnings)
    assert any("/absent" in warning for warning in warnings)


def test_doctor_advises_on_staging_that_jobs_left(site):
    with site.running_job(1):
        assert site.json("doctor")["staging_folders"][0]["in_use"]
    site.strand(2)
    (folder,) = site.json("doctor")["staging_folders"]
    assert f"perdure flush '{site.store}'" in folder["advice"]
    shutil.rmtree(site.store)
    (folder,) = site.json("doctor")["staging_folders"]
    assert f"rm -r {folder['path']}" in folder["advice"]
