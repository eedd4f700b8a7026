"""Listing the folders of the public mirror and of MAST."""

import re
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from exobeam.configs import Settings
from exobeam.configs.missions import ArchiveTree
from exobeam.errors import SettingsError
from exobeam.pipelines.download.http import Client, FetchError, NotFoundError

_MOST_PAGES = 10_000


class Archive:
    """A server with a tree for each kind of product. Subclasses say how a folder is listed."""

    name: str

    def __init__(self, client: Client, base_url: str) -> None:
        self.client = client
        self.base_url = base_url.rstrip("/")

    def entries(self, folder: str) -> Iterator[tuple[str, int | None]]:
        """The names in a folder, with their sizes where known. A subfolder's ends in a slash."""
        raise NotImplementedError

    def root(self, tree: ArchiveTree) -> str:
        raise NotImplementedError

    def segments(self, tree: ArchiveTree) -> dict[str, int]:
        """Each campaign's or sector's folder, with its number. A tree without any has one, named ""."""
        if tree.segment_folder is None:
            return {"": 0}
        names = (name.rstrip("/") for name, _ in self.entries(self.root(tree)))
        return {x[0]: int(x[1]) for name in names if (x := re.fullmatch(tree.segment_folder, name, re.ASCII))}

    def folder(self, tree: ArchiveTree, segment: str, below: Sequence[str]) -> str:
        return self.root(tree) + (segment and f"{segment}/") + tree.infix + "".join(f"{x}/" for x in below)


class Mirror(Archive):
    """The S3 bucket, through its listing API."""

    name = "mirror"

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

    name = "mast"

    def root(self, tree: ArchiveTree) -> str:
        return tree.mast_root

    def entries(self, folder: str) -> Iterator[tuple[str, int | None]]:
        try:
            page = self.client.get(f"{self.base_url}/{folder}").decode(errors="replace")
        except NotFoundError:  # The star was not observed then.
            return
        names = re.findall(r'href="([^"]+)"', page, re.IGNORECASE)
        # A maintenance page comes with status 200 too, and must not be remembered as an empty folder.
        if "Index of" not in page and not any(
            name.endswith(("/", ".fits")) and ":" not in name for name in names
        ):
            raise FetchError(f"{self.base_url} sent no listing of {folder}")
        yield from ((name, None) for name in names)


def archives(client: Client, settings: Settings) -> list[Archive]:
    urls = ((Mirror, settings.download.mirror_url), (Mast, settings.download.mast_url))
    found: list[Archive] = [kind(client, url) for kind, url in urls if url]
    if not found:
        raise SettingsError("download: set mirror_url or mast_url")
    return found
