"""Adds to each event's row what only the whole run can tell: its name, and its likeliest source."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from exobeam.configs.vetting import VettingSettings
from exobeam.transforms.events.known import CataloguedSignal
from exobeam.transforms.events.positions import Position
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.vetting.contamination import Contamination, contaminations, under_other_ids
from exobeam.transforms.vetting.matching import known_as
from exobeam.transforms.vetting.rows import Row, candidate_row, round_significant, rounded_ephemeris
from exobeam.transforms.vetting.verdicts import VettedEvent


def matched_rows(
    vetted: Sequence[tuple[StarId, VettedEvent]],
    known: Sequence[CataloguedSignal],
    positions: Mapping[StarId, Position],
    options: VettingSettings,
) -> list[Row]:
    """Returns each event's row, after matching its ephemeris against the catalogues and the other events.

    A match on the same star names the event (`known_as`). A match on another star may be contamination.
    """
    placed = _with_places([*(_as_signal(star, event) for star, event in vetted), *known], positions)
    signals, known = placed[: len(vetted)], placed[len(vetted) :]
    astrophysical = [
        signal for signal, (_, event) in zip(signals, vetted, strict=True) if event.verdict != "false_alarm"
    ]
    contamination_by_index = contaminations(signals, [*known, *astrophysical])
    known_by_star = defaultdict(list)
    for signal in known:
        known_by_star[signal.star.id].append(signal)
    has_other_stars = len({signal.star.id for signal in placed}) > 1

    rows = []
    for index, elsewhere in enumerate(under_other_ids(signals, known)):
        (star, event), signal = vetted[index], signals[index]
        if np.isfinite(signal.ra_deg):
            event = replace(event, position=(signal.ra_deg, signal.dec_deg))
        columns: Row = {}
        if source := contamination_by_index.get(index):
            event, columns = _with_source(star, event, source)
        elif has_other_stars:
            event = event.with_finding("contamination", 0.0, "")
        own = [other for other in known_by_star.get(star.id, ()) if other.is_on(star)]
        timing = signal.ephemeris, event.transit_times, event.other_periods_days
        if match := known_as(*timing, own) or known_as(*timing, elsewhere):
            listed, ratio = match
            columns |= {"known_as": listed.name, "known_period_ratio": ratio, "known_label": listed.label}
        rows.append(candidate_row(star, event, options) | columns)
    return rows


def _as_signal(star: StarId, event: VettedEvent) -> CataloguedSignal:
    """Describes a vetted event as a catalogue's entry, so that it can be matched like one."""
    return CataloguedSignal(
        f"{star} event {event.number}",
        star,
        rounded_ephemeris(event.parameters),
        event.parameters.depth_ppm or np.nan,
        *(event.position or (np.nan, np.nan)),
        event.stellar.magnitude,
    )


def _with_places(
    signals: Sequence[CataloguedSignal], positions: Mapping[StarId, Position]
) -> list[CataloguedSignal]:
    """Gives a signal that lacks its star's position or magnitude those that another table or row gives."""
    in_rows = {x.star: (x.ra_deg, x.dec_deg) for x in signals if np.isfinite(x.ra_deg + x.dec_deg)}
    positions = {**in_rows, **positions}
    magnitudes = {x.star: x.magnitude for x in signals if np.isfinite(x.magnitude)}
    placed = []
    for signal in signals:
        # A table may list a star without saying which mission it belongs to.
        ids = signal.star, replace(signal.star, mission="")
        if np.isnan(signal.ra_deg + signal.dec_deg):
            ra, dec = next((positions[star] for star in ids if star in positions), (np.nan, np.nan))
            signal = replace(signal, ra_deg=ra, dec_deg=dec)
        if np.isnan(signal.magnitude):
            signal = replace(signal, magnitude=next((magnitudes[x] for x in ids if x in magnitudes), np.nan))
        placed.append(signal)
    return placed


def _with_source(star: StarId, event: VettedEvent, source: Contamination) -> tuple[VettedEvent, Row]:
    """Makes the test `contamination`, and returns the event with the columns that describe the match."""
    other, name = source.other.star, source.other.name
    if not name.startswith(str(other)):
        name = f"{name} on {other if other.mission else other.id}"
    columns: Row = {"same_signal_as": name, "separation_arcsec": round_significant(source.separation_arcsec)}
    if np.isnan(source.times_more_light):
        return event, columns
    columns["likelier_source"] = (other if source.times_more_light > 1 else star).id
    return event.with_finding("contamination", source.times_more_light, f"the same signal as {name}"), columns
