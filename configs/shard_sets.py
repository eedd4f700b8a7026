"""Finds the shards in a folder, from exobeam or from another tool, and checks them against the manifest."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from exobeam import journal, storage
from exobeam.configs.fields import SPLITS
from exobeam.configs.loading import Config, load_settings
from exobeam.configs.manifest import CONFIG, INCOMPLETE, SHARD_NAME, Manifest, read_manifest
from exobeam.configs.settings import COMBINED, Settings
from exobeam.configs.tasks import TASKS
from exobeam.errors import DatasetError, InputError

Patterns = storage.PathLike | Sequence[storage.PathLike]


@dataclass(frozen=True)
class ShardSet:
    """The shards of one dataset.

    Attributes:
        folder: the dataset's folder or, for files that were chosen by glob, their patterns.
        manifest: its manifest, or None for shards from another tool.
        paths: the paths of its shards, by split.
        patterns: the globs that chose them, by split. It is empty for a folder.
    """

    folder: str
    manifest: Manifest | None
    paths: dict[str, list[str]]
    patterns: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def settings(self) -> Settings | None:
        """Returns the settings that the dataset was prepared with, or None if exobeam did not prepare it."""
        path = storage.join(self.folder, CONFIG)
        if self.manifest and not self.manifest.foreign and storage.exists(path):
            return load_settings(path)
        return None

    def checksum(self, splits: Sequence[str]) -> str:
        """Returns a hash of these splits' shards. Raises DatasetError if one differs from the manifest."""
        listed_splits = self.manifest.splits.values() if self.manifest else ()
        expected = {shard.name: shard.sha256 for split in listed_splits for shard in split.shards}
        total = hashlib.sha256()
        for path in (path for split in splits for path in self.paths.get(split, ())):
            with storage.open_for_reading(path) as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
            if expected and digest != expected[os.path.basename(path)]:
                raise DatasetError(f"{path} is corrupt or was altered: its checksum is not the manifest's")
            total.update(digest.encode())
        return total.hexdigest()


DataArgument = storage.PathLike | ShardSet | Sequence[storage.PathLike | ShardSet]


def check_split(split: str) -> None:
    if split not in SPLITS:
        raise InputError(f"the split is one of {', '.join(SPLITS)}, not {split}")


def open_shard_set(path: storage.PathLike) -> ShardSet:
    """Finds a dataset's shards. For a folder of several sets, they are those of the combined set.

    Raises:
        DatasetError: the dataset is incomplete, or a shard is missing or does not belong to it.
    """
    folder = storage.canonical(path)
    journal.complete_interrupted(folder)
    listing = storage.list_folder(folder)
    matches = [match for name in listing.files if (match := SHARD_NAME.fullmatch(name))]
    if not matches and COMBINED in listing.folders:
        return open_shard_set(storage.join(folder, COMBINED))
    manifest = read_manifest(folder)
    if manifest is None and (
        INCOMPLETE in listing.files or ".work" in listing.folders or has_exobeam_config(folder)
    ):
        raise DatasetError(
            f"{folder} is an incomplete dataset: it has no manifest.json. See its failures.csv, and "
            "run the command that makes it again."
        )
    present = {match[0] for match in matches}
    if manifest:
        expected = {shard.name for split in manifest.splits.values() for shard in split.shards}
        if extra := present - expected:
            raise DatasetError(f"{storage.join(folder, min(extra))} is not in the dataset's manifest")
    elif not matches:
        raise DatasetError(
            f"{folder} has no shards: expected files named like train-00000-of-00008. "
            "Files of other names can be chosen by glob, in `train --train-files` and `evaluate --files`"
        )
    else:
        expected = _implied_shard_names(folder, matches)
    if missing := expected - present:
        raise DatasetError(f"the shard {storage.join(folder, min(missing))} is missing")
    paths: dict[str, list[str]] = {}
    for match in matches:
        paths.setdefault(match[1], []).append(storage.join(folder, match[0]))
    return ShardSet(folder, manifest, paths)


def _implied_shard_names(folder: str, matches: Sequence[re.Match[str]]) -> set[str]:
    """Returns all the shards that a folder without a manifest should have, going by `-of-N` in the names."""
    names: set[str] = set()
    count_by_split: dict[str, str] = {}
    for match in matches:
        split, number, count, extension = match.groups("")
        if count_by_split.setdefault(split, count) != count:
            raise DatasetError(f"{folder} mixes {split} shards from runs with different shard counts")
        names.update(f"{split}-{index:0{len(number)}d}-of-{count}{extension}" for index in range(int(count)))
    return names


def shard_sets(data: DataArgument) -> list[ShardSet]:
    """Opens one dataset or several. A dataset that is named twice is returned once."""
    given = [data] if isinstance(data, str | os.PathLike | ShardSet) else list(data)
    if not given:
        raise InputError("no dataset was given")
    opened = (dataset if isinstance(dataset, ShardSet) else open_shard_set(dataset) for dataset in given)
    return list({dataset.folder: dataset for dataset in opened}.values())


def folders_or_files(data: DataArgument | None, flags: str, **globs: Patterns | None) -> list[ShardSet]:
    """Opens the datasets `data`, or else the files that each split's globs match, which `flags` give."""
    if data and not any(globs.values()):
        return shard_sets(data)
    if data or not all(globs.values()):
        raise InputError(f"give either --data, or {flags}")
    patterns = {
        split: tuple(map(storage.canonical, [given] if isinstance(given, str | os.PathLike) else given or ()))
        for split, given in globs.items()
    }
    paths = {
        split: sorted({x for glob in of_split for x in _files(glob)}) for split, of_split in patterns.items()
    }
    if in_both := set(paths.get("train", ())).intersection(paths.get("val", ())):
        raise InputError(f"{min(in_both)} is among both the training files and the evaluation files")
    description = " and ".join(glob for of_split in patterns.values() for glob in of_split)
    return [ShardSet(description, None, paths, patterns)]


def _files(glob: str) -> list[str]:
    if not (paths := storage.matching(glob)):
        raise DatasetError(f"no file matches {glob}. For all the files under a folder, give 'FOLDER/**'")
    return paths


def default_training_config(data: DataArgument) -> Config:
    """Returns the settings that the first dataset was prepared with, or else a preset that suits it."""
    dataset = shard_sets(data)[0]
    stored = dataset.settings()
    if stored is None or dataset.manifest is None:
        return "fast"
    has_views = dataset.manifest.kind == "sequences" and stored.sequences.variability
    if TASKS[stored.task.type].reads != dataset.manifest.kind and not has_views:
        # The stored task cannot read this kind of dataset, so use the preset of a task that can.
        for task in TASKS.values():
            if task.reads == dataset.manifest.kind and task.architecture:
                return task.architecture
    return stored


def has_exobeam_config(folder: str) -> bool:
    """Whether the folder has a config.json that exobeam wrote, and not some other tool."""
    path = storage.join(folder, CONFIG)
    return storage.exists(path) and b'"light_curves"' in storage.read_bytes(path)
