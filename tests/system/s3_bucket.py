"""One bucket in memory, as strict as AWS's documentation. s3_mock.py serves it."""

import re
import uuid
from typing import NamedTuple
from urllib.parse import quote_plus
from xml.etree import ElementTree
from xml.sax.saxutils import escape

LEAST_PART = 5 << 20


class Reply(NamedTuple):
    status: int = 200
    body: bytes = b""
    headers: tuple = ()


class RefusalError(Exception):
    def __init__(self, status, code, message="no", headers=(), **more):
        body = document("Error", fields(Code=code, Message=message, **more))
        self.reply = Reply(status, body, headers)


def fields(**values):
    return "".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in values.items())


def document(root, *parts):
    return f'<?xml version="1.0"?>\n<{root}>{"".join(parts)}</{root}>'.encode()


def new_etag():
    return f'"{uuid.uuid4().hex}"'


def metadata_of(request):
    return [(n, v) for n, v in request.headers.items() if n.lower().startswith("x-amz-meta-")]


class Bucket:
    """Each operation takes a request with `key`, `query`, `headers` and `body`."""

    def __init__(self):
        self.objects = {}  # key: (bytes, headers)
        self.open_uploads = {}  # (key, id): (headers, {number: (bytes, etag)})
        self.page_size = 1000
        self.conditions = "heeded"  # Or "ignored" or "refused", as by older servers.

    def get(self, request):
        if request.key not in self.objects:
            raise RefusalError(404, "NoSuchKey")
        data, headers = self.objects[request.key]
        if "range" not in request.headers:
            return Reply(200, data, headers)
        first, last = map(
            int, re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers["range"]).groups()
        )
        if first >= len(data):
            raise RefusalError(416, "InvalidRange")
        span = f"bytes {first}-{min(last, len(data) - 1)}/{len(data)}"
        return Reply(206, data[first : last + 1], (*headers, ("Content-Range", span)))

    def put(self, request):
        self._store(request, request.body, metadata_of(request))
        return Reply()

    def delete(self, request):
        self.objects.pop(request.key, None)
        return Reply(204)

    def begin(self, request):
        upload_id = f"{uuid.uuid4().hex}/+="
        self.open_uploads[request.key, upload_id] = (metadata_of(request), {})
        return Reply(200, document("InitiateMultipartUploadResult", fields(UploadId=upload_id)))

    def part(self, request):
        _, parts = self._upload(request)
        number, etag = int(request.query["partNumber"]), new_etag()
        if not 1 <= number <= 10_000:
            raise RefusalError(400, "InvalidArgument")
        parts[number] = (request.body, etag)
        return Reply(headers=(("ETag", etag),))

    def join(self, request):
        metadata, parts = self._upload(request)
        listed = [
            (int(part.findtext("{*}PartNumber")), part.findtext("{*}ETag"))
            for part in ElementTree.fromstring(request.body)
        ]
        if not listed or listed != sorted(set(listed)):
            raise RefusalError(400, "InvalidPartOrder")
        if any(number not in parts or parts[number][1] != etag for number, etag in listed):
            raise RefusalError(400, "InvalidPart")
        pieces = [parts[number][0] for number, _ in listed]
        if any(len(piece) < LEAST_PART for piece in pieces[:-1]):
            raise RefusalError(400, "EntityTooSmall")
        self._store(request, b"".join(pieces), metadata)
        self.abort(request)
        return Reply(200, b"  " + document("CompleteMultipartUploadResult"))

    def abort(self, request):
        self._upload(request)
        del self.open_uploads[request.key, request.query["uploadId"]]
        return Reply(204)

    def list(self, request):
        after = bytes.fromhex(request.query.get("continuation-token", "")).decode()
        page, more = self._page(request, [(key, "") for key in self.objects], (after, ""))
        parts = [fields(EncodingType="url", IsTruncated=more)]
        for key, tag in page:
            outer, inner = ("CommonPrefixes", "Prefix") if tag == "/" else ("Contents", "Key")
            parts.append(f"<{outer}><{inner}>{quote_plus(key, '/')}</{inner}></{outer}>")
        if page:
            parts.append(fields(NextContinuationToken=page[-1][0].encode().hex()))
        return Reply(200, document("ListBucketResult", *parts))

    def uploads(self, request):
        after = (request.query.get("key-marker", ""), request.query.get("upload-id-marker", ""))
        page, more = self._page(request, self.open_uploads, after)
        parts = [
            f"<CommonPrefixes>{fields(Prefix=key)}</CommonPrefixes>"
            if tag == "/"
            else f"<Upload>{fields(Key=key, UploadId=tag)}</Upload>"
            for key, tag in page
        ]
        if page:
            parts.append(fields(NextKeyMarker=page[-1][0], NextUploadIdMarker=page[-1][1]))
        return Reply(200, document("ListMultipartUploadsResult", fields(IsTruncated=more), *parts))

    def _page(self, request, entries, after):
        """Pairs of a key and an upload's id, or of a common prefix and a slash."""
        prefix, rolled_up = request.query["prefix"], set()
        for key, tag in entries:
            name, slash, _ = key.removeprefix(prefix).partition("/")
            if key.startswith(prefix):
                rolled_up.add((prefix + name + slash, slash or tag))
        rest = sorted(e for e in rolled_up if (e > after if after[1] else e[0] > after[0]))
        size = min(int(self.page_size), int(request.query.get("max-keys", 1000)))
        return rest[:size], str(len(rest) > size).lower()

    def _upload(self, request):
        if (upload := self.open_uploads.get((request.key, request.query["uploadId"]))) is None:
            raise RefusalError(404, "NoSuchUpload")
        return upload

    def _store(self, request, data, metadata):
        if "if-none-match" in request.headers:
            if self.conditions == "refused":
                raise RefusalError(501, "NotImplemented")
            if self.conditions == "heeded" and request.key in self.objects:
                raise RefusalError(412, "PreconditionFailed")
        self.objects[request.key] = (data, (("ETag", new_etag()), *metadata))
