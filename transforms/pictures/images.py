"""The panels of an event's direct and difference images, with the star, the source and the neighbours."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from exobeam.transforms.imaging.neighbours import Neighbour
from exobeam.transforms.imaging.offset import PixelOffset, SegmentOffset
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.pictures.panels import ACCENT, INK, SECOND_ACCENT, Mark, Panel

_GREEN, _GREY = "#1a7f37", "#7a8793"


def image_panels(offset: PixelOffset, neighbours: Sequence[Neighbour]) -> list[Panel]:
    """Shows the segment with the clearest source. The circle is three errors about all segments' source."""
    if not offset.segments:
        return [Panel("direct", "direct image"), Panel("difference", offset.why_unknown)]
    segment = max(offset.segments, key=lambda x: x.snr)
    marks = [_mark("means", [segment.star], SECOND_ACCENT, "star"), *_compass(segment)]
    places = {x: segment.place_of(x.east_arcsec, x.north_arcsec) for x in neighbours}
    size = np.array(segment.direct.shape[::-1])
    inside = [x for x, place in places.items() if np.all(np.abs(place - (size - 1) / 2) < size / 2)]
    for could, colour, label in ((True, _GREEN, "could be it"), (False, _GREY, "ruled out")):
        if chosen := [places[x] for x in inside if x.could_be_source == could]:
            marks.append(_mark("means", chosen, colour, label))
    marks += [_mark("text", [places[x] - (0, 0.5)], _GREEN, x.name) for x in inside if x.pixels_point_at]
    if np.isfinite(offset.offset_arcsec):
        rim = 3 * offset.offset_error_arcsec * np.exp(2j * np.pi * np.linspace(0, 1, 33))
        circle = [segment.place_of(offset.east_arcsec + x.real, offset.north_arcsec + x.imag) for x in rim]
        marks.append(_mark("line", circle, ACCENT, "source"))
    distance = f"{offset.offset_arcsec:.1f} \N{PLUS-MINUS SIGN} {offset.offset_error_arcsec:.1f} arcsec"
    title = f"difference: {offset.why_unknown.removeprefix('the difference image has ') or distance}"
    where = "" if segment.segment is None else f", segment {segment.segment}"
    direct = np.sqrt(np.maximum(segment.direct, 0.0))
    return [
        Panel("direct", f"direct image{where}", "column", "row", marks, image=direct),
        Panel("difference", title, "column", "row", marks, image=segment.difference),
    ]


def _compass(segment: SegmentOffset) -> list[Mark]:
    """Draws north and east in the margin, above the legend."""
    side = max(segment.direct.shape)
    corner, marks = side * np.array([1.2, 0.68]) - 0.5, []
    for name, direction in (("E", (1, 0)), ("N", (0, 1))):
        step = segment.place_of(*direction) - segment.star
        step *= 0.11 * side / np.linalg.norm(step)
        marks += [
            _mark("line", [corner, corner + step], INK),
            _mark("text", [corner + 1.45 * step], INK, name),
        ]
    return marks


def _mark(kind: Any, places: Sequence[Floats], colour: str, label: str = "") -> Mark:
    columns, rows = np.transpose(places)
    return Mark(kind, columns, rows, colour, label=label)
