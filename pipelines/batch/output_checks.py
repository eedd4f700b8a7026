"""Checks that a stage's output is still there.

Files are checked by size alone, which is quick enough to do on every run.
"""

from collections.abc import Iterable

from exobeam import storage
from exobeam.configs import load_settings
from exobeam.configs import model_layout as layout
from exobeam.configs.manifest import CONFIG, MANIFEST, Manifest, SearchManifest, Shard
from exobeam.configs.model_card import CARD, CARD_IN_EXPORT, read_card
from exobeam.errors import InputError

_EXPORT_FILES = (CARD_IN_EXPORT, "variables/variables.index", "variables/variables.data-00000-of-00001")


def has_files(*paths: str) -> bool:
    """Whether all of these files exist and are not empty."""
    return all(map(storage.size, paths))


def is_intact_dataset(folder: str) -> bool:
    try:
        manifest = Manifest.model_validate_json(storage.read_bytes(storage.join(folder, MANIFEST)))
    except (FileNotFoundError, ValueError):
        return False
    return _has_shards(folder, (shard for split in manifest.splits.values() for shard in split.shards))


def is_intact_search(folder: str) -> bool:
    try:
        manifest = SearchManifest.model_validate_json(storage.read_bytes(storage.join(folder, MANIFEST)))
    except (FileNotFoundError, ValueError):
        return False
    tables = (storage.join(folder, name) for name in ("events.csv", "stars.csv"))
    return has_files(*tables) and _has_shards(folder, manifest.shards)


def _has_shards(folder: str, shards: Iterable[Shard]) -> bool:
    sizes_match = (storage.size(storage.join(folder, shard.name)) == shard.bytes for shard in shards)
    return has_files(storage.join(folder, CONFIG)) and all(sizes_match)


def training_state(folder: str) -> str | None:
    """Return a training's state, or None if a file that is needed to resume it is lost or damaged."""
    try:
        read_card(storage.join(folder, CARD))
        load_settings(storage.join(folder, CONFIG))
        return layout.read_status(folder).get("state")
    except InputError:
        return None


def has_intact_export(folder: str) -> bool:
    exports = layout.export_versions(storage.join(folder, layout.EXPORTS, "final"))
    if not exports or not has_files(*(storage.join(exports[-1], name) for name in _EXPORT_FILES)):
        return False
    return any(has_files(storage.join(exports[-1], name)) for name in layout.GRAPH_FILES)


def is_usable_model(folder: str) -> bool:
    return has_files(storage.join(folder, CARD), storage.join(folder, CONFIG)) and has_intact_export(folder)
