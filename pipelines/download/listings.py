"""A cache of the archives' folder listings, so that a run asks only about new stars and new sectors."""

import gzip
import logging
import time
import zlib
from collections.abc import Iterable

from pydantic import BaseModel

from exobeam import storage

_log = logging.getLogger(__name__)
LISTINGS = ".listings.json.gz"
# A sector's folder appears before all of its files do, and its number does not tell its age. So a listing
# expires after a week, unless the folder had been known for a month when it was made.
_TRUSTED_SECONDS, _SETTLING_SECONDS = 7 * 86400, 28 * 86400
_SECONDS_BETWEEN_SAVES = 60


class StarListing(BaseModel):
    """The cached listings of one star in one tree of one archive. A segment is a campaign or a sector.

    Attributes:
        listed: a bit mask in hexadecimal, with a bit set for each segment that has been listed.
        unsettled: for each segment that was still new when it was listed, the Unix time of that listing.
        files: for each segment, the size of each file by its name.
    """

    listed: str = "0"
    unsettled: dict[int, float] = {}
    files: dict[int, dict[str, int | None]] = {}

    def knows(self, segment: int) -> bool:
        """Whether the segment has been listed, and the listing has not expired."""
        is_stale = time.time() - self.unsettled.get(segment, time.time()) > _TRUSTED_SECONDS
        return bool(int(self.listed, 16) >> segment & 1) and not is_stale

    def record(self, segment: int, files: dict[str, int | None], *, is_new: bool) -> None:
        self.forget(segment)
        self.listed = f"{int(self.listed, 16) | 1 << segment:x}"
        if is_new:
            self.unsettled[segment] = round(time.time())
        if files:
            self.files[segment] = files

    def forget(self, segment: int) -> None:
        self.listed = f"{int(self.listed, 16) & ~(1 << segment):x}"
        self.unsettled.pop(segment, None)
        self.files.pop(segment, None)


class _ListingsFile(BaseModel):
    trees: dict[str, dict[int, StarListing]] = {}
    first_seen: dict[str, dict[int, float]] = {}


class Listings:
    """The cache, kept in a hidden file in the download folder. Deleting it only costs more requests."""

    def __init__(self, folder: str) -> None:
        self._path, self._stored = storage.join(folder, LISTINGS), _ListingsFile()
        self._saved_at = time.monotonic()
        try:
            self._stored = _ListingsFile.model_validate_json(gzip.decompress(storage.read_bytes(self._path)))
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, EOFError, ValueError, zlib.error):
            _log.warning("%s is damaged, so the archives will be asked about everything again.", self._path)

    def of(self, tree: str, star_id: int) -> StarListing:
        """Return a star's listing in a tree, adding an empty one if the cache has none."""
        stars = self._stored.trees.setdefault(tree, {})
        return stars.get(star_id) or stars.setdefault(star_id, StarListing())

    def new_segments(self, tree: str, segments: Iterable[int]) -> set[int]:
        """Note when each of a growing tree's segments was first seen, and return those that may yet grow."""
        if tree not in self._stored.first_seen:  # An earlier release's listings do not say how old they are.
            self._stored.trees.pop(tree, None)
        first_seen, now = self._stored.first_seen.setdefault(tree, {}), round(time.time())
        return {number for number in segments if now - first_seen.setdefault(number, now) < _SETTLING_SECONDS}

    def save(self, *, only_if_due: bool = False) -> None:
        if not only_if_due or time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
            data = self._stored.model_dump_json(exclude_defaults=True).encode()
            storage.write_bytes(self._path, gzip.compress(data, 3))
            self._saved_at = time.monotonic()
