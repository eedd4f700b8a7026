"""A table's numbers at their full precision. A tf.Example has 32 bits, in which a BJD can be hours off."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exobeam import storage, text
from exobeam.configs.manifest import EXACT_VALUES
from exobeam.configs.shard_sets import ShardSet
from exobeam.transforms.events.event import Event
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.processing.features import chosen_features
from exobeam.transforms.records.example import first_value
from exobeam.transforms.times import ZERO_BJD

Row = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class ExactRows:
    """The `columns` that 32 bits cannot hold, with a value for each of `event_ids`."""

    event_ids: list[str]
    columns: dict[str, Floats]


def exact_rows(events: Sequence[Event]) -> ExactRows:
    by_column = (
        zip(events[0].columns, zip(*(x.cells for x in events), strict=True), strict=True) if events else ()
    )
    numbers = {name: np.array(cells, np.float64) for name, cells in by_column if isinstance(cells[0], float)}
    long = {name: values for name, values in numbers.items() if _needs_64_bits(values)}
    return ExactRows([event.id for event in events] if long else [], long)


def _needs_64_bits(values: Floats) -> bool:
    """Six digits always come back from 32 bits, unless the number is beyond their range."""
    with np.errstate(all="ignore"):
        exponents = np.floor(np.log10(np.abs(values)))
        digits, is_extreme = (
            values / 10.0 ** (exponents - 5),
            np.isfinite(exponents) & (np.abs(exponents) > 37),
        )
        return bool((is_extreme | (np.abs(digits - np.round(digits)) > 1e-9)).any())


def exact_values_csv(by_set: Mapping[str, ExactRows]) -> bytes:
    names = list(dict.fromkeys(name for rows in by_set.values() for name in rows.columns))
    lines: list[Sequence[object]] = []
    for set_name, rows in by_set.items():
        blank = [""] * len(rows.event_ids)
        columns = (rows.columns[x].tolist() if x in rows.columns else blank for x in names)
        lines += zip([set_name] * len(blank), rows.event_ids, *columns, strict=True)
    return text.to_csv(("set", "event_id", *names), lines)


@dataclass(frozen=True)
class ExactValues:
    """Restores the table's numbers in a dataset's examples.

    Attributes:
        names: the features that came from the table. Those that exobeam measured stay in 32 bits.
        stored: the lines of exact_values.csv, by event id. Datasets of format 1 may have none.
    """

    names: frozenset[str] = frozenset()
    stored: Mapping[str, list[dict[str, str]]] = field(default_factory=dict)

    @classmethod
    def of(cls, shards: ShardSet | None) -> "ExactValues":
        if not (shards and shards.manifest and (settings := shards.settings())):
            return cls()
        measured = {name for group in chosen_features(settings.views) for name in group.shapes()}
        scalars = {
            name for name, x in shards.manifest.features.items() if (x.type, x.shape) == ("float", (1,))
        }
        stored = defaultdict(list)
        if storage.exists(path := storage.join(shards.folder, EXACT_VALUES)):
            for line in csv.DictReader(io.StringIO(storage.read_bytes(path).decode())):
                stored[line["event_id"]].append(line)
        return cls(frozenset(scalars - measured), stored)

    def restore(self, example: Row) -> dict[str, Floats]:
        """The example's value of each of `names`, as the table had it."""
        own_set = first_value(example, "set")
        lines = [
            x for x in self.stored.get(first_value(example, "event_id"), ()) if own_set in ("", x["set"])
        ]
        timing = {np.float32(x): x for x in _timing_in_every_unit(example)}
        restored = {}
        for name in self.names:
            rounded = np.float32(example[name][0] if name in example else np.nan)
            # A user's step may have changed the example, so a stored value counts only if it still fits.
            fitting = (
                x for line in lines if line.get(name) and np.float32(x := float(line[name])) == rounded
            )
            restored[name] = np.array([next(fitting, timing.get(rounded, float(str(rounded))))])
        return restored


def _timing_in_every_unit(example: Row) -> list[float]:
    """Every example has its ephemeris in full, which gives the columns that it was read from."""
    if not (stored := first_value(example, "ephemeris")):
        return []
    period, epoch, duration = json.loads(stored).values()
    durations = (float(f"{duration * per_day:.13g}") for per_day in (1440, 24))
    return [*(round(epoch - zero, 8) for zero in ZERO_BJD.values()), *durations, duration, period]
