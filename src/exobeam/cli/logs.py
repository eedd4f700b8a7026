"""Writes log lines to stderr, as text or as JSON."""

import json
import logging
import sys
from datetime import UTC, datetime


class _StderrHandler(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        line = self.format(record)
        if self.as_json:
            time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
            # Google's Cloud Logging recognises these three keys.
            entry = {"time": time, "severity": record.levelname, "message": line}
            line = json.dumps(entry | getattr(record, "fields", {}))
        elif record.levelno >= logging.WARNING:
            line = f"{record.levelname.lower()}: {line}"
        # sys.stderr is looked up each time, because a progress bar replaces it to keep lines above the bar.
        sys.stderr.write(line + "\n")


def configure_logging(*, as_json: bool = False, debug: bool | None = None) -> None:
    """Sends the log to stderr. With `debug=None`, exobeam's and Beam's log levels stay as they are."""
    logging.basicConfig(
        handlers=[_StderrHandler(as_json)], format="%(message)s", level=logging.ERROR, force=True
    )
    if debug is not None:
        logging.getLogger("exobeam").setLevel(logging.DEBUG if debug else logging.INFO)
        # Beam is silenced because it logs the traceback of every error that it then raises to us.
        logging.getLogger("apache_beam").setLevel(logging.INFO if debug else logging.CRITICAL)
