"""Finding the light-curve files that the archives have for a list of stars.

For each star and each segment (a campaign or a sector), the first available of the products in
`light_curves.products` is chosen.
"""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

from exobeam.configs.inputs import LightCurveSettings
from exobeam.configs.missions import MISSIONS, ArchiveTree, mission_named
from exobeam.configs.products import PIXEL_PRODUCTS, PRODUCTS, Product
from exobeam.errors import SettingsError
from exobeam.pipelines.download.archives import Archive
from exobeam.pipelines.download.http import FetchError
from exobeam.pipelines.download.listings import Listings, StarListing
from exobeam.progress import progress
from exobeam.transforms.star_ids import StarId

_log = logging.getLogger(__name__)
# The folder two levels above a star's has up to 10,000 entries, which take ten requests to list. That pays
# off only if at least this many stars share it.
_MIN_STARS_FOR_SHARED_LISTING = 12


@dataclass(frozen=True)
class RemoteFile:
    """A light-curve file that an archive has listed.

    Attributes:
        segment: the name of the campaign's or sector's folder; empty if the tree has no such folders.
        segment_number: that campaign's or sector's number.
        size: the size in bytes that the archive `listed_by` gave, if it gave one.
        listing: the cached listing that names the file.
    """

    star: StarId
    tree: ArchiveTree
    segment: str
    segment_number: int
    name: str
    size: int | None
    listed_by: Archive
    listing: StarListing

    def url_at(self, archive: Archive) -> str:
        folder = archive.folder(self.tree, self.segment, self.tree.star_folders(self.star.id))
        return f"{archive.base_url}/{folder}{self.name}"

    @property
    def local_path(self) -> tuple[str, ...]:
        segment_folders = [self.segment] if self.segment else []
        return self.star.mission, *segment_folders, *self.tree.star_folders(self.star.id), self.name


class FileFinder:
    """Lists the archives to find stars' files. Call `find`, and then read the attributes.

    Attributes:
        files: the files to fetch, by star.
        errors: why a listing failed, by star.
    """

    def __init__(
        self, settings: LightCurveSettings, listings: Listings, pool: Executor, *, pixels: bool
    ) -> None:
        self._products = PIXEL_PRODUCTS if pixels else PRODUCTS
        self._preferred = list(PIXEL_PRODUCTS) if pixels else settings.products
        self.settings, self.listings, self.pool = settings, listings, pool
        self.files: dict[StarId, list[RemoteFile]] = defaultdict(list)
        self.errors: dict[StarId, FetchError] = {}
        # The (star, segment number) pairs for which a file has been chosen.
        self._covered: set[tuple[StarId, int]] = set()
        self._segments: dict[str, dict[str, int]] = {}

    def find(self, stars: Sequence[StarId], archives: Sequence[Archive]) -> None:
        """Ask each archive in turn about the stars for which those before it failed or had nothing."""
        missions = dict.fromkeys(star.mission for star in stars)
        products_by_mission = {mission: self._wanted_products(mission) for mission in missions}
        for archive in archives:
            remaining = [star for star in stars if star in self.errors or not self.files[star]]
            self.errors.clear()  # An earlier archive's failure does not count if this one answers.
            for mission, products in products_by_mission.items():
                if mission_stars := [star for star in remaining if star.mission == mission]:
                    for product in products:
                        self._find_product(archive, product, mission_stars)
            if archive is archives[0]:
                served = [star for star in stars if self.files[star] and star not in self.errors]
        for archive in archives[1:]:
            self._find_later_segments(archive, archives[0], served, products_by_mission)

    def _find_later_segments(
        self, archive: Archive, mirror: Archive, stars: Sequence[StarId], products: Mapping[str, list[str]]
    ) -> None:
        """Ask about the segments that the mirror does not have yet. A failure here is only a warning."""
        errors, self.errors = self.errors, {}
        for mission, names in products.items():
            for name in names:
                tree, own = (
                    _tree_of(self._products[name]),
                    [star for star in stars if star.mission == mission],
                )
                if tree.grows and own and not self.errors:
                    self._find_product(archive, name, own, self._segments.get(_key(mirror, tree), {}))
        if self.errors:
            _log.warning(
                "Any sectors that the mirror lacks were left, since MAST did not answer: %s",
                next(iter(self.errors.values())),
            )
        self.errors = errors

    def _wanted_products(self, mission: str) -> list[str]:
        available = [
            name
            for name, product in self._products.items()
            if product.archive_name and product.mission == mission
        ]
        if not (wanted := [name for name in self._preferred if name in available]):
            raise SettingsError(
                f"light_curves.products: for {mission}, download can fetch {' or '.join(available)}"
            )
        return wanted

    def _find_product(
        self, archive: Archive, name: str, stars: Sequence[StarId], skipped: Container[str] = ()
    ) -> None:
        """Add the stars' files of the product `name`, in each segment for which they have none yet."""
        product, mission, tree = (
            self._products[name],
            MISSIONS[stars[0].mission],
            _tree_of(self._products[name]),
        )
        key = _key(archive, tree)
        try:
            # The segments are not cached between runs, because TESS keeps adding sectors.
            if key not in self._segments:
                self._segments[key] = archive.segments(tree)
        except FetchError as error:
            self.errors |= dict.fromkeys(stars, error)
            return
        segments = {folder: number for folder, number in self._segments[key].items() if folder not in skipped}
        wanted = self.settings.segments
        new = self.listings.new_segments(key, segments.values()) if tree.grows else set()
        # TESS keeps both kinds of file in one folder, whose listing is kept for each kind apart.
        kind = " pixels" if name in PIXEL_PRODUCTS else ""
        listings = {star: self.listings.of(key + kind, star.id) for star in stars}
        with progress(f"Listing {name}", len(segments) * len(stars)) as advance:
            for segment, number in segments.items():
                if segment and wanted is not None and mission.whole_segment(number) not in wanted:
                    advance(len(stars))
                    continue
                uncovered = [star for star in stars if (star, number) not in self._covered]
                unlisted = [
                    star for star in uncovered if not listings[star].knows(number) and star not in self.errors
                ]
                advance(len(stars) - len(unlisted))
                for star, files in self._list_star_folders(archive, tree, segment, unlisted, advance):
                    listings[star].record(number, files, is_new=number in new)
                    self.listings.save(only_if_due=True)
                for star in uncovered:
                    sizes = listings[star].files.get(number, {})
                    file_names = sorted(file for file in sizes if _is_named_for(product, star, file))
                    if wanted is not None and tree.segment_of_file:
                        file_names = [file for file in file_names if tree.segment_of_file(file) in wanted]
                    if tree.keeps_versions:
                        file_names = file_names[-1:]  # The newest version sorts last.
                    for file in file_names:
                        self.files[star].append(
                            RemoteFile(
                                star, tree, segment, number, file, sizes[file], archive, listings[star]
                            )
                        )
                        self._covered.add((star, number))

    def _list_star_folders(
        self,
        archive: Archive,
        tree: ArchiveTree,
        segment: str,
        stars: Sequence[StarId],
        advance: Callable[[], None],
    ) -> Iterable[tuple[StarId, dict[str, int | None]]]:
        """Yield each star with its files of any product in one segment, as sizes by name.

        A star whose listing fails goes into `errors` instead.
        """
        folders = {star: tree.star_folders(star.id) for star in stars}

        def list_folder(subfolders: Sequence[str]) -> dict[str, int | None] | FetchError:
            try:
                return dict(archive.entries(archive.folder(tree, segment, subfolders)))
            except FetchError as error:
                return error

        # A sector covers a twentieth of the sky, and neighbouring stars have similar ids. So one listing of
        # the folder two levels up rules out most stars at once.
        stars_per_ancestor = Counter(path[:-2] for path in folders.values() if len(path) > 2)
        ancestors = [
            path for path, count in stars_per_ancestor.items() if count >= _MIN_STARS_FOR_SHARED_LISTING
        ]
        ancestor_listings = dict(zip(ancestors, self.pool.map(list_folder, ancestors), strict=True))

        def list_star_folder(path: tuple[str, ...]) -> dict[str, int | None] | FetchError:
            ancestor = ancestor_listings.get(path[:-2])
            is_ruled_out = isinstance(ancestor, dict) and f"{path[-2]}/" not in ancestor
            return {} if is_ruled_out else list_folder(path)

        for star, entries in zip(folders, self.pool.map(list_star_folder, folders.values()), strict=True):
            advance()
            if isinstance(entries, FetchError):
                self.errors[star] = entries
            else:
                light_curves = {
                    name: size
                    for name, size in entries.items()
                    if any(_is_named_for(product, star, name) for product in self._products.values())
                }
                yield star, light_curves


def _tree_of(product: Product) -> ArchiveTree:
    tree = product.archive or mission_named(product.mission).archive
    assert tree is not None
    return tree


def _key(archive: Archive, tree: ArchiveTree) -> str:
    return f"{archive.name} {archive.root(tree)}"


def _is_named_for(product: Product, star: StarId, name: str) -> bool:
    """Whether `name` is what the archive calls a file of this product for this star."""
    # `star_id_from_name` is tried first because it is much quicker: its pattern is the same for every star.
    if not product.archive_name or product.star_id_from_name(name) != star.id:
        return False
    return bool(re.fullmatch(product.archive_name.format(id=star.id), name, re.ASCII))
