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
# None stands for every star.
Wanted = Collection[int] | None


def walk(root: str, star_ids: Wanted, not_entered: list[UnusedFile]) -> Iterator[tuple[str, str]]:
    """Each file's path and stamp. Hidden names and other stars' folders are passed over.

    Args:
        not_entered: gains the folders that could not be listed, and the links that lead in a circle.
    """
    if (
        everything := storage.walk_if_cheaper(root, sys.maxsize if star_ids is None else len(star_ids))
    ) is None:
        yield from _walk_folder_by_folder(root, star_ids, not_entered)
        return

    @cache
    def is_wanted(below: str) -> bool:
        parent, name = posixpath.split(below)
        is_ours = not (_is_hidden(name) or _belongs_to_another(storage.join(root, below), star_ids))
        return not below or (is_ours and is_wanted(parent))

    # In the order of a walk, so that a star's task does not depend on how the files were listed.
    for path in sorted(everything, key=lambda path: (path.count("/"), path.split("/"))):
        below, name = posixpath.split(path)
        if not name.startswith(".") and "//" not in f"/{path}" and is_wanted(below):
            yield storage.join(root, path), everything[path]


def _walk_folder_by_folder(
    root: str, star_ids: Wanted, not_entered: list[UnusedFile]
) -> Iterator[tuple[str, str]]:
    def listing(folder: str) -> storage.Listing:
        try:
            return storage.list_folder(folder)
        except InputError as error:  # One locked folder, such as lost+found, should not end the run.
            not_entered.append(
                UnusedFile(folder, f"it cannot be listed: {str(error).rpartition(': ')[2]}", True)
            )
            return storage.Listing([], {})

    level, linked = [root], {os.path.realpath(root)}
    remote = storage.is_remote(root)
    with ThreadPoolExecutor(storage.LOOKUPS_AT_ONCE) as pool:
        while level:
            listings = (pool.map if remote else map)(listing, level)
            below = []
            for folder, (folders, files) in zip(level, listings, strict=True):
                for name, stamp in files.items():
                    if not name.startswith("."):
                        yield storage.join(folder, name), stamp
                for name in folders:
                    path = storage.join(folder, name)
                    if _is_hidden(name) or _belongs_to_another(path, star_ids):
                        continue
                    if not remote and os.path.islink(path):
                        target = os.path.realpath(path)
                        if target in linked or f"{os.path.realpath(folder)}/".startswith(f"{target}/"):
                            not_entered.append(UnusedFile(path, f"it is a link back to {target}", True))
                            continue
                        linked.add(target)
                    below.append(path)
            level = below


def _is_hidden(name: str) -> bool:
    return name.startswith(".") and not name.startswith(".lightkurve")


def _belongs_to_another(folder: str, star_ids: Wanted) -> bool:
    for pattern in _STAR_FOLDERS:
        if star_ids is not None and (match := pattern.search(folder.replace(os.sep, "/"))):
            return int(match["id"].replace("/", "")) not in star_ids
    return False
