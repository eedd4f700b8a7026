"""A light curve that any common tool saved gives the clean file's times and flux, or a remedy."""

import warnings

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.time import Time

from exobeam.errors import LightCurveError
from exobeam.transforms.times import to_bjd
from support.tools import configured, curve_of

BJD = 2459000 + np.arange(0, 3, 0.01)
FLUX = np.random.default_rng(0).normal(1, 3e-4, BJD.size) - 0.01 * (np.abs(BJD - 2459001) < 0.05)
MAG, ERROR = -2.5 * np.log10(FLUX), np.full(BJD.size, 3e-4)
UTC = BJD - 69.184 / 86400
ISO = pd.to_datetime(UTC - 2440587.5, unit="D")
AAVSO = "#TYPE=EXOPLANET\n#DELIM=,\n#DATE_TYPE={}\n#MEASUREMENT_TYPE={}\n"


def read(folder, *settings):
    (piece,) = curve_of(folder, 1, configured(*(f"light_curves.{x}" for x in settings))).pieces
    piece = piece.finite()
    return to_bjd(piece.time), piece.flux / np.median(piece.flux)


def assert_clean(folder, *settings):
    time, flux = read(folder, *settings)
    np.testing.assert_allclose(time, BJD, atol=1e-7, rtol=0)
    np.testing.assert_allclose(flux, FLUX / np.median(FLUX), atol=1e-6)


def write(folder, header, *columns, delimiter=","):
    rows = (delimiter.join(map(str, row)) for row in zip(*columns, strict=True))
    (folder / "TIC 1.txt").write_text("\n".join([header, *rows]).lstrip() + "\n")


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        *(
            (f"{x},flux", (UTC, FLUX))
            for x in ("BJD_UTC", "bjd (utc)", "UTC_BJD", "Time [BJD-UTC]", "HJD_UTC")
        ),
        ("BJD_UTC - 2450000,flux", (UTC - 2450000, FLUX)),
        ("BJD - 2450000 (UTC),flux", (UTC - 2450000, FLUX)),
        ("BJD_UTC,BJD_TDB,flux", (UTC, BJD, FLUX)),
        ("time,flux", (ISO, FLUX)),
        ("DATE-OBS,flux", ([f"{x.isoformat()}Z" for x in ISO], FLUX)),
        ("date,time,flux", (["2020-05-31"] * BJD.size, BJD, FLUX)),
        ("", (BJD, FLUX, ERROR)),
        ("# my star", (BJD, FLUX)),
        (AAVSO.format("BJD_TDB", "Rnflux") + "#DATE,DIFF,ERR,DETREND_1", (BJD, FLUX, ERROR, FLUX)),
        (AAVSO.format("BJD_UTC", "Dmag") + '#RESULTS-XC={"time": 1, "flux": 2}', (UTC, MAG, ERROR, FLUX)),
        ("#TYPE=Extended\n#DATE=JD", (["X Y"] * BJD.size, UTC, 12 + MAG, ERROR, ["V"] * BJD.size)),
        ("# FINAL TIMESERIES OF b\n# BJD_TDB,Orbital Phase,Flux,Uncertainty", (BJD, BJD % 1, FLUX, ERROR)),
    ],
)
@pytest.mark.parametrize("ending", ["", "# A comment takes the file off the quick path.\n"])
def test_text(tmp_path, header, columns, ending):
    write(tmp_path, header, *columns)
    with open(tmp_path / "TIC 1.txt", "a") as file:
        file.write(ending)
    assert_clean(tmp_path)


@pytest.mark.parametrize("delimiter", [" ", "   ", "\t", "; "])
def test_settings_name_the_columns_of_a_file_without_a_header(tmp_path, delimiter):
    errors = np.r_[ERROR, 9.9]
    write(
        tmp_path,
        "",
        range(errors.size),
        np.r_[FLUX, 0.5],
        errors,
        np.r_[BJD, BJD[-1] + 1],
        delimiter=delimiter,
    )
    with pytest.raises(LightCurveError, match=r"light_curves\.time_column"):
        read(tmp_path)
    assert_clean(tmp_path, "time_column=4", "flux_column=2", "error_column=3")


@pytest.mark.parametrize("name", ["TIC 1.fits", "TIC 1.parquet", "TIC 1.ecsv"])
@pytest.mark.parametrize("writer", ["lightkurve", "astropy in UTC", "pandas"])
def test_what_the_libraries_save(tmp_path, name, writer):
    with warnings.catch_warnings(action="ignore"):
        import lightkurve

        curve = lightkurve.LightCurve(time=Time(BJD - 2457000, format="btjd"), flux=FLUX, flux_err=ERROR)
        if writer == "lightkurve":
            curve.normalize("ppm").write(tmp_path / name)
        elif writer == "astropy in UTC":
            Table({"time": Time(UTC, format="jd"), "flux": 12 + MAG}, units={"flux": "mag"}).write(
                tmp_path / name
            )
        elif name.endswith("parquet"):
            pd.DataFrame({"flux": FLUX}, pd.Index(ISO, name="time")).to_parquet(tmp_path / name)
        else:
            Table.from_pandas(curve.to_pandas(), index=True).write(tmp_path / name)
    assert_clean(tmp_path)


@pytest.mark.parametrize(
    ("column", "bands"),
    [("filtercode", ("zg", "zr")), ("fid", (1, 2)), ("colour", ("green", "red")), ("oid", (7, 8))],
)
def test_two_bands_are_never_pooled(tmp_path, column, bands):
    labels = np.repeat(bands, BJD.size)
    write(tmp_path, f"bjd,mag,{column}", np.r_[BJD + 0.003, BJD], np.r_[15.6 + MAG, 15 + MAG], labels)
    with pytest.raises(LightCurveError, match=rf"in its column {column}.*light_curves\.band={bands[0]}"):
        read(tmp_path)
    assert_clean(tmp_path, f"band={bands[1]}")


def test_a_column_that_marks_transits_or_nights_is_no_band(tmp_path):
    write(tmp_path, "bjd,flux,in_transit,night", BJD, FLUX, (FLUX < 0.995) * 1, BJD.astype(int))
    assert_clean(tmp_path)


@pytest.mark.parametrize("method", ["to_fits", "write", "to_csv"])
def test_a_folded_light_curve_is_refused(tmp_path, method):
    path = tmp_path / f"KIC 1.{'csv' if method == 'to_csv' else 'fits'}"
    with warnings.catch_warnings(action="ignore"):
        import lightkurve

        curve = lightkurve.LightCurve(
            time=Time(BJD - 2454833, format="bkjd"), flux=FLUX, flux_err=ERROR, targetid=1
        )
        getattr(curve.fold(1.3), method)(path)
    if method == "to_fits":
        fits.setval(path, "TELESCOP", value="Kepler")
    with pytest.raises(LightCurveError, match="is folded"):
        read(tmp_path)


def test_a_faint_stars_noise_may_reach_below_zero(tmp_path):
    flux = np.random.default_rng(1).normal(1, 0.55, BJD.size)
    write(tmp_path, "bjd,flux", BJD, flux)
    assert np.mean(read(tmp_path)[1] < 0) > 0.015
    write(tmp_path, "bjd,flux", BJD, flux / 1000)
    with pytest.raises(LightCurveError, match="around zero"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("header", "columns", "settings"),
    [
        ("JD,Magnitude,HJD", (UTC, MAG, [""] * BJD.size), ["time_scale=utc"]),
        (
            "###MJD,m,uJy",
            (UTC - 2400000.5, MAG, 5e4 * FLUX),
            ["time_scale=utc", "time_column=1", "flux_column=3"],
        ),
        (
            "time,flux,time_original",
            (BJD % 1 - 0.5, FLUX, pd.to_datetime(BJD - 2440587.5, unit="D")),
            ["time_column=time_original"],
        ),
    ],
)
def test_surveys_downloads_and_a_fold_that_pandas_saved(tmp_path, header, columns, settings):
    lines = (",".join(map(str, cells)) for cells in zip(*columns, strict=True))
    (tmp_path / "1.csv").write_text("\n".join([header, *lines]))
    assert_clean(tmp_path, *settings)
