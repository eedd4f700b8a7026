"""The folder of `exobeam completeness`: every injection, the share recovered, and the false alarms."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from exobeam import text
from exobeam.configs.manifest import CompletenessManifest, Shard
from exobeam.transforms.jobs.elements import DetectedEvent
from exobeam.transforms.jobs.outputs.accounting import StarOutcome, Tally
from exobeam.transforms.jobs.outputs.tables import TablesOutput, rows_csv
from exobeam.transforms.simulation.recovery import RECOVERED, Injection, RecoveryBin, share_with_interval

INJECTIONS, TABLE, PICTURE = "injections.csv", "completeness.csv", "completeness.png"
FALSE_ALARMS, STARS = "false_alarms.csv", "stars.csv"


class CompletenessOutput(TablesOutput):
    kind, names = "completeness", (INJECTIONS, TABLE, PICTURE, FALSE_ALARMS, STARS)

    def contents(
        self, outcomes: Sequence[StarOutcome], tally: Tally, shards: Sequence[Shard]
    ) -> tuple[dict[str, bytes], CompletenessManifest]:
        from exobeam.transforms.pictures.completeness import completeness_png

        results = {outcome.star: outcome.result for outcome in outcomes if outcome.result}
        injections = [injection for result in results.values() for injection in result.injections]
        false_alarms = [event for result in results.values() for event in result.false_alarms]
        alarm_counts = np.array([len(result.false_alarms) for result in results.values()], float)
        bins = [
            *self._recovery_bins(injections, "depth_ppm"),
            *self._recovery_bins(injections, "radius_earth"),
        ]
        stars = [
            (
                star.id,
                star.mission,
                len(result.detections),
                len(result.injections),
                _count_recovered(result.injections),
                len(result.false_alarms),
            )
            for star, result in results.items()
        ]
        manifest = CompletenessManifest(
            injections=len(injections),
            recovered=_count_recovered(injections),
            false_alarms=int(alarm_counts.sum()),
            false_alarms_per_star=round(alarm_counts.sum() / max(alarm_counts.size, 1), 4),
            false_alarms_interval=_rate_interval(alarm_counts),
            **self.provenance(tally, simulated=True),
        )
        files = {
            INJECTIONS: rows_csv(Injection, injections, simulated=True),
            TABLE: rows_csv(RecoveryBin, bins, simulated=True),
            PICTURE: completeness_png(bins, injections, manifest),
            FALSE_ALARMS: rows_csv(DetectedEvent, false_alarms, simulated=True),
            STARS: text.to_csv(
                ("star_id", "mission", "own_detections", "injected", "recovered", "false_alarms"), stars
            ),
        }
        return files, manifest

    def _recovery_bins(self, injections: Sequence[Injection], size: str) -> list[RecoveryBin]:
        """Bins the injections by period and by the field `size`, both logarithmically."""
        settings = self.ledger.settings
        with_size = [injection for injection in injections if getattr(injection, size)]
        if not with_size:
            return []
        periods = np.array([injection.period_days for injection in with_size])
        sizes = np.array([getattr(injection, size) for injection in with_size])
        is_recovered = np.array([injection.outcome == RECOVERED for injection in with_size])

        # Planets are drawn either by radius or by depth. The bins of that quantity span the range that it
        # was drawn from, and those of the other span the values that resulted.
        radius_range = settings.completeness.radius_earth
        if size == "radius_earth":
            drawn_range = radius_range
        else:
            drawn_range = None if radius_range else settings.injection.depth_ppm
        min_size, max_size = drawn_range or (sizes.min(), sizes.max())
        min_period, max_period = settings.injection.period_days
        period_edges = np.geomspace(min_period, max_period, settings.completeness.bins + 1)
        size_edges = np.geomspace(min_size, max_size, settings.completeness.bins + 1)
        period_index = np.searchsorted(period_edges[1:-1], periods)
        size_index = np.searchsorted(size_edges[1:-1], sizes)

        bins = []
        for i, period_bounds in enumerate(pairwise(period_edges.tolist())):
            for j, size_bounds in enumerate(pairwise(size_edges.tolist())):
                in_bin = (period_index == i) & (size_index == j)
                injected, recovered = int(in_bin.sum()), int(is_recovered[in_bin].sum())
                shortest, longest, smallest, largest = (
                    float(f"{edge:.5g}") for edge in (*period_bounds, *size_bounds)
                )
                share = share_with_interval(recovered, injected)
                bins.append(
                    RecoveryBin(size, shortest, longest, smallest, largest, injected, recovered, *share)
                )
        return bins


def _count_recovered(injections: Sequence[Injection]) -> int:
    return sum(x.outcome == RECOVERED for x in injections)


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
