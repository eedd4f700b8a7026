"""False alarms for a training set: what a search finds in an inverted light curve."""

from collections.abc import Sequence

from exobeam.configs import Settings
from exobeam.configs.processing import ProcessingSettings
from exobeam.transforms.ephemeris import Ephemeris, relate
from exobeam.transforms.lightcurves.curve import Piece, StellarParameters
from exobeam.transforms.lightcurves.invert_and_scramble import invert
from exobeam.transforms.measure.samples import without_flares
from exobeam.transforms.search.detection import DETECTED, StarSearch


def inverted_pieces(pieces: Sequence[Piece], processing: ProcessingSettings) -> list[Piece]:
    """Inverts the light curve, after dropping its flares so that they do not become dips."""
    return [invert(piece) for piece in without_flares(pieces, processing)]


def best_peaks(
    inverted: Sequence[Piece], stellar: StellarParameters, processing: ProcessingSettings
) -> list[Ephemeris]:
    """Searches an inverted light curve, and returns its detections and then its rejected peaks.

    Each group is ordered strongest first, and a peak within 1% of an earlier one's period is left out. Other
    people's searches pass signals that this one rejects, so a model must learn those too.
    """
    search = StarSearch(inverted, stellar, Settings(processing=processing)).run()
    events: list[Ephemeris] = []
    for peak in sorted(search.peaks, key=lambda peak: (peak.verdict != DETECTED, -peak.box.snr)):
        event = peak.box.ephemeris
        if not any(relate(event, earlier, tolerance=0.01, ratio=1).holds for earlier in events):
            events.append(event)
    return events
