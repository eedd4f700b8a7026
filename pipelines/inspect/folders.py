"""Summaries of a model, a search, a dataset, and shards without a manifest."""

from typing import Any

from exobeam import journal, storage
from exobeam.configs.labels import SCHEMES_BY_FEATURE
from exobeam.configs.manifest import MANIFEST, SHARD_NAME, TABLE_KINDS, FeatureSpec, Manifest
from exobeam.configs.model_card import CARD, CARD_IN_EXPORT, read_card
from exobeam.configs.settings import COMBINED
from exobeam.configs.shard_sets import ShardSet, is_our_config, open_shard_set
from exobeam.errors import InputError
from exobeam.transforms.records.census import Census, read_examples


def folder_summary(folder: str) -> dict[str, Any] | None:
    """None for a folder that holds no output of exobeam's and no shards."""
    journal.complete_interrupted(folder)
    if not any(listing := storage.list_folder(folder)):
        raise InputError(f"{folder} does not exist or is empty")
    for name in (CARD, CARD_IN_EXPORT):
        if storage.exists(path := storage.join(folder, name)):
            return {"type": "model", **read_card(path).model_dump(mode="json", exclude={"preprocessing"})}
    about = storage.read_json(storage.join(folder, MANIFEST))
    if about.get("kind") in TABLE_KINDS:
        return {"type": about["kind"]} | {key: x for key, x in about.items() if key not in ("kind", "shards")}
    if not (
        about
        or COMBINED in listing.folders
        or is_our_config(folder)
        or any(map(SHARD_NAME.fullmatch, listing.files))
    ):
        return None
    shards = open_shard_set(folder)
    return _from_manifest(shards.manifest) if shards.manifest else _from_records(shards)


def _from_manifest(manifest: Manifest) -> dict[str, Any]:
    return {
        "type": f"dataset of {manifest.kind}",
        "simulated": manifest.simulated,
        "splits": {name: x.model_dump() | {"shards": len(x.shards)} for name, x in manifest.splits.items()},
        **({"sets": manifest.sets} if manifest.sets else {}),
        "counts": manifest.counts.model_dump(),
        "classes": str(manifest.labels),
        "features": {name: _spec_text(spec) for name, spec in manifest.features.items()},
    }


def _from_records(shards: ShardSet) -> dict[str, Any]:
    census = Census(list(SCHEMES_BY_FEATURE))
    splits = {
        split: census.count(read_examples(paths)).model_dump() | {"shards": len(paths)}
        for split, paths in shards.paths.items()
    }
    features = {
        name: " or ".join(sorted(map(_spec_text, specs))[:3]) for name, specs in sorted(census.specs.items())
    }
    return {"type": "shards without a manifest", "splits": splits, "features": features}


def _spec_text(spec: FeatureSpec) -> str:
    sizes = ", ".join("any" if size < 0 else str(size) for size in spec.shape)
    return spec.type if spec.shape == (1,) else f"{spec.type}[{sizes}]"
