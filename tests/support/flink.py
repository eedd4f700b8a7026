"""A Flink session cluster with two TaskManagers, Beam's job server and a pool of Python workers."""

import os
import signal
import socket
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import requests

from support.servers import answers
from support.tools import wait_until

MASTER, JOB_PORT, POOL_PORT = "localhost:18081", 18099, 18050
WORKER_FLAGS = [
    *("--environment_type=EXTERNAL", f"--environment_config=localhost:{POOL_PORT}"),
    *("--parallelism=2", "--environment_cache_millis=60000", "--sdk_location=container"),
]
FLAGS = [
    "--runner=PortableRunner",
    f"--job_endpoint=localhost:{JOB_PORT}",
    f"--flink_master={MASTER}",
    *WORKER_FLAGS,
]

# On a real cluster each TaskManager has a pool of its own. Here they share one, and they give their workers
# the same ids, so a request to stop one would stop the other's. A worker ends with its connection anyway.
_SHARED_POOL = """
import sys
from apache_beam.portability.api import beam_fn_api_pb2
from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer
class SharedPool(BeamFnExternalWorkerPoolServicer):
    def StopWorker(self, request, context):
        return beam_fn_api_pb2.StopWorkerResponse()
SharedPool.start(use_process=True, port=int(sys.argv[1]))[1].wait_for_termination()
"""
_JOB_SERVER = "org.apache.beam.runners.flink.FlinkJobServerDriver"
_OPENED = [
    f"java.base/{package}"
    for package in (
        *("java.lang", "java.lang.invoke", "java.lang.reflect", "java.util", "java.util.concurrent"),
        *(
            "java.util.concurrent.atomic",
            "java.nio",
            "sun.nio.ch",
            "java.io",
            "java.net",
            "java.time",
            "java.text",
        ),
    )
]
# Flink's start scripts would work the memory sizes out. Without them, each must be given.
_SETTINGS = """
jobmanager.rpc.address: localhost
rest.address: localhost
rest.port: 18081
taskmanager.host: localhost
taskmanager.numberOfTaskSlots: 1
taskmanager.cpu.cores: 1
heartbeat.interval: 3000
jobmanager.memory.process.size: 1200m
jobmanager.memory.heap.size: 600m
jobmanager.memory.off-heap.size: 128m
jobmanager.memory.jvm-metaspace.size: 256m
jobmanager.memory.jvm-overhead.min: 216m
jobmanager.memory.jvm-overhead.max: 216m
taskmanager.memory.task.heap.size: 512m
taskmanager.memory.task.off-heap.size: 64m
taskmanager.memory.framework.heap.size: 128m
taskmanager.memory.framework.off-heap.size: 128m
taskmanager.memory.network.min: 128m
taskmanager.memory.network.max: 128m
taskmanager.memory.managed.size: 256m
taskmanager.memory.jvm-metaspace.size: 256m
taskmanager.memory.jvm-overhead.min: 192m
taskmanager.memory.jvm-overhead.max: 192m
"""


class Cluster:
    """Each process logs to a file in `folder`."""

    def __init__(self, folder):
        self.folder, self.jars = Path(folder), Path(os.environ["EXOBEAM_TEST_JARS"])
        self.processes, self.task_managers = [], []

    def __enter__(self):
        assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == [], (
            "Flink's ports would be open to the network: run `make test-cluster`"
        )
        (self.folder / "flink-conf.yaml").write_text(f"{_SETTINGS}io.tmp.dirs: {self.folder}\n")
        try:
            entry_point = "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint"
            master = self._java(entry_point, "--configDir", self.folder)
            ports = "--job-port", JOB_PORT, "--artifact-port", 0, "--expansion-port", 0
            server = self._java(_JOB_SERVER, "--job-host", "localhost", *ports, "--flink-master", MASTER)
            pool = self._start("pool", sys.executable, "-c", _SHARED_POOL, POOL_PORT)
            for process, port in ((master, 18081), (server, JOB_PORT), (pool, POOL_PORT)):
                wait_until(lambda port=port: answers(port), process)
            self.fill_up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self.processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # The pool's workers are in its group.
            process.wait()

    def ask(self, path):
        return requests.get(f"http://{MASTER}/{path}", timeout=60).json()

    def job_states(self):
        """Oldest first."""
        return [x["state"] for x in sorted(self.ask("jobs/overview")["jobs"], key=lambda x: x["start-time"])]

    def fill_up(self):
        """Start TaskManagers until there are two."""
        while len(self.task_managers) < 2:
            runner = "org.apache.flink.runtime.taskexecutor.TaskManagerRunner"
            self.task_managers.append(self._java(runner, "--configDir", self.folder))
        wait_until(lambda: self.ask("overview").get("taskmanagers") == 2, self.task_managers[-1])

    def kill_a_task_manager(self):
        self.task_managers.pop().kill()
        wait_until(lambda: self.ask("overview")["taskmanagers"] == 1)

    def job_server_jar(self):
        """A jar for FlinkRunner to start, which only points at the real ones."""
        fields = {
            "Manifest-Version": "1.0",
            "Main-Class": _JOB_SERVER,
            "Add-Opens": " ".join(_OPENED),
            "Class-Path": " ".join(path.as_uri() for path in sorted(self.jars.glob("*.jar"))),
        }
        lines = (f"{name}: {value}" for name, value in fields.items())
        # A manifest's lines hold 72 bytes, and go on after a space.
        folded = ("\n ".join(line[at : at + 70] for at in range(0, len(line), 70)) for line in lines)
        with zipfile.ZipFile(jar := self.folder / "job-server.jar", "w") as archive:
            archive.writestr("META-INF/MANIFEST.MF", "\n".join(folded) + "\n")
        return jar

    def _java(self, main_class, *arguments):
        options = [f"--add-opens={package}=ALL-UNNAMED" for package in _OPENED]
        options += [
            "-Xmx1g",
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            f"-Djava.io.tmpdir={self.folder}",
        ]
        name = main_class.rpartition(".")[2]
        return self._start(name, "java", *options, "-cp", f"{self.jars}/*", main_class, *arguments)

    def _start(self, name, *command):
        # The pool starts its workers with whichever `python` is first on the PATH.
        environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        with open(self.folder / f"{name}-{len(self.processes)}.log", "w") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=environment,
                start_new_session=True,
            )
        self.processes.append(process)
        return process
