"""An HTTP client that retries with backoff, and slows down when a server asks it to."""

import html
import random
import re
import threading
import time
from collections import Counter
from collections.abc import Mapping
from urllib.parse import urlsplit

import requests

from exobeam.configs.inputs import DownloadSettings
from exobeam.errors import ExobeamError
from exobeam.version import versions

_MAX_WAIT_SECONDS = 300.0
# Once this many requests in a row have used up their attempts, requests to that host fail at once until
# the cooldown ends.
_FAILURES_BEFORE_COOLDOWN = 5
_COOLDOWN_SECONDS = 120.0


class FetchError(ExobeamError):
    """A file, a listing or a table could not be fetched."""


class NotFoundError(FetchError):
    """The server answered with HTTP 404."""


class _RetryableError(Exception):
    """One attempt failed. All requests to the host should pause for `pause_secs`, if that is not zero."""

    def __init__(self, reason: str, pause_secs: float = 0.0) -> None:
        super().__init__(reason)
        self.pause_secs = pause_secs


class Client:
    """An HTTP client that threads can share. When a server asks one of them to slow down, all do."""

    def __init__(self, settings: DownloadSettings, max_bytes: int) -> None:
        self.settings, self.max_bytes = settings, max_bytes
        self._local = threading.local()
        self._stopped = threading.Event()
        # These are all by host.
        self._pause_until: dict[str, float] = {}
        self._cooldown_until: dict[str, float] = {}
        self._failures: Counter[str] = Counter()
        self._last_reason: dict[str, str] = {}

    def stop(self) -> None:
        """Make waiting threads give up."""
        self._stopped.set()

    def get(
        self,
        url: str,
        *,
        params: Mapping[str, str] | None = None,
        size: int | None = None,
        starts_with: bytes = b"",
        read_timeout_secs: float = 0,
    ) -> bytes:
        """Return the whole body of a reply, retrying after errors that may pass.

        Args:
            url: the address to fetch.
            params: the query's parameters.
            size: the body's expected size in bytes, if it is known.
            starts_with: the expected opening bytes of a FITS file. If they are given, the body must also be
                a whole number of FITS blocks.
            read_timeout_secs: how long the server may stay silent, if that is longer than the setting
                `download.timeout_secs`.

        Raises:
            NotFoundError: the server has no such file.
            FetchError: the server refused, or every attempt failed.
        """
        timeout = self.settings.timeout_secs, max(self.settings.timeout_secs, read_timeout_secs)
        host = urlsplit(url).netloc
        reason, backoff = "", 0.0
        if time.monotonic() < self._cooldown_until.get(host, 0):
            raise FetchError(f"{host} keeps failing ({self._last_reason[host]})")
        for attempt in range(self.settings.attempts):
            pause_left = self._pause_until.get(host, 0) - time.monotonic()
            if self._stopped.wait(max(backoff, pause_left)):
                raise FetchError("stopped")
            try:
                body = self._get_once(url, params, size, starts_with, timeout)
            except (_RetryableError, requests.RequestException) as error:
                reason = str(error) if isinstance(error, _RetryableError) else type(error).__name__
                if isinstance(error, _RetryableError) and error.pause_secs:
                    self._pause_until[host] = time.monotonic() + min(error.pause_secs, _MAX_WAIT_SECONDS)
                jitter = random.uniform(0.75, 1.25)
                backoff = min(self.settings.backoff_secs * 2**attempt * jitter, _MAX_WAIT_SECONDS)
            else:
                self._failures[host] = 0
                return body
        self._failures[host] += 1
        self._last_reason[host] = reason
        if self._failures[host] >= _FAILURES_BEFORE_COOLDOWN:
            self._cooldown_until[host] = time.monotonic() + _COOLDOWN_SECONDS
        raise FetchError(f"{url}: {reason}, after {self.settings.attempts} attempts")

    def _get_once(
        self,
        url: str,
        params: Mapping[str, str] | None,
        size: int | None,
        starts_with: bytes,
        timeout: tuple[float, float],
    ) -> bytes:
        if not hasattr(self._local, "session"):
            self._local.session = requests.Session()
            self._local.session.headers["User-Agent"] = f"exobeam/{versions()['exobeam']}"
        with self._local.session.get(url, params=params, timeout=timeout, stream=True) as response:
            status = response.status_code
            if status == 404:
                raise NotFoundError(f"{url}: HTTP 404{_server_message(response)}")
            if status in (408, 429) or status >= 500:
                retry_after = response.headers.get("Retry-After", "")
                default_pause = self.settings.backoff_secs if status == 429 else 0.0
                pause = float(retry_after) if retry_after.isdecimal() else default_pause
                raise _RetryableError(f"HTTP {status}", pause)
            if status != 200:
                raise FetchError(f"{url}: HTTP {status}{_server_message(response)}")
            body = bytearray()
            for chunk in response.iter_content(2**16):
                body += chunk
                if len(body) > self.max_bytes:
                    raise FetchError(f"{url} is larger than limits.max_file_megabytes")
        if size is not None and len(body) != size:
            raise _RetryableError(f"got {len(body):,} bytes of {size:,}")
        # A FITS file is made of 2880-byte blocks, which reveals a truncated body even if no size is known.
        if starts_with and (
            not body.startswith(starts_with) or (len(body) % 2880 and not url.endswith(".gz"))
        ):
            raise _RetryableError("the reply is not a whole FITS file")
        return bytes(body)


def _server_message(response: requests.Response) -> str:
    """Return the text of an error reply without its markup, after a colon; or nothing if it has none.

    The Exoplanet Archive's TAP service explains a bad query there.
    """
    start = next(response.iter_content(2**13), b"").decode(errors="replace")
    without_cdata = start.replace("<![CDATA[", "").replace("]]>", "")
    without_tags = re.sub(r"<[^>]*>?", " ", without_cdata)
    one_line = " ".join(html.unescape(without_tags).split())
    message = "".join(filter(str.isprintable, one_line))[:500]
    return f": {message}" if message else ""
