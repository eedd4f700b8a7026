"""Where each mission's light curves are, on the public mirror and at MAST."""

import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar
from xml.etree import ElementTree

from exobeam.configs import Settings
from exobeam.errors import SettingsError
from exobeam.pipelines.download.http import Client, FetchError, NotFoundError
from exobeam.transforms.missions import Star, whole_campaign

_MOST_PAGES = 10_000
# A whole file name for each product, with the star's id to fill in. Only a name that matches one of
# these, and nothing else from a server, goes into a path.
_NAMES = {
    "kepler-long": r"kplr{id:09d}-\d{{13}}_llc\.fits",
    "kepler-short": r"kplr{id:09d}-\d{{13}}_slc\.fits",
    "k2-long": r"ktwo{id:09d}-c\d{{2,3}}_llc\.fits",
    "k2-short": r"ktwo{id:09d}-c\d{{2,3}}_slc\.fits",
    "spoc": r"tess\d{{13}}-s\d{{4}}-{id:016d}-\d{{4}}-s_lc\.fits",
    "spoc-fast": r"tess\d{{13}}-s\d{{4}}-{id:016d}-\d{{4}}-a_fast-lc\.fits",
}
_PRODUCTS = {
    "kepler": ("kepler-long", "kepler-short"),
    "k2": ("k2-long", "k2-short"),
    "tess": ("spoc", "spoc-fast"),
}
_SEGMENT_FOLDERS = {"k2": re.compile(r"c(\d{1,3})"), "tess": re.compile(r"s(\d{4})")}


@dataclass(frozen=True)
class RemoteFile:
    url: str
    folders: tuple[str, ...]  # Under the output folder.
    name: str
    size: int | None


class Archive:
    """A tree with a root for each mission. Subclasses say how a folder is listed."""

    roots: ClassVar[dict[str, str]]

    def __init__(self, client: Client, base_url: str, settings: Settings) -> None:
        self.client = client
        self.base_url = base_url.rstrip("/")
        self.wanted = settings.light_curves
        self._segments: dict[str, list[str]] = {}
        self._lock = threading.Lock()

    def entries(self, folder: str) -> Iterator[tuple[str, int | None]]:
        """The names in a folder, with their sizes where known. A subfolder's ends in a slash."""
        raise NotImplementedError

    def files(self, star: Star) -> list[RemoteFile]:
        """The star's files, of the first of `light_curves.products` that is to be had here."""
        product = next((name for name in self.wanted.products if name in _PRODUCTS[star.mission]), None)
        if product is None:
            raise SettingsError(
                f"light_curves.products: for {star.mission}, download can fetch "
                f"{' or '.join(_PRODUCTS[star.mission])}"
            )
        pattern = re.compile(_NAMES[product].format(id=star.id), re.ASCII)
        root = self.roots[star.mission]
        return [
            RemoteFile(f"{self.base_url}/{folder}{name}", (star.mission, *parts), name, size)
            for parts in self._star_folders(star)
            for folder in [f"{root}{'/'.join(parts)}/"]
            for name, size in dict(self.entries(folder)).items()
            if pattern.fullmatch(name)
        ]

    def _star_folders(self, star: Star) -> list[tuple[str, ...]]:
        if star.mission == "kepler":
            return [(f"{star.id:09d}"[:4], f"{star.id:09d}")]
        below = (
            (f"{star.id // 100_000 * 100_000:09d}", f"{star.id % 100_000 // 1000 * 1000:05d}")
            if star.mission == "k2"
            else tuple(re.findall("....", f"{star.id:016d}"))
        )
        return [(segment, *below) for segment in self._segment_folders(star.mission)]

    def _segment_folders(self, mission: str) -> list[str]:
        """The campaigns or sectors, listed once: TESS keeps adding them."""
        with self._lock:
            if mission not in self._segments:
                names = dict.fromkeys(name.rstrip("/") for name, _ in self.entries(self.roots[mission]))
                self._segments[mission] = [name for name in names if self._is_wanted(mission, name)]
            return self._segments[mission]

    def _is_wanted(self, mission: str, folder: str) -> bool:
        if not (match := _SEGMENT_FOLDERS[mission].fullmatch(folder)):
            return False
        number = whole_campaign(int(match[1])) if mission == "k2" else int(match[1])
        return self.wanted.segments is None or number in self.wanted.segments


class Mirror(Archive):
    """The S3 bucket, through its listing API."""

    roots: ClassVar = {
        "kepler": "kepler/public/lightcurves/",
        "k2": "k2/public/lightcurves/",
        "tess": "tess/public/tid/",
    }

    def entries(self, folder: str) -> Iterator[tuple[str, int | None]]:
        params = {"list-type": "2", "prefix": folder, "delimiter": "/"}
        for _ in range(_MOST_PAGES):
            try:
                page = ElementTree.fromstring(self.client.get(f"{self.base_url}/", params=params))
                sizes = [
                    (x.findtext("{*}Key") or "", int(x.findtext("{*}Size") or ""))
                    for x in page.iterfind("{*}Contents")
                ]
            except (ElementTree.ParseError, ValueError):
                page = None
            if page is None or not page.tag.endswith("ListBucketResult"):
                raise FetchError(f"{self.base_url} sent no listing of {folder}")
            yield from ((key.removeprefix(folder), size) for key, size in sizes)
            yield from (
                ((x.text or "").removeprefix(folder), None)
                for x in page.iterfind("{*}CommonPrefixes/{*}Prefix")
            )
            token = page.findtext("{*}NextContinuationToken")
            if not token:
                return
            if token == params.get("continuation-token"):
                break
            params["continuation-token"] = token
        raise FetchError(f"{self.base_url} never finished its listing of {folder}")


class Mast(Archive):
    """MAST's own tree, through its index pages."""

    roots: ClassVar = {
        "kepler": "pub/kepler/lightcurves/",
        "k2": "pub/k2/lightcurves/",
        "tess": "missions/tess/tid/",
    }

    def entries(self, folder: str) -> Iterator[tuple[str, int | None]]:
        try:
            page = self.client.get(f"{self.base_url}/{folder}").decode(errors="replace")
        except NotFoundError:  # The star was not observed then.
            return
        yield from ((name, None) for name in re.findall(r'href="([^"]+)"', page, re.IGNORECASE))


def archives(client: Client, settings: Settings) -> list[Archive]:
    urls = ((Mirror, settings.download.mirror_url), (Mast, settings.download.mast_url))
    found: list[Archive] = [kind(client, url, settings) for kind, url in urls if url]
    if not found:
        raise SettingsError("download: set mirror_url or mast_url")
    return found
