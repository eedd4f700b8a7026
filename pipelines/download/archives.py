"""Where each mission's light curves are, on the public mirror and at MAST."""

import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree import ElementTree

from exobeam.configs import Settings
from exobeam.configs.missions import (
    MISSIONS,
    ArchiveTree,
)
from exobeam.configs.products import PRODUCTS
from exobeam.errors import SettingsError
from exobeam.pipelines.download.http import Client, FetchError, NotFoundError
from exobeam.transforms.star_ids import StarId

_MOST_PAGES = 10_000


@dataclass(frozen=True)
class RemoteFile:
    url: str
    folders: tuple[str, ...]  # Under the output folder.
    name: str
    size: int | None


class Archive:
    """A tree with a root for each mission. Subclasses say how a folder is listed."""

    def __init__(self, client: Client, base_url: str, settings: Settings) -> None:
        self.client = client
        self.base_url = base_url.rstrip("/")
        self.wanted = settings.light_curves
        self._segments: dict[str, list[str]] = {}
        self._lock = threading.Lock()

    def entries(self, folder: str) -> Iterator[tuple[str, int | None]]:
        """The names in a folder, with their sizes where known. A subfolder's ends in a slash."""
        raise NotImplementedError

    def root(self, tree: ArchiveTree) -> str:
        raise NotImplementedError

    def files(self, star: StarId) -> list[RemoteFile]:
        """The star's files, of the first of `light_curves.products` that is to be had here."""
        names = {
            key: x.archive_name for key, x in PRODUCTS.items() if x.archive_name and x.mission == star.mission
        }
        product = next((name for name in self.wanted.products if name in names), None)
        if product is None:
            raise SettingsError(
                f"light_curves.products: for {star.mission}, download can fetch {' or '.join(names)}"
            )
        pattern = re.compile(names[product].format(id=star.id), re.ASCII)
        tree = MISSIONS[star.mission].archive
        assert tree is not None
        return [
            RemoteFile(f"{self.base_url}/{folder}{name}", (star.mission, *parts), name, size)
            for parts in self._star_folders(star, tree)
            for folder in [f"{self.root(tree)}{'/'.join(parts)}/"]
            for name, size in dict(self.entries(folder)).items()
            if pattern.fullmatch(name)
        ]

    def _star_folders(self, star: StarId, tree: ArchiveTree) -> list[tuple[str, ...]]:
        below = tree.star_folders(star.id)
        if tree.segment_folder is None:
            return [below]
        with self._lock:  # The campaigns or sectors are listed once a run: TESS keeps adding them.
            if star.mission not in self._segments:
                names = dict.fromkeys(name.rstrip("/") for name, _ in self.entries(self.root(tree)))
                matches = filter(None, (re.fullmatch(tree.segment_folder, name) for name in names))
                self._segments[star.mission] = [
                    x[0] for x in matches if self._is_wanted(star.mission, int(x[1]))
                ]
        return [(segment, *below) for segment in self._segments[star.mission]]

    def _is_wanted(self, mission: str, number: int) -> bool:
        return self.wanted.segments is None or MISSIONS[mission].whole_segment(number) in self.wanted.segments


class Mirror(Archive):
    """The S3 bucket, through its listing API."""

    def root(self, tree: ArchiveTree) -> str:
        return tree.mirror_root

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

    def root(self, tree: ArchiveTree) -> str:
        return tree.mast_root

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
