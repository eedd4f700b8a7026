"""What the archives have listed before, so that a run asks only about new stars and new sectors."""

import gzip
import logging
import time
import zlib

from pydantic import BaseModel

from exobeam import storage

_log = logging.getLogger(__name__)
LISTINGS = ".listings.json.gz"
# The newest sector's folder appears before all of its files do, so it is asked about again.
_NEWEST_IS_TRUSTED_SECONDS = 7 * 86400
_SECONDS_BETWEEN_SAVES = 60


class StarListing(BaseModel):
    """One star in one tree of one archive.

    Attributes:
        listed: a bit for each segment that has been asked about, in hexadecimal.
        unsettled: by segment, when it was asked about, if it was the newest then.
        files: by segment, each file's size by its name.
    """

    listed: str = "0"
    unsettled: dict[int, float] = {}
    files: dict[int, dict[str, int | None]] = {}

    def knows(self, segment: int) -> bool:
        is_stale = time.time() - self.unsettled.get(segment, time.time()) > _NEWEST_IS_TRUSTED_SECONDS
        return bool(int(self.listed, 16) >> segment & 1) and not is_stale

    def note(self, segment: int, files: dict[str, int | None], *, is_newest: bool) -> None:
        self.forget(segment)
        self.listed = f"{int(self.listed, 16) | 1 << segment:x}"
        if is_newest:
            self.unsettled[segment] = round(time.time())
        if files:
            self.files[segment] = files

    def forget(self, segment: int) -> None:
        self.listed = f"{int(self.listed, 16) & ~(1 << segment):x}"
        self.unsettled.pop(segment, None)
        self.files.pop(segment, None)


class _Stored(BaseModel):
    trees: dict[str, dict[int, StarListing]] = {}


class Listings:
    """They are kept in a hidden file in the download folder. Deleting it costs only requests."""

    def __init__(self, folder: str) -> None:
        self._path, self._stored = storage.join(folder, LISTINGS), _Stored()
        self._saved_at = time.monotonic()
        try:
            self._stored = _Stored.model_validate_json(gzip.decompress(storage.read_bytes(self._path)))
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, EOFError, ValueError, zlib.error):
            _log.warning("%s is damaged, so the archives will be asked about everything again.", self._path)

    def of(self, tree: str, star_id: int) -> StarListing:
        stars = self._stored.trees.setdefault(tree, {})
        return stars.get(star_id) or stars.setdefault(star_id, StarListing())

    def save(self, *, only_if_due: bool = False) -> None:
        if not only_if_due or time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
            data = self._stored.model_dump_json(exclude_defaults=True).encode()
            storage.write_bytes(self._path, gzip.compress(data, 3))
            self._saved_at = time.monotonic()
