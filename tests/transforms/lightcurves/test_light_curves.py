"""The archives' light-curve files are found, and are read as astropy reads them."""

import gzip
import re
import shutil
import warnings

import numpy as np
import pytest
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st

from exobeam.configs.missions import MISSIONS
from exobeam.errors import InputError, LightCurveError
from exobeam.transforms.lightcurves.file_index import FileIndex
from exobeam.transforms.lightcurves.fits_piece import read_fits_piece
from exobeam.transforms.lightcurves.reading import read_piece
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.times import to_bjd
from support.tools import configured, curve_of

STAR = 20000001
NO_OWN_FLAGS = "light_curves.product_flags=false", "light_curves.tglc_flags=false"
UNMASKED = configured("light_curves.quality_mask=none", *NO_OWN_FLAGS)


@pytest.fixture
def file(survey, tmp_path):
    return tmp_path / shutil.copy(next(survey.glob(f"*/*{STAR}/*")), tmp_path)


def edit(path, change):
    with fits.open(path, mode="update") as units:
        change(units)


def write_product(path, header, columns, extension="LIGHTCURVE"):
    table = fits.BinTableHDU(np.rec.fromarrays(list(columns.values()), names=list(columns)), name=extension)
    fits.HDUList([fits.PrimaryHDU(header=fits.Header(header)), table]).writeto(path)


@pytest.mark.long
def test_every_real_file_equals_astropy(real):
    paths = sorted(real.rglob("*.fits*"))
    assert len(paths) > 200
    for path in paths:
        piece = read_piece(str(path), UNMASKED.light_curves, UNMASKED.limits)
        with warnings.catch_warnings(action="ignore"):
            table = fits.getdata(path, 1)
            zero = 2454833 if re.search("kplr|ktwo|k2sff", path.name) else 2457000
            time = table["T" if piece.product == "k2sff" else "TIME"]
            np.testing.assert_array_equal(piece.flux, table[piece.flux_column].astype(float))
            np.testing.assert_allclose(to_bjd(piece.time), time + zero, rtol=0, atol=1e-9)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("mask", ["default", "hard"])
def test_quality_masks_agree_with_lightkurve(real, mask):
    import lightkurve

    settings = configured(f"light_curves.quality_mask={mask}", *NO_OWN_FLAGS)
    for path in (
        *real.glob("k2/*"),
        *real.glob("tess/*"),
        *real.glob("tess_other/hlsp*"),
        *real.glob("kepler_other/*lc.fits"),
    ):
        ours = read_piece(str(path), settings.light_curves, settings.limits).finite()
        theirs = lightkurve.read(
            path,
            quality_bitmask=MISSIONS[ours.star.mission].quality_bits(mask),
            flux_column=ours.flux_column.lower(),
        ).remove_nans()
        np.testing.assert_array_equal(ours.flux, np.asarray(theirs.flux.value, float))
        np.testing.assert_allclose(to_bjd(ours.time), theirs.time.jd, rtol=0, atol=1e-8)


def test_files_without_the_star_in_their_name_are_found_by_header(real):
    curve = curve_of(real / "tess_other", 307210830, configured())
    assert [(piece.product, piece.segment) for piece in curve.pieces] == [("tglc", 2), ("tglc", 28)]


def _set(column, rows, value):
    return lambda units: units[1].data[column].__setitem__(rows, value)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:50_000]), "cut off"),
        (lambda path: path.write_bytes(path.read_bytes()[:2880]), "cut off"),
        (lambda path: path.write_bytes(gzip.compress(path.read_bytes())[:9000]), "cut off"),
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_text("<!DOCTYPE html><html>502</html>"), "HTML error page"),
        (lambda path: path.write_text("hello"), "not a FITS file"),
        (lambda path: edit(path, lambda units: units[0].header.set("KEPLERID", 5)), "wrong star's"),
        (lambda path: edit(path, _set("PDCSAP_FLUX", slice(None), np.nan)), "all NaN"),
        (lambda path: edit(path, _set("PDCSAP_FLUX", slice(None), -3)), "negative median"),
    ],
)
def test_each_bad_file_has_its_own_reason(file, damage, reason):
    damage(file)
    with pytest.raises(LightCurveError, match=reason) as raised:
        curve_of(file.parent, STAR, configured())
    assert file.name in str(raised.value)


@given(at=st.integers(0, 2 * 2880), junk=st.binary(min_size=1, max_size=8))
def test_a_damaged_header_is_read_or_refused(survey, at, junk):
    data = next(survey.glob(f"*/*{STAR}/*")).read_bytes()
    try:
        piece = read_fits_piece(
            data[:at] + junk + data[at + len(junk) :],
            "x.fits",
            UNMASKED.light_curves,
            centroids=True,
        )
    except LightCurveError as error:
        assert "x.fits" in str(error)
    else:
        assert piece.time.shape == piece.flux.shape


def test_what_the_fast_reader_does_not_know_goes_to_astropy(file):
    plain = read_piece(str(file), UNMASKED.light_curves, UNMASKED.limits).flux
    fits.setval(file, "TSCAL5", value=2.0, ext=1)
    np.testing.assert_allclose(read_piece(str(file), UNMASKED.light_curves, UNMASKED.limits).flux, 2 * plain)


def test_limits(file):
    with pytest.raises(LightCurveError, match="max_points_per_star"):
        curve_of(file.parent, STAR, configured("limits.max_points_per_star=100"))
    file.write_bytes(gzip.compress(bytes(5 * 2**20)))
    with pytest.raises(LightCurveError, match="once unzipped"):
        curve_of(file.parent, STAR, configured("limits.max_file_megabytes=1"))


def test_duplicates_in_any_layout_count_once(file, tmp_path):
    cache = tmp_path / f"mastDownload/Kepler/kplr0{STAR}_lc_Q111"
    cache.mkdir(parents=True)
    (cache / f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
    (tmp_path / f"._{file.name}").write_bytes(b"resource fork")
    (cache / "loop").symlink_to(tmp_path)
    assert len(FileIndex(str(tmp_path), {STAR}, UNMASKED.light_curves).files(StarId("kepler", STAR))) == 2
    assert len(curve_of(tmp_path, STAR, configured()).pieces) == 1


def test_the_best_product_of_each_segment_is_taken(tmp_path):
    time, one = np.arange(0, 20, 0.02), np.ones(1000)
    k2 = {"TELESCOP": "Kepler", "KEPLERID": 201000001, "CAMPAIGN": 1}
    tess = {"TELESCOP": "TESS", "TICID": 7}
    write_product(tmp_path / "ktwo201000001-c01_llc.fits", k2, {"TIME": time + 2000, "PDCSAP_FLUX": one})
    write_product(
        tmp_path / "hlsp_everest_k2_llc_201000001-c01_kepler_v2.0_lc.fits",
        k2,
        {"TIME": time + 2000, "FCOR": 2 * one, "CADN": one, "FRAW": one},
    )
    write_product(
        tmp_path / "hlsp_k2sff_k2_lightcurve_201000001-c01_kepler_v1_llc.fits",
        k2,
        {"T": time + 2000, "FCOR": 3 * one},
        "BESTAPER",
    )
    for sector in (1, 2):
        qlp = tmp_path / f"hlsp_qlp_tess_ffi_s000{sector}-{7:016d}_tess_v01_llc.fits"
        write_product(
            qlp,
            tess | {"ORIGIN": "MIT/QLP", "SECTOR": sector},
            {"TIME": time + 1300 + 27 * sector, "SAP_FLUX": one},
        )
    write_product(
        tmp_path / f"tess2018206045859-s0001-{7:016d}-0120-s_lc.fits",
        tess | {"SECTOR": 1},
        {"TIME": time + 1327, "PDCSAP_FLUX": one},
    )

    def chosen(star, *overrides):
        return [
            (piece.product, piece.flux[0])
            for piece in curve_of(tmp_path, star, configured(*overrides)).pieces
        ]

    assert chosen(201000001) == [("k2sff", 3)]
    assert chosen(201000001, "light_curves.products=[everest, k2-long]") == [("everest", 2)]
    assert chosen(7) == [("spoc", 1), ("qlp", 1)]
    assert chosen(7, "light_curves.segments=[2]") == [("qlp", 1)]


def test_plain_csv(tmp_path):
    (tmp_path / "12.csv").write_text("MJD;Flux\n59000,5;1,01\n59000,6;\n59000,7;0,99\n")
    piece = curve_of(tmp_path, 12, configured()).pieces[0].finite()
    np.testing.assert_allclose(
        [to_bjd(piece.time), piece.flux], [[2459001.0, 2459001.2], [1.01, 0.99]], rtol=0, atol=1e-8
    )
    (tmp_path / "13.csv").write_text("time,flux\n1.5,1\n1.6,1\n")
    with pytest.raises(LightCurveError, match="csv_time_system"):
        curve_of(tmp_path, 13, configured())


def test_a_bare_id_in_two_missions_is_not_guessed(file, tmp_path):
    (tmp_path / f"TIC_{STAR}.csv").write_text("time,flux\n")
    with pytest.raises(InputError, match=r"events\.mission"):
        FileIndex(str(tmp_path), {STAR}, UNMASKED.light_curves).mission_of(STAR)
