"""Vetting beside LEO-Vetter on the same events."""

import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import common  # First: it limits BLAS to one thread.

from exobeam.transforms.measure.evidence import Observations
from exobeam.transforms.vetting.checks import judge

# isort: split
import numpy as np
from vetting_events import SETTINGS, SURVEYS, Trial, curves, trials_of

from exobeam.transforms.detrending.masks import in_transits
from exobeam.transforms.measure.parameters import limb_darkening
from exobeam.transforms.measure.samples import bin_pieces
from exobeam.transforms.measure.star import StarEvents
from exobeam.transforms.numerics.jit import Ints
from exobeam.transforms.vetting.verdicts import PLANET_CANDIDATE, VettedEvent

KINDS = ("planet", "binary", "inverted", "peak")
PEER_EVENTS_OF_EACH_KIND = 35


def ours(trial: Trial) -> tuple[VettedEvent, float]:
    pieces, began = trial.pieces(), time.process_time()
    events = StarEvents(Observations(trial.mission, pieces), [trial.event], SETTINGS.processing)
    return judge(events.evidence(0, trial.stellar), SETTINGS.vetting), time.process_time() - began


def leo_vetter(trial: Trial) -> tuple[bool, float]:
    """Whether it passes the event.

    It gets a masked biweight's light curve, which is not counted in its time.
    """
    from leo_vetter.main import TCELightCurve
    from leo_vetter.thresholds import check_thresholds
    from wotan import flatten

    pieces, event, stellar = bin_pieces(trial.pieces()), trial.event, trial.stellar
    times, raw = (
        np.concatenate(x) for x in zip(*((x.time, x.flux / np.median(x.flux)) for x in pieces), strict=True)
    )
    window, mask = max(0.5, 4 * event.duration_days), in_transits(times, [event], 1.2)
    flat = flatten(times, raw, method="biweight", window_length=window, mask=mask)
    parts = np.split(flat, np.cumsum([x.time.size for x in pieces[:-1]], dtype=int))
    errors = np.concatenate([np.full(x.size, 1.05 * np.nanmedian(np.abs(np.diff(x)))) for x in parts])
    keep = (flat < 1 + 5 * errors) & (errors > 0)
    radius, density = np.nan_to_num(stellar.radius_solar, nan=1.0), stellar.density_solar or 1.0
    star = dict(zip(("u1", "u2"), limb_darkening(stellar, trial.mission), strict=True))
    star |= {
        "rad": radius,
        "mass": density * radius**3,
        "rho": density,
        "Teff": np.nan_to_num(stellar.teff_k, nan=5500),
    }
    star |= {"e_rad": 0.05 * radius, "e_mass": 0.1 * star["mass"], "e_Teff": 100}
    began = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        curve = TCELightCurve(
            0,
            *(x[keep] for x in (times, raw, flat, errors)),
            event.period_days,
            event.epoch,
            event.duration_days,
        )
        try:
            curve.compute_flux_metrics(star, verbose=False)
            passes = not any(check_thresholds(curve.metrics, case) for case in ("FA", "FP"))
        except (ValueError, IndexError, ZeroDivisionError):  # An event that it cannot measure is not passed.
            passes = False
    return passes, time.process_time() - began


def shared_with_peer(trials: list[Trial], kind: str) -> Ints:
    """TESS's events alone: LEO-Vetter is made for those, and can take minutes over one of Kepler's."""
    rows = np.flatnonzero([x.kind == kind and x.mission == "tess" for x in trials])
    return np.random.default_rng(0).permutation(rows)[:PEER_EVENTS_OF_EACH_KIND]


def main() -> None:
    data, trials = common.data_folder(), []
    with ProcessPoolExecutor() as pool:
        for survey in SURVEYS:
            trials += [
                x for own in pool.map(partial(trials_of, survey=survey), curves(data, survey)) for x in own
            ]
    ours(trials[0])  # This compiles what the workers then inherit.
    with ProcessPoolExecutor() as pool:
        vetted, seconds = zip(*pool.map(ours, trials), strict=True)
        passed = np.array([x.verdict == PLANET_CANDIDATE for x in vetted])
        our_seconds = peer_seconds = 0.0
        for kind in KINDS:
            rows = np.flatnonzero([x.kind == kind for x in trials])
            shared = shared_with_peer(trials, kind)
            theirs = np.reshape(list(pool.map(leo_vetter, (trials[x] for x in shared))), (-1, 2))
            our_seconds, peer_seconds = (
                our_seconds + np.array(seconds)[shared].sum(),
                peer_seconds + theirs[:, 1].sum(),
            )
            print(
                f"{kind}: we pass {passed[rows].sum()} of {rows.size}. Of {shared.size}, we pass "
                f"{passed[shared].sum()} and LEO-Vetter {theirs[:, 0].sum():.0f}",
                flush=True,
            )
    print(f"CPU time on the shared events: ours {our_seconds:.1f} s, LEO-Vetter {peer_seconds:.0f} s")


if __name__ == "__main__":
    main()
