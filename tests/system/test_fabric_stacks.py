"""Systems from files, rules, Slurm's hooks, and the replay of a trace."""

import json
import os
import shlex
import shutil
import socket
from pathlib import Path

import pytest
from fabric_service import BLOCKS, COMPOSITION, PERDURE, SYSTEMS, wish
from node import BIN
from processes import DEADLINE_S, wait_until
from slurm import Slurm

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
CONVERGE = f"{COMPOSITION}/Actions/Oem/Perdure.Converge"
STACK = """
systems:
  train: &base
    devices: {compute: 1, gpu: {count: GPUS, model: GPU-80}, memory: 100GiB}
  serve:
    <<: *base
    apart_from: train
"""


def changes(service, *words, expect=0):
    output = json.loads(service.command(*words, "--json", expect=expect).stdout)["changes"]
    return {
        c["system"]: (c["action"], len(c["added"]), len(c["removed"]), c["drift"]) for c in output
    }


def test_a_file_is_planned_applied_mended_and_destroyed(node, serve):
    service, file = serve(), node.disk / "my lab.yaml"
    service.admin.compose(wish("other", gpu=1))
    file.write_text(STACK.replace("GPUS", "2"))
    both = dict.fromkeys(["train", "serve"], ("create", 5, 0, False))
    assert changes(service, "plan", file, expect=1) == both
    assert changes(service, "apply", file) == both
    held = service.check()
    assert changes(service, "apply", file) == changes(service, "plan", file) == {}

    gpu = service.admin.blocks("train", "gpu")[0]
    service.hardware("UPDATE devices SET holder = '' WHERE id = ?", gpu[4:])
    wait_until(lambda: gpu not in service.admin.blocks("train"), "it is seen")
    assert changes(service, "plan", file, expect=1) == {"train": ("change", 1, 0, True)}
    assert "mend drift" in service.command("apply", file).stdout

    file.write_text(STACK.replace("GPUS", "16"))
    assert "system train: cannot grant" in service.command("apply", file, expect=2).stderr
    assert len(service.check()) == len(held)
    file.write_text(STACK.replace("GPUS", "1"))
    assert changes(service, "apply", file) == dict.fromkeys(both, ("change", 0, 1, False))
    assert changes(service, "destroy", file, "--dry-run") == changes(service, "destroy", file) != {}
    assert set(service.check().values()) == {"other"}
    assert changes(service, "apply", EXAMPLES / "systems.yaml")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "it takes keys"),
        ("systems:\n", "needs `systems:`"),
        (
            "systems:\n  a:\n    device: {gpu: 1}",
            ":3: device: there is no such key here; the nearest is devices",
        ),
        ("systems:\n  a:\n    devices: {gpu: two}", ':3: gpu: "two" is neither'),
        ("systems:\n  a: {blocks: x}\n  a: {blocks: y}", "given twice"),
        ("systems: &a {a: *a}", "nested too deep"),
        ("systems: {}\n---\nsystems: {}", "more than one document"),
        ("systems: [", "f.yaml:1"),
    ],
)
def test_a_mistake_in_a_file_is_explained_before_any_service_is_asked(node, text, says):
    (node.disk / "f.yaml").write_text(text)
    assert says in node.run(PERDURE, "fabric", "apply", "f.yaml", expect=2).stderr


def test_a_rule_grows_and_shrinks_a_system_between_its_bounds_and_that_is_no_drift(node, serve):
    service, file = serve(), node.disk / "f.yaml"
    rule = "{min: 1, max: 3, metric: memory_pressure, grow_above: 10%, hold: 0s}"
    file.write_text(
        f"systems: {{a: {{devices: {{compute: 1, memory: 2}}, rules: {{memory: {rule}}}}}}}"
    )
    service.command("apply", file)
    for pressure, count in ((0.5, 3), (0, 1)):
        service.admin.post(
            f"{SYSTEMS}/a/Actions/Oem/Perdure.ReportUse",
            {"Use": {"memory_pressure": pressure}},
            204,
        )
        wait_until(
            lambda count=count: len(service.admin.blocks(kind="memory")) == count, "it follows"
        )
        service.command("plan", file)
        assert len(service.check()) == 1 + count


def test_slurm_composes_at_a_jobs_start_and_releases_at_its_end(node, serve):
    service = serve()
    for name, host in (("n1", "sim-r1a-host2"), ("n2", "sim-r2a-host2")):
        service.admin.call(
            "PATCH", f"{BLOCKS}/{host}", {"Oem": {"Perdure": {"Labels": {"node": name}}}}, 200
        )
    hook = shutil.copy(EXAMPLES / "slurm" / "fabric-hook", node.private)
    slurm = Slurm(node, f"PrologSlurmctld={hook}\nEpilogSlurmctld={hook}\n")
    service.restart()
    variables = {f"PERDURE_{key.upper()}": value for key, value in service.login.items()}
    variables |= {"PATH": f"{BIN}:{os.environ['PATH']}", "SLURM_CONF": node.settings["SLURM_CONF"]}
    (node.private / "fabric.env").write_text(
        "".join(f"{k}={shlex.quote(str(v))}\n" for k, v in variables.items())
    )

    def systems():
        return json.loads(service.command("status", "--json").stdout)["systems"]

    job = slurm.submit(
        "--comment", "fabric: gpu=2 memory=100GiB", "--wrap", "touch started; sleep 1000"
    )
    wait_until((node.disk / "started").exists, "the job has started")
    assert [one["kinds"] for one in systems()] == [{"compute": 1, "gpu": 2, "memory": 2}] * 2
    assert "sim-r2a-host2" in systems()[1]["blocks"]
    assert systems()[0]["occupant"] == f"Slurm job {job}"
    slurm.run("scancel", job)
    wait_until(lambda: not systems(), "they are released")


def test_an_epilog_waits_for_a_service_that_is_restarting(node, serve):
    service = serve()
    body = {
        "Stack": "slurm-7",
        "Systems": [{"Name": "a", "Oem": {"Perdure": {"Needs": [{"Kind": "gpu"}]}}}],
    }
    service.admin.post(CONVERGE, body, 200)
    service.stop()
    with socket.create_server(("127.0.0.1", service.port)) as deaf:
        command = [BIN / "perdure", "fabric", "slurm", "epilog", "--wait", "5min"]
        epilog = node.spawn(command, service.login | {"SLURM_JOB_ID": "7"})
        deaf.settimeout(DEADLINE_S)
        deaf.accept()[0].close()
    service.start()
    assert (epilog.wait(DEADLINE_S), service.check()) == (0, {})


def test_an_epilog_ends_a_prolog_that_still_waits_for_blocks(serve):
    service = serve("--driver", "simulated:delay=0,racks=1")
    admin = service.admin
    admin.compose(wish("hoarder", gpu=16))
    body = {"Stack": "slurm-7", "Systems": [wish(gpu=1)], "WaitSeconds": 3600}
    prolog = admin.begin(CONVERGE, body)
    wait_until(lambda: admin.get("/overview")["waiting"], "it waits")
    service.command("slurm", "epilog", SLURM_JOB_ID="7")
    admin.call("DELETE", f"{SYSTEMS}/hoarder", expect=204)
    assert "a later request" in admin.finish(prolog, 409).message
    assert service.check() == {}


def test_a_destroy_takes_what_an_apply_is_still_composing(serve):
    service = serve("--driver", "simulated:delay=0,racks=1")
    admin = service.admin
    service.hardware("INSERT INTO faults VALUES (1, 0, 1)")
    apply = admin.begin(CONVERGE, {"Stack": "s", "Systems": [wish(gpu=1)]})
    wait_until(lambda: service.hardware("SELECT 1 FROM faults WHERE after_steps < 0"), "it hangs")
    destroy = admin.call("POST", CONVERGE, {"Stack": "s", "Systems": []}, 202)
    service.hardware("DELETE FROM faults")
    admin.finish(apply, 200)
    admin.finish(destroy, 200)
    assert service.check() == {}


def test_a_replay_states_its_assumptions_and_composition_strands_less(node):
    words = [PERDURE, "fabric", "simulate", "--jobs", 200]
    result = json.loads(node.run(*words, "--json").stdout)
    assert result["fixed"]["finished"] == result["composed"]["finished"] == 200
    assert result["composed"]["stranded"]["gpu"] < result["fixed"]["stranded"]["gpu"]
    text = node.run(*words).stdout
    assert all(line in text for line in result["assumptions"])
    (node.disk / "jobs.csv").write_text("\ufeffsubmit,duration,gpus\r\n0,1h,8.0\r\n")
    result = json.loads(node.run(*words[:3], "jobs.csv", "--json").stdout)
    assert result["composed"]["makespan_seconds"] == pytest.approx(60 + 3600 * 1.05)
