"""Draws a panel as SVG, which takes a small fraction of the time that matplotlib needs."""

from collections.abc import Callable, Iterator
from html import escape

import numpy as np

from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.pictures.panels import FAILURE, FAINT, IMAGE, Mark, Panel, round_numbers

# Coordinates are whole numbers, two to a pixel of a laptop's screen.
_COLUMN, _HEIGHT = 500, 380
_LEFT, _RIGHT, _TOP, _BOTTOM = 92, 10, 34, 62
_DOT_SIZES = {"dots": 3, "means": 7}


def to_svg(panel: Panel) -> str:
    width = _COLUMN * panel.width
    inner_width, inner_height = width - _LEFT - _RIGHT, _HEIGHT - _TOP - _BOTTOM
    x_range, y_range = panel.ranges()

    def across(x: Floats) -> Floats:
        return (x - x_range[0]) / (x_range[1] - x_range[0]) * inner_width

    def down(y: Floats) -> Floats:
        return np.clip((y_range[1] - y) / (y_range[1] - y_range[0]), -1, 2) * inner_height

    parts = [_text(4, 22, panel.title, 'font-size="21"')]
    if panel.failures:
        tint = "#fff4f2" if panel.image is None else "none"
        parts.insert(0, f'<rect width="{width}" height="{_HEIGHT}" fill="{tint}" stroke="{FAILURE}"/>')
    if panel.marks:
        ticks = panel.ticks or [(x, f"{x:.10g}") for x in round_numbers(*x_range, 3 + 2 * panel.width)]
        for x, label in ticks:
            parts.append(_text(_LEFT + across(np.array(x)), _HEIGHT - 40, label, 'text-anchor="middle"'))
        for y in round_numbers(*y_range, 5) if panel.y_label else ():
            parts.append(_text(_LEFT - 5, _TOP + 6 + down(y), f"{y:.6g}", 'text-anchor="end"'))
        parts += [
            _text(_LEFT + inner_width / 2, _HEIGHT - 14, panel.x_label, 'text-anchor="middle"'),
            _text(-_HEIGHT / 2, 16, panel.y_label, 'text-anchor="middle" transform="rotate(-90)"'),
            f'<path d="M{_LEFT} {_TOP}v{inner_height}h{inner_width}" fill="none" stroke="{FAINT}"/>',
            f'<svg x="{_LEFT}" y="{_TOP}" width="{inner_width}" height="{inner_height}" fill="none" '
            'stroke-linecap="round" stroke-linejoin="round">',
            *(_pixels(panel.image, across, down) if panel.image is not None else ()),
            *(
                _mark(x, across(x.x), down(x.y), down(x.y - (0 if x.errors is None else x.errors)))
                for x in panel.marks
            ),
            "</svg>",
        ]
    for place, mark in enumerate(mark for mark in panel.marks if mark.label and mark.kind != "text"):
        style = f'text-anchor="end" fill="{mark.colour}"'
        parts.append(_text(width - 14, _HEIGHT - _BOTTOM - 8 - 20 * place, mark.label, style))
    for place, failure in enumerate(panel.failures):
        parts.append(_text(_LEFT + 6, _TOP + 20 + 20 * place, f"failed: {failure}", f'fill="{FAILURE}"'))
    return (
        f'<svg viewBox="0 0 {width} {_HEIGHT}" role="img" font-size="18" data-panel="{panel.name}" '
        f'class="width-{panel.width}" aria-label="{escape(panel.title)}">{"".join(parts)}</svg>'
    )


def _text(x: Floats | float, y: Floats | float, text: str, attributes: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(text)}</text>'


def _mark(mark: Mark, x: Floats, y: Floats, lower: Floats) -> str:
    """Returns a mark's paths. `lower` is where its error bars end below."""
    if mark.kind == "band":
        return _path("".join(f"M{at:.0f} 0V{_HEIGHT}" for at in x), f"{mark.colour}33", 10)
    if mark.kind == "text":
        return _text(x[0], y[0] + 6, mark.label, f'text-anchor="middle" fill="{mark.colour}"')
    shown = np.isfinite(x + y)
    if mark.kind == "line":
        moves = np.where(np.r_[False, shown[:-1]], "L", "M")[shown]
        points = np.rint([x[shown], y[shown]]).astype(int)
        is_new = (moves == "M") | np.r_[True, np.abs(np.diff(points)).any(axis=0)][: moves.size]
        return _path(
            "".join(map("{}{} {}".format, moves[is_new], *points[:, is_new].tolist())), mark.colour, 2
        )
    # Points that would cover each other are drawn once.
    cell = 4 if mark.kind == "dots" else 1
    places = np.unique(np.rint(x[shown] / cell) + 1j * np.rint(y[shown] / cell)) * cell
    steps = np.diff(places, prepend=0)
    path = "".join(map("m{} {}h0".format, steps.real.astype(int).tolist(), steps.imag.astype(int).tolist()))
    size = _DOT_SIZES[mark.kind] if places.size < 100 or mark.kind == "dots" else 4
    bars = (
        "" if mark.errors is None else "".join(map("M{:.0f} {:.0f}V{:.0f}".format, x, 2 * y - lower, lower))
    )
    return _path(path, mark.colour, size) + _path(bars, mark.colour, 1)


def _pixels(
    image: Floats, across: Callable[[Floats], Floats], down: Callable[[Floats], Floats]
) -> Iterator[str]:
    lefts, tops = across(np.arange(image.shape[1] + 1) - 0.5), down(np.arange(image.shape[0] + 1) - 0.5)
    shades = (image - np.nanmin(image)) / max(np.nanmax(image) - np.nanmin(image), 1e-300)
    size = f'width="{lefts[1] - lefts[0]:.1f}" height="{tops[0] - tops[1]:.1f}" fill="{IMAGE}"'
    for row, column in np.argwhere(np.isfinite(image)):
        place = f'x="{lefts[column]:.1f}" y="{tops[row + 1]:.1f}"'
        yield f'<rect {place} {size} opacity="{0.06 + 0.94 * shades[row, column]:.2f}"/>'


def _path(steps: str, colour: str, width: int) -> str:
    return f'<path d="{steps}" stroke="{colour}" stroke-width="{width}"/>' if steps else ""
