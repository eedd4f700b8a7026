"""An event's difference and direct images, resampled about its star, as views."""

from dataclasses import dataclass

import numpy as np

from exobeam.configs.views import IMAGE_VIEWS, ImageViews
from exobeam.transforms.features.folded_event import FoldedEvent
from exobeam.transforms.imaging.offset import SegmentOffset
from exobeam.transforms.numerics.jit import Floats


@dataclass(frozen=True)
class PixelImages:
    view: ImageViews

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return dict.fromkeys(IMAGE_VIEWS, (self.view.size, self.view.size))

    def compute(self, event: FoldedEvent) -> tuple[Floats, ...]:
        """Averages the segments, and scales each image to a peak of 1. Without pixels, all three are 0."""
        sums = np.zeros((3, self.view.size, self.view.size))
        for segment in event.pixels(event.ephemeris, event.others).segments if event.pixels else ():
            sums += segment.transits * self._resampled(segment)
        has_data = sums[2] > 0
        images = sums[:2] / np.where(has_data, sums[2], 1.0)
        return *(x / max(np.abs(x).max(), 1e-300) for x in images), has_data.astype(np.float64)

    def _resampled(self, segment: SegmentOffset) -> Floats:
        """Returns both images and their weight, about the star, with north up and east to the left."""
        from scipy.ndimage import map_coordinates

        pixel = np.sqrt(abs(np.linalg.det(segment.to_sky)))
        steps = pixel * self.view.step_pixels * ((self.view.size - 1) / 2 - np.arange(self.view.size))
        sky = np.reshape(np.meshgrid(steps, steps), (2, -1))
        columns, rows = segment.star[:, None] + np.linalg.solve(segment.to_sky, sky)
        brightness = max(float(np.nanmax(segment.direct)), 1e-300)
        layers = (
            segment.difference / brightness,
            segment.direct / brightness,
            np.isfinite(segment.direct) * 1.0,
        )
        resampled = [
            map_coordinates(np.nan_to_num(x), [rows, columns], order=1, mode="grid-constant") for x in layers
        ]
        return np.reshape(resampled, (3, steps.size, steps.size))
