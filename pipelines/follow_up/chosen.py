"""Picks events from a table of candidates, each with what its run measured."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from exobeam import storage
from exobeam.configs import Settings
from exobeam.errors import InputError, did_you_mean
from exobeam.pipelines.vetted_table import event_ids, read_candidates, row_values, was_vetted
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.files import read_rows
from exobeam.transforms.fitting.reported import CLEAR_VARIATION_SIGMA
from exobeam.transforms.jobs.outputs.candidates import TRANSIT_TIMES
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import from_zero
from exobeam.transforms.vetting.verdicts import PLANET_CANDIDATE


@dataclass(frozen=True, eq=False)
class Chosen:
    """One chosen event.

    Attributes:
        row: its row of candidates.csv.
        others: its star's other events that are not false alarms.
        times: its transits' measured times if they clearly vary, and otherwise none.
    """

    id: str
    star: StarId
    number: int
    ephemeris: Ephemeris
    row: Mapping[str, Any]
    others: list[Ephemeris]
    times: Floats

    @property
    def delays_days(self) -> Floats:
        orbits = np.rint((self.times - self.ephemeris.epoch) / self.ephemeris.period_days)
        return self.times - self.ephemeris.epoch - orbits * self.ephemeris.period_days


def choose(path: str, wanted: Sequence[str] | None, settings: Settings) -> list[Chosen]:
    """Return the `wanted` events, or else every planet candidate."""
    table = read_candidates(path, settings)
    if table is None:
        raise InputError(f"{path} has no event")
    if not was_vetted(table):
        raise InputError(f"{path} is not a candidates.csv: run `exobeam vet` on it first")
    ids, rows = event_ids(table), row_values(table)
    for name in wanted or ():
        if name not in ids:
            raise InputError(f"{path} has no event {name}.{did_you_mean(name, ids)}")
    picked = [
        i
        for i, row in enumerate(rows)
        if (ids[i] in wanted if wanted else row["verdict"] == PLANET_CANDIDATE)
    ]
    if not picked:
        raise InputError(f"{path} has no planet candidate: choose events with --event")
    timings, by_star = (
        read_rows(storage.join(os.path.dirname(path), TRANSIT_TIMES)),
        table.usable_rows_by_star(),
    )
    chosen = []
    for index in picked:
        row, star = rows[index], StarId(table.missions[index], table.star_ids[index])
        if index in table.report.reasons or not row.get("radius_ratio"):
            reason = table.report.reasons.get(index, "its transit was too weak to be fitted, or has no data")
            raise InputError(f"{ids[index]} cannot be followed up: {reason}")
        others = [
            table.ephemeris(i)
            for i in by_star[star.id]
            if i != index and table.missions[i] == star.mission and rows[i]["verdict"] != "false_alarm"
        ]
        varies = (row.get("ttv_sigma") or 0.0) > CLEAR_VARIATION_SIGMA
        bjd = np.sort([float(x["time_bjd"]) for x in timings if varies and x["event_id"] == ids[index]])
        number, ephemeris = table.numbers[index], table.ephemeris(index)
        chosen.append(Chosen(ids[index], star, number, ephemeris, row, others, from_zero(bjd, 0.0)))
    return chosen
