"""A trial's process: `python -m exobeam.trainer.tuning.trial_process CONFIG MODEL_DIR DATA...`"""

import logging
import os
import sys
import threading

from exobeam.trainer.training import train


def _end_with_parent() -> None:
    """Exits once the tuner is gone. The tuner holds stdin open, so the read ends even after a kill -9."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logging.basicConfig(format="%(asctime)s %(message)s")
    train(config=sys.argv[1], model_dir=sys.argv[2], data=sys.argv[3:])
