"""One conformance suite for all drivers, and then what is special to those of other services."""

import json
import subprocess

import pytest
from fabric_mocks import Liqid, Mockup
from fabric_service import BLOCKS, PASSWORD, ROOT, SYSTEMS, ids, link, shared_data, specific, wish
from launcher import BUILD
from processes import wait_until

CONSOLE = BUILD / "tests" / "driver_console"


def redfish_driver(lower):
    (lower.state / "password").write_text(PASSWORD + "\n")
    login = f"user=admin,password-file={lower.state}/password,ca={lower.certificate}"
    return f"redfish:url={lower.url},{login}"


def free_agent(node):
    agent = Mockup(node, shared_data("redfish/mockups/public-cxl"))
    agent.resources[f"{ROOT}/Fabrics/CXL/Connections"]["Members"].clear()
    # The mockup has this second initiator in the zone of I3, but doesn't list it.
    endpoints = f"{ROOT}/Fabrics/CXL/Endpoints"
    agent.resources[endpoints]["Members"].append(link(f"{endpoints}/I4"))
    return agent


class Console:
    """`host` and `device` can be combined."""

    def __init__(self, node, driver, host, device):
        self.node, self.driver, self.host, self.device = node, driver, host, device
        self.start()

    def start(self):
        command = [CONSOLE, self.node.private, self.driver]
        self.process = self.node.spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(self, line):
        print(line, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def do(self, *lines):
        """The first error, if there is one."""
        return next(filter(None, (self.ask(line).get("error") for line in lines)), None)

    def compose(self, *more):
        return self.do(f"attach {self.host} s", f"attach {self.device} s", *more)

    def holders(self):
        return {name: one["holder"] for name, one in self.ask("inventory").items() if one["holder"]}

    def restart(self):
        self.process.kill()
        self.process.wait()
        self.start()


@pytest.fixture(name="driver", params=["local", "simulated", "redfish", "agent", "liqid"])
def driver_fixture(request, node, serve):
    if not CONSOLE.exists():
        pytest.skip("built without the fabric service")
    match request.param:
        case "local":
            console = Console(node, "local", None, "scratch")
            console.host = min(console.ask("inventory"))
            return console
        case "simulated":
            return Console(node, "simulated:delay=0", "r1a-host1", "r1a-gpu1")
        case "redfish":
            lower = serve("--driver", "simulated:delay=0,racks=1")
            return Console(node, redfish_driver(lower), "sim-r1a-host1", "sim-r1a-gpu1")
        case "agent":
            return Console(node, f"redfish:url={free_agent(node).url}", "CXL-I3", "CXL-T3-1")
    return Console(node, f"liqid:url={Liqid(node).url},group=lab", "pcpu0", "gpu0")


def test_nothing_changes_before_the_commit_or_after_an_abort(driver):
    before = driver.ask("inventory")
    assert before[driver.host]["kind"] == "compute"
    assert driver.compose() is None
    assert driver.ask("inventory") == before
    assert driver.do("abort", "commit", "abort") is None
    assert driver.ask("inventory") == before


def test_a_commit_outlives_the_process_and_what_is_staged_does_not(driver):
    assert driver.compose("commit", f"detach {driver.device} s") is None
    driver.restart()
    assert driver.do("abort", "commit") is None
    assert driver.holders() == {driver.host: "s", driver.device: "s"}
    assert driver.do(f"detach {driver.device} s", "commit") is None
    assert driver.holders() == {driver.host: "s"}
    assert driver.do(f"attach {driver.device} s", "commit") is None
    assert driver.do(f"detach {driver.device} s", f"detach {driver.host} s", "commit") is None
    assert driver.holders() == {}


def test_a_device_is_never_taken_from_another_holder(driver):
    assert driver.compose("commit") is None
    for line in (f"attach {driver.device} t", f"detach {driver.device} t", "attach none s"):
        assert driver.do(line, "commit")
        assert driver.do("abort") is None
        assert driver.holders() == {driver.host: "s", driver.device: "s"}


def test_a_service_composes_and_swaps_through_a_second_one(serve):
    lower = serve("--driver", "simulated:delay=0,racks=1", "--poll", "50ms")
    lower.admin.compose(wish("theirs", compute=1))
    upper = serve("--driver", redfish_driver(lower), "--poll", "200ms")
    upper.admin.compose(wish(compute=1, gpu=2))
    assert upper.admin.members(SYSTEMS) == ["a", "redfish-theirs"]
    assert upper.admin.blocks() == [f"redfish-{block}" for block in lower.admin.blocks()]
    gpu = upper.admin.blocks(kind="gpu")[0]
    upper.command("drain", gpu)
    assert gpu.removeprefix("redfish-") not in lower.check()
    lower.stop()
    wait_until(
        lambda: upper.admin.get(f"{ROOT}/Fabrics/redfish")["Status"]["Health"] != "OK", "seen"
    )
    assert "will be undone" in upper.admin.compose(wish("b", gpu=1), 502).message
    lower.start()
    wait_until(lambda: 'outcome="undone"} 1' in upper.admin.get("/metrics"), "it is undone")
    upper.admin.call("DELETE", f"{SYSTEMS}/a", expect=204)
    assert set(lower.check().values()) == {"theirs"}


def test_an_undo_waits_for_what_the_second_service_is_still_doing(serve):
    lower = serve("--driver", "simulated:delay=0,racks=1")
    upper = serve("--driver", redfish_driver(lower), "--poll", "200ms")
    lower.hardware("INSERT INTO faults VALUES (1, 0, 1)")
    upper.admin.begin(SYSTEMS, wish(gpu=1))
    wait_until(lambda: lower.hardware("SELECT 1 FROM faults WHERE after_steps < 0"), "it hangs")
    upper.restart()
    lower.hardware("DELETE FROM faults")
    wait_until(lambda: 'outcome="undone"} 1' in upper.admin.get("/metrics"), "it is undone")
    assert (lower.check(), upper.admin.members(SYSTEMS)) == ({}, [])


def test_an_undo_gives_back_a_block_that_is_reserved_in_the_second_service(serve):
    host, gpu, other = "sim-r1a-host1", "sim-r1a-gpu1", "sim-r1a-gpu2"
    lower = serve("--driver", "simulated:delay=0,racks=1")
    lower.admin.call("PATCH", f"{BLOCKS}/{gpu}", {"CompositionStatus": {"Reserved": True}}, 200)
    lower.admin.compose(specific(host, gpu))
    lower.hardware(
        "CREATE TRIGGER refuses BEFORE UPDATE OF holder ON devices WHEN old.id = 'r1a-gpu2' "
        "BEGIN SELECT RAISE(ABORT, 'it refuses'); END"
    )
    upper = serve("--driver", redfish_driver(lower))
    upper.command("import", "redfish-a")
    swapped = [link(f"{BLOCKS}/redfish-{block}") for block in (host, other)]
    upper.admin.call("PATCH", f"{SYSTEMS}/redfish-a", {"Links": {"ResourceBlocks": swapped}}, 502)
    assert lower.admin.blocks() == [gpu, host]


def test_a_wrong_password_is_not_tried_until_the_account_is_locked(node, serve):
    lower = serve("--driver", "simulated:racks=0")
    driver = redfish_driver(lower)
    (lower.state / "password").write_text("an old one")
    console = Console(node, driver, None, None)
    assert all("cannot log in" in console.do("inventory") for _ in range(12))
    lower.log_in()


def test_the_composability_mockup_is_read_and_left_alone(node, serve):
    mockup = Mockup(node, shared_data("redfish/mockups/public-composability"))
    admin = serve("--driver", f"redfish:url={mockup.url},name=m").admin
    assert len(admin.members(BLOCKS)) == 12
    assert admin.own("m-OffloadBlock9")["Kind"] == "gpu"
    assert admin.own("m-ComputeBlock1")["Units"] == 2
    assert admin.holders()["m-ComputeBlock1"] == admin.holders()["m-DriveBlock4"]
    admin.call("DELETE", f"{SYSTEMS}/{admin.holders()['m-ComputeBlock1']}", expect=409)
    assert (
        admin.compose(specific("m-DriveBlock5", "m-SystemBlock11"), 400).code == "IncompatibleZone"
    )
    assert mockup.changes() == []


def test_an_agent_announces_itself_and_keeps_its_connections_over_a_restart(node, serve):
    agent = Mockup(node, shared_data("redfish/mockups/public-cxl"))
    service = serve("--driver", f"redfish:url={agent.url},name=cxl")
    found = service.admin.holders()
    assert found["cxl-CXL-T3-1"] == found["cxl-CXL-I3"]
    service.restart()
    assert (service.admin.holders(), agent.changes()) == (found, [])

    def announce(url, expect):
        event = {
            "MessageId": "ResourceEvent.1.4.AggregationSourceDiscovered",
            "MessageArgs": ["Redfish", url],
        }
        service.admin.post("/EventListener", {"Events": [event]}, expect)

    other = Mockup(node, node.private)
    announce(other.url, 400)
    announce(agent.url, 204)
    assert other.requests == []
    (patch,) = (request[1:3] for request in agent.requests if request[0] == "PATCH")
    assert patch == (f"{ROOT}/EventService/Subscriptions/SunfishServer", {"Context": "cxl"})
    assert service.admin.members(f"{ROOT}/AggregationService/AggregationSources") == ["cxl"]


def initiators(agent):
    connections = agent.resources[f"{ROOT}/Fabrics/CXL/Connections"]["Members"]
    links = [agent.resources[one["@odata.id"]]["Links"] for one in connections]
    return [host for one in links for host in ids(one["InitiatorEndpoints"])]


def test_a_failed_swap_of_an_agents_host_gives_the_old_one_its_memory_back(node, serve):
    agent = free_agent(node)
    admin = serve("--driver", f"redfish:url={agent.url},name=m", "--poll", "50ms").admin
    admin.compose(specific("m-CXL-I3", "m-CXL-T3-1"))
    agent.refusals = 1
    swap = {"Links": specific("m-CXL-I4", "m-CXL-T3-1")["Links"]}
    assert "nothing is changed" in admin.call("PATCH", f"{SYSTEMS}/a", swap, 502).message
    assert (admin.blocks(), initiators(agent)) == (["m-CXL-I3", "m-CXL-T3-1"], ["I3"])


def test_an_agents_unplugged_host_leaves_its_memory_to_the_spare_and_returns_free(node, serve):
    agent = free_agent(node)
    admin = serve("--driver", f"redfish:url={agent.url},name=m", "--poll", "50ms").admin
    admin.compose(specific("m-CXL-I3", "m-CXL-T3-1"))
    endpoints = f"{ROOT}/Fabrics/CXL/Endpoints"
    agent.resources[endpoints]["Members"].remove(link(f"{endpoints}/I3"))
    wait_until(lambda: "m-CXL-I3" not in admin.blocks(), "it is swapped")
    swapped = {"m-CXL-I4": "a", "m-CXL-T3-1": "a"}
    assert (admin.holders(), initiators(agent)) == (swapped, ["I4"])
    agent.resources[endpoints]["Members"].append(link(f"{endpoints}/I3"))
    host = f"{BLOCKS}/m-CXL-I3"
    wait_until(lambda: admin.get(host)["Status"]["Health"] != "Critical", "it is back")
    assert admin.holders() == swapped


def test_an_agents_memory_stays_in_a_system_that_waits_for_a_host(node):
    if not CONSOLE.exists():
        pytest.skip("built without the fabric service")
    agent = free_agent(node)
    driver = Console(node, f"redfish:url={agent.url}", "CXL-I3", "CXL-T3-1")
    assert driver.compose("commit", "detach CXL-I3 s", "commit") is None
    driver.restart()
    assert (driver.holders(), initiators(agent)) == ({driver.device: "s"}, [])
    assert driver.do("attach CXL-I4 s", "commit") is None
    assert initiators(agent) == ["I4"]
    assert driver.do("detach CXL-I4 s", f"detach {driver.device} s", "commit") is None
    assert (driver.holders(), initiators(agent)) == ({}, [])


@pytest.mark.parametrize("fails", ["fabric/edit", "relate/gpu", "fabric/reprogram"])
def test_a_failed_liqid_edit_is_cancelled_and_leaves_no_machine(node, serve, fails):
    director = Liqid(node)
    admin = serve("--driver", f"liqid:url={director.url},group=lab").admin
    request = wish(compute=1)
    request["Oem"]["Perdure"]["Needs"].append({"Kind": "gpu", "Model": "l40s"})
    director.fails = fails
    assert "a planted fault" in admin.compose(request, 502).message
    assert (director.machines, director.holders, director.edit) == ({}, {}, None)
    director.fails = None
    admin.compose(request)
    assert director.holders == {"pcpu0": 1, "gpu1": 1}
