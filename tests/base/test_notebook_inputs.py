"""The notebook functions take light curves as astronomers hold them, and refuse a misplaced epoch."""

import astropy.units as u
import lightkurve
import numpy as np
import pytest
from astropy.time import Time

import exobeam
from exobeam.errors import InputError

BTJD = np.r_[np.arange(1325, 1350, 0.01), np.arange(1380, 1405, 0.01)]
FLUX = (
    1
    + np.random.default_rng(0).normal(0, 2e-4, BTJD.size)
    - 2e-3 * (np.abs((BTJD - 1324.35) % 3.3 - 1.65) < 0.052)
)
EVENT = {"period_days": 3.3, "epoch": 1326.0, "duration_hours": 2.5}
WHEN = Time(BTJD, format="btjd", scale="tdb")
CURVE = lightkurve.LightCurve(time=WHEN, flux=5e4 * FLUX * u.electron / u.s, meta={"RADIUS": 0.7})
JULIAN = Time(2458326.0, format="jd", scale="tdb")


@pytest.mark.parametrize(
    ("curve", "event"),
    [
        ((CURVE,), {}),
        ((CURVE,), {"epoch": 2458326.0}),
        ((CURVE.normalize("ppm"),), {"epoch": JULIAN}),
        ((lightkurve.LightCurveCollection([CURVE[2500:], CURVE[:2500]]),), {}),
        ((np.roll(BTJD, 2500), np.roll(FLUX, 2500)), {}),
        ((BTJD * 24 * u.hour, (10 - 2.5 * np.log10(FLUX)) * u.mag), {"period_days": 79.2 * u.hour}),
        (
            (Time(WHEN, format="isot"), 100 * (FLUX - 1) * u.percent),
            {"epoch": JULIAN, "duration_hours": 150 * u.min},
        ),
    ],
)
def test_each_form_gives_the_plain_arrays_depth(curve, event):
    plain = exobeam.views(BTJD, FLUX, **EVENT)
    made = exobeam.views(*curve, **EVENT | event)
    assert made["transit_depth_ppm"] == pytest.approx(plain["transit_depth_ppm"], rel=2e-3)
    assert plain["transit_depth_ppm"] == pytest.approx(2000, rel=0.05)


def test_a_light_curve_brings_its_star():
    assert exobeam.views(CURVE, **EVENT)["star_radius_solar"] == 0.7


@pytest.mark.parametrize("epoch", [2458326.0, 58325.5, 1326.0 + 2167, JULIAN])
def test_an_epoch_in_another_time_system_is_refused(epoch):
    with pytest.raises(InputError, match="the epoch"):
        exobeam.views(BTJD, FLUX, **EVENT | {"epoch": epoch})


def test_a_distant_epoch_in_the_same_system_is_not():
    assert exobeam.views(BTJD, FLUX, **EVENT | {"epoch": 1326 + 657 * 3.3})["transit_snr"] > 50


@pytest.mark.parametrize(
    ("curve", "event", "cause"),
    [
        ((BTJD, FLUX - np.median(FLUX) + 1e-5), {}, "around zero"),
        ((BTJD, 10 - 2.5 * np.log10(FLUX)), {}, "magnitudes"),
        ((BTJD, FLUX), {"period_days": 3.3 * u.m}, "units of time"),
        ((BTJD, FLUX), {"period_days": 1e9}, "period from"),
        ((BTJD,), {}, "time and flux"),
    ],
)
def test_what_cannot_be_meant_is_refused(curve, event, cause):
    with pytest.raises(InputError, match=cause):
        exobeam.views(*curve, **EVENT | event)
