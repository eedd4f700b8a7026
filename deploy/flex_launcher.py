"""The Flex Template's entry point: turns its parameters into an exobeam command."""

import argparse
import sys

from exobeam.cli import main

PARAMETERS = ("events", "stars", "data_dir", "output_dir", "output", "model_dir", "config")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--command", choices=("prepare", "sequences", "search", "predict"), default="prepare")
    parser.add_argument("--skip_missing", choices=("true", "false"), default="false")
    for parameter in PARAMETERS:
        parser.add_argument(f"--{parameter}")
    given, beam_flags = parser.parse_known_args()
    flags = [f"--{name.replace('_', '-')}={value}" for name in PARAMETERS if (value := getattr(given, name))]
    sys.argv[1:] = [given.command, *flags, *["--skip-missing"] * (given.skip_missing == "true"), *beam_flags]
    main()
