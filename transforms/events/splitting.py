"""Which of train, val and test each event or star goes to."""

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

# From a star, an event's id (empty for a whole star) and its row, to a split; None if in none.
Splitter = Callable[[StarId, str, int], str | None]


def stable_hash(*parts: object) -> int:
    """64 bits that are the same on every machine and in every release."""
    digest = hashlib.blake2b("/".join(map(str, parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "big")


def make_splitter(settings: SplitSettings, rows: Sequence[int]) -> Splitter:
    """`rows` are those that `event` and `paper` deal out, in file order."""
    if settings.method == "star":
        return lambda star, _event, _row: split_of_star(star, settings)
    if settings.method == "ids":
        return _by_lists(settings)
    seed = _PAPER_SEED if settings.method == "paper" else settings.seed
    order = np.random.RandomState(seed).permutation(len(rows))
    # The margin keeps a product such as 0.7 * 90 = 62.99999999999999 from losing a row.
    cuts = [int(share * len(rows) + 1e-9) for share in (settings.train, settings.train + settings.val)]
    parts = zip(SPLITS, np.split(order, cuts), strict=True)
    by_row = {rows[at]: split for split, part in parts for at in part}
    return lambda _star, _event, row: by_row.get(row)


def split_of_star(star: StarId, settings: SplitSettings) -> str:
    place = stable_hash("split", settings.seed, star.mission, star.id) / 2**64
    return SPLITS[(place >= settings.train) + (place >= settings.train + settings.val)]


def _by_lists(settings: SplitSettings) -> Splitter:
    listed: dict[str, str] = {}
    for split in SPLITS:
        for entry in getattr(settings, f"{split}_ids"):
            for key in _ids(entry, f"split.{split}_ids"):
                if listed.setdefault(key, split) != split:
                    raise InputError(f"{key} is in both split.{listed[key]}_ids and split.{split}_ids")
    rest = None if settings.train_ids else "train"
    return lambda star, event, _row: listed.get(event) or listed.get(str(star.id), rest)


def _key(entry: str) -> str | None:
    if event := _EVENT_ID.fullmatch(entry):
        return f"{event[1]}_{event[2]}"
    return str(star[1]) if (star := parse_star_id(entry)) else None


def _ids(entry: str, setting: str) -> Iterator[str]:
    """The id that `entry` is, or those in the file that it names."""
    if key := _key(entry):
        yield key
        return
    path = storage.canonical(entry)
    content = text.decode(storage.read_input(path, f"{setting}: {entry} is no id, and the file"), path)
    for number, line in enumerate(content.split("\n"), 1):
        cell = lone_cell(line)
        if key := _key(cell):
            yield key
        elif re.search(r"\d", cell):
            raise InputError(f"{path}, line {number}: {cell!r} is not a star id or an event id")
