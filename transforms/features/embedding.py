"""Views of a WaveNet's embeddings, which show how each cadence differs from what came before it."""

from dataclasses import dataclass

import numpy as np

from exobeam.configs.embedding_model import EmbeddingModel
from exobeam.configs.views import EMBEDDING_VIEWS, EmbeddingViews, GlobalView
from exobeam.transforms.detrending.detrend import Detrended
from exobeam.transforms.features.folded_event import FoldedEvent
from exobeam.transforms.features.sequence import clipped_and_scaled
from exobeam.transforms.features.views import bin_globally, bin_locally
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.numerics.medians import median

# The WaveNet reads only the logarithm of a gap's length, so years between sectors need not be laid out.
_LONGEST_GAP_CADENCES = 1000


@dataclass(frozen=True)
class FoldedEmbeddings:
    view: EmbeddingViews

    def shapes(self) -> dict[str, tuple[int, ...]]:
        sizes = self.view.global_bins, self.view.bins
        return {name: (self.view.channels, bins) for name, bins in zip(EMBEDDING_VIEWS, sizes, strict=True)}

    def compute(self, event: FoldedEvent) -> tuple[Floats, ...]:
        channels = [x - median(x) for x in embeddings(event.curve, EmbeddingModel.installed(self.view)).T]
        phase, ephemeris, whole = event.phase_days, event.ephemeris, GlobalView(bins=self.view.global_bins)
        return (
            np.array([bin_globally(phase, x, ephemeris.period_days, whole).filled(0.0) for x in channels]),
            np.array([bin_locally(phase, x, ephemeris, self.view).filled(0.0) for x in channels]),
        )


def embeddings(curve: Detrended, wavenet: EmbeddingModel) -> Floats:
    """Returns the embedding of each of the curve's points, with the shape (points, channels)."""
    model, options = wavenet.load()
    steps = np.diff(curve.time)
    cadences = np.clip(np.rint(steps / median(steps)), 1, _LONGEST_GAP_CADENCES).astype(np.int64)
    # The WaveNet knows stars with their variability, so the trend goes back in, less its jumps between files.
    level = np.exp(np.cumsum(np.r_[0.0, np.diff(np.log(np.abs(curve.trend))) * (cadences == 1)]))
    raw = curve.flux * level
    positions = np.r_[0, np.cumsum(cadences)]
    flux, mask = np.zeros((2, 1, positions[-1] + 1), np.float32)
    flux[0, positions], mask[0, positions] = clipped_and_scaled(raw / median(raw) - 1, options), 1
    return model.score_features({"flux": flux, "mask": mask})["embedding"][0, positions].astype(np.float64)
