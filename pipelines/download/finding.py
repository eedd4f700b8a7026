"""Which files the archives have of some stars: for each sector, the first of `light_curves.products`."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

from exobeam.configs.inputs import LightCurveSettings
from exobeam.configs.missions import MISSIONS, ArchiveTree
from exobeam.configs.products import PRODUCTS, Product
from exobeam.errors import SettingsError
from exobeam.pipelines.download.archives import Archive
from exobeam.pipelines.download.http import FetchError
from exobeam.pipelines.download.listings import Listings, StarListing
from exobeam.progress import progress
from exobeam.transforms.star_ids import StarId

# A folder two levels above a star's has up to 10,000 entries, which are ten requests.
_STARS_WORTH_A_SHARED_LISTING = 12


@dataclass(frozen=True)
class RemoteFile:
    """`size` is as `listed_by` gave it, in `listing` under the segment's `number`."""

    star: StarId
    tree: ArchiveTree
    segment: str
    number: int
    name: str
    size: int | None
    listed_by: Archive
    listing: StarListing

    def url_at(self, archive: Archive) -> str:
        folder = archive.folder(self.tree, self.segment, self.tree.star_folders(self.star.id))
        return f"{archive.base_url}/{folder}{self.name}"

    @property
    def local_path(self) -> tuple[str, ...]:
        below = self.tree.star_folders(self.star.id)
        return self.star.mission, *filter(None, [self.segment]), *below, self.name


class FileFinder:
    """Call `find`, and then read `files` and `errors`, which are by star."""

    def __init__(self, settings: LightCurveSettings, listings: Listings, pool: Executor) -> None:
        self.settings, self.listings, self.pool = settings, listings, pool
        self.files: dict[StarId, list[RemoteFile]] = defaultdict(list)
        self.errors: dict[StarId, FetchError] = {}
        self._covered: set[tuple[StarId, int]] = set()
        self._segments: dict[str, dict[str, int]] = {}

    def find(self, stars: Sequence[StarId], archives: Sequence[Archive]) -> None:
        """Each archive is asked about the stars for which those before it failed or had nothing."""
        products = {mission: self._products(mission) for mission in dict.fromkeys(x.mission for x in stars)}
        for archive in archives:
            asked = [star for star in stars if star in self.errors or not self.files[star]]
            self.errors.clear()  # An archive that answers outweighs an earlier one that did not.
            for mission, own in products.items():
                if own_stars := [star for star in asked if star.mission == mission]:
                    for name in own:
                        self._find_product(archive, name, own_stars)

    def _products(self, mission: str) -> list[str]:
        to_be_had = [name for name, x in PRODUCTS.items() if x.archive_name and x.mission == mission]
        if not (wanted := [name for name in self.settings.products if name in to_be_had]):
            raise SettingsError(
                f"light_curves.products: for {mission}, download can fetch {' or '.join(to_be_had)}"
            )
        return wanted

    def _find_product(self, archive: Archive, name: str, stars: Sequence[StarId]) -> None:
        product, mission = PRODUCTS[name], MISSIONS[stars[0].mission]
        tree = product.archive or mission.archive
        assert tree is not None
        key = f"{archive.name} {archive.root(tree)}"
        try:
            if key not in self._segments:  # They are listed on every run: TESS keeps adding them.
                self._segments[key] = archive.segments(tree)
        except FetchError as error:
            self.errors |= dict.fromkeys(stars, error)
            return
        segments, wanted = self._segments[key], self.settings.segments
        listings = {star: self.listings.of(key, star.id) for star in stars}
        with progress(f"Listing {name}", len(segments) * len(stars)) as advance:
            for segment, number in segments.items():
                if segment and wanted is not None and mission.whole_segment(number) not in wanted:
                    advance(len(stars))
                    continue
                lacking = [star for star in stars if (star, number) not in self._covered]
                unknown = [x for x in lacking if not listings[x].knows(number) and x not in self.errors]
                advance(len(stars) - len(unknown))
                for star, files in self._list(archive, tree, segment, unknown, advance):
                    is_newest = bool(segment) and number == max(segments.values())
                    listings[star].note(number, files, is_newest=is_newest)
                    self.listings.save(only_if_due=True)
                for star in lacking:
                    listed = listings[star].files.get(number, {})
                    names = sorted(x for x in listed if _is_named_for(product, star, x))
                    for x in names[-1:] if tree.keeps_versions else names:
                        self.files[star].append(
                            RemoteFile(star, tree, segment, number, x, listed[x], archive, listings[star])
                        )
                        self._covered.add((star, number))

    def _list(
        self,
        archive: Archive,
        tree: ArchiveTree,
        segment: str,
        stars: Sequence[StarId],
        advance: Callable[[], None],
    ) -> Iterable[tuple[StarId, dict[str, int | None]]]:
        """Each star's files of any product in one segment. A star whose listing fails goes into `errors`."""
        folders = {star: tree.star_folders(star.id) for star in stars}

        def entries(below: Sequence[str]) -> dict[str, int | None] | FetchError:
            try:
                return dict(archive.entries(archive.folder(tree, segment, below)))
            except FetchError as error:
                return error

        # A sector covers a twentieth of the sky, and neighbours have similar ids. So one listing higher up
        # rules out most stars at once.
        crowds = Counter(below[:-2] for below in folders.values() if len(below) > 2)
        crowded = [above for above, count in crowds.items() if count >= _STARS_WORTH_A_SHARED_LISTING]
        shared = dict(zip(crowded, self.pool.map(entries, crowded), strict=True))

        def files_of(below: tuple[str, ...]) -> dict[str, int | None] | FetchError:
            above = shared.get(below[:-2])
            return {} if isinstance(above, dict) and f"{below[-2]}/" not in above else entries(below)

        for star, found in zip(folders, self.pool.map(files_of, folders.values()), strict=True):
            advance()
            if isinstance(found, FetchError):
                self.errors[star] = found
            else:
                yield (
                    star,
                    {
                        x: size
                        for x, size in found.items()
                        if any(_is_named_for(own, star, x) for own in PRODUCTS.values())
                    },
                )


def _is_named_for(product: Product, star: StarId, name: str) -> bool:
    # The first test is much the quicker, since its pattern is the same for every star.
    if not product.archive_name or product.star_in(name) != star.id:
        return False
    return bool(re.fullmatch(product.archive_name.format(id=star.id), name, re.ASCII))
