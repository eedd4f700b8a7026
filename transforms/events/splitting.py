"""Assigns each event or star to train, val or test."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from exobeam import storage, text
from exobeam.configs.dataset import SplitSettings
from exobeam.configs.fields import SPLITS
from exobeam.errors import InputError
from exobeam.transforms.star_ids import StarId, parse_star_id
from exobeam.transforms.tables.raw import lone_cell

_PAPER_SEED = 123
_EVENT_ID = re.compile(r"0*(\d+)_0*(\d+)")

# Takes a star, an event's id (empty for a whole star) and its row. Returns its split, or None if it has none.
Splitter = Callable[[StarId, str, int], str | None]


def stable_hash(*parts: object) -> int:
    """Returns a 64-bit hash of the parts that is the same on every machine and in every release."""
    digest = hashlib.blake2b("/".join(map(str, parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "big")


def make_splitter(settings: SplitSettings, rows: Sequence[int]) -> Splitter:
    """Returns the function that assigns splits by `settings.method`.

    `rows` are the row numbers, in file order, that the methods `event` and `paper` shuffle and divide.
    """
    if settings.method == "star":
        return lambda star, _event, _row: split_of_star(star, settings)
    if settings.method == "ids":
        return _splitter_from_id_lists(settings)
    seed = _PAPER_SEED if settings.method == "paper" else settings.seed
    order = np.random.RandomState(seed).permutation(len(rows))
    # The margin keeps a product such as 0.7 * 90 = 62.99999999999999 from losing a row.
    cuts = [int(share * len(rows) + 1e-9) for share in (settings.train, settings.train + settings.val)]
    parts = zip(SPLITS, np.split(order, cuts), strict=True)
    by_row = {rows[index]: split for split, part in parts for index in part}
    return lambda _star, _event, row: by_row.get(row)


def split_of_star(star: StarId, settings: SplitSettings) -> str:
    """Returns a star's split from a hash of its id, so that it does not depend on the other stars."""
    fraction = stable_hash("split", settings.seed, star.mission, star.id) / 2**64
    cuts_passed = (fraction >= settings.train) + (fraction >= settings.train + settings.val)
    return SPLITS[cuts_passed]


def _splitter_from_id_lists(settings: SplitSettings) -> Splitter:
    """Returns a splitter that looks an event up in the settings' lists, by its own id or else its star's."""
    listed: dict[str, str] = {}
    for split in SPLITS:
        for entry in getattr(settings, f"{split}_ids"):
            for key in _ids_in_entry(entry, f"split.{split}_ids"):
                if listed.setdefault(key, split) != split:
                    raise InputError(f"{key} is in both split.{listed[key]}_ids and split.{split}_ids")
    split_if_unlisted = None if settings.train_ids else "train"
    return lambda star, event, _row: listed.get(event) or listed.get(str(star.id), split_if_unlisted)


def _canonical_id(entry: str) -> str | None:
    """Returns an event id (`757450_1`) or a star id in one spelling, or None if the entry is neither."""
    if event := _EVENT_ID.fullmatch(entry):
        return f"{event[1]}_{event[2]}"
    parsed = parse_star_id(entry)
    return str(parsed[1]) if parsed else None


def _ids_in_entry(entry: str, setting: str) -> Iterator[str]:
    """Yields the entry itself if it is an id, and otherwise the ids in the file that it names."""
    if key := _canonical_id(entry):
        yield key
        return
    path = storage.canonical(entry)
    content = text.decode(storage.read_input(path, f"{setting}: {entry} is no id, and the file"), path)
    for number, line in enumerate(content.split("\n"), 1):
        cell = lone_cell(line)
        if key := _canonical_id(cell):
            yield key
        elif re.search(r"\d", cell):
            raise InputError(f"{path}, line {number}: {cell!r} is not a star id or an event id")
