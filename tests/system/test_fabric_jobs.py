"""Real jobs under `perdure run --on`, on this host's cores, folders and pools."""

import json
import os
import signal

import processes
import pytest
from fabric_service import BLOCKS, PASSWORD, SYSTEMS, link, wish
from processes import wait_until
from supervised import Command, numbers, stepping

CORES = sorted(os.sched_getaffinity(0))
needs_two_cores = pytest.mark.skipif(len(CORES) < 2, reason="it needs two cores")


def use(jobs, service):
    jobs.node.settings |= service.login
    return service.admin


def folders(node, *names):
    for name in names:
        (node.disk / name).mkdir()
    return "local:" + ",".join(f"scratch={node.disk / name}" for name in names)


def finish(jobs, job):
    expected = jobs.undisturbed()
    assert job.end().numbers("result") == expected
    return job.numbers("started")


def test_a_job_gets_its_cores_gpus_folder_and_pool(node, jobs, serve, pools):
    tool = node.private / "nvidia-smi"
    rows = "GPU-aaaaaaaa-1, 81559, 700.00, Card X\\nGPU-bbbbbbbb-2, 81559, [N/A], Card X\\n"
    tool.write_text(f"#!/bin/sh\ncase $1 in --query-gpu=*) printf '{rows}';; esac\n")
    tool.chmod(0o755)
    pool = pools.start("64MiB")
    driver = f"{folders(node, 'fast disk')},pool={pool.address},slice=16MiB"
    service = serve(
        "--driver", driver, PATH=f"{node.private}:{os.environ['PATH']}", **pools.environment
    )
    use(jobs, service).compose(wish(compute=1, gpu=1, drive=1, memory=2))
    script = "import json, os; print(json.dumps([list(os.sched_getaffinity(0)), dict(os.environ)]))"
    cores, variables = json.loads(
        jobs.perdure("run", "--on", "a", "--", "python3", "-c", script).stdout
    )
    assert (len(cores), variables["CUDA_VISIBLE_DEVICES"]) == (1, "GPU-aaaaaaaa-1")
    assert variables["PERDURE_SCRATCH"] == f"{node.disk}/fast disk/a"
    assert variables["PERDURE_POOL"] == f"pool://{pool.address}/fabric-a"
    assert PASSWORD not in variables.values()
    assert [name["quota_bytes"] for name in pool.status()["names"]] == [32 << 20]
    assert "no such system" in jobs.perdure("run", "--on", "b", "--", "true", expect=2).stderr
    service.admin.call("DELETE", f"{SYSTEMS}/a", expect=204)
    assert not (node.disk / "fast disk/a").exists()


@needs_two_cores
def test_a_running_job_follows_its_cores_and_a_rule_follows_its_use(node, jobs, serve):
    admin = use(jobs, serve("--driver", "local"))
    admin.compose(wish(compute=1))
    cgroup = node.disk / "a stand-in for a cgroup"
    cgroup.mkdir()
    for name in ("cgroup.procs", "cgroup.subtree_control"):
        (cgroup / name).touch()
    job = Command(
        node,
        "run",
        "--on",
        "a",
        "--cgroup",
        cgroup,
        "--",
        "sh",
        "-c",
        "echo pid $$; while :; do :; done",
    )
    (pid,) = job.wait_for(lambda: job.numbers("pid"), "it runs")
    assert len(os.sched_getaffinity(pid)) == 1
    admin.call("DELETE", f"{SYSTEMS}/a", expect=409)
    rule = {
        "Kind": "compute",
        "Min": 1,
        "Max": 2,
        "Metric": "compute",
        "GrowAbove": 0.02,
        "ShrinkBelow": 0,
        "HoldSeconds": 0,
    }
    admin.call("PATCH", f"{SYSTEMS}/a", {"Oem": {"Perdure": {"Rules": [rule]}}}, 200)
    job.wait_for(lambda: len(os.sched_getaffinity(pid)) == 2, "it has grown")
    only = {"ResourceBlocks": [link(f"{BLOCKS}/local-core{CORES[-1]}")]}
    admin.call("PATCH", f"{SYSTEMS}/a", {"Links": only, "Oem": {"Perdure": {"Rules": []}}}, 200)
    job.wait_for(lambda: os.sched_getaffinity(pid) == {CORES[-1]}, "it has moved")
    assert (cgroup / f"perdure-{job.process.pid}/cpuset.cpus").read_text() == str(CORES[-1])
    assert job.numbers("pid") == [pid]


def test_a_drain_suspends_an_mpi_job_swaps_the_device_and_resumes_it(node, jobs, serve):
    service = serve("--driver", folders(node, "one", "two"), "--driver", "simulated:racks=1")
    admin = use(jobs, service)
    admin.compose(wish(compute=len(CORES), drive=1) | {"@Redfish.ZoneAffinity": "local"})
    admin.compose(wish("b", gpu=1))
    bystander = Command(node, "run", "--on", "b", "--", "sh", "-c", "echo pid $$; exec sleep 1000")
    job = jobs.start(stepping(ranks=2), "--on", "a")
    (drive,) = admin.blocks(kind="scratch")
    assert "in its place" in service.command("drain", drive, "--deadline", "5min").stdout
    assert finish(jobs, job) == [0, *job.numbers("stopping")]
    assert "progress lost: none" in job.output
    assert processes.is_running(*bystander.numbers("pid"))
    assert admin.get(f"{SYSTEMS}/a")["Oem"]["Perdure"]["Jobs"] == []


def test_a_job_that_dies_with_its_device_waits_for_a_spare_and_goes_on_from_its_checkpoint(
    jobs, serve
):
    service = serve("--driver", "simulated:racks=1,delay=0", "--poll", "1h")
    admin = use(jobs, service)
    admin.compose(wish(compute=1, gpu=1))
    admin.compose(wish("hoarder", gpu=15))
    job = jobs.start(stepping("every=20"), "--on", "a", needs="last_version")
    service.command("fault", "fail", *admin.blocks(kind="gpu"))
    jobs.touch("crash")
    job.wait_for(lambda: jobs.row()["state"] == "preempted", "it waits")
    service.restart()
    service.admin.call("DELETE", f"{SYSTEMS}/hoarder", expect=204)
    _, resumed = finish(jobs, job)
    assert resumed >= 20


def test_a_crash_of_the_jobs_own_is_not_excused(jobs, serve):
    use(jobs, serve()).compose(wish(compute=1))
    assert numbers(
        jobs.perdure("run", "--on", "a", "--", "sh", "-c", "echo ran 1; exit 3", expect=3).stdout,
        "ran",
    ) == [1]


def test_a_job_stays_suspended_through_a_kill_of_the_service_in_the_swap(jobs, serve):
    service = serve()
    use(jobs, service).compose(wish(compute=1, gpu=1))
    job = jobs.start(stepping(), "--on", "a")
    (gpu,) = service.admin.blocks(kind="gpu")
    service.hardware("INSERT INTO faults VALUES (3, 0, 1)")
    service.command("drain", gpu, "--no-wait", "--deadline", "5min")
    wait_until(
        lambda: service.hardware("SELECT 1 FROM faults WHERE after_steps < 0"), "it is half done"
    )
    service.stop(signal.SIGKILL)
    job.wait_for_text("cannot reach")
    assert jobs.row()["state"] == "preempted"
    service.hardware("DELETE FROM faults")
    service.start()
    wait_until(lambda: gpu not in service.admin.blocks(), "the drain is done")
    assert finish(jobs, job)[1:] == job.numbers("stopping")


def attend(admin, state="Running", expect=200):
    report = {"Id": "one", "Name": "batch", "Host": "here", "State": state}
    return admin.post(f"{SYSTEMS}/a/Actions/Oem/Perdure.Attend", report, expect).body


def test_a_change_that_waits_for_a_job_can_be_cancelled(serve):
    service = serve()
    admin = service.admin
    admin.compose(wish(compute=1, gpu=1))
    before = service.check()
    attend(admin)
    body = {"ResourceBlock": link(f"{BLOCKS}/{admin.blocks(kind='gpu')[0]}")}
    task = admin.begin(f"{SYSTEMS}/a/Actions/ComputerSystem.RemoveResourceBlock", body)
    wait_until(lambda: "StopWithinSeconds" in attend(admin), "it is told to stop")
    admin.call("DELETE", task.headers["Location"], expect=204)
    assert "cancelled" in admin.finish(task, 409).message
    assert service.check() == before


def test_a_forced_drain_forgets_a_job_that_has_fallen_silent(serve):
    service = serve()
    service.admin.compose(wish(compute=1, gpu=1))
    attend(service.admin)
    service.command("drain", *service.admin.blocks(kind="gpu"), "--force")
    assert service.admin.get(f"{SYSTEMS}/a")["Oem"]["Perdure"]["Jobs"] == []


def test_a_drain_that_waits_for_a_job_can_be_hurried_and_forced(serve):
    service = serve()
    admin = service.admin
    admin.compose(wish(compute=1, gpu=1))
    (gpu,) = admin.blocks(kind="gpu")
    attend(admin)
    service.command("drain", gpu, "--no-wait", "--deadline", "24h")
    wait_until(lambda: "StopWithinSeconds" in attend(admin), "it is told to stop")
    service.command("drain", gpu, "--no-wait", "--deadline", "1h")
    wait_until(lambda: attend(admin)["StopWithinSeconds"] <= 3600, "it is hurried")
    service.command("drain", gpu, "--force", "--deadline", "0s")
    assert gpu not in admin.blocks()
