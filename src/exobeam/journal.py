"""Moves several files into a folder as one step.

The plan is first written to a journal file in the folder, so that the next command can finish the move if
this one is killed.
"""

import logging
import posixpath
import re
from collections.abc import Sequence

from exobeam import storage, text
from exobeam.errors import InputError, StorageError

_log = logging.getLogger(__name__)
_JOURNAL = ".publishing.json"
# A folder may come from somebody else, with a journal in it. So a journal is trusted only if it names a
# job's own staging folder and plain file names.
_SAFE_STAGING_PATH = re.compile(r"(\.\./){0,2}\.work/run-\w+(/\w[\w.-]*)?")
_SAFE_FILE_NAME = re.compile(r"\w[\w.-]*")


def move_staged_files(staging: str, folder: str, names: Sequence[str], obsolete: Sequence[str]) -> None:
    """Moves the files `names` from `staging` into `folder`, and removes the folder's `obsolete` files.

    The last of `names` is the marker, such as the manifest, whose presence says that the folder is complete.
    The old marker is removed first, and the new one arrives last. Until the old marker is removed, the old
    files are intact. After that, the journal lets `complete_interrupted` finish the move.
    """
    # The path is relative, so that the move can be finished after the folder is renamed or mounted elsewhere.
    steps = {"staging": posixpath.relpath(staging, folder), "remove": list(obsolete), "move": list(names)}
    storage.write_bytes(storage.join(folder, _JOURNAL), text.to_json(steps))
    storage.remove(storage.join(folder, names[-1]))
    _remove_and_move(staging, folder, names, obsolete)


def complete_interrupted(folder: str) -> None:
    """Finishes a `move_staged_files` to this folder that was killed after it had removed the old marker."""
    path = storage.join(folder, _JOURNAL)
    if not storage.exists(path):
        return
    steps = storage.read_json(path, staging=str, remove=list, move=list)
    if not steps:  # Another process has finished the move just now.
        return
    names, obsolete = steps["move"], steps["remove"]
    names_are_safe = all(_SAFE_FILE_NAME.fullmatch(str(name)) for name in names + obsolete)
    if not (names and names_are_safe and _SAFE_STAGING_PATH.fullmatch(steps["staging"])):
        raise InputError(f"{path} is damaged: delete it, and make the folder's contents again")
    staging = folder
    for part in steps["staging"].split("/"):
        staging = posixpath.dirname(staging) if part == ".." else storage.join(staging, part)
    marker = names[-1]
    if storage.exists(storage.join(staging, marker)) and not storage.exists(storage.join(folder, marker)):
        _log.warning("A run was stopped while it put its files into %s. Completing that now.", folder)
        _remove_and_move(staging, folder, names, obsolete)


def _remove_and_move(staging: str, folder: str, names: Sequence[str], obsolete: Sequence[str]) -> None:
    for name in obsolete:
        storage.remove(storage.join(folder, name))
    for name in names:
        source, target = storage.join(staging, name), storage.join(folder, name)
        try:
            storage.move(source, target)
        except (StorageError, FileNotFoundError):
            # It is no error if the file is already in place. The killed run may have moved it, or another
            # process that is completing the same journal.
            if storage.exists(source) or not storage.exists(target):
                raise
    storage.remove(storage.join(folder, _JOURNAL))
