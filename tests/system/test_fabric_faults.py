"""Kills, failing drivers, hooks, failing devices, and fabrics that others use too."""

import contextlib
import itertools
import shutil
import signal
import sqlite3

import pytest
from fabric_mocks import Receiver
from fabric_service import (
    BLOCKS,
    COMPOSE,
    PERDURE,
    ROOT,
    SIMULATED,
    SUBSCRIPTIONS,
    SYSTEMS,
    Stream,
    link,
    specific,
    wish,
)
from processes import wait_until

HOST, GPU, SPARE = "sim-r1a-host1", "sim-r1a-gpu1", "sim-r1a-gpu2"
SMALL = ["--driver", "simulated:delay=0,racks=1", "--poll", "50ms"]
SWAP = {"Links": {"ResourceBlocks": [link(f"{BLOCKS}/{block}") for block in (HOST, SPARE)]}}
OPERATIONS = {
    "compose": ("POST", SYSTEMS, wish("new", compute=1, drive=1)),
    "swap": ("PATCH", f"{SYSTEMS}/a", SWAP),
    "decompose": ("DELETE", f"{SYSTEMS}/a", None),
}


def with_two_systems(service):
    service.admin.compose(specific(HOST, GPU))
    service.admin.compose(specific("sim-r1b-host1", "sim-r1b-gpu1", name="bystander"))
    service.hardware(
        "CREATE TRIGGER undisturbed BEFORE UPDATE ON devices WHEN old.holder = 'bystander' "
        "BEGIN DELETE FROM devices; END"
    )
    return service.check()


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_kill_at_any_step_is_undone_at_the_next_start(serve, operation):
    service = serve(*SMALL)
    before = with_two_systems(service)
    for step in itertools.count():
        service.hardware("INSERT INTO faults VALUES (?, 0, 1)", step)
        task = service.admin.call(*OPERATIONS[operation], 202, {"Prefer": "respond-async"})

        def hangs():
            return service.hardware("SELECT 1 FROM faults WHERE after_steps < 0")

        def state(task=task):
            return service.admin.get(task.body["@odata.id"])["TaskState"]

        wait_until(lambda: hangs() or state() != "Running", "it hangs or ends")
        was_cut_off = hangs()
        service.stop()
        service.hardware("DELETE FROM faults")
        service.start()
        assert state() == ("Exception" if was_cut_off else "Completed")
        if not was_cut_off:
            break
        assert service.check() == before
    assert step == 5
    assert service.check() != before


@pytest.mark.parametrize("times", [1, 4])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_driver_that_fails_at_any_step_even_of_the_undo_leaves_all_as_it_was(
    serve, operation, times
):
    service = serve(*SMALL)
    before = with_two_systems(service)
    for step in range(5):
        service.hardware("INSERT INTO faults VALUES (?, ?, 0)", step, times)
        assert "simulated fault" in service.admin.call(*OPERATIONS[operation], 502).message
        undone = f'operations_total{{outcome="undone"}} {step + 1}\n'
        wait_until(lambda undone=undone: undone in service.admin.get("/metrics"), "it is undone")
        service.hardware("DELETE FROM faults")
        assert service.check() == before


def test_hooks_run_around_each_block_and_a_failed_one_aborts(node, serve):
    hook, log, refused = node.disk / "hook", node.disk / "log", node.disk / "refused"
    hook.write_text(
        f'#!/bin/sh\necho $FABRIC_HOOK $FABRIC_BLOCK $FABRIC_HOSTS >>"{log}"\n'
        f'! grep -qx "$FABRIC_HOOK $FABRIC_BLOCK" "{refused}" || {{ echo busy; exit 3; }}\n'
    )
    hook.chmod(0o755)
    service = serve(*SMALL, "--before-detach", hook, "--after-attach", hook)
    before = with_two_systems(service)

    def swap(refuse, expect):
        refused.write_text(refuse + "\n")
        log.write_text("")
        reply = service.admin.call(*OPERATIONS["swap"], expect)
        return reply, log.read_text().replace(f" {HOST}", "").splitlines()

    reply, calls = swap(f"before-detach {GPU}", 502)
    assert "ended with status 3: busy" in reply.message
    assert (calls, service.check()) == ([f"before-detach {GPU}"], before)
    assert "busy" in service.command("drain", GPU, expect=2).stderr
    both = [f"before-detach {GPU}", f"after-attach {SPARE}"]
    assert swap(both[1], 502)[1] == [*both, f"before-detach {SPARE}", f"after-attach {GPU}"]
    assert service.check() == before
    assert swap("", 200)[1] == both


def test_a_lost_path_fails_over_and_a_lost_device_is_swapped(serve):
    service = serve(*SMALL)
    with_two_systems(service)
    admin, events = service.admin, Stream(service)
    service.command("fault", "cut-path", GPU)
    events.until("failed over to path b")
    assert (admin.own(GPU)["Path"], admin.blocks()) == ("b", [GPU, HOST])
    for fault in ("cut-path", "fail", "unplug"):
        (gpu,) = admin.blocks(kind="gpu")
        service.command("fault", fault, gpu)
        events.until(f"given up {gpu}")
        assert len(admin.blocks(kind="gpu")) == 1
        assert admin.get(f"{SYSTEMS}/a")["Status"]["Health"] == "OK"
        assert admin.own(gpu)["Service"] == "Drained"


def test_a_drain_waits_for_other_work_and_outlives_a_restart(serve):
    service = serve(*SMALL)
    service.admin.compose(wish(own={"Occupant": "a render"}, gpu=2))
    first, second = service.admin.blocks()
    service.command("drain", first, "--no-wait")
    wait_until(lambda: "occupied by a render" in service.admin.own(first)["Note"], "it waits")
    service.command("drain", second, "--force")
    service.restart()
    assert first in service.admin.blocks()
    service.admin.call("PATCH", f"{SYSTEMS}/a", {"Oem": {"Perdure": {"Occupant": ""}}}, 200)
    wait_until(lambda: first not in service.admin.blocks(), "it is swapped")


def test_what_is_found_is_left_alone_until_it_is_imported(serve):
    service = serve(*SMALL)
    admin = service.admin
    service.hardware("UPDATE devices SET holder = 'old' WHERE id IN ('r1a-host1', 'r1a-gpu1')")
    service.command("fault", "fail", GPU)
    wait_until(lambda: admin.get(f"{BLOCKS}/{GPU}")["Status"]["Health"] == "Critical", "it is seen")
    admin.call("DELETE", f"{SYSTEMS}/sim-old", expect=409)
    assert "left alone" in service.command("drain", GPU, "--force", expect=2).stderr
    assert admin.compose(wish("old", compute=1)).body["Id"] == "old-2"
    assert service.json("import", "sim-old") == {"system": "sim-old"}
    wait_until(lambda: "occupied" in admin.own(GPU)["Note"], "the swap waits")
    service.command("drain", GPU, "--force")
    assert service.hardware("SELECT count(*) FROM devices WHERE holder = 'old'") == [(2,)]


def test_read_only_observes(serve):
    service = serve(*SMALL)
    service.admin.compose(specific(HOST, GPU))
    service.restart(*SMALL, "--read-only", "--power-down-after", "0s")
    service.command("fault", "fail", GPU)
    service.command("fault", "cut-path", HOST)
    before = [service.hardware(f"SELECT * FROM {table}") for table in ("devices", "enclosures")]
    wait_until(lambda: service.admin.own(HOST)["Paths"] == ["b"], "it is seen")
    service.admin.compose(wish("b", gpu=1), 403)
    service.command("drain", GPU, expect=2)
    service.command("status", expect=1)
    assert service.stop(signal.SIGTERM) == 0
    assert [
        service.hardware(f"SELECT * FROM {table}") for table in ("devices", "enclosures")
    ] == before


def test_subscriptions_and_finished_tasks_survive_a_restart(node, serve):
    receiver = Receiver(node, failures=1)
    service = serve(*SIMULATED, "--allow-events", receiver.url + "/in")
    request = {
        "Destination": receiver.url + "/in/1",
        "Protocol": "Redfish",
        "Context": "mine",
        "ResourceTypes": ["ComputerSystem"],
        "HttpHeaders": [{"X-Key": "secret"}],
    }
    uri = service.admin.post(SUBSCRIPTIONS, request, 201).headers["Location"]
    task = service.admin.begin(SYSTEMS, specific(GPU))
    made = service.admin.finish(task, 201)
    wait_until(lambda: receiver.messages, "it is delivered at the second try")
    service.restart()
    assert service.admin.finish(task, 201).body == made.body
    assert "secret" not in str(service.admin.get(uri))
    service.admin.call("DELETE", f"{SYSTEMS}/a", expect=204)
    wait_until(lambda: len(receiver.requests) == 3, "the next is delivered")
    assert receiver.messages == [f"system a is composed of {GPU}", "system a is decomposed"]
    assert (receiver.requests[2][2]["Context"], receiver.requests[2][3]["X-Key"]) == (
        "mine",
        "secret",
    )


def test_a_backup_restores_and_later_systems_are_found_and_not_harmed(node, serve):
    service = serve()
    service.account("user").compose(specific(GPU))
    backup = node.disk / "backup"
    assert service.json("backup", backup) == {"folder": str(service.state), "file": str(backup)}
    assert "exists" in service.command("backup", backup, expect=2).stderr
    service.admin.compose(specific(HOST, name="later"))
    assert "stop it first" in service.command("restore", backup, expect=2).stderr
    service.stop()
    service.command("restore", service.certificate, expect=2)
    assert (node.disk / service.json("restore", backup)["moved_to"]).exists()
    service.start()
    assert service.log_in("user").holders() == {GPU: "a", HOST: "sim-later"}
    assert service.admin.members(f"{ROOT}/Fabrics") == ["sim"]
    assert backup.stat().st_mode & 0o077 == 0


def test_a_restore_that_is_killed_leaves_the_old_state(node, serve):
    if not shutil.which("strace") or node.run("strace", "true", expect=None).returncode:
        pytest.skip("strace is missing, or may not trace")
    service = serve(*SMALL)
    service.command("backup", node.disk / "backup")
    service.admin.compose(specific(GPU))
    for step in itertools.count(1):
        service.stop()
        strace = ["strace", "-e", f"inject=/^rename:signal=KILL:when={step}"]
        restore = [PERDURE, "fabric", "restore", node.disk / "backup"]
        was_killed = node.run(*strace, *restore, expect=None, **service.login).returncode
        service.start()
        assert service.admin.holders() == {GPU: "a" if was_killed else "sim-a"}
        if not was_killed:
            break
    assert step > 1


def held_hook(node):
    """For a block that has a file `hold-BLOCK`, it makes `held` and waits. `fail-BLOCK` fails.

    It begins by making `told-BLOCK`.
    """
    hook = node.disk / "hook"
    hook.write_text(
        f'#!/bin/sh\ncd "{node.disk}"\ntouch told-$FABRIC_BLOCK\n'
        "while test -e hold-$FABRIC_BLOCK; do touch held; sleep 0.02; done\n"
        "! test -e fail-$FABRIC_BLOCK\n"
    )
    hook.chmod(0o755)
    return hook


@pytest.mark.parametrize("is_new", [False, True])
def test_a_system_stays_apart_from_one_that_is_composed_during_its_change(node, serve, is_new):
    service = serve(*SMALL, "--after-attach", held_hook(node))
    admin, apart = service.admin, {"Oem": {"Perdure": {"ApartFrom": ["a"]}}}
    hold = node.disk / f"hold-{GPU}"
    hold.touch()
    if is_new:
        task = admin.begin(SYSTEMS, specific(GPU, name="b") | apart)
    else:
        admin.compose(specific("sim-r1b-gpu1", name="b") | apart)
        add = f"{SYSTEMS}/b/Actions/ComputerSystem.AddResourceBlock"
        task = admin.begin(add, {"ResourceBlock": link(f"{BLOCKS}/{GPU}")})
    wait_until((node.disk / "held").exists, "it is under way")
    admin.compose(specific(SPARE), 201 if is_new else 409)
    hold.unlink()
    reply = admin.finish(task)
    if is_new:
        assert reply.status == 409
        assert "apart from a" in reply.message
    assert service.check() == ({SPARE: "a"} if is_new else {GPU: "b", "sim-r1b-gpu1": "b"})


@pytest.fixture
def owing(node, serve):
    """A service whose system has lost its GPU, and whose swap for a spare has failed."""
    service = serve(*SMALL, "--after-attach", held_hook(node))
    service.admin.compose(specific(HOST, GPU))
    (node.disk / f"fail-{SPARE}").touch()
    service.command("fault", "fail", GPU)
    wait_until(lambda: "status 1" in service.admin.own(GPU)["Note"], "the swap has failed")
    return service


@pytest.fixture
def putting_back(node, owing):
    """It is held in the hook of that GPU, which works again."""
    (node.disk / f"hold-{GPU}").touch()
    owing.command("fault", "repair", GPU)
    wait_until((node.disk / "held").exists, "the hook runs")
    return owing


def test_a_job_waits_for_the_hook_of_a_device_that_is_put_back(node, putting_back):
    def must_wait():
        report = {"Id": "one", "Name": "batch", "Host": "here", "State": "Stopped"}
        order = putting_back.admin.post(f"{SYSTEMS}/a/Actions/Oem/Perdure.Attend", report, 200)
        return "StopWithinSeconds" in order.body

    assert must_wait()
    (node.disk / f"hold-{GPU}").unlink()
    wait_until(lambda: not must_wait(), "it may go on")
    assert putting_back.check() == {GPU: "a", HOST: "a"}


def test_the_hook_of_a_device_that_is_put_back_runs_again_after_a_kill(node, putting_back):
    putting_back.stop()
    (node.disk / f"hold-{GPU}").unlink()
    (node.disk / f"told-{GPU}").unlink()
    putting_back.start()
    wait_until((node.disk / f"told-{GPU}").exists, "the hook runs again")
    wait_until(lambda: putting_back.admin.own(GPU)["Service"] == "Active", "it is in service")
    assert putting_back.check() == {GPU: "a", HOST: "a"}


@pytest.mark.parametrize("fails_again", [False, True])
def test_a_kill_before_a_device_is_put_back_leaves_it_or_a_spare_to_come(node, owing, fails_again):
    owing.hardware(
        "CREATE TRIGGER hangs AFTER UPDATE OF failed ON devices WHEN NOT new.failed BEGIN "
        "INSERT INTO faults VALUES (0, 0, 1); END"
    )
    owing.command("fault", "repair", GPU)
    wait_until(lambda: owing.hardware("SELECT 1 FROM faults WHERE after_steps < 0"), "it hangs")
    owing.stop()
    owing.hardware("DELETE FROM faults")
    for told in node.disk.glob("told-*"):
        told.unlink()
    if fails_again:
        owing.command("fault", "fail", GPU)
        (node.disk / f"fail-{SPARE}").unlink()
    owing.start()
    gpu = SPARE if fails_again else GPU
    wait_until((node.disk / f"told-{gpu}").exists, "its hook runs")
    wait_until(lambda: owing.admin.blocks() == [gpu, HOST], "the system is whole")
    held = owing.hardware("SELECT 'sim-' || id FROM devices WHERE holder = 'a' ORDER BY id")
    assert [block for (block,) in held] == [gpu, HOST]
    assert (node.disk / f"told-{GPU}").exists() != fails_again


@pytest.mark.parametrize("recovers", [False, True])
def test_a_failed_device_is_replaced_or_put_back_after_its_swap_was_undone(node, serve, recovers):
    hook = node.disk / "hook"
    hook.write_text(f'#!/bin/sh\n! test -e "{node.disk}/refuse"\n')
    hook.chmod(0o755)
    service = serve(*SMALL, "--after-attach", hook)
    service.admin.compose(specific(HOST, GPU))
    (node.disk / "refuse").touch()
    service.command("fault", "fail", GPU)
    wait_until(lambda: "status 1" in service.admin.own(GPU)["Note"], "the swap has failed")
    service.stop()
    (node.disk / "refuse").unlink()
    if recovers:
        service.command("fault", "repair", GPU)
    service.start()
    expected = [GPU if recovers else SPARE, HOST]
    wait_until(lambda: service.admin.blocks() == expected, "it is whole")
    held = service.hardware("SELECT 'sim-' || id FROM devices WHERE holder = 'a' ORDER BY id")
    assert [block for (block,) in held] == expected


def test_a_spare_needs_the_labels_that_were_asked_for_and_a_passing_failure_needs_none(serve):
    service = serve(*SMALL)
    admin, labels = service.admin, {"Labels": {"team": "vision"}}
    admin.call("PATCH", f"{BLOCKS}/{GPU}", {"Oem": {"Perdure": labels}}, 200)
    admin.compose(wish(own={"Needs": [{"Kind": "gpu"} | labels]}))
    service.command("fault", "fail", GPU)
    wait_until(lambda: "team=vision" in admin.own(GPU)["Note"], "it waits for a spare")
    service.command("fault", "repair", GPU)
    wait_until(lambda: admin.own(GPU)["Service"] == "Active", "the drain is called off")
    admin.call("PATCH", f"{BLOCKS}/sim-r1b-gpu5", {"Oem": {"Perdure": labels}}, 200)
    drained = {"dry_run": False, "block": GPU, "system": "a", "added": ["sim-r1b-gpu5"]}
    assert service.json("drain", GPU) == drained
    assert admin.blocks() == ["sim-r1b-gpu5"]
    assert service.json("undrain", GPU) == {"block": GPU}


def test_a_backup_from_the_middle_of_a_compose_does_not_undo_it(node, serve):
    service = serve(*SMALL)
    service.hardware("INSERT INTO faults VALUES (1, 0, 1)")
    task = service.admin.begin(SYSTEMS, specific(GPU))
    wait_until(lambda: service.hardware("SELECT 1 FROM faults WHERE after_steps < 0"), "it hangs")
    service.command("backup", node.disk / "backup")
    service.hardware("DELETE FROM faults")
    service.admin.finish(task, 201)
    service.stop()
    service.command("restore", node.disk / "backup")
    service.start()
    assert service.admin.holders() == {GPU: "sim-a"}


def test_a_task_that_was_done_but_not_recorded_tells_what_it_made(serve):
    service = serve(*SMALL)
    stanzas = [{"StanzaType": "ComposeSystem", "Request": wish("b", gpu=1)}]
    request = {
        "RequestFormat": "Manifest",
        "RequestType": "PreviewReserve",
        "Manifest": {"Stanzas": stanzas},
    }
    tasks = [service.admin.begin(SYSTEMS, specific(HOST)), service.admin.begin(COMPOSE, request)]
    reservation = [service.admin.finish(task) for task in tasks][1].body["ReservationId"]
    service.stop()
    with contextlib.closing(sqlite3.connect(service.state / "fabric.db")) as ledger, ledger:
        ledger.execute(
            "UPDATE records SET record = json_set(record, '$.state', 0) WHERE kind = 'task'"
        )
    service.start()
    assert service.admin.finish(tasks[0], 201).headers["Location"] == f"{SYSTEMS}/a"
    assert service.admin.finish(tasks[1], 200).body == {"ReservationId": reservation}


@pytest.mark.parametrize("operation", ["swap", "decompose"])
def test_a_device_that_fails_in_a_change_that_is_undone_gets_a_spare(serve, operation):
    service = serve(*SMALL)
    service.admin.compose(specific(HOST, GPU))
    service.hardware(
        "CREATE TRIGGER breaks AFTER UPDATE OF holder ON devices WHEN old.id = 'r1a-gpu1' BEGIN "
        "UPDATE devices SET failed = 1 WHERE id = old.id; INSERT INTO faults VALUES (0, 1, 0); END"
    )
    service.admin.call(*OPERATIONS[operation], 502)
    wait_until(lambda: service.admin.blocks() != [GPU, HOST], "it is seen")
    assert service.admin.blocks() == [SPARE, HOST]
    assert service.admin.own(GPU)["Service"] == "Drained"
