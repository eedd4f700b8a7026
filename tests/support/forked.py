"""Runs `exobeam`, or a job's workers, in processes of their own, without paying for the imports each time.

Loading Beam and TensorFlow takes several seconds, so each process is forked from a server that has done so.
"""

import fcntl
import gc
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

import loky

from exobeam import process_pool

# Taken before any test adds a folder of plug-ins, which a real command would not see.
_MODULE_PATH = list(sys.path)
_SERVER = multiprocessing.get_context("forkserver")


@cache
def _start_server():
    _SERVER.set_forkserver_preload(["support.forked", "support.preloaded"])
    # The server does not inherit this process's module path, and ignores a module that it cannot find.
    with mock.patch.dict(os.environ):
        os.environ["PYTHONPATH"] += f"{os.pathsep}{Path(__file__).parents[1]}"
        forkserver.ensure_running()


def forked_executor(workers):
    """Stands in for the executor of exobeam's pools, whose workers each start a new interpreter."""
    _start_server()
    parent = forkserver._forkserver._forkserver_pid
    return loky.ProcessPoolExecutor(
        workers, context=_SERVER, initializer=process_pool._set_up_worker, initargs=(parent,)
    )


def _main(arguments, module_path, environment, folder, output_paths):
    gc.freeze()  # A collection would touch, and so copy, all the memory that is shared with the server.
    assert "support.preloaded" in sys.modules
    sys.path[:] = module_path
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    for descriptor, path in enumerate(output_paths, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), descriptor)
    fcntl.flock(2, fcntl.LOCK_SH)  # It is held until this process and all its workers have exited.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv = ["exobeam", *arguments]
    from exobeam.cli import main

    try:
        main()
    finally:
        # Python does this first at exit, and it ends loky's workers. multiprocessing would wait for them
        # instead.
        threading._shutdown()


class ForkedCommand:
    """Has the parts of `subprocess.Popen` that the tests use."""

    def __init__(self, arguments, cwd=None, env=None):
        _start_server()
        self._outputs = [tempfile.NamedTemporaryFile("r") for _ in ("stdout", "stderr")]  # noqa: SIM115
        state = dict(env or os.environ), os.fspath(cwd or os.getcwd()), [file.name for file in self._outputs]
        self._process = _SERVER.Process(target=_main, args=(arguments, _MODULE_PATH, *state))
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def wait(self, timeout=600):
        self._process.join(timeout)
        if self.poll() is None:
            self.kill()
            raise TimeoutError(f"exobeam was still running after {timeout} s")
        return self.returncode

    def communicate(self, timeout=600):
        self.wait(timeout)
        fcntl.flock(self._outputs[1], fcntl.LOCK_EX)
        for file in self._outputs:
            file.seek(0)
        return tuple(file.read() for file in self._outputs)
