"""A stand-in for Cloud Storage's JSON API that enforces preconditions, and can lose a reply.

The emulator that the other tests use ignores preconditions and has no pages.
"""

import base64
import email
import json
import re
import socket
import threading
from collections import Counter
from contextlib import contextmanager
from itertools import count
from urllib.parse import parse_qsl, unquote, urlsplit

import google_crc32c
import pytest

from support.servers import serving

_OBJECT = re.compile(r"(?:/download|/upload)?/storage/v1/b/[^/]+/o(?:/([^/]+)(?:/copyTo/b/[^/]+/o/(.+))?)?")


class StrictBucket:
    """`before(kind, name)` runs ahead of each call. If `loses(kind, name)`, a call works unanswered."""

    def __init__(self):
        self.objects, self.requests = {}, Counter()
        self.before = self.loses = lambda kind, name: False
        self._generations, self._lock = count(1), threading.Lock()

    def put(self, name, data):
        self.objects[name] = data, next(self._generations)

    def respond(self, request):
        body, content_type = request.body(), request.headers.get("Content-Type")
        if request.path.startswith("/batch/"):
            self.requests["batch"] += 1
            return request.reply(
                200, self._batch(content_type, body), {"Content-Type": "multipart/mixed; boundary=part"}
            )
        kind, name, query, data = _parse(request.command, request.path, content_type, body)
        self.requests[kind] += 1
        self.before(kind, name)
        status, answer = self._call(kind, name, query, data)
        if self.loses(kind, name):
            return request.connection.shutdown(socket.SHUT_RDWR)
        if kind == "read" and status == 200 and (span := request.headers.get("Range")):
            first, last = span.removeprefix("bytes=").split("-")
            answer = answer[int(first) : int(last) + 1]
            status = status if answer else 416
        return request.reply(status, answer)

    def _call(self, kind, name, query, data):
        with self._lock:
            stored, generation = self.objects.get(name, (None, 0))
            if kind == "bucket":  # Until it has an answer, the client asks again at every call.
                return 200, b'{"name": "b"}'
            if kind == "list":
                return 200, self._page(query)
            if (stored is None and kind != "write") or int(query.get("generation", generation)) != generation:
                return 404, b"{}"
            if int(query.get("ifGenerationMatch", generation)) != generation:
                return 412, b"{}"
            if kind == "delete":
                del self.objects[name]
                return 204, b""
            if kind == "write":
                self.put(name, data)
            if kind == "copy":
                self.put(name := data, stored)
            return 200, stored if kind == "read" else json.dumps(self._describe(name)).encode()

    def _describe(self, name):
        data, generation = self.objects[name]
        checksum = base64.b64encode(google_crc32c.value(data).to_bytes(4)).decode()
        return {"name": name, "size": len(data), "generation": str(generation), "crc32c": checksum}

    def _page(self, query):
        prefix, start = query.get("prefix", ""), int(query.get("pageToken", 0))
        names = [name for name in self.objects if name.startswith(prefix)]
        if "delimiter" in query:
            names = {prefix + "".join(name[len(prefix) :].partition("/")[:2]) for name in names}
        shown = sorted(names)[start : start + 1000]
        page = {
            "items": [self._describe(name) for name in shown if name in self.objects],
            "prefixes": [name for name in shown if name not in self.objects],
        }
        return json.dumps(
            page | ({"nextPageToken": str(start + 1000)} if len(names) > start + 1000 else {})
        ).encode()

    def _batch(self, content_type, body):
        calls = [part.split()[:2] for part in _parts(content_type, body)]
        assert len(calls) <= 100
        statuses = [self._call(*_parse(method.decode(), url.decode()))[0] for method, url in calls]
        part = "--part\nContent-Type: application/http\n\n"
        part += "HTTP/1.1 {} X\nContent-Type: application/json\n\n{{}}\n"
        return ("".join(map(part.format, statuses)) + "--part--").encode()


def _parts(content_type, body):
    boundary = email.message_from_string(f"Content-Type: {content_type}").get_boundary().encode()
    return [re.split(rb"\r?\n\r?\n", part, maxsplit=1)[1] for part in body.split(b"--" + boundary)[1:-1]]


def _parse(method, url, content_type=None, body=b""):
    """A call's kind, its object's name, its query, and the data to write or the name to copy to."""
    query = dict(parse_qsl(urlsplit(url).query))
    if not (found := _OBJECT.fullmatch(urlsplit(url).path)):
        return "bucket", None, query, None
    name, target = (x and unquote(x) for x in found.groups())
    if target:
        return "copy", name, query, target
    if method == "POST":
        description, data = _parts(content_type, body)
        return "write", json.loads(description)["name"], query, data.removesuffix(b"\r\n")
    if method == "DELETE":
        return "delete", name, query, None
    return (
        "list" if name is None else "read" if query.get("alt") == "media" else "describe",
        name,
        query,
        None,
    )


@contextmanager
def strict_bucket():
    """Within the block, every gs:// path is in it, for this process and those that it starts."""
    bucket = StrictBucket()
    with serving(lambda request: bucket.respond(request)) as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("STORAGE_EMULATOR_HOST", url)
        yield bucket
