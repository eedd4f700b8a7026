"""Steps that misbehave on one star."""

import logging
import os
import signal
import time

from exobeam.errors import StorageError

FIRST_STAR = 20000001


def misbehaving(folder, trouble="", stars=0):
    """A step that leaves a file for each star that it starts, named for the star and the process."""

    def step(task):
        (folder / f"{task.star.id}-{os.getpid()}").touch()
        if task.star.id == FIRST_STAR:
            tries = len(list(folder.glob(f"{FIRST_STAR}-*")))
            if trouble == "dies" or (trouble == "dies once" and tries == 1):
                os.kill(os.getpid(), signal.SIGKILL)
            if trouble == "disk":
                raise StorageError("the disk is full")
            if trouble == "noise":
                print("a library's chatter", flush=True)
                logging.getLogger("mine").warning("look at %s", task.star)
            deadline = time.monotonic() + 200
            while trouble == "slow" and len(list(folder.glob("*-*"))) < stars:
                assert time.monotonic() < deadline
                time.sleep(0.01)
        return task

    return step
