"""Servers on loopback, for the tests to talk to."""

import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.tools import wait_until

_EMULATOR = """
import sys
from gcp_storage_emulator.server import create_server
create_server("127.0.0.1", int(sys.argv[1]), in_memory=True, default_bucket="tests").start()
sys.stdin.read()
__import__("os")._exit(0)
"""


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def gcs_emulator():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with subprocess.Popen(
        [sys.executable, "-c", _EMULATOR, str(port)], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        try:
            wait_until(lambda: answers(port), server)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def reply(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def log_message(self, *_):
        pass


@contextmanager
def serving(respond):
    """Yield the URL of a server that hands each request's handler to `respond`."""
    methods = {f"do_{method}": respond for method in ("GET", "POST", "PUT", "DELETE", "PATCH")}
    with ThreadingHTTPServer(("127.0.0.1", 0), type("Responder", (Handler,), methods)) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
