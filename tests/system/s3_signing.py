"""Signature Version 4 for the tests' side, written apart from the library's."""

import hashlib
import hmac
from urllib.parse import parse_qsl, quote, unquote, urlsplit

KEY_ID = "test-key-id"
SECRET = "test-secret-key"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def authorization(method, target, headers, region):
    """`headers` are the signed ones, with their names in lower case."""
    url = urlsplit(target)
    query = sorted(
        (quote(name, safe=""), quote(value, safe=""))
        for name, value in parse_qsl(url.query, keep_blank_values=True)
    )
    names = ";".join(sorted(headers))
    request = [
        method,
        quote(unquote(url.path)),
        "&".join(map("=".join, query)),
        "".join(f"{name}:{headers[name]}\n" for name in sorted(headers)),
        names,
        headers["x-amz-content-sha256"],
    ]
    time = headers["x-amz-date"]
    scope = f"{time[:8]}/{region}/s3/aws4_request"
    statement = f"AWS4-HMAC-SHA256\n{time}\n{scope}\n" + sha256("\n".join(request).encode())
    key = f"AWS4{SECRET}".encode()
    for step in (*scope.split("/"), statement):
        key = hmac.digest(key, step.encode(), "sha256")
    fields = f"Credential={KEY_ID}/{scope},SignedHeaders={names},Signature={key.hex()}"
    return f"AWS4-HMAC-SHA256 {fields}"
