"""A polite, stubborn HTTP client."""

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

_LONGEST_WAIT_SECONDS = 300.0
# A server that has exhausted this many requests' attempts in a row is left alone for a while.
_FAILURES_BEFORE_REST = 5
_REST_SECONDS = 120.0


class FetchError(ExobeamError):
    pass


class NotFoundError(FetchError):
    pass


class _TryAgain(Exception):
    def __init__(self, reason: str, after: float = 0.0) -> None:
        super().__init__(reason)
        self.after = after


class Client:
    """Safe to share between threads. When a server says to slow down, all of them do."""

    def __init__(self, settings: DownloadSettings, max_bytes: int) -> None:
        self.settings, self.max_bytes = settings, max_bytes
        self._local, self._stopped = threading.local(), threading.Event()
        self._pause_until: dict[str, float] = {}
        self._rest_until: dict[str, float] = {}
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
        patience_secs: float = 0,
    ) -> bytes:
        """The whole body, checked against the expected `size` and opening bytes.

        Args:
            patience_secs: how long the server may stay silent, if that is longer than usual.
        """
        timeout = self.settings.timeout_secs, max(self.settings.timeout_secs, patience_secs)
        host, reason, wait = urlsplit(url).netloc, "", 0.0
        if time.monotonic() < self._rest_until.get(host, 0):
            raise FetchError(f"{host} keeps failing ({self._last_reason[host]})")
        for attempt in range(self.settings.attempts):
            if self._stopped.wait(max(wait, self._pause_until.get(host, 0) - time.monotonic())):
                raise FetchError("stopped")
            try:
                body = self._get_once(url, params, size, starts_with, timeout)
            except (_TryAgain, requests.RequestException) as error:
                reason = str(error) if isinstance(error, _TryAgain) else type(error).__name__
                if after := getattr(error, "after", 0):
                    self._pause_until[host] = time.monotonic() + min(after, _LONGEST_WAIT_SECONDS)
                wait = min(
                    self.settings.backoff_secs * 2**attempt * random.uniform(0.75, 1.25),
                    _LONGEST_WAIT_SECONDS,
                )
            else:
                self._failures[host] = 0
                return body
        self._failures[host] += 1
        self._last_reason[host] = reason
        if self._failures[host] >= _FAILURES_BEFORE_REST:
            self._rest_until[host] = time.monotonic() + _REST_SECONDS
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
                raise NotFoundError(f"{url}: HTTP 404{_explanation(response)}")
            if status in (408, 429) or status >= 500:
                after = response.headers.get("Retry-After", "")
                raise _TryAgain(
                    f"HTTP {status}",
                    float(after) if after.isdecimal() else self.settings.backoff_secs * (status == 429),
                )
            if status != 200:
                raise FetchError(f"{url}: HTTP {status}{_explanation(response)}")
            body = bytearray()
            for chunk in response.iter_content(2**16):
                body += chunk
                if len(body) > self.max_bytes:
                    raise FetchError(f"{url} is larger than limits.max_file_megabytes")
        if size is not None and len(body) != size:
            raise _TryAgain(f"got {len(body):,} bytes of {size:,}")
        # FITS files come in blocks, which shows a short body even where no size is known.
        if starts_with and (not body.startswith(starts_with) or len(body) % 2880):
            raise _TryAgain("the reply is not a whole FITS file")
        return bytes(body)


def _explanation(response: requests.Response) -> str:
    """What a refusal's body says, without its markup. TAP explains a bad query there."""
    start = next(response.iter_content(2**13), b"").decode(errors="replace")
    words = html.unescape(re.sub(r"<[^>]*>?", " ", start.replace("<![CDATA[", "").replace("]]>", ""))).split()
    said = "".join(filter(str.isprintable, " ".join(words)))[:500]
    return said and f": {said}"
