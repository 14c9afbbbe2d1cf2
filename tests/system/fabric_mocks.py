"""Other parties on loopback: a receiver of events, the DMTF's mockups and a Liqid director."""

import http.server
import json
import threading
import urllib.parse


class Mock:
    """`answer` gives a status and a body."""

    def __init__(self, node):
        self.requests = []
        mock = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            wbufsize = -1

            def serve(self):
                body = json.loads(
                    self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null"
                )
                status, answer = mock.answer(self.command, self.path, body)
                mock.requests.append((self.command, self.path, body, self.headers))
                text = json.dumps(answer).encode()
                self.send_response(status)
                self.send_header("Content-Length", len(text))
                self.end_headers()
                self.wfile.write(text)

            do_GET = do_POST = do_PATCH = do_DELETE = serve

            def log_message(self, *_):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        node.cleanup.callback(server.server_close)
        node.cleanup.callback(server.shutdown)
        self.url = f"http://127.0.0.1:{server.server_port}"

    def changes(self):
        return [(method, path) for method, path, *_ in self.requests if method != "GET"]


class Receiver(Mock):
    def __init__(self, node, failures=0):
        super().__init__(node)
        self.failures = failures
        self.messages = []

    def answer(self, _method, _path, body):
        self.failures -= 1
        if self.failures >= 0:
            return 500, {}
        self.messages += [event["Message"] for event in body["Events"]]
        return 200, {}


class Mockup(Mock):
    """A folder of resources. Connections can be made and deleted, as on an agent."""

    def __init__(self, node, folder):
        super().__init__(node)
        self.refusals = 0
        self.resources = {
            f"/redfish/v1/{path.parent.relative_to(folder)}".removesuffix("/."): json.loads(
                path.read_text()
            )
            for path in folder.rglob("index.json")
        }

    def answer(self, method, path, body):
        path = path.rstrip("/")
        if method == "PATCH":
            return 200, {}
        if path not in self.resources:
            return 404, {}
        if method == "GET":
            return 200, self.resources[path]
        if "/Connections" not in path:
            return 405, {}
        if method == "DELETE":
            self.resources[path.rpartition("/")[0]]["Members"].remove({"@odata.id": path})
            return 200, self.resources.pop(path)
        if self.refusals:
            self.refusals -= 1
            return 500, {}
        made = {"@odata.id": f"{path}/new{len(self.requests)}"}
        self.resources[path]["Members"].append(made)
        self.resources[made["@odata.id"]] = body | made
        return 201, body | made


class Liqid(Mock):
    """What its public SDKs show of a director: one edit at a time, in force from the reprogram."""

    TYPES = {"pcpu0": "compute", "pcpu1": "compute", "gpu0": "gpu", "gpu1": "gpu", "ssd0": "ssd"}  # noqa: RUF012

    def __init__(self, node):
        super().__init__(node)
        self.machines = {}
        self.holders = {}
        self.edit = None
        self.fails = None

    def answer(self, method, path, body):
        url = urllib.parse.urlsplit(path.removeprefix("/liqid/api/v2/"))
        try:
            assert url.path != self.fails, "a planted fault"
            data = self.read(url.path) if method == "GET" else self.change(method, url.path, body)
        except AssertionError as refusal:
            return 200, {
                "response": {"code": 1, "errors": [{"message": str(refusal)}], "data": None}
            }
        return 200, {"response": {"code": 0, "errors": None, "data": data}}

    def read(self, path):
        def member(name):
            machine = self.machines.get(self.holders.get(name), {})
            return {
                "name": name,
                "mach_id": str(machine.get("mach_id", "n/a")),
                "mname": machine.get("mach_name", "n/a"),
            }

        return {
            "group": [{"grp_id": 1, "group_name": "lab"}],
            "status": [
                {"name": n, "device_type": t, "swit_gid": "0x1"} for n, t in self.TYPES.items()
            ],
            "predevice": list(map(member, self.TYPES)),
            "machine": list(self.machines.values()),
            "machine/nextid": [str(max(self.machines, default=0) + 1)],
            "device/info/gpu": [
                {"name": "gpu0", "model": "A100"},
                {"name": "gpu1", "model": "L40S"},
            ],
        }.get(path, [])

    def change(self, method, path, body):
        if path == "machine":
            self.machines[body["mach_id"]] = body
        elif path.startswith("machine/"):
            del self.machines[int(path.rpartition("/")[2])]
        elif path == "fabric/edit":
            assert self.edit is None, "the fabric is being edited"
            self.edit = dict(self.holders)
        elif path.startswith("relate/"):
            name = body["groupDeviceRelator"]["deviceStatus"]["name"]
            assert path == "relate/" + self.TYPES[name].replace("ssd", "storage")
            machine = body["machine"]["mach_id"]
            assert self.edit.get(name) == (None if method == "POST" else machine)
            self.edit[name] = machine if method == "POST" else None
        else:
            assert self.edit is not None, "the fabric is not being edited"
            if path == "fabric/reprogram":
                self.holders = {name: machine for name, machine in self.edit.items() if machine}
            self.edit = None
        return [body]
