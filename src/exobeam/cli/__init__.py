"""The `exobeam` command. Commands only parse their flags, call one function and print its result."""

import atexit
import errno
import gc
import logging
import os
import signal
import sys
from typing import Annotated

import typer

import exobeam
from exobeam.cli import candidates, data, jobs, models, vetting
from exobeam.cli.logs import configure_logging
from exobeam.errors import ExobeamError, Terminated

app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["--help", "-h"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (vetting, data, models, candidates, jobs):
    app.add_typer(group.app)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"exobeam {exobeam.__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
    json_logs: Annotated[
        bool, typer.Option("--json-logs", help="Write each log line as a JSON object.")
    ] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Log in detail, and show tracebacks.")] = False,
) -> None:
    """Find and vet transiting planets in light curves, and train classifiers on them."""
    configure_logging(as_json=json_logs, debug=debug)


def _raise_terminated(*_: object) -> None:
    raise Terminated


def main() -> None:
    """Runs the command line, and turns each expected error into one log line and an exit status."""
    # The stars are spread over processes that already use every core, so BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # loky would mistake the memory of one large star for a leak, and replace its worker.
    os.environ.setdefault("LOKY_MAX_MEMORY_LEAK_SIZE", "1e15")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Importing Beam makes millions of long-lived objects. If the garbage collector scanned them over and
    # over, and once more at exit, a short run would take a quarter longer.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, _raise_terminated)
    log = logging.getLogger("exobeam")
    try:
        app(prog_name="exobeam")
    except SystemExit as stop:
        if stop.code == 128 + signal.SIGINT:
            log.error("stopped by Ctrl-C; the same command resumes")
        raise
    except Terminated:
        log.error("stopped by SIGTERM; the same command resumes")
        sys.exit(128 + signal.SIGTERM)
    except ExobeamError as error:
        log.error("%s", error, exc_info=log.isEnabledFor(logging.DEBUG))
        sys.exit(error.exit_status)
    except MemoryError:
        log.error(
            "out of memory: use fewer --workers, or a smaller input", exc_info=log.isEnabledFor(logging.DEBUG)
        )
        sys.exit(1)
    except OSError as error:
        # Libraries write logs and scratch files without going through `storage`, so a full disk can end here.
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS):
            raise
        log.error("cannot write %s: %s", error.filename or "a file", error.strerror)
        sys.exit(1)
