"""Moves a run's staged files into place, so that a folder is either complete or marked as incomplete."""

import itertools
import re
from collections.abc import Mapping, Sequence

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
        kind: the `kind` that the job's manifest will have.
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
    if (
        MANIFEST in files
        and not overwrite
        and storage.read_json(storage.join(folder, MANIFEST)).get("kind") != kind
    ):
        raise InputError(
            f"{folder} holds another command's output: choose another folder, or pass --overwrite"
        )
    if dry_run:
        return
    # An earlier run's mark of an incomplete output no longer applies.
    for place in (folder, storage.join(folder, _INCOMPLETE_SUBFOLDER)):
        storage.remove(storage.join(place, INCOMPLETE))
    # A complete earlier output stays whole, its config too, until the new one is ready.
    if MANIFEST not in files:
        storage.write_bytes(storage.join(folder, CONFIG), config)


def _is_shard(name: str) -> bool:
    return bool(_ANY_SHARD.fullmatch(name) or SHARD_NAME.fullmatch(name))


def publish_folder(
    staging: str,
    folder: str,
    shards: Mapping[str, int],
    files: Mapping[str, bytes],
    manifest: bytes,
    shortfall: str = "",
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
    obsolete = [
        name
        for name in storage.list_folder(folder).files
        if (_is_shard(name) or name in _COMMON_FILES) and name not in new_files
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
