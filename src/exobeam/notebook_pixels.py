"""`difference_image`: where an event's dip comes from, for a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from exobeam import storage
from exobeam.configs import Config, load_settings
from exobeam.configs.missions import MISSIONS
from exobeam.errors import InputError
from exobeam.notebook_inputs import AnyEvent, as_paths, ephemerides_of, ephemeris_of, flux_and_event
from exobeam.notebook_results import Picture
from exobeam.transforms.events.sky_table import SkyTable
from exobeam.transforms.imaging.neighbours import Neighbour, neighbours_of
from exobeam.transforms.imaging.offset import PixelOffset, pixel_offset
from exobeam.transforms.lightcurves.arrays import InMemoryCurve
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.lightcurves.fits_piece import stellar_parameters
from exobeam.transforms.lightcurves.pixel_file import PixelFile
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import ZERO_BJD, to_system

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True)
class DifferenceImage(PixelOffset, Picture):
    """A `PixelOffset` with its verdict. In a notebook it is displayed as its images.

    Attributes:
        off_target: whether the dip comes from elsewhere than the star; None if the pixels cannot tell.
        neighbours: the stars near the target, nearest first, if a table of them was given.
    """

    off_target: bool | None
    neighbours: list[Neighbour] = field(repr=False)

    def plot(self) -> "Figure":
        """Returns the direct and the difference image as a matplotlib figure."""
        from exobeam.transforms.pictures.figures import to_figure
        from exobeam.transforms.pictures.images import image_panels

        title = {True: "off target", False: "on target", None: "cannot tell"}[self.off_target]
        return to_figure(image_panels(self, self.neighbours), title)


def difference_image(
    files: storage.PathLike | Sequence[storage.PathLike],
    event: AnyEvent | None = None,
    *,
    period_days: Any = None,
    epoch: Any = None,
    duration_hours: Any = None,
    other_events: Sequence[AnyEvent] = (),
    position: Any = None,
    neighbours: storage.PathLike | None = None,
    config: Config = None,
) -> DifferenceImage:
    """Finds where an event's dip comes from, as `exobeam vet --pixels` does. The event is not recentred.

    `help("exobeam.notebook")` gives the shared arguments and errors.

    Args:
        files: one star's pixel files or cutouts. The epoch is a full BJD, or in their mission's time system.
        position: the star's right ascension and declination in degrees, or a SkyCoord; by default, the files'
            own target's.
        neighbours: the path of a table of nearby stars, with an id, a position and a magnitude for each. The
            depth by which they are judged is that in the pixels, which may differ from the light curve's.

    Returns:
        The source's offset from the star, in each file and in all together.

    Example:
        >>> exobeam.difference_image(files, (25.337, 2455025.9145, 9.7)).off_target
        True
    """
    settings = load_settings(config)
    if not (paths := as_paths(files)):
        raise InputError("give the path of a pixel file, or a list of them")
    if neighbours is not None and not as_paths(neighbours):
        raise InputError("give neighbours as the path of a table: save a DataFrame or a Table as CSV first")
    place = (position.icrs.ra.deg, position.icrs.dec.deg) if hasattr(position, "icrs") else position
    if place is not None and np.shape(place) != (2,):
        raise InputError("give the position as (ra, dec) in degrees, or as a SkyCoord")
    opened = [
        PixelFile(path, settings.limits, None if place is None else (place[0], place[1])) for path in paths
    ]
    if len(stars := {file.star for file in opened if file.star}) > 1:
        raise InputError(f"the files are of several stars: {', '.join(map(str, sorted(stars)))}")
    opened = list({file.stretch: file for file in opened}.values())
    first, star = opened[0], stars.pop() if stars else StarId(opened[0].mission, 0)
    # A curve of two points gives the events the files' time system.
    system, stellar = MISSIONS[first.mission].time_system or "bjd", stellar_parameters(first.primary, 0)
    times = np.concatenate([file.landmarks[1] for file in opened])
    ends = np.array([times.min(), times.max()])
    point = Piece(first.path, "", None, None, to_system(ends, system), np.ones(2), "")
    curve = InMemoryCurve([point], stellar, ZERO_BJD[system], "tdb", first.mission)
    given = ephemeris_of(flux_and_event(None, event, period_days, epoch, duration_hours)[1], curve)
    own, *others = (
        replace(x, epoch=x.epoch + curve.offset_days)
        for x in (given, *(other for other in ephemerides_of(other_events, curve) if other != given))
    )
    offset = pixel_offset(opened, own, others, settings.light_curves.quality_mask)
    limit, near = settings.vetting.limits.pixel_offset, []
    if neighbours:
        table = SkyTable(storage.canonical(neighbours), settings)
        near = neighbours_of(table, star, first.position, stellar.magnitude, _depth(offset), offset)
    off_target = None if offset.sigma is None or limit is None else offset.sigma > limit
    return DifferenceImage(**vars(offset), off_target=off_target, neighbours=near)


def _depth(offset: PixelOffset) -> float:
    """Returns the dip's depth in the pixels within two of the star, as a light curve would show it."""
    lost = light = 0.0
    for segment in offset.segments:
        rows, columns = np.indices(segment.direct.shape)
        near = np.hypot(columns - segment.star[0], rows - segment.star[1]) < 2
        lost, light = lost + np.nansum(segment.difference[near]), light + np.nansum(segment.direct[near])
    return lost / light if lost > 0 else np.nan
