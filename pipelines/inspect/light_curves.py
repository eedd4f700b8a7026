"""A summary of a folder of light curves: its stars, and the files that a run would not use."""

from collections import Counter
from typing import Any

from exobeam.configs import Settings
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.errors import InputError
from exobeam.text import first_few
from exobeam.transforms.lightcurves.curve import LightCurve
from exobeam.transforms.lightcurves.file_index import FileIndex
from exobeam.transforms.lightcurves.reading import read_light_curve
from exobeam.transforms.times import to_bjd

# Reading a whole survey would take as long as preparing it.
_MAX_STARS_READ = 200


def light_curves_summary(folder: str, settings: Settings) -> dict[str, Any]:
    load_plug_ins(settings)
    index = FileIndex(folder, None, settings.light_curves)
    if not (stars := index.stars(settings.events.mission)):
        unrecognised = first_few(index.unrecognised, 5, separator="; ")
        raise InputError(f"{folder} holds no light curves, shards or model. {unrecognised}".rstrip())
    unused = list(index.unrecognised)
    described = {}
    for star in stars[:_MAX_STARS_READ]:
        try:
            curve = read_light_curve(star, index.files(star), settings.light_curves, settings.limits)
        except InputError as error:
            described[str(star)] = f"cannot be read: {error}"
        else:
            described[str(star)] = _describe(curve)
            unused += curve.unused
    return {
        "type": "folder of light curves",
        "stars": len(stars),
        "missions": dict(Counter(star.mission for star in stars)),
        "files": len({file.path for star in stars for file in index.files(star)}),
        "stars_read": len(described),
        "by_star": described,
        "unused_files": {file.path.removeprefix(f"{folder}/"): file.reason for file in sorted(unused)},
    }


def _describe(curve: LightCurve) -> str:
    pieces = [piece.finite() for piece in curve.pieces]
    products = ", ".join(dict.fromkeys(piece.product for piece in pieces))
    first, last = to_bjd(pieces[0].time[0]), to_bjd(pieces[-1].time[-1])
    points = sum(piece.time.size for piece in pieces)
    return f"{points:,} points of {products}, BJD {first:.2f} to {last:.2f}"
