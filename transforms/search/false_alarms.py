"""False alarms for a training set: what a search finds in a light curve that has been turned upside down."""

from collections.abc import Sequence

from exobeam.configs import Settings
from exobeam.configs.processing import ProcessingSettings
from exobeam.transforms.events.event import Ephemeris
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.lightcurves.transforming import invert
from exobeam.transforms.search.detection import DETECTED, StarSearch
from exobeam.transforms.search.samples import without_flares


def inverted_pieces(pieces: Sequence[Piece], processing: ProcessingSettings) -> list[Piece]:
    return [invert(piece) for piece in without_flares(pieces, processing)]


def best_peaks(
    inverted: Sequence[Piece], stellar: StellarParameters, processing: ProcessingSettings
) -> list[Ephemeris]:
    """The detections, and then the peaks that the search rejected, strongest first.

    Other people's searches pass signals that ours rejects, so a model must learn those too.
    """
    search = StarSearch(inverted, stellar, Settings(processing=processing)).run(singles=False)
    found: list[Ephemeris] = []
    for peak in sorted(search.peaks, key=lambda x: (x.verdict != DETECTED, -x.box.snr)):
        if all(abs(peak.box.ephemeris.period_days / x.period_days - 1) > 0.01 for x in found):
            found.append(peak.box.ephemeris)
    return found
