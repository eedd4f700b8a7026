"""Putting a run's staged files in place, so that a folder is either complete or marked as not."""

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
from exobeam.configs.shard_sets import is_our_config
from exobeam.errors import InputError, StorageError

_ANY_SHARD = re.compile(r"[a-z_]+-\d{5}-of-\d{5}")
_KEPT_ASIDE = "incomplete"
_SMALL_FILES = (CONFIG, EXACT_VALUES, FAILURES, INCOMPLETE, MANIFEST, UNUSED_FILES)


def claim_folder(
    folder: str,
    config: bytes,
    kind: str,
    *,
    overwrite: bool,
    outputs: Sequence[str] = (),
    inputs: Sequence[str] = (),
) -> None:
    """Write config.json into a new folder, and refuse one that holds somebody else's files.

    Args:
        outputs: the names of the job's own files, besides shards and those that every job writes.
        inputs: the tables that the job reads, which not even `overwrite` may replace.
    """
    journal.complete_interrupted(folder)
    files = storage.list_folder(folder).files
    for name, path in itertools.product((*_SMALL_FILES, *outputs), inputs):
        storage.refuse_to_replace(storage.join(folder, name), {"the job's own input": path})
    if STATUS in files:
        raise InputError(f"{folder} holds a model or a batch job: choose another folder")
    clashes = [x for x in files if _is_shard(x) or x in (*_SMALL_FILES, *outputs)]
    if clashes and not is_our_config(folder) and not overwrite:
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
    for place in (folder, storage.join(folder, _KEPT_ASIDE)):
        storage.remove(storage.join(place, INCOMPLETE))  # An earlier run's verdict.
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
    """Move staged `shards` (by name, their sizes) and small `files` into `folder`, manifest last.

    All writing is done first, so a full disk leaves an earlier output whole. An incomplete output
    never replaces a complete one: it goes into a subfolder. It is safe to call again after a crash.

    Args:
        shortfall: why the output is incomplete, if it is.

    Returns:
        The shortfall, with where to look; empty for a complete output.
    """
    journal.complete_interrupted(folder)
    aside, complete = storage.join(folder, _KEPT_ASIDE), not shortfall
    if not complete and storage.exists(storage.join(folder, MANIFEST)):
        folder = aside
    marker = MANIFEST if complete else INCOMPLETE
    for name, data in {**files, marker: manifest}.items():
        storage.write_bytes(storage.join(staging, name), data)
    staged = storage.list_folder(staging).files
    for name in shards.keys() - staged.keys():
        if storage.size(storage.join(folder, name)) != shards[name]:
            raise StorageError(f"the staged shard {storage.join(staging, name)} has disappeared")

    own = {*shards, *files, marker}
    obsolete = [
        x for x in storage.list_folder(folder).files if (_is_shard(x) or x in _SMALL_FILES) and x not in own
    ]
    journal.move_in(staging, folder, [*(name for name in shards if name in staged), *files, marker], obsolete)
    if complete and storage.exists(storage.join(aside, FAILURES)):
        storage.remove_tree(aside)
    return shortfall and (
        f"{shortfall}. What was made is kept in {folder}, not marked complete; the reasons are in "
        f"{storage.join(folder, FAILURES)}."
    )
