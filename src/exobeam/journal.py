"""Moving several files into a folder as one step. If that is cut short, the next command completes it."""

import logging
import posixpath
import re
from collections.abc import Sequence

from exobeam import storage, text
from exobeam.errors import InputError, StorageError

_log = logging.getLogger(__name__)
_JOURNAL = ".publishing.json"
# A journal may arrive in a folder from somebody else, so it can only name a job's own staging folder.
_STAGING = re.compile(r"(\.\./){0,2}\.work/run-\w+(/\w[\w.-]*)?")
_NAME = re.compile(r"\w[\w.-]*")


def move_in(staging: str, folder: str, names: Sequence[str], obsolete: Sequence[str]) -> None:
    """Move staged files into `folder`, and remove its `obsolete` ones.

    The last name is the marker that says that the folder is whole. The old marker goes first, and the
    new one arrives last. Until the first change, the old files are whole; from then on, the new ones can be.
    """
    # The path is relative, so that a folder can be moved or mounted elsewhere before it is mended.
    steps = {"staging": posixpath.relpath(staging, folder), "remove": list(obsolete), "move": list(names)}
    storage.write_bytes(storage.join(folder, _JOURNAL), text.to_json(steps))
    storage.remove(storage.join(folder, names[-1]))
    _apply(staging, folder, names, obsolete)


def complete_interrupted(folder: str) -> None:
    """If a `move_in` to this folder was killed after it removed the marker, do the rest of it."""
    path = storage.join(folder, _JOURNAL)
    if not storage.exists(path) or not (
        steps := storage.read_json(path, staging=str, remove=list, move=list)
    ):
        return
    names, obsolete = steps["move"], steps["remove"]
    if not (
        names
        and _STAGING.fullmatch(steps["staging"])
        and all(_NAME.fullmatch(str(x)) for x in names + obsolete)
    ):
        raise InputError(f"{path} is damaged: delete it, and make the folder's contents again")
    staging = folder
    for part in steps["staging"].split("/"):
        staging = posixpath.dirname(staging) if part == ".." else storage.join(staging, part)
    if storage.exists(storage.join(staging, names[-1])) and not storage.exists(
        storage.join(folder, names[-1])
    ):
        _log.warning("A run was stopped while it put its files into %s. Completing that now.", folder)
        _apply(staging, folder, names, obsolete)


def _apply(staging: str, folder: str, names: Sequence[str], obsolete: Sequence[str]) -> None:
    for name in obsolete:
        storage.remove(storage.join(folder, name))
    for name in names:
        source, target = storage.join(staging, name), storage.join(folder, name)
        try:
            storage.move(source, target)
        except (StorageError, FileNotFoundError):
            # It was moved before the kill, or just now by a reader that is completing the same journal.
            if storage.exists(source) or not storage.exists(target):
                raise
    storage.remove(storage.join(folder, _JOURNAL))
