"""Listing the files under a folder of light curves, without entering other stars' folders."""

import os
import posixpath
import re
import sys
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from exobeam import storage
from exobeam.configs.missions import MISSIONS
from exobeam.errors import InputError
from exobeam.transforms.lightcurves.curve import UnusedFile

_STAR_FOLDERS = [re.compile(pattern) for mission in MISSIONS.values() for pattern in mission.star_folders]
# The ids of the stars whose files are wanted; None stands for every star.
WantedStars = Collection[int] | None


def walk(root: str, star_ids: WantedStars, not_entered: list[UnusedFile]) -> Iterator[tuple[str, str]]:
    """Yields each file's path and stamp, skipping hidden names and other stars' folders.

    Folders that cannot be listed, and links that lead in a circle, are appended to `not_entered`.
    """
    # In cloud storage, one listing of everything can be quicker than a lookup for each star.
    stamps = storage.walk_if_cheaper(root, sys.maxsize if star_ids is None else len(star_ids))
    if stamps is None:
        yield from _walk_folder_by_folder(root, star_ids, not_entered)
        return

    @cache
    def is_wanted(subfolder: str) -> bool:
        if not subfolder:
            return True
        parent, name = posixpath.split(subfolder)
        is_skipped = _is_hidden(name) or _belongs_to_another_star(storage.join(root, subfolder), star_ids)
        return not is_skipped and is_wanted(parent)

    # The paths are sorted as the walk by folders would yield them, so that a star's task does not depend on
    # how its files were listed.
    for path in sorted(stamps, key=lambda path: (path.count("/"), path.split("/"))):
        subfolder, name = posixpath.split(path)
        if not name.startswith(".") and "//" not in f"/{path}" and is_wanted(subfolder):
            yield storage.join(root, path), stamps[path]


def _walk_folder_by_folder(
    root: str, star_ids: WantedStars, not_entered: list[UnusedFile]
) -> Iterator[tuple[str, str]]:
    """Walks breadth first. In cloud storage, the folders of each level are listed in parallel."""

    def listing(folder: str) -> storage.Listing:
        try:
            return storage.list_folder(folder)
        except InputError as error:  # One locked folder, such as lost+found, should not end the run.
            cause = str(error).rpartition(": ")[2]
            not_entered.append(UnusedFile(folder, f"it cannot be listed: {cause}", is_faulty=True))
            return storage.Listing([], {})

    level = [root]
    link_targets = {os.path.realpath(root)}
    remote = storage.is_remote(root)
    with ThreadPoolExecutor(storage.PARALLEL_LOOKUPS) as pool:
        while level:
            listings = (pool.map if remote else map)(listing, level)
            next_level = []
            for folder, (folders, files) in zip(level, listings, strict=True):
                for name, stamp in files.items():
                    if not name.startswith("."):
                        yield storage.join(folder, name), stamp
                for name in folders:
                    path = storage.join(folder, name)
                    if _is_hidden(name) or _belongs_to_another_star(path, star_ids):
                        continue
                    if not remote and os.path.islink(path):
                        target = os.path.realpath(path)
                        is_ancestor = f"{os.path.realpath(folder)}/".startswith(f"{target}/")
                        if target in link_targets or is_ancestor:
                            reason = f"it is a link back to {target}"
                            not_entered.append(UnusedFile(path, reason, is_faulty=True))
                            continue
                        link_targets.add(target)
                    next_level.append(path)
            level = next_level


def _is_hidden(name: str) -> bool:
    return name.startswith(".") and not name.startswith(".lightkurve")


def _belongs_to_another_star(folder: str, star_ids: WantedStars) -> bool:
    if star_ids is None:
        return False
    for pattern in _STAR_FOLDERS:
        if match := pattern.search(folder.replace(os.sep, "/")):
            return int(match["id"].replace("/", "")) not in star_ids
    return False
