"""Stand-ins for Dataflow and for Google's token service, and a worker's view of what was staged."""

import json
import os
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from importlib import metadata
from urllib.parse import urlsplit

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from packaging.requirements import Requirement

from exobeam import storage
from support.servers import serving
from support.tools import lend_kernels

TOKEN = "a-token-from-loopback"
_REPLAY = """
import sys
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_runner_api_pb2
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
graph = beam_runner_api_pb2.Pipeline.FromString(sys.stdin.buffer.read())
for environment in graph.components.environments.values():
    environment.urn, environment.payload = "beam:env:embedded_python:v1", b""
    del environment.dependencies[:]
FnApiRunner().run_via_runner_api(graph, PipelineOptions([]))
"""


class Dataflow:
    """A job is running when submitted, and in `state` from then on. `flags` and `block` point here."""

    def __init__(self, state):
        self.state, self.jobs, self.authorizations = state, [], set()
        self.refuses_to_cancel = False

    def respond(self, request):
        path, body = urlsplit(request.path).path, request.body()
        if path == "/token":
            return request.reply(200, json.dumps({"access_token": TOKEN, "expires_in": 3600}).encode())
        self.authorizations.add(request.headers.get("Authorization"))
        if request.command == "PUT":
            if self.refuses_to_cancel:
                return request.reply(403, b"{}")
            # The number is that of JOB_STATE_CANCELLED.
            assert json.loads(body)["requestedState"] in ("JOB_STATE_CANCELLED", 5)
            self.state = "JOB_STATE_CANCELLED"
        if request.command == "POST":
            self.jobs.append(json.loads(body))
        state = "JOB_STATE_RUNNING" if request.command == "POST" else self.state
        jobs = [
            {"id": f"job-{n}", "name": x["name"], "currentState": state} for n, x in enumerate(self.jobs, 1)
        ]
        if path.endswith("/messages"):
            message = {"id": "1", "time": "2026-01-01T00:00:00Z", "messageImportance": "JOB_MESSAGE_ERROR"}
            warning = {
                "id": "0",
                "messageImportance": "JOB_MESSAGE_WARNING",
                "messageText": "a quota is nearly used up",
            }
            answer = {
                "jobMessages": [message | warning, message | {"messageText": "a worker ran out of memory"}]
            }
        else:
            answer = {"jobs": jobs} if request.command == "GET" and path.endswith("/jobs") else jobs[-1]
        return request.reply(200, json.dumps(answer).encode())

    def write_key(self, path):
        """A service account's key file, whose tokens come from here."""
        key = rsa.generate_private_key(65537, 2048).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        account = {"type": "service_account", "client_email": "job@example.com", "project_id": "my-project"}
        path.write_text(json.dumps(account | {"private_key": key.decode(), "token_uri": f"{self.url}/token"}))
        return path


@contextmanager
def dataflow(bucket, state="JOB_STATE_DONE", wait=False):
    service = Dataflow(state)
    with serving(lambda request: service.respond(request)) as service.url:
        service.endpoint = f"--dataflow_endpoint={service.url.replace('127.0.0.1', 'localhost')}"
        service.flags = ["--no_auth", service.endpoint]
        service.block = (
            "dataflow={project: my-project, region: us-central1, "
            f"temp_location: '{bucket}/temp', wait: {wait}}}"
        )
        yield service


def staged_file(bucket, suffix):
    (name,) = (name for name in storage.walk(f"{bucket}/temp") if name.endswith(suffix))
    return storage.read_bytes(f"{bucket}/temp/{name}")


def link_installed(requirements, site):
    """Link these packages and what they require into `site`, and nothing else. Returns their names."""
    pending, seen = list(requirements), set()
    while pending:
        wanted = Requirement(pending.pop())
        if (wanted.name, *wanted.extras) in seen or not (
            wanted.marker is None or wanted.marker.evaluate({"extra": ""})
        ):
            continue
        seen.add((wanted.name, *wanted.extras))
        found = metadata.distribution(wanted.name)
        for needed in map(Requirement, found.requires or []):
            if needed.marker and any(needed.marker.evaluate({"extra": x}) for x in wanted.extras):
                needed.marker = None
            pending.append(str(needed))
        for top in {path.parts[0] for path in found.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(found.locate_file(top))
    return {name for name, *_ in seen}


def alone_in(*folders):
    """The environment in which `python -S` can import only from these folders."""
    return os.environ | {"PYTHONPATH": os.pathsep.join([*map(str, folders), os.environ["PYTHONPATH"]])}


def run_as_a_worker(bucket, folder, **variables):
    """Run the staged graph with only the staged wheel, Beam, and what those two require."""
    (folder / "wheel.zip").write_bytes(staged_file(bucket, ".whl"))
    zipfile.ZipFile(folder / "wheel.zip").extractall(site := folder / "site")
    lend_kernels(site)
    installed = link_installed(
        ["apache-beam", *next(iter(metadata.distributions(path=[str(site)]))).requires], site
    )
    worker = subprocess.run(
        [sys.executable, "-S", "-c", _REPLAY],
        input=staged_file(bucket, "pipeline.pb"),
        env=alone_in(site) | variables,
        cwd=site,
        capture_output=True,
    )
    return worker, installed
