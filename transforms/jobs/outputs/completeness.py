"""The folder of `exobeam completeness`: every trial, the shares recovered and passed, and the reliability."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, fields
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from exobeam import text
from exobeam.configs.manifest import CompletenessManifest, Shard
from exobeam.transforms.jobs.elements import JudgedDetection, StarCompleteness
from exobeam.transforms.jobs.outputs.accounting import StarOutcome, Tally
from exobeam.transforms.jobs.outputs.tables import TablesOutput, rows_csv
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.simulation.recovery import (
    RECOVERED,
    Injection,
    RecoveryBin,
    reliability_with_interval,
    share_with_interval,
)
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.vetting.verdicts import PLANET_CANDIDATE

INJECTIONS, TABLE, PICTURE = "injections.csv", "completeness.csv", "completeness.png"
FALSE_ALARMS, DETECTIONS = "false_alarms.csv", "detections.csv"
STARS, TABLE_BY_STAR = "stars.csv", "completeness_by_star.csv"


class _Trials(NamedTuple):
    """The rows of one star or of many, or those of them that lie in one bin."""

    injections: Sequence[Injection]
    detections: Sequence[JudgedDetection]
    false_alarms: Sequence[JudgedDetection]

    @classmethod
    def of(cls, *stars: StarCompleteness) -> "_Trials":
        return cls(*([row for star in stars for row in getattr(star, name)] for name in cls._fields))

    def counts(self) -> tuple[int, int, int, int, int]:
        """Counts the planets injected, recovered and passed, and the real and the false candidates."""
        recovered = [injection for injection in self.injections if injection.outcome == RECOVERED]
        passed, real, false = (
            sum(row.verdict == PLANET_CANDIDATE for row in rows)
            for rows in (recovered, self.detections, self.false_alarms)
        )
        return len(self.injections), len(recovered), passed, real, false


class CompletenessOutput(TablesOutput):
    kind, names = "completeness", (INJECTIONS, TABLE, PICTURE, FALSE_ALARMS, DETECTIONS, STARS, TABLE_BY_STAR)

    def contents(
        self, outcomes: Sequence[StarOutcome], tally: Tally, shards: Sequence[Shard]
    ) -> tuple[dict[str, bytes], CompletenessManifest]:
        from exobeam.transforms.pictures.completeness import completeness_png

        results = {outcome.star: outcome.result for outcome in outcomes if outcome.result}
        by_star = {star: _Trials.of(result) for star, result in results.items()}
        pooled = _Trials.of(*results.values())
        edges = self._edges(pooled.injections)
        bins = list(_recovery_bins(pooled, edges))
        alarm_counts = np.array([len(trials.false_alarms) for trials in by_star.values()], float)
        injected, recovered, passed, candidates, false_candidates = pooled.counts()
        reliability, low, high = reliability_with_interval(candidates, false_candidates)
        manifest = CompletenessManifest(
            injections=injected,
            recovered=recovered,
            false_alarms=int(alarm_counts.sum()),
            false_alarms_per_star=round(alarm_counts.sum() / max(alarm_counts.size, 1), 4),
            false_alarms_interval=_rate_interval(alarm_counts),
            passed=passed,
            candidates=candidates,
            false_candidates=false_candidates,
            reliability=reliability,
            reliability_interval=None if low is None or high is None else (low, high),
            **self.provenance(tally, simulated=True),
        )
        star_bins = (
            (star.id, star.mission, *astuple(cell))
            for star, trials in by_star.items()
            for cell in _recovery_bins(trials, edges)
            if cell.injected or cell.candidates or cell.false_candidates
        )
        bin_columns = [field.name for field in fields(RecoveryBin)]
        files = {
            INJECTIONS: rows_csv(Injection, pooled.injections, simulated=True),
            TABLE: rows_csv(RecoveryBin, bins, simulated=True),
            TABLE_BY_STAR: text.to_csv(["star_id", "mission", *bin_columns], star_bins, simulated=True),
            PICTURE: completeness_png(bins, pooled.injections, manifest),
            FALSE_ALARMS: rows_csv(JudgedDetection, pooled.false_alarms, simulated=True),
            DETECTIONS: rows_csv(JudgedDetection, pooled.detections, simulated=self.ledger.plan.simulated),
            STARS: _stars_csv(by_star),
        }
        return files, manifest

    def _edges(self, injections: Sequence[Injection]) -> dict[str, Floats]:
        """Returns the bins' edges in period and in each measure of size that is known, all logarithmic."""
        settings = self.ledger.settings
        ranges = {"period_days": settings.injection.period_days}
        # Planets are drawn either by radius or by depth. The bins of that quantity span the range that it
        # was drawn from, and those of the other span the values that resulted.
        radius_range = settings.completeness.radius_earth
        drawn = (
            {"radius_earth": radius_range} if radius_range else {"depth_ppm": settings.injection.depth_ppm}
        )
        for size in ("depth_ppm", "radius_earth"):
            if sizes := [getattr(injection, size) for injection in injections if getattr(injection, size)]:
                ranges[size] = drawn.get(size) or (min(sizes), max(sizes))
        return {name: np.geomspace(*ends, settings.completeness.bins + 1) for name, ends in ranges.items()}


def _recovery_bins(trials: _Trials, edges: Mapping[str, Floats]) -> Iterator[RecoveryBin]:
    """Bins the trials by period and by each measure of size. A detection outside the edges is in no bin."""

    def index_of(row: Any, name: str) -> int | None:
        value, ends = getattr(row, name), edges[name]
        # Rounding may put an injection just outside the range that it was drawn from.
        is_inside = value and (isinstance(row, Injection) or ends[0] <= value <= ends[-1])
        return int(np.searchsorted(ends[1:-1], value)) if is_inside else None

    for size in [name for name in edges if name != "period_days"]:
        cells: dict[tuple[int | None, int | None], tuple[list[Any], ...]] = defaultdict(lambda: ([], [], []))
        for kind, rows in enumerate(trials):
            for row in rows:
                cells[index_of(row, "period_days"), index_of(row, size)][kind].append(row)
        bounds = (enumerate(pairwise(edges[name].tolist())) for name in ("period_days", size))
        for (i, periods), (j, sizes) in product(*bounds):
            shortest, longest, smallest, largest = (float(f"{edge:.5g}") for edge in (*periods, *sizes))
            injected, recovered, passed, real, false = _Trials(*cells[i, j]).counts()
            found, vetted = share_with_interval(recovered, injected), share_with_interval(passed, injected)
            counts = injected, recovered, *found, passed, *vetted, real, false
            yield RecoveryBin(
                size, shortest, longest, smallest, largest, *counts, *reliability_with_interval(real, false)
            )


def _stars_csv(by_star: Mapping[StarId, _Trials]) -> bytes:
    columns = (
        *("star_id", "mission", "own_detections", "injected", "recovered", "false_alarms", "passed"),
        *("completeness", "vetted_completeness", "candidates", "false_candidates"),
    )
    rows = []
    for star, trials in by_star.items():
        injected, recovered, passed, real, false = trials.counts()
        shares = (share_with_interval(count, injected)[0] for count in (recovered, passed))
        found = len(trials.detections), injected, recovered, len(trials.false_alarms), passed
        rows.append((star.id, star.mission, *found, *shares, real, false))
    return text.to_csv(columns, rows)


def _rate_interval(counts: np.ndarray) -> tuple[float, float]:
    """Returns the 95% Poisson interval for the mean of each star's count of false alarms.

    If the false alarms cluster on a few stars, it is widened by the counts' variance over their mean.
    """
    from scipy.special import gammaincinv

    dispersion = max(float(counts.var() / counts.mean()), 1.0) if counts.any() else 1.0
    effective_count = counts.sum() / dispersion
    scale = dispersion / max(counts.size, 1)
    low = gammaincinv(effective_count, 0.025) if effective_count else 0.0
    high = gammaincinv(effective_count + 1, 0.975)
    return round(float(low * scale), 4), round(float(high * scale), 4)
