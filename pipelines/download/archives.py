"""Listing the folders of the public mirror and of MAST."""

import re
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from exobeam.configs import Settings
from exobeam.configs.missions import ArchiveTree
from exobeam.errors import SettingsError
from exobeam.pipelines.download.http import Client, FetchError, NotFoundError

_MAX_PAGES = 10_000


class Archive:
    """A server with a tree of folders for each kind of product. Subclasses say how a folder is listed."""

    name: str

    def __init__(self, client: Client, base_url: str) -> None:
        self.client = client
        self.base_url = base_url.rstrip("/")

    def entries(self, folder: str) -> Iterator[tuple[str, int | None]]:
        """Yield the names in a folder, with their sizes where known. A subfolder's name ends in a slash."""
        raise NotImplementedError

    def root(self, tree: ArchiveTree) -> str:
        raise NotImplementedError

    def segments(self, tree: ArchiveTree) -> dict[str, int]:
        """Return the number of each campaign or sector, by the name of its folder.

        A tree that has no such folders counts as one segment, with an empty name and the number 0.
        """
        if tree.segment_folder is None:
            return {"": 0}
        names = (name.rstrip("/") for name, _ in self.entries(self.root(tree)))
        matches = (re.fullmatch(tree.segment_folder, name, re.ASCII) for name in names)
        return {match[0]: int(match[1]) for match in matches if match}

    def folder(self, tree: ArchiveTree, segment: str, subfolders: Sequence[str]) -> str:
        """Return the path of a folder within a segment, from the server's root and with a final slash."""
        segment_path = f"{segment}/" if segment else ""
        return self.root(tree) + segment_path + tree.infix + "".join(f"{name}/" for name in subfolders)


class Mirror(Archive):
    """The S3 bucket, through its listing API."""

    name = "mirror"

    def root(self, tree: ArchiveTree) -> str:
        return tree.mirror_root

    def entries(self, folder: str) -> Iterator[tuple[str, int | None]]:
        params = {"list-type": "2", "prefix": folder, "delimiter": "/"}
        for _ in range(_MAX_PAGES):
            try:
                page = ElementTree.fromstring(self.client.get(f"{self.base_url}/", params=params))
                sizes = [
                    (item.findtext("{*}Key") or "", int(item.findtext("{*}Size") or ""))
                    for item in page.iterfind("{*}Contents")
                ]
            except (ElementTree.ParseError, ValueError):
                page = None
            if page is None or not page.tag.endswith("ListBucketResult"):
                raise FetchError(f"{self.base_url} sent no listing of {folder}")
            yield from ((key.removeprefix(folder), size) for key, size in sizes)
            for subfolder in page.iterfind("{*}CommonPrefixes/{*}Prefix"):
                yield (subfolder.text or "").removeprefix(folder), None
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
        except NotFoundError:  # The star was not observed in this segment.
            return
        names = re.findall(r'href="([^"]+)"', page, re.IGNORECASE)
        links_to_entries = any(name.endswith(("/", ".fits")) and ":" not in name for name in names)
        # A maintenance page comes with status 200 too, and must not be remembered as an empty folder.
        if "Index of" not in page and not links_to_entries:
            raise FetchError(f"{self.base_url} sent no listing of {folder}")
        yield from ((name, None) for name in names)


def configured_archives(client: Client, settings: Settings) -> list[Archive]:
    """Return the archives that have a URL in the settings, in the order in which they are tried."""
    urls = ((Mirror, settings.download.mirror_url), (Mast, settings.download.mast_url))
    archives: list[Archive] = [kind(client, url) for kind, url in urls if url]
    if not archives:
        raise SettingsError("download: set mirror_url or mast_url")
    return archives
