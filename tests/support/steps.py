"""Steps that misbehave. They are in a module of their own so that helper processes can import them."""

import logging
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from exobeam.errors import StorageError
from exobeam.transforms.stars import StarResult


@dataclass(frozen=True)
class Scripted:
    """Leaves a file for each star that it starts, named for the star and the process."""

    folder: Path
    trouble: str = ""  # What happens on star 1.
    stars: int = 0

    def __call__(self, task, count):
        (self.folder / f"{task.star.id}-{os.getpid()}").touch()
        if task.star.id == 1:
            tries = len(list(self.folder.glob("1-*")))
            if self.trouble == "dies" or (self.trouble == "dies once" and tries == 1):
                os.kill(os.getpid(), signal.SIGKILL)
            if self.trouble == "disk":
                raise StorageError("the disk is full")
            if self.trouble == "noise":
                print("a library's chatter", flush=True)
                logging.getLogger("exobeam.steps").warning("look at %s", task.star)
            # The helper may hold one more star behind this one.
            while self.trouble == "slow" and len(list(self.folder.glob("*-*"))) < self.stars - 1:
                time.sleep(0.01)
        count("stars", 1)
        return StarResult(task)
