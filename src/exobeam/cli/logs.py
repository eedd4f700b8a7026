"""Log lines on stderr, as text or as JSON."""

import json
import logging
import sys
from datetime import UTC, datetime


class _Stderr(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        line = self.format(record)
        if self.as_json:  # Cloud Logging reads these three names.
            time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
            line = json.dumps(
                {"time": time, "severity": record.levelname, "message": line} | getattr(record, "fields", {})
            )
        elif record.levelno >= logging.WARNING:
            line = f"{record.levelname.lower()}: {line}"
        # Looked up each time, because a progress bar swaps stderr to keep lines above itself.
        sys.stderr.write(line + "\n")


def configure_logging(*, as_json: bool = False, debug: bool | None = None) -> None:
    logging.basicConfig(handlers=[_Stderr(as_json)], format="%(message)s", level=logging.ERROR, force=True)
    if debug is not None:
        logging.getLogger("exobeam").setLevel(logging.DEBUG if debug else logging.INFO)
        # Beam logs the traceback of any error that it then raises to us.
        logging.getLogger("apache_beam").setLevel(logging.INFO if debug else logging.CRITICAL)
