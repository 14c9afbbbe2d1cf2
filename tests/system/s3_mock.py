"""An S3 server that checks what SeaweedFS lets pass, and fails when told to.

Its operations are get, put, delete, list, uploads, begin, part, join and abort. Its faults are
those in CANNED, and:

    drop         closes the connection at once
    hang         does nothing, and says nothing
    stall        sends half of the reply, and then nothing
    cut          sends half of the reply, and closes
    cut-unsized  the same, without having said how long the reply is
    lose-reply   does what was asked, and closes
    corrupt      changes a byte of the request's body
    whole        ignores the Range header
"""

import calendar
import collections
import contextlib
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from s3_bucket import Bucket, RefusalError, Reply
from s3_signing import authorization, sha256

CANNED = {
    "403": RefusalError(403, "AccessDenied", "Access Denied").reply,
    "429": Reply(429),
    "500": RefusalError(500, "InternalError").reply,
    "503": RefusalError(503, "SlowDown", "Please reduce your request rate.").reply,
    "error-in-200": RefusalError(200, "InternalError").reply,
    "no-such-key": RefusalError(404, "NoSuchKey").reply,
    "page-200": Reply(200, b"<html>Welcome</html>"),
    "page-404": Reply(404, b"<html>Not found</html>"),
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with self.server.lock:
            self.server.counts["connections"] += 1
        with contextlib.suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass

    def serve(self):
        url = urlsplit(self.path)
        self.bucket, _, self.key = unquote(url.path)[1:].partition("/")
        self.query = dict(parse_qsl(url.query, keep_blank_values=True))
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        operation = self.operation()
        fault = self.server.next_fault(operation)
        if fault == "hang":
            self.rfile.read(1)
            return
        if fault == "corrupt":
            self.body = bytes([self.body[0] ^ 1]) + self.body[1:]
        reply = Reply() if fault == "drop" else CANNED.get(fault) or self.obey(operation, fault)
        self.close_connection = fault in ("drop", "lose-reply", "cut", "cut-unsized", "stall")
        if fault not in ("drop", "lose-reply") and (reply.body or not self.close_connection):
            self.answer(reply, fault)
        if fault == "stall":
            self.rfile.read(1)  # Until the client gives up.

    do_GET = do_PUT = do_POST = do_DELETE = serve

    def operation(self):
        if "uploadId" in self.query:
            return {"PUT": "part", "POST": "join", "DELETE": "abort"}[self.command]
        if "uploads" in self.query:
            return "begin" if self.key else "uploads"
        return self.command.lower() if self.key else "list"

    def obey(self, operation, fault):
        try:
            self.authenticate()
            if fault == "whole":
                del self.headers["range"]
            if self.bucket != self.server.bucket_name:
                raise RefusalError(404, "NoSuchBucket")
            with self.server.lock:
                # A second upload would be left over, as it is on AWS.
                if operation == "begin" and fault:
                    return Reply(200, b"<InitiateMultipartUploadResult><UploadId>1</UploadId>")
                return getattr(self.server.bucket, operation)(self)
        except RefusalError as refusal:
            return refusal.reply

    def authenticate(self):
        claimed, region = self.headers["authorization"], self.server.region
        if f"/{region}/s3/" not in claimed:
            raise RefusalError(301, "PermanentRedirect", headers=(("x-amz-bucket-region", region),))
        sent = calendar.timegm(time.strptime(self.headers["x-amz-date"], "%Y%m%dT%H%M%SZ"))
        if abs(sent - time.time()) > 15 * 60:
            raise RefusalError(403, "RequestTimeTooSkewed")
        if (token := self.headers.get("x-amz-security-token", "")) != self.server.token:
            raise RefusalError(400, "ExpiredToken", f"The token {token} has expired.")
        names = set(re.search("SignedHeaders=([^,]*)", claimed)[1].split(";"))
        names |= {"host", *(name for name in map(str.lower, self.headers) if "x-amz-" in name)}
        signed = {name: self.headers[name] for name in names}
        if claimed != authorization(self.command, self.path, signed, region):
            raise RefusalError(403, "SignatureDoesNotMatch", f"Wrong: {claimed}")
        if self.headers["x-amz-content-sha256"] != sha256(self.body):
            raise RefusalError(400, "XAmzContentSHA256Mismatch")

    def answer(self, reply, fault):
        with self.server.lock:
            self.server.counts["bytes"] += len(reply.body)
        self.send_response(reply.status)
        for name, value in reply.headers:
            self.send_header(name, value)
        if fault != "cut-unsized":
            self.send_header("Content-Length", len(reply.body))
        self.end_headers()
        self.wfile.write(reply.body[: len(reply.body) // (2 if self.close_connection else 1)])


class MockServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.lock = threading.Lock()
        self.reset()

    def reset(self):
        with self.lock:
            self.bucket = Bucket()
            self.bucket_name = "bucket"
            self.region = "us-east-1"
            self.token = ""
            self.counts = collections.Counter()
            self._faults = []

    def fail(self, operation, fault, times):
        """The next requests for that operation, or for "any", meet the fault."""
        with self.lock:
            self._faults += [(operation, fault)] * int(times)

    def heal(self):
        with self.lock:
            self._faults = []

    def set(self, name, value):
        setattr(self.bucket if hasattr(self.bucket, name) else self, name, value)

    def count(self, what):
        """Of requests for an operation or "any", of "connections", or of "bytes" sent."""
        return self.counts[what]

    def next_fault(self, operation):
        with self.lock:
            self.counts.update([operation, "any"])
            for index, (wanted, fault) in enumerate(self._faults):
                if wanted in (operation, "any"):
                    del self._faults[index]
                    return fault
        return None
