"""Finds the point source in an image, by sliding a Gaussian across it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from exobeam.transforms.imaging.difference import Images
from exobeam.transforms.numerics.jit import Floats

_STEP_PIXELS = 0.04
_WIDTHS_PIXELS = (0.35, 0.45, 0.55, 0.7, 0.85, 1.05)
# The star is looked for within the first distance of its catalogued place, in the pixels within the second.
_STAR_REACH_PIXELS, _STAR_LIGHT_PIXELS = 1.0, 2.7
# A source is placed no further out than where this share of its light was still read.
_LEAST_LIGHT_READ = 0.3
# In any pixel, a Gaussian may miss a real star's image by this share of its peak.
_SHAPE_ERROR = 0.04


@dataclass(frozen=True)
class Star:
    """A star's column and row, its Gaussian's width, and the share of the image's variance that is left."""

    place: Floats
    width: float
    misfit: float


@dataclass(frozen=True)
class Source:
    """A source's column and row, the error of each, and the signal-to-noise of its light."""

    place: Floats
    error: float
    snr: float


class _Slide:
    """A Gaussian of one width at every place on a fine grid, fitted together with a constant."""

    def __init__(self, weight: Floats, width: float) -> None:
        self.weight = weight
        self.rows, self.columns = (np.arange(-1, size + _STEP_PIXELS, _STEP_PIXELS) for size in weight.shape)
        self._down, self._across = (
            np.diff(special.ndtr((np.arange(size + 1) - 0.5 - grid[:, None]) / width))
            for grid, size in zip((self.rows, self.columns), weight.shape, strict=True)
        )
        norm = self._down**2 @ weight @ self._across.T**2 - self._overlap(weight) ** 2 / weight.sum()
        self._scale = (self._overlap(weight > 0) > _LEAST_LIGHT_READ) / np.sqrt(np.maximum(norm, 1e-300))

    def _overlap(self, image: np.ndarray) -> Floats:
        return np.asarray(self._down @ image @ self._across.T)

    def levelled(self, image: Floats) -> Floats:
        image = np.nan_to_num(image)
        return np.asarray(image - np.sum(self.weight * image) / self.weight.sum())

    def snrs(self, image: Floats) -> Floats:
        return self._overlap(self.weight * self.levelled(image)) * self._scale

    def near(self, place: Floats, reach: float) -> np.ndarray:
        return np.asarray(np.hypot(self.columns - place[0], self.rows[:, None] - place[1]) < reach)

    def best(self, snrs: Floats) -> Floats:
        row, column = np.unravel_index(np.argmax(snrs), snrs.shape)
        place = np.array([self.columns[column], self.rows[row]])
        for axis, line in enumerate(
            (snrs[row, max(column - 1, 0) : column + 2], snrs[max(row - 1, 0) : row + 2, column])
        ):
            # A parabola finds the peak between the grid's nodes.
            if line.size == 3 and (bend := np.diff(line, 2)[0]) < 0:
                place[axis] += _STEP_PIXELS * (line[0] - line[2]) / (2 * bend)
        return place


def locate_star(images: Images, target: Floats) -> Star:
    """Fits the direct image near the star. With equal weights, neighbours in its wings pull least."""
    rows, columns = np.indices(images.direct.shape)
    is_near = np.hypot(columns - target[0], rows - target[1]) < _STAR_LIGHT_PIXELS
    weight, fits = (is_near & np.isfinite(images.direct)).astype(np.float64), []
    for width in _WIDTHS_PIXELS:
        slide = _Slide(weight, width)
        snrs = slide.snrs(images.direct) * slide.near(target, _STAR_REACH_PIXELS)
        misfit = 1 - snrs.max() ** 2 / max(np.sum(weight * slide.levelled(images.direct) ** 2), 1e-300)
        fits.append(Star(slide.best(snrs), width, float(misfit)))
    return min(fits, key=lambda fit: fit.misfit)


def locate_source(images: Images, width: float) -> Source:
    """Fits the difference image with the star's own shape, so that a wrong shape moves both alike."""
    slide = _Slide(images.error**-2.0, width)
    peak = slide.best(slide.snrs(images.difference))
    rows, columns = np.indices(images.difference.shape)
    height = np.nan_to_num(images.difference)[np.hypot(columns - peak[0], rows - peak[1]) < 2].max(
        initial=0.0
    )
    # In a strong source the shape's error outweighs the noise, and the weights become equal, as the star's
    # are.
    weight = 1 / (images.error**2 + (_SHAPE_ERROR * height) ** 2)
    slide = _Slide(weight, width)
    snrs = np.maximum(slide.snrs(images.difference), 0.0)
    place = slide.best(snrs)
    # The errors grow if a source shows there at other times too, or if one source does not fit the image.
    near = slide.near(place, 1.0) & (snrs > 0)
    nulls = images.nulls[:: len(images.nulls) // 40 + 1]
    noise = np.mean([1.0, *(np.mean(slide.snrs(null)[near] ** 2) for null in nulls if near.any())])
    misfit = np.sum(weight * slide.levelled(images.difference) ** 2) - snrs.max() ** 2
    excess = max(noise, misfit / max(np.count_nonzero(weight) - 4, 1), 1.0)
    chances = np.exp((snrs**2 - snrs.max() ** 2) / excess / 2)
    squared = (slide.columns - place[0]) ** 2 + (slide.rows[:, None] - place[1]) ** 2
    error = np.sqrt(np.sum(chances * squared) / chances.sum() / 2)
    return Source(place, float(error), float(snrs.max() / np.sqrt(excess)))
