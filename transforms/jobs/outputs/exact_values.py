"""Keeps an event table's numbers at full precision, beside the examples.

A tf.Example holds floats in 32 bits, in which a BJD can be hours off.
"""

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
from exobeam.transforms.features.groups import chosen_features
from exobeam.transforms.files import read_rows
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.records.example import first_value
from exobeam.transforms.times import ZERO_BJD

Row = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class ExactRows:
    """The `columns` that 32 bits cannot hold, with a value for each of `event_ids`."""

    event_ids: list[str]
    columns: dict[str, Floats]


def exact_rows(events: Sequence[Event]) -> ExactRows:
    """Returns those float columns of the events' rows that would lose digits in 32 bits."""
    columns: dict[str, Floats] = defaultdict(lambda: np.full(len(events), np.nan))
    for row, event in enumerate(events):
        for name, cell in zip(event.columns, event.cells, strict=True):
            if isinstance(cell, float):
                columns[name][row] = cell
    columns = {name: values for name, values in columns.items() if _needs_64_bits(values)}
    return ExactRows([event.id for event in events] if columns else [], columns)


def _needs_64_bits(values: Floats) -> bool:
    """Returns whether any value is beyond float32's range, or has more than the six digits that it keeps."""
    with np.errstate(all="ignore"):
        exponents = np.floor(np.log10(np.abs(values)))
        is_out_of_range = np.isfinite(exponents) & (np.abs(exponents) > 37)
        scaled = values / 10.0 ** (exponents - 5)  # Six digits now stand before the point.
        has_more_digits = np.abs(scaled - np.round(scaled)) > 1e-9
        return bool((is_out_of_range | has_more_digits).any())


def exact_values_csv(by_set: Mapping[str, ExactRows]) -> bytes:
    """Returns the content of exact_values.csv, which has a line for each event of each set."""
    names = list(dict.fromkeys(name for rows in by_set.values() for name in rows.columns))
    lines: list[Sequence[object]] = []
    for set_name, rows in by_set.items():
        blank = [""] * len(rows.event_ids)
        columns = [rows.columns[name].tolist() if name in rows.columns else blank for name in names]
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
    def from_shards(cls, shards: ShardSet | None) -> "ExactValues":
        """Loads a dataset's exact values. Without a manifest and settings, nothing is restored."""
        if not (shards and shards.manifest and (settings := shards.settings())):
            return cls()
        measured = {name for group in chosen_features(settings.views) for name in group.shapes()}
        scalars = {
            name
            for name, spec in shards.manifest.features.items()
            if spec.type == "float" and spec.shape == (1,)
        }
        stored = defaultdict(list)
        for line in read_rows(storage.join(shards.folder, EXACT_VALUES)):
            stored[line["event_id"]].append(line)
        return cls(frozenset(scalars - measured), stored)

    def restore(self, example: Row) -> dict[str, Floats]:
        """Returns the example's value of each of `names` in 64 bits, as the table had it.

        The value comes from exact_values.csv, or else from the example's ephemeris, or else it is the
        shortest decimal that rounds to the example's 32 bits.
        """
        set_name = first_value(example, "set")
        event_lines = self.stored.get(first_value(example, "event_id"), ())
        lines = [line for line in event_lines if set_name in ("", line["set"])]
        from_ephemeris = {np.float32(value): value for value in _ephemeris_in_every_unit(example)}
        restored = {}
        for name in self.names:
            rounded = np.float32(example[name][0] if name in example else np.nan)
            stored_values = (float(line[name]) for line in lines if line.get(name))
            # A user's step may have changed the example, so a stored value counts only if it still matches.
            matching = (value for value in stored_values if np.float32(value) == rounded)
            fallback = from_ephemeris.get(rounded, float(str(rounded)))
            restored[name] = np.array([next(matching, fallback)])
        return restored


def _ephemeris_in_every_unit(example: Row) -> list[float]:
    """Returns the example's epoch in every time system, its duration in every unit, and its period.

    Each example stores its ephemeris at full precision, so the table's values for it are among these.
    """
    if not (stored := first_value(example, "ephemeris")):
        return []
    period, epoch, duration = json.loads(stored).values()
    durations = (float(f"{duration * per_day:.13g}") for per_day in (1440, 24))
    return [*(round(epoch - zero, 8) for zero in ZERO_BJD.values()), *durations, duration, period]
