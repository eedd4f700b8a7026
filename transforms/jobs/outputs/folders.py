"""Moves a run's staged files into place, so that a folder is either complete or marked as incomplete."""

import itertools
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from exobeam import journal, storage
from exobeam.configs.manifest import (
    CONFIG,
    EXACT_VALUES,
    FAILURES,
    INCOMPLETE,
    MANIFEST,
    SHARD_NAME,
    UNUSED_FILES,
)
from exobeam.configs.model_layout import STATUS
from exobeam.configs.shard_sets import has_exobeam_config
from exobeam.errors import InputError, StorageError

_ANY_SHARD = re.compile(r"[a-z_]+-\d{5}-of-\d{5}")
_INCOMPLETE_SUBFOLDER = "incomplete"
_COMMON_FILES = (CONFIG, EXACT_VALUES, FAILURES, INCOMPLETE, MANIFEST, UNUSED_FILES)
REPORT = "report.html"
_SEARCH_FILES = ("events.csv", "stars.csv", "single_transits.csv", "event_ids.csv")
_VETTING_FILES = ("candidates.csv", "transit_times.csv", "pixel_offsets.csv", "neighbours.csv")
# The other files of each command's folder. They go when a later run replaces it.
_OWN_FILES = {
    "search": _SEARCH_FILES,
    "vet": _VETTING_FILES,
    "find": (*_VETTING_FILES, *_SEARCH_FILES, REPORT),
    "completeness": (
        *("injections.csv", "completeness.csv", "completeness.png", "completeness_by_star.csv"),
        *("false_alarms.csv", "detections.csv", "stars.csv"),
    ),
}


def claim_folder(
    folder: str,
    config: bytes,
    kind: str,
    *,
    overwrite: bool,
    outputs: Sequence[str] = (),
    inputs: Sequence[str] = (),
    dry_run: bool = False,
) -> None:
    """Checks that a job may write into `folder`, and marks a new folder as exobeam's with config.json.

    Args:
        folder: the job's output folder.
        config: the content of config.json.
        kind: the `kind` that the job's manifest will have or, for candidates, `vet` or `find`.
        overwrite: allow replacing files that exobeam did not write, or another command's output.
        outputs: the names of the job's own files, besides shards and those that every job writes.
        inputs: the tables that the job reads, which not even `overwrite` may replace.
        dry_run: only check, and change nothing.

    Raises:
        InputError: the folder holds files that must not be replaced.
    """
    if not dry_run:
        journal.complete_interrupted(folder)
    files = storage.list_folder(folder).files
    for name, path in itertools.product((*_COMMON_FILES, *outputs), inputs):
        storage.refuse_to_replace(storage.join(folder, name), {"the job's own input": path})
    if STATUS in files:
        raise InputError(f"{folder} holds a model or a batch job: choose another folder")
    clashes = [name for name in files if _is_shard(name) or name in (*_COMMON_FILES, *outputs)]
    if clashes and not has_exobeam_config(folder) and not overwrite:
        raise InputError(
            f"{folder} holds {clashes[0]}, which exobeam did not write and would replace: choose "
            "another folder, or pass --overwrite"
        )
    if MANIFEST in files and not overwrite and _kind_of(folder) != kind:
        raise InputError(
            f"{folder} holds another command's output: choose another folder, or pass --overwrite"
        )
    # A user may keep files of their own in an output folder, under a name that its command does not write.
    if REPORT in outputs and REPORT in files and not overwrite and not _is_report_of_candidates(folder):
        raise InputError(f"{folder} holds a {REPORT} that `find` did not write: move it, or pass --overwrite")
    if dry_run:
        return
    # An earlier run's mark of an incomplete output no longer applies.
    for place in (folder, storage.join(folder, _INCOMPLETE_SUBFOLDER)):
        storage.remove(storage.join(place, INCOMPLETE))
    # A complete earlier output stays whole, its config too, until the new one is ready.
    if MANIFEST not in files:
        storage.write_bytes(storage.join(folder, CONFIG), config)


def _kind_of(folder: str) -> str | None:
    """Returns the kind of a folder's complete output, as `claim_folder` takes it."""
    kind: str | None = storage.read_json(storage.join(folder, MANIFEST)).get("kind")
    if kind == "candidates":
        return "find" if storage.exists(storage.join(folder, "stars.csv")) else "vet"
    return kind


def _is_report_of_candidates(folder: str) -> bool:
    page = storage.read_bytes(storage.join(folder, REPORT))
    return b"<title>exobeam report" in page and re.findall(rb'<section id="(\w+)">', page) == [b"candidates"]


def _earlier_files(folder: str) -> tuple[str, ...]:
    """Returns the names of the files that an earlier run's command wrote, besides the common ones."""
    with suppress(InputError):  # With --overwrite, the earlier manifest may be damaged.
        names = _OWN_FILES.get(_kind_of(folder) or "", ())
        has_other_report = (
            REPORT in names
            and storage.exists(storage.join(folder, REPORT))
            and not _is_report_of_candidates(folder)
        )
        return tuple(name for name in names if name != REPORT or not has_other_report)
    return ()


def _is_shard(name: str) -> bool:
    return bool(_ANY_SHARD.fullmatch(name) or SHARD_NAME.fullmatch(name))


def publish_folder(
    staging: str,
    folder: str,
    shards: Mapping[str, int],
    files: Mapping[str, bytes],
    manifest: bytes,
    shortfall: str = "",
    inputs: Sequence[str] = (),
) -> str:
    """Moves a run's shards and other files into `folder`, with the manifest last.

    All writing is done first, so a full disk leaves an earlier output whole. An incomplete output
    never replaces a complete one: it goes into a subfolder. It is safe to call again after a crash.

    Args:
        staging: the folder that the shards were written to.
        folder: the job's output folder.
        shards: each shard's size in bytes, by its name.
        files: each other file's content, by its name.
        manifest: the manifest's content.
        shortfall: why the output is incomplete, if it is.
        inputs: the tables that the job has read, which stay even if an earlier run wrote them.

    Returns:
        A message with the shortfall and where to look; empty for a complete output.
    """
    journal.complete_interrupted(folder)
    complete = not shortfall
    incomplete_folder = storage.join(folder, _INCOMPLETE_SUBFOLDER)
    if not complete and storage.exists(storage.join(folder, MANIFEST)):
        folder = incomplete_folder
    marker = MANIFEST if complete else INCOMPLETE
    for name, data in {**files, marker: manifest}.items():
        storage.write_bytes(storage.join(staging, name), data)
    staged = storage.list_folder(staging).files
    # A shard that is no longer staged must have been moved into place by an earlier attempt.
    for name in shards.keys() - staged.keys():
        if storage.size(storage.join(folder, name)) != shards[name]:
            raise StorageError(f"the staged shard {storage.join(staging, name)} has disappeared")

    new_files = {*shards, *files, marker}
    earlier = [
        name
        for name in _earlier_files(folder)
        if not any(storage.is_same(storage.join(folder, name), path) for path in inputs if path)
    ]
    obsolete = [
        name
        for name in storage.list_folder(folder).files
        if (_is_shard(name) or name in (*_COMMON_FILES, *earlier)) and name not in new_files
    ]
    journal.move_staged_files(
        staging, folder, [*(name for name in shards if name in staged), *files, marker], obsolete
    )
    if complete and storage.exists(storage.join(incomplete_folder, FAILURES)):
        storage.remove_tree(incomplete_folder)
    if complete:
        return ""
    return (
        f"{shortfall}. What was made is kept in {folder}, not marked complete; the reasons are in "
        f"{storage.join(folder, FAILURES)}."
    )
