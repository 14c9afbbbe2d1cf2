"""Composing through Redfish, on simulated racks."""

import collections
import concurrent.futures
import random

import pytest
from fabric_service import (
    BLOCKS,
    COMPOSE,
    COMPOSITION,
    ROOT,
    SIMULATED,
    SYSTEMS,
    ids,
    link,
    specific,
    wish,
)
from processes import wait_until

HOST, GPU, OTHER_GPU = "sim-r1a-host1", "sim-r1a-gpu1", "sim-r1a-gpu2"
RESERVATIONS = f"{COMPOSITION}/CompositionReservations"


@pytest.fixture(name="service")
def service_fixture(serve):
    return serve()


def manifest(kind, *requests, **more):
    stanzas = [
        {"StanzaType": "DecomposeSystem" if "@odata.id" in one else "ComposeSystem", "Request": one}
        for one in requests
    ]
    return {
        "RequestFormat": "Manifest",
        "RequestType": kind,
        "Manifest": {"Stanzas": stanzas},
    } | more


def test_a_specific_system_is_composed_changed_and_decomposed(service):
    admin = service.admin
    made = admin.compose(specific(HOST, GPU))
    uri = made.headers["Location"]
    assert (made.body["SystemType"], service.check()) == ("Composed", {HOST: "a", GPU: "a"})
    assert admin.compose(specific(GPU), 409).code == "ResourceBlockInUse"
    assert admin.compose(specific("none"), 400).code == "ResourceBlockNotFound"
    assert admin.compose(specific(OTHER_GPU, "sim-r2a-gpu1"), 400).code == "IncompatibleZone"

    add = f"{uri}/Actions/ComputerSystem.AddResourceBlock"
    other = {
        "ResourceBlock": link(f"{BLOCKS}/{OTHER_GPU}"),
        "ComputerSystemETag": made.headers["ETag"],
    }
    admin.post(add, other, 204)
    admin.post(add.replace("Add", "Remove"), other, 428)
    admin.call("DELETE", uri, expect=412, headers={"If-Match": made.headers["ETag"]})
    assert service.check() == {HOST: "a", GPU: "a", OTHER_GPU: "a"}
    blocks = [None, {}, {}, link(f"{BLOCKS}/sim-r1b-nic1")]
    patched = admin.call("PATCH", uri, {"Links": {"ResourceBlocks": blocks}}, 200)
    assert sorted(service.check()) == [OTHER_GPU, HOST, "sim-r1b-nic1"]
    admin.call("DELETE", uri, expect=204, headers={"If-Match": patched.headers["ETag"]})
    assert service.check() == {}


def test_constraints_are_met_or_the_refusal_names_one(service):
    admin = service.admin
    memory = {"@Redfish.RequestedCount": 2, "CapacityMiB": 8192}
    request = {
        "Name": "a",
        "@Redfish.ZoneAffinity": "sim-r2",
        "Processors": {"Members": [{}, {"@Redfish.RequestedCount": 2, "ProcessorType": "GPU"}]},
        "Memory": {"Members": [memory]},
        "Storage": {"Members": [{"Drives": [{"@Redfish.RequestedCount": 3}]}]},
        "BiosVersion": "1",
    }
    assert admin.compose(request, 409).constraint == "size"
    memory["@Redfish.AllowOverprovisioning"] = True
    made = admin.compose(request).body
    assert made["@Message.ExtendedInfo"][0]["MessageArgs"] == ["BiosVersion"]
    kinds = collections.Counter(admin.own(block)["Kind"] for block in admin.blocks(kind="sim-r2"))
    assert kinds == {"compute": 1, "gpu": 2, "memory": 2, "drive": 3}

    assert admin.compose(wish("b", gpu=17), 409).constraint == "zone"
    assert (
        admin.compose(wish("b", {"FailureDomains": "Together"}, gpu=9), 409).constraint == "domain"
    )
    for box in admin.members(f"{ROOT}/Chassis"):
        admin.call(
            "PATCH", f"{ROOT}/Chassis/{box}", {"Oem": {"Perdure": {"BudgetWatts": 700}}}, 200
        )
    assert admin.compose(wish("b", gpu=3), 409).constraint == "power"
    assert admin.compose(specific(GPU, OTHER_GPU), 409).constraint == "power"
    admin.compose(wish("b", {"ApartFrom": ["a"]}, compute=1))
    domains = [{admin.own(block)["FailureDomain"] for block in admin.blocks(name)} for name in "ab"]
    assert not domains[0] & domains[1]
    service.check()


def test_a_manifest_is_previewed_reserved_and_applied_whole_or_not_at_all(service):
    admin, other = service.admin, service.account("other")
    two = [wish("a", gpu=2), specific("sim-r2a-host1", name="b")]
    preview = admin.post(COMPOSE, manifest("Preview", *two), 200).body
    chosen = ids(preview["Manifest"]["Stanzas"][0]["Response"]["Links"]["ResourceBlocks"])
    refused = admin.post(COMPOSE, manifest("Apply", *two, wish("c", gpu=99)), 409)
    assert "error" in refused.body["Manifest"]["Stanzas"][2]["Response"]
    assert admin.post(COMPOSE, manifest("Apply"), 400).code == "EmptyManifest"
    assert service.check() == {}

    reserved = admin.post(COMPOSE, manifest("PreviewReserve", *two), 200).body["ReservationId"]
    assert other.compose(specific(chosen[0]), 409).code == "SpecifiedResourceAlreadyReserved"
    assert (admin.members(RESERVATIONS), other.members(RESERVATIONS)) == ([reserved], [])
    assert chosen[0] not in other.members(f"{COMPOSITION}/FreePool")
    apply = {"RequestFormat": "Manifest", "RequestType": "Apply", "ReservationId": reserved}
    other.post(COMPOSE, apply, 400)
    service.restart()
    admin = service.admin
    admin.post(COMPOSE, apply, 200)
    assert (admin.blocks(), admin.members(RESERVATIONS)) == (chosen, [])
    admin.post(COMPOSE, manifest("Apply", link(f"{SYSTEMS}/a"), specific(*chosen, name="c")), 200)
    assert service.check() == dict.fromkeys(chosen, "c") | {"sim-r2a-host1": "b"}


def test_a_reservation_expires(serve):
    admin = serve(*SIMULATED, "--reservation-term", "200ms").admin
    admin.post(COMPOSE, manifest("PreviewReserve", specific(GPU)), 200)
    wait_until(lambda: not admin.members(RESERVATIONS), "it has expired")
    assert not admin.get(f"{BLOCKS}/{GPU}")["CompositionStatus"]["Reserved"]


def test_a_chunk_is_connected_to_a_host_and_removed_in_reverse(service):
    admin = service.admin
    chunks = f"{ROOT}/Chassis/sim-r1a-memory/MemoryDomains/1/MemoryChunks"
    chunk = admin.post(chunks, {"AddressRangeType": "Volatile", "MemoryChunkSizeMiB": 100_000}, 201)
    assert chunk.body["MemoryChunkSizeMiB"] == 2 * 65536
    admin.post(chunks, {"MemoryChunkSizeMiB": 5 * 65536}, 409)
    request = {
        "ConnectionType": "Memory",
        "MemoryChunkInfo": [{"MemoryChunk": link(chunk.headers["Location"])}],
        "Links": {"InitiatorEndpoints": [link(f"{ROOT}/Fabrics/sim/Endpoints/{HOST}")]},
    }
    uri = admin.post(f"{ROOT}/Fabrics/sim/Connections", request, 201).headers["Location"]
    assert len(service.check()) == 3
    service.command("drain", "sim-r1a-memory1")
    assert len(admin.get(uri)["Links"]["TargetEndpoints"]) == 2
    service.command("undrain", "sim-r1a-memory1")
    admin.call("DELETE", chunk.headers["Location"], expect=409)
    admin.call("DELETE", uri, expect=204)
    admin.call("DELETE", chunk.headers["Location"], expect=204)
    assert (service.check(), admin.members(chunks)) == ({}, [])


def test_64_racing_clients_never_share_a_block(serve):
    service = serve("--driver", "simulated:delay=1ms", "--poll", "20ms")
    held = {}

    def race(number):
        client, chance = service.client(**service.admin.headers), random.Random(number)
        granted = 0
        for turn in range(6):
            name = f"s{number}-{turn}"
            named = specific(*chance.sample([GPU, OTHER_GPU, HOST], 2), name=name)
            body = chance.choice([named, wish(name, gpu=chance.randint(1, 3), drive=1)])
            reply = client.finish(client.call("POST", SYSTEMS, body))
            assert reply.status in (201, 409), reply.body
            if reply.status == 409:
                continue
            granted += 1
            blocks = ids(reply.body["Links"]["ResourceBlocks"])
            assert [held.setdefault(block, name) for block in blocks] == [name] * len(blocks)
            if turn < 5:
                for block in blocks:
                    del held[block]
                client.call("DELETE", reply.headers["Location"], expect=204)
        return granted

    with concurrent.futures.ThreadPoolExecutor(64) as threads:
        assert sum(threads.map(race, range(64))) > 10
    assert service.check() == held


def test_a_large_request_that_waits_is_not_passed_by_small_ones(serve):
    service = serve("--driver", "simulated:delay=0,racks=1")
    admin = service.admin
    admin.compose(wish("small", gpu=1))
    assert admin.compose(wish("never", {"WaitSeconds": 3600}, gpu=17), 409).constraint == "capacity"
    large = admin.begin(SYSTEMS, wish("large", {"WaitSeconds": 3600}, gpu=16))
    wait_until(lambda: admin.get("/overview")["waiting"], "it waits")
    assert admin.compose(wish("late", gpu=1), 409).constraint == "queue"
    assert admin.compose(specific("sim-r1b-gpu8"), 409).constraint == "queue"
    admin.compose(wish("unrelated", drive=1))
    admin.call("DELETE", f"{SYSTEMS}/small", expect=204)
    admin.finish(large, 201)
    cancelled = admin.begin(SYSTEMS, wish("late", {"WaitSeconds": 3600}, gpu=1))
    admin.call("DELETE", cancelled.headers["Location"], expect=204)
    admin.finish(cancelled, 409)
    assert admin.get(cancelled.body["@odata.id"])["TaskState"] == "Cancelled"


def test_quotas_count_systems_and_reservations_and_owners_are_kept_apart(service):
    user, other = service.account("user", gpu=3, systems=2), service.account("other")
    user.compose(wish(gpu=2))
    user.post(COMPOSE, manifest("PreviewReserve", wish("b", gpu=1)), 200)
    assert user.compose(wish("c", gpu=1), 409).constraint == "quota"
    user.compose(wish("c", drive=1))
    assert user.compose(wish("d", drive=1), 409).constraint == "quota"
    other.call("DELETE", f"{SYSTEMS}/a", expect=403)
    assert other.members(f"{COMPOSITION}/ActivePool") == []
    service.command("drain", user.blocks()[0])


def test_idle_enclosures_are_powered_down_and_up_again(serve):
    service = serve(*SIMULATED, "--power-down-after", "0s")

    def powered():
        return [
            row[0] for row in service.hardware("SELECT id FROM enclosures WHERE is_on ORDER BY 1")
        ]

    wait_until(lambda: not powered(), "all are off")
    service.admin.compose(specific(HOST, GPU))
    assert powered() == ["r1a-gpu", "r1a-host"]
    assert service.admin.get(f"{ROOT}/Chassis/sim-r1a-gpu")["Oem"]["Perdure"]["Watts"] == 620


def test_a_device_of_any_class_is_added_labelled_composed_and_retired_live(service):
    admin = service.admin
    columns = "id, kind, model, zone, enclosure"
    service.hardware(
        f"INSERT INTO devices ({columns}) VALUES ('cam', 'capture', 'Lens 9', 'r1', 'new')"
    )
    wait_until(lambda: "sim-cam" in admin.members(BLOCKS), "it is seen")
    need = {"Kind": "capture", "Model": "lens 9", "Labels": {"team": "vision"}}
    assert admin.compose(wish(own={"Needs": [need]}), 409).constraint == "labels"
    admin.call("PATCH", f"{BLOCKS}/sim-cam", {"Oem": {"Perdure": {"Labels": need["Labels"]}}}, 200)
    admin.compose(wish(own={"Needs": [need, {"Kind": "compute"}]}))
    service.command("retire", "sim-cam", "--no-replace")
    service.command("fault", "unplug", "sim-cam")
    wait_until(lambda: "sim-cam" not in admin.members(BLOCKS), "it is forgotten")
    assert len(service.check()) == 1


def test_a_request_over_its_quota_does_not_wait_and_hold_blocks_back(serve):
    service = serve("--driver", "simulated:delay=0,racks=1")
    service.admin.compose(wish(gpu=1))
    user = service.account("user", gpu=2)
    assert user.compose(wish("b", {"WaitSeconds": 3600}, gpu=16), 409).constraint == "quota"


def test_the_reserved_flag_keeps_to_the_power_budget(service):
    admin, reserved = service.admin, {"CompositionStatus": {"Reserved": True}}
    admin.call(
        "PATCH", f"{ROOT}/Chassis/sim-r1a-gpu", {"Oem": {"Perdure": {"BudgetWatts": 700}}}, 200
    )
    admin.call("PATCH", f"{BLOCKS}/{GPU}", reserved, 200)
    assert admin.call("PATCH", f"{BLOCKS}/{OTHER_GPU}", reserved, 409).constraint == "power"


def test_a_reserved_block_gets_its_spare_though_the_quota_is_used_up(service):
    user = service.account("user", gpu=1)
    user.call("PATCH", f"{BLOCKS}/{GPU}", {"CompositionStatus": {"Reserved": True}}, 200)
    user.compose(specific(HOST, GPU))
    service.command("drain", GPU)
    assert user.blocks() == [OTHER_GPU, HOST]
