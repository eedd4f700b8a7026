"""The folder of `exobeam completeness`: every injection, the share recovered, and the false alarms."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from exobeam import text
from exobeam.configs.manifest import CompletenessManifest, Shard
from exobeam.transforms.outputs.accounting import Outcome, Tally
from exobeam.transforms.outputs.tables import TablesOutput, rows_csv
from exobeam.transforms.search.completeness import RECOVERED
from exobeam.transforms.stars import DetectedEvent, Injection

INJECTIONS, TABLE, PICTURE = "injections.csv", "completeness.csv", "completeness.png"
FALSE_ALARMS, STARS = "false_alarms.csv", "stars.csv"


@dataclass(frozen=True)
class Cell:
    """One row of completeness.csv. `size` is depth_ppm or radius_earth, and `low` to `high` holds 95%."""

    size: str
    min_period_days: float
    max_period_days: float
    min_size: float
    max_size: float
    injected: int
    recovered: int
    completeness: float | None
    low: float | None
    high: float | None


class CompletenessOutput(TablesOutput):
    kind, names = "completeness", (INJECTIONS, TABLE, PICTURE, FALSE_ALARMS, STARS)

    def contents(
        self, outcomes: Sequence[Outcome], tally: Tally, shards: Sequence[Shard]
    ) -> tuple[dict[str, bytes], CompletenessManifest]:
        from exobeam.transforms.pictures.completeness import completeness_png

        found = {x.star: x.found for x in outcomes if x.found}
        injections = [row for x in found.values() for row in x.injections]
        alarms = np.array([len(x.false_alarms) for x in found.values()], float)
        cells = [cell for size in ("depth_ppm", "radius_earth") for cell in self._cells(injections, size)]
        stars = [
            (
                star.id,
                star.mission,
                len(x.detections),
                len(x.injections),
                _recovered(x.injections),
                len(x.false_alarms),
            )
            for star, x in found.items()
        ]
        manifest = CompletenessManifest(
            injections=len(injections),
            recovered=_recovered(injections),
            false_alarms=int(alarms.sum()),
            false_alarms_per_star=round(alarms.sum() / max(alarms.size, 1), 4),
            false_alarms_interval=_rate_interval(alarms),
            **self.provenance(tally, simulated=True),
        )
        files = {
            INJECTIONS: rows_csv(Injection, injections, simulated=True),
            TABLE: rows_csv(Cell, cells, simulated=True),
            PICTURE: completeness_png(cells, injections, manifest),
            FALSE_ALARMS: rows_csv(
                DetectedEvent, (row for x in found.values() for row in x.false_alarms), simulated=True
            ),
            STARS: text.to_csv(
                ("star_id", "mission", "own_detections", "injected", "recovered", "false_alarms"), stars
            ),
        }
        return files, manifest

    def _cells(self, injections: Sequence[Injection], size: str) -> list[Cell]:
        settings = self.ledger.settings
        if not (known := [x for x in injections if getattr(x, size)]):
            return []
        periods, sizes = (np.array([getattr(x, name) for x in known]) for name in ("period_days", size))
        radii = settings.completeness.radius_earth
        drawn = radii if size == "radius_earth" else None if radii else settings.injection.depth_ppm
        edges = [
            np.geomspace(low, high, settings.completeness.bins + 1)
            for low, high in (settings.injection.period_days, drawn or (sizes.min(), sizes.max()))
        ]
        places = [
            np.searchsorted(own[1:-1], values) for own, values in zip(edges, (periods, sizes), strict=True)
        ]
        is_found, cells = np.array([x.outcome == RECOVERED for x in known]), []
        for (i, period), (j, extent) in product(*(enumerate(pairwise(x.tolist())) for x in edges)):
            own = is_found[(places[0] == i) & (places[1] == j)]
            shortest, longest, least, most = (float(f"{x:.5g}") for x in (*period, *extent))
            share = share_with_interval(recovered := int(own.sum()), own.size)
            cells.append(Cell(size, shortest, longest, least, most, own.size, recovered, *share))
        return cells


def share_with_interval(count: int, total: int) -> tuple[float | None, float | None, float | None]:
    """A share, and Wilson's 95% interval for it."""
    if not total:
        return None, None, None
    z = 1.96
    middle, half = count + z**2 / 2, z * np.sqrt(count * (total - count) / total + z**2 / 4)
    return round(count / total, 4), *(
        round(abs(float(x)) / (total + z**2), 4) for x in (middle - half, middle + half)
    )  # type: ignore[return-value]


def _recovered(injections: Sequence[Injection]) -> int:
    return sum(x.outcome == RECOVERED for x in injections)


def _rate_interval(counts: np.ndarray) -> tuple[float, float]:
    """Poisson's interval for the mean, widened as far as the false alarms cluster on a few stars."""
    from scipy.special import gammaincinv

    cluster = max(float(counts.var() / counts.mean()), 1.0) if counts.any() else 1.0
    events, scale = counts.sum() / cluster, cluster / max(counts.size, 1)
    low = gammaincinv(events, 0.025) if events else 0.0
    return round(float(low * scale), 4), round(float(gammaincinv(events + 1, 0.975) * scale), 4)
