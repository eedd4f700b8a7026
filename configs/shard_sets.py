"""Finding a folder's shards, ours or anyone's, and checking them against the manifest."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass

from exobeam import journal, storage
from exobeam.configs.fields import SPLITS
from exobeam.configs.loading import Config, load_settings
from exobeam.configs.manifest import CONFIG, INCOMPLETE, SHARD_NAME, Manifest, read_manifest
from exobeam.configs.settings import COMBINED, Settings
from exobeam.configs.tasks import TASKS
from exobeam.errors import DatasetError, InputError

DataArgument = storage.PathLike | Sequence[storage.PathLike]


@dataclass(frozen=True)
class ShardSet:
    folder: str
    manifest: Manifest | None
    paths: dict[str, list[str]]  # By split.

    def settings(self) -> Settings | None:
        """The settings that it was prepared with, if exobeam prepared it."""
        path = storage.join(self.folder, CONFIG)
        return (
            load_settings(path)
            if self.manifest and not self.manifest.foreign and storage.exists(path)
            else None
        )

    def checksum(self, splits: Sequence[str]) -> str:
        """A hash of these splits' bytes. Raises if they are not what the manifest lists."""
        listed = (
            {x.name: x for split in self.manifest.splits.values() for x in split.shards}
            if self.manifest
            else {}
        )
        total = hashlib.sha256()
        for path in (path for split in splits for path in self.paths.get(split, ())):
            with storage.open_for_reading(path) as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
            if listed and digest != listed[os.path.basename(path)].sha256:
                raise DatasetError(f"{path} is corrupt or was altered: its checksum is not the manifest's")
            total.update(digest.encode())
        return total.hexdigest()


def check_split(split: str) -> None:
    if split not in SPLITS:
        raise InputError(f"the split is one of {', '.join(SPLITS)}, not {split}")


def open_shard_set(path: storage.PathLike) -> ShardSet:
    """A dataset's shards. A folder of several sets stands for its combined one."""
    folder = storage.canonical(path)
    journal.complete_interrupted(folder)
    listing = storage.list_folder(folder)
    matches = [match for name in listing.files if (match := SHARD_NAME.fullmatch(name))]
    if not matches and COMBINED in listing.folders:
        return open_shard_set(storage.join(folder, COMBINED))
    manifest = read_manifest(folder)
    if manifest is None and (
        INCOMPLETE in listing.files or ".work" in listing.folders or is_our_config(folder)
    ):
        raise DatasetError(
            f"{folder} is an incomplete dataset: it has no manifest.json. See its failures.csv, and "
            "run the command that makes it again."
        )
    found = {match[0] for match in matches}
    if manifest:
        expected = {shard.name for split in manifest.splits.values() for shard in split.shards}
        if extra := found - expected:
            raise DatasetError(f"{storage.join(folder, min(extra))} is not in the dataset's manifest")
    elif not matches:
        raise DatasetError(f"{folder} has no shards: expected files named like train-00000-of-00008")
    else:
        expected = {
            f"{x[1]}-{index:0{len(x[2])}d}-of-{x[3]}{x[4] or ''}"
            for x in matches
            for index in range(int(x[3]))
        }
        for split in {x[1] for x in matches}:
            if len({x[3] for x in matches if x[1] == split}) > 1:
                raise DatasetError(f"{folder} mixes {split} shards from runs with different shard counts")
    if missing := expected - found:
        raise DatasetError(f"the shard {storage.join(folder, min(missing))} is missing")
    paths: dict[str, list[str]] = {}
    for match in matches:
        paths.setdefault(match[1], []).append(storage.join(folder, match[0]))
    return ShardSet(folder, manifest, paths)


def shard_sets(data: DataArgument) -> list[ShardSet]:
    folders = [data] if isinstance(data, str | os.PathLike) else list(data)
    if not folders:
        raise InputError("no dataset was given")
    return list({one.folder: one for one in map(open_shard_set, folders)}.values())


def default_training_config(data: DataArgument) -> Config:
    """The settings that a dataset was prepared with, or a preset that suits it."""
    first = shard_sets(data)[0]
    own = first.settings()
    if own and first.manifest and TASKS[own.task.type].reads != (kind := first.manifest.kind):
        return next((x.architecture for x in TASKS.values() if x.reads == kind and x.architecture), own)
    return own or "fast"


def is_our_config(folder: str) -> bool:
    path = storage.join(folder, CONFIG)
    return storage.exists(path) and b'"light_curves"' in storage.read_bytes(path)
