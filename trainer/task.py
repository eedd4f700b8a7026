"""`python -m exobeam.trainer.task`: `exobeam train`, as a training service such as Vertex AI starts it."""

import argparse
import os
import sys

from exobeam import cli, locks
from exobeam.errors import MachineLostError


def main() -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--job-dir", "--job_dir", "--model-dir", default=os.environ.get("AIP_MODEL_DIR"))
    known, flags = parser.parse_known_args()
    if not known.job_dir and not {"--help", "-h"}.intersection(flags):
        parser.exit(2, "ERROR: give --job-dir, or set AIP_MODEL_DIR\n")
    sys.argv[1:] = ["train", "--model-dir", known.job_dir or "", *flags]
    try:
        # The service restarts a machine at once, while the lease of its dead process has yet to run out.
        with locks.waiting_for_leases():
            cli.main()
    except SystemExit as stop:
        if isinstance(stop.__context__, MachineLostError):
            # TensorFlow joins a cluster once in a process, so a new one waits for the lost machine's return.
            os.execv(sys.executable, sys.orig_argv)
        raise


if __name__ == "__main__":
    main()
