"""Whether what a stage left is still there. Files are checked by size, which is quick enough every night."""

from collections.abc import Iterable

from exobeam import storage
from exobeam.configs import load_settings
from exobeam.configs import model_layout as layout
from exobeam.configs.manifest import CONFIG, MANIFEST, Manifest, SearchManifest, Shard
from exobeam.configs.model_card import CARD, CARD_IN_EXPORT, read_card
from exobeam.errors import InputError

_EXPORTED = (CARD_IN_EXPORT, "variables/variables.index", "variables/variables.data-00000-of-00001")


def has_files(*paths: str) -> bool:
    return all(map(storage.size, paths))


def is_whole_dataset(folder: str) -> bool:
    try:
        manifest = Manifest.model_validate_json(storage.read_bytes(storage.join(folder, MANIFEST)))
    except (FileNotFoundError, ValueError):
        return False
    return _has_shards(folder, (shard for split in manifest.splits.values() for shard in split.shards))


def is_whole_search(folder: str) -> bool:
    try:
        manifest = SearchManifest.model_validate_json(storage.read_bytes(storage.join(folder, MANIFEST)))
    except (FileNotFoundError, ValueError):
        return False
    tables = (storage.join(folder, name) for name in ("events.csv", "stars.csv"))
    return has_files(*tables) and _has_shards(folder, manifest.shards)


def _has_shards(folder: str, shards: Iterable[Shard]) -> bool:
    sizes = (storage.size(storage.join(folder, shard.name)) == shard.bytes for shard in shards)
    return has_files(storage.join(folder, CONFIG)) and all(sizes)


def training_state(folder: str) -> str | None:
    """The state of a training that can be resumed; None if a file that describes it is lost or damaged."""
    try:
        read_card(storage.join(folder, CARD))
        load_settings(storage.join(folder, CONFIG))
        return layout.read_status(folder).get("state")
    except InputError:
        return None


def has_whole_export(folder: str) -> bool:
    exports = layout.export_versions(storage.join(folder, layout.EXPORTS, "final"))
    if not exports or not has_files(*(storage.join(exports[-1], name) for name in _EXPORTED)):
        return False
    return any(has_files(storage.join(exports[-1], name)) for name in layout.GRAPH_FILES)


def is_usable_model(folder: str) -> bool:
    return has_files(storage.join(folder, CARD), storage.join(folder, CONFIG)) and has_whole_export(folder)
