"""Summaries of a model, a search, a dataset, and shards without a manifest."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from exobeam import journal, storage
from exobeam.configs.labels import SCHEMES_BY_FEATURE
from exobeam.configs.manifest import MANIFEST, SHARD_NAME, TABLE_KINDS, FeatureSpec, Manifest
from exobeam.configs.model_card import CARD, CARD_IN_EXPORT, read_card
from exobeam.configs.settings import COMBINED
from exobeam.configs.shard_sets import has_exobeam_config, open_shard_set
from exobeam.errors import InputError
from exobeam.transforms.files import read_start
from exobeam.transforms.records.contents import RecordContents, read_examples
from exobeam.transforms.records.tfrecord import is_tfrecord

# A folder of light curves may hold a million files, which are not all opened to look for records.
_FILES_TRIED = 10


def folder_summary(folder: str) -> dict[str, Any] | None:
    """Summarise a folder of shards or an output of exobeam's. Return None if it is neither."""
    journal.complete_interrupted(folder)
    listing = storage.list_folder(folder)
    if not listing.folders and not listing.files:
        raise InputError(f"{folder} does not exist or is empty")
    for name in (CARD, CARD_IN_EXPORT):
        if storage.exists(path := storage.join(folder, name)):
            return {"type": "model", **read_card(path).model_dump(mode="json", exclude={"preprocessing"})}
    manifest = storage.read_json(storage.join(folder, MANIFEST))
    if manifest.get("kind") in TABLE_KINDS:
        details = {key: value for key, value in manifest.items() if key not in ("kind", "shards")}
        return {"type": manifest["kind"]} | details
    is_dataset = (
        manifest
        or COMBINED in listing.folders
        or has_exobeam_config(folder)
        or any(map(SHARD_NAME.fullmatch, listing.files))
    )
    if not is_dataset:
        return _loose_records(folder)
    shards = open_shard_set(folder)
    return _from_manifest(shards.manifest) if shards.manifest else records_summary(shards.paths)


def _loose_records(folder: str) -> dict[str, Any] | None:
    """Summarise TFRecords of any name, by subfolder. Return None if the first few files hold none."""
    paths = [storage.join(folder, name) for name in sorted(storage.walk(folder))]
    if not any(map(holds_records, paths[:_FILES_TRIED])):
        return None
    by_folder = defaultdict(list)
    for path in filter(holds_records, paths):
        by_folder[os.path.dirname(path).removeprefix(folder).lstrip("/") or "."].append(path)
    return records_summary(by_folder)


def holds_records(path: str) -> bool:
    with suppress(InputError, OSError):  # A file that cannot be read is reported as what it resembles.
        return is_tfrecord(read_start(path, 12))
    return False


def _from_manifest(manifest: Manifest) -> dict[str, Any]:
    return {
        "type": f"dataset of {manifest.kind}",
        "simulated": manifest.simulated,
        "splits": {
            name: split.model_dump() | {"shards": len(split.shards)}
            for name, split in manifest.splits.items()
        },
        **({"sets": manifest.sets} if manifest.sets else {}),
        "counts": manifest.counts.model_dump(),
        "classes": str(manifest.labels),
        "features": {name: _spec_text(spec) for name, spec in manifest.features.items()},
    }


def records_summary(paths_by_split: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    contents = RecordContents(list(SCHEMES_BY_FEATURE))
    splits = {
        split: contents.count(read_examples(paths)).model_dump() | {"shards": len(paths)}
        for split, paths in paths_by_split.items()
    }
    features = {
        name: " or ".join(sorted(map(_spec_text, specs))[:3])
        for name, specs in sorted(contents.specs.items())
    }
    return {"type": "shards without a manifest", "splits": splits, "features": features}


def _spec_text(spec: FeatureSpec) -> str:
    """Return a feature's type and shape as text, such as `int64`, `float[201]` or `float[any]`."""
    sizes = ", ".join("any" if size < 0 else str(size) for size in spec.shape)
    return spec.type if spec.shape == (1,) else f"{spec.type}[{sizes}]"
