"""One periodogram of a four-year star: ours, astropy's and transitleastsquares', one thread each."""

import warnings

import common  # First: it limits BLAS to one thread.

# isort: split
import numpy as np
from astropy.timeseries import BoxLeastSquares

from exobeam.configs import Settings
from exobeam.transforms.lightcurves.finding import FoundFile
from exobeam.transforms.lightcurves.reading import read_light_curve
from exobeam.transforms.lightcurves.transforming import finite_pieces
from exobeam.transforms.numerics.jit import Floats
from exobeam.transforms.processing.detrending import process_light_curve
from exobeam.transforms.search.dips import Dips, to_dips
from exobeam.transforms.search.grid import Density, period_grid
from exobeam.transforms.search.periodogram import bands, box_periodogram
from exobeam.transforms.star_ids import StarId

STAR, SAMPLE_EVERY = 2985767, 40
SUN = Density(1.0, 0.25)


def astropy_power(dips: Dips, periods: Floats, density: Density) -> Floats:
    """astropy's signal-to-noise on these periods, with the durations that we try at each."""
    peer = BoxLeastSquares(dips.time, 1 - dips.dip, dips.weight**-0.5)
    # Two bins to the shortest duration, as ours has. astropy's default of ten is slower still.
    parts = (
        peer.power(periods[band], durations, objective="snr", oversample=2).power
        for band, durations in bands(periods, density)
    )
    return np.concatenate(list(parts))


def main() -> None:
    settings = Settings()
    paths = common.real_stars(common.data_folder())[STAR]
    curve = read_light_curve(
        StarId("kepler", STAR), [FoundFile(str(x)) for x in paths], settings.light_curves, settings.limits
    )
    detrended = process_light_curve(finite_pieces(curve, settings.light_curves), (), settings.processing)
    dips = to_dips(detrended.time, detrended.flux)
    periods = period_grid(dips.span_days, dips.observed_days, SUN, settings.search)
    best = periods[next(box_periodogram(dips, periods, SUN).peaks())]
    ours = common.cpu_seconds(lambda: box_periodogram(dips, periods, SUN), 3)
    print(f"KIC {STAR}, {periods.size:,} periods from {periods[0]:g} to {periods[-1]:g} d; best {best:.4f} d")
    print(f"  ours                 {ours:8.2f} s")
    peer = SAMPLE_EVERY * common.cpu_seconds(lambda: astropy_power(dips, periods[::SAMPLE_EVERY], SUN))
    print(
        f"  astropy              {peer:8.0f} s ({peer / ours:.0f} times ours), from every "
        f"{SAMPLE_EVERY}th period",
        flush=True,
    )

    with warnings.catch_warnings(action="ignore"):
        from transitleastsquares import transitleastsquares

        def tls(low: float, high: float) -> int:
            options = {
                "period_min": low,
                "period_max": high,
                "use_threads": 1,
                "show_progress_bar": False,
                "verbose": False,
            }
            return len(transitleastsquares(dips.time, 1 - dips.dip, verbose=False).power(**options).periods)

        # The difference between two widths of range leaves out its set-up and its final fit.
        tls(14.0, 14.2)
        counts: list[int] = []
        narrow = common.cpu_seconds(lambda: counts.append(tls(14.0, 14.2)))
        wide = common.cpu_seconds(lambda: counts.append(tls(14.0, 15.0)))
    peer = (wide - narrow) / (counts[1] - counts[0]) * periods.size
    print(
        f"  transitleastsquares  {peer:8.0f} s ({peer / ours:.0f} times ours), from "
        f"{counts[1] - counts[0]} periods near 14 d, its own durations"
    )


if __name__ == "__main__":
    main()
