"""The posterior of a folded transit, on a grid of impact parameter and duration.

The depth and a change in the limb darkening enter the model linearly, so each node solves for them exactly.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from exoplanet_core import quad_limbdark_light_curve

from exobeam.transforms.fitting.density_prior import DensityPrior
from exobeam.transforms.measure.parameters import Fold
from exobeam.transforms.measure.shape import TransitShape
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.transit_shape import circular_density

DRAWS = 2000
# The shape changes fastest where the planet touches the limb, so the cells are narrowest there.
_IMPACT_EDGES = np.r_[np.linspace(0, 0.8, 9), 1 - np.geomspace(0.15, 0.006, 7), 1 + np.geomspace(0.004, 1, 7)]
_LARGEST_RATIO = 1.3
# A cell of impact parameter that holds more of the posterior than this is halved.
_MOST_IN_A_CELL, _MOST_HALVINGS = 0.15, 6
_DURATION_NODES = np.linspace(-1, 1, 19)
# The first coefficient of limb darkening is estimated from the temperature alone, and may be off by this
# much.
_DARKENING_ERROR = 0.12


@dataclass(frozen=True)
class Draws:
    """Samples of the posterior. `density` is the star's, in solar units, if the orbit is circular."""

    impact: Floats
    duration_days: Floats
    depth: Floats
    radius_ratio: Floats
    density: Floats


@dataclass(frozen=True)
class _Cell:
    """The fits at one impact parameter. Each array has a value for each trial duration.

    Attributes:
        log_volume: the logarithm of a node's share of the prior, without the star's density.
        scale: the fitted factor on the shape's depth, with the error `scale_error`.
        darkening: the fitted change in limb darkening, in units of its prior's width. Its error is
            `darkening_error`, and each unit of it changes the scale by `scale_slope`.
        depth_slope: what each unit of `darkening` adds to the depth, at a fixed radius.
    """

    shape: TransitShape
    durations: Floats
    chi_squared: Floats
    log_volume: float
    scale: Floats
    scale_error: Floats
    darkening: Floats
    darkening_error: Floats
    scale_slope: Floats
    depth_slope: float


class Posterior:
    """Fits the grid, which it refines wherever the posterior lies, with the star's density or without."""

    def __init__(self, fold: Fold, start: TransitShape, depth: float, prior: DensityPrior | None) -> None:
        self._fold, self._start, self._depth, self._prior = fold, start, depth, prior
        self._cells: dict[tuple[float, float], _Cell] = {}
        self._add_cells(list(pairwise(_IMPACT_EDGES.tolist())))
        for _ in range(_MOST_HALVINGS):
            spans = list(self._cells)
            shares = np.max([self._weights(x).sum(axis=1) for x in (False, self.agrees_with_star)], axis=0)
            # A narrow peak may lie just inside the next cell, so that is halved too.
            is_coarse = np.convolve(shares > _MOST_IN_A_CELL, np.ones(3))[1:-1] > 0
            if not is_coarse.any():
                break
            halves = []
            for low, high in (span for span, coarse in zip(spans, is_coarse, strict=True) if coarse):
                del self._cells[low, high]
                halves += [(low, (low + high) / 2), ((low + high) / 2, high)]
            self._add_cells(halves)

    @property
    def agrees_with_star(self) -> bool:
        """Whether the star's density is known, and is more likely than not that of the transited star."""
        if self._prior is None:
            return False
        right, wrong = self._prior.chances(self._log_densities())
        return bool(np.sum(self._weights(False) * (right - wrong)) > 0)

    def draws(self, *, with_star: bool, depth_error: float) -> Draws:
        """Samples the posterior. `depth_error` is the least relative error, which includes the trend's."""
        weights, random = self._weights(with_star), np.random.default_rng(0)
        chosen = np.searchsorted(np.cumsum(weights), (np.arange(DRAWS) + 0.5) / DRAWS)
        row = chosen // _DURATION_NODES.size
        cells = list(self._cells.values())

        def at_nodes(name: str) -> Floats:
            return np.asarray(self._stacked(name).ravel()[chosen])

        def by_cell(values: list[float]) -> Floats:
            return np.array(values)[row]

        impact = random.uniform(*np.array(list(self._cells))[row].T)
        steps = by_cell([np.log(cell.durations[1] / cell.durations[0]) for cell in cells])
        duration = at_nodes("durations") * np.exp(steps * random.uniform(-0.5, 0.5, DRAWS))
        change = at_nodes("darkening_error") * random.normal(size=DRAWS)
        scale_error = np.maximum(at_nodes("scale_error"), depth_error * at_nodes("scale"))
        scale = at_nodes("scale") + at_nodes("scale_slope") * change + scale_error * random.normal(size=DRAWS)
        depth = scale * self._depth + (at_nodes("darkening") + change) * by_cell(
            [x.depth_slope for x in cells]
        )
        shapes = [cell.shape for cell in cells]
        log_ratios = np.interp(impact, [x.impact for x in shapes], np.log([x.radius_ratio for x in shapes]))
        ratio = np.exp(log_ratios) * np.sqrt(np.maximum(scale, 0.01))
        return Draws(impact, duration, depth, ratio, np.exp(self._log_densities().ravel()[chosen]))

    def _stacked(self, name: str) -> Floats:
        return np.array([getattr(cell, name) for cell in self._cells.values()])

    def _log_densities(self) -> Floats:
        ratio, impact = np.array([(x.shape.radius_ratio, x.shape.impact) for x in self._cells.values()]).T
        period = self._start.ephemeris.period_days
        return np.log(circular_density(period, self._stacked("durations"), ratio[:, None], impact[:, None]))

    def _weights(self, with_star: bool) -> Floats:
        """Returns each node's posterior probability, with a row for each cell."""
        logarithms = self._stacked("log_volume")[:, None] - self._stacked("chi_squared") / 2
        if with_star and self._prior:
            logarithms += np.log(np.add(*self._prior.chances(self._log_densities())))
        weights = np.exp(logarithms - logarithms.max())
        return np.asarray(weights / weights.sum())

    def _add_cells(self, spans: list[tuple[float, float]]) -> None:
        impacts = np.mean(spans, axis=1)
        ratios = _radius_ratios(np.r_[impacts, 0.0], self._depth, self._start.darkening)
        for span, impact, ratio in zip(spans, impacts.tolist(), ratios.tolist(), strict=False):
            if ratio < 0.99 * _LARGEST_RATIO or span[0] == 0:
                # The prior is uniform in impact parameter, and falls for the large bodies that only graze.
                prior = (span[1] - span[0]) * min(1.3 * ratios[-1] / ratio, 1.0) ** 2
                self._cells[span] = self._fit(replace(self._start, radius_ratio=ratio, impact=impact), prior)
        self._cells = dict(sorted(self._cells.items()))

    def _fit(self, shape: TransitShape, prior: float) -> _Cell:
        """Fits one shape at many durations, which close in on the best until they resolve its peak."""
        fold, event = self._fold, shape.ephemeris
        darker = replace(shape, darkening=(shape.darkening[0] + _DARKENING_ERROR, shape.darkening[1]))
        root_weight = np.sqrt(fold.weight)
        data = root_weight * fold.dip
        middle, reach = 0.1, 0.8
        while True:
            log_stretches = middle + reach * _DURATION_NODES
            shrink = np.exp(-log_stretches)[:, None]
            times = (shrink * fold.phase).ravel(), (shrink * fold.exposure).ravel()
            model, other = (root_weight * x.dip(*times).reshape(shrink.size, -1) for x in (shape, darker))
            norm = np.maximum(np.sum(model**2, axis=1), 1e-300)
            scale = np.maximum(model @ data / norm, 0.0)
            # The depth absorbs part of what limb darkening does, and only the rest can be measured.
            scale_slope = 1 - np.sum(model * other, axis=1) / norm
            rest = other - (1 - scale_slope[:, None]) * model
            precision = 1 + np.sum(rest**2, axis=1)
            darkening = rest @ data / precision
            chi_squared = data @ data - scale**2 * norm - darkening**2 * precision + np.log(precision)
            step = reach * (_DURATION_NODES[1] - _DURATION_NODES[0])
            if np.count_nonzero(chi_squared < chi_squared.min() + 9) > 4 or step < 2e-4:
                break
            middle, reach = log_stretches[np.argmin(chi_squared)], 3 * step
        return _Cell(
            shape,
            event.duration_days * np.exp(log_stretches),
            chi_squared,
            float(np.log(prior * step)),
            scale + scale_slope * darkening,
            norm**-0.5,
            darkening,
            precision**-0.5,
            scale_slope,
            darker.depth - shape.depth,
        )


def _radius_ratios(impacts: Floats, depth: float, darkening: tuple[float, float]) -> Floats:
    """Finds by bisection the radius ratio that gives this depth at each impact parameter."""
    low, high = np.full(impacts.size, 1e-4), np.full(impacts.size, _LARGEST_RATIO)
    for _ in range(22):
        middle = np.sqrt(low * high)
        is_deeper = -quad_limbdark_light_curve(*darkening, impacts, middle) > depth
        low, high = np.where(is_deeper, low, middle), np.where(is_deeper, middle, high)
    return high
