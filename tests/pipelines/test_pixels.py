"""Pixel files tell where a dip comes from, and K2's roll does not hide planets."""

import gzip
import shutil

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS

import exobeam
from exobeam import storage
from exobeam.errors import InputError
from exobeam.transforms.ephemeris import Ephemeris
from exobeam.transforms.lightcurves.pixel_file import PixelFile
from support.archive import ROOTS, Archive, served
from support.tools import by_event, configured, csv_rows, upload, write_rows

NO_SCORES = configured("vetting.score=false")
PERIOD, EPOCH, HOURS = 3.1, 1818.0, 3.0


@pytest.fixture(scope="module")
def pixels(real):
    return real.with_name("pixels")


def row_of(folder, star_id):
    return next(x for x in csv_rows(folder / "events.csv") if x["star_id"] == str(star_id))


def eclipse_in_cutout(pixels, folder, columns_off):
    """Save the real cutout with a SIMULATED eclipsing star in it. Return the centre's and its position."""
    (source,) = pixels.glob("*astrocut*")
    folder.mkdir()
    with fits.open(source) as hdus:
        table, wcs, header = hdus[1].data, WCS(hdus[2].header), hdus[0].header
        centre = header["RA_OBJ"], header["DEC_OBJ"]
        x, y = np.array(wcs.all_world2pix(*centre, 0), float)
        rows, columns = np.indices(table["FLUX"].shape[1:])

        def star(column):
            return np.exp(-((columns - column) ** 2 + (rows - y) ** 2) / (2 * 0.7**2))

        inside = np.abs((table["TIME"] - EPOCH + PERIOD / 2) % PERIOD - PERIOD / 2) < HOURS / 48
        # The real star is young and varies by half, so only its mean image is kept.
        noise = np.random.default_rng(0).normal(0, 3, table["FLUX"].shape)
        eclipsing = (1000 - 150 * inside[:, None, None]) * star(x + columns_off)
        table["FLUX"] = np.nanmedian(table["FLUX"], axis=0) + eclipsing + noise
        hdus.writeto(folder / source.name.removesuffix(".gz"))
    return centre, np.array(wcs.all_pix2world(x + columns_off, y, 0), float)


@pytest.mark.parametrize(
    ("star_id", "allowed"),
    [(5562784, {True}), (6804648, {True, None}), (6922244, {False}), (11904151, {None}), (55525572, {False})],
)
def test_real_files_give_the_catalogues_answers(pixels, star_id, allowed):
    row = row_of(pixels, star_id)
    found = exobeam.difference_image(list(pixels.glob(f"*{star_id}-*")), row)
    assert found.off_target in allowed
    if star_id == 5562784:
        assert found.offset_arcsec == pytest.approx(3.44, abs=0.5)
        assert found._repr_png_().startswith(b"\x89PNG")


def test_pixel_files_alone_are_vetted_from_a_bucket_and_a_damaged_one_is_named(pixels, tmp_path, bucket):
    folder = tmp_path / "pixels"
    folder.mkdir()
    (source,) = pixels.glob("*5562784*")
    (folder / source.stem).write_bytes(gzip.decompress(source.read_bytes()))
    events = write_rows(tmp_path / "events.csv", [row_of(pixels, 5562784)])
    remote = upload(folder, bucket)
    result = exobeam.vet(events=events, pixels=remote, output_dir=tmp_path / "out", config=NO_SCORES)
    (row,) = csv_rows(result.candidates)
    assert (row["verdict"], float(row["offset_arcsec"])) == ("off_target", pytest.approx(3.44, abs=0.5))
    assert "pixel_offset" in row["reasons"]
    assert [x["segment"] for x in csv_rows(tmp_path / "out/pixel_offsets.csv")] == ["10"]
    assert exobeam.inspect(source)["type"] == "pixel file"
    (folder / source.stem).write_bytes(gzip.decompress(source.read_bytes())[:50_000])
    with pytest.raises(exobeam.errors.LightCurveError, match="cut off"):
        exobeam.difference_image(folder / source.stem, row)


def test_only_the_cadences_near_transits_are_read(pixels, tmp_path, monkeypatch):
    (source,) = pixels.glob("*_tp.fits.gz")
    (path := tmp_path / source.stem).write_bytes(gzip.decompress(source.read_bytes()))
    sizes, read = [], storage.read_range
    file = PixelFile(str(path), exobeam.Settings().limits)
    whole = file.cadences(0)
    monkeypatch.setattr(storage, "read_range", lambda *x: sizes.append(x[2]) or read(*x))
    middle, reach = np.median(whole.time), np.ptp(whole.time) / 20
    near = file.cadences(0, (Ephemeris(100.0, middle, 0.1), reach))
    assert set(whole.time[np.abs(whole.time - middle) < reach]) <= set(near.time)
    assert sum(sizes) < 0.35 * path.stat().st_size


@pytest.mark.parametrize("columns_off", [0, 1.5])
def test_a_cutout_is_enough_and_its_neighbours_are_judged(pixels, tmp_path, columns_off):
    (ra, dec), binary = eclipse_in_cutout(pixels, tmp_path / "pixels", columns_off)
    stars = [(1, ra, dec, 9.0), (2, ra, dec - 0.02, 19.0), *[(3, *binary, 12.3)] * bool(columns_off)]
    gaia = [dict(zip(("source_id", "ra", "dec", "phot_g_mean_mag"), x, strict=True)) for x in stars]
    # Searches about two stars list some twice.
    inputs = {"pixels": tmp_path / "pixels", "neighbours": write_rows(tmp_path / "gaia.csv", 2 * gaia)}
    result = exobeam.find(**inputs, output_dir=tmp_path / "found", config=NO_SCORES)
    (row,) = (x for x in csv_rows(result.candidates) if abs(float(x["period_days"]) - PERIOD) < 0.02)
    assert float(row["offset_arcsec"]) == pytest.approx(19.3 * columns_off, abs=5)
    assert ("pixel_offset" in row["reasons"]) == bool(columns_off)
    assert row["pixels_point_at"] == "3" * bool(columns_off)
    near = {
        x["name"]: x for x in csv_rows(tmp_path / "found/neighbours.csv") if x["event_id"] == row["event_id"]
    }
    assert "1" not in near and near["2"]["could_be_source"].lower() == "false"
    assert int(row["possible_sources"]) == bool(columns_off)
    if columns_off:
        assert 0.1 < float(near["3"]["depth_needed"]) < 0.3
    assert "difference" in (tmp_path / "found/report.html").read_text()


def test_a_cutout_serves_the_stars_inside_it_and_says_why_not_the_others(pixels, tmp_path):
    _, (ra, dec) = eclipse_in_cutout(pixels, tmp_path / "pixels", 2.2)
    next((tmp_path / "pixels").iterdir()).rename(tmp_path / "pixels/mine.fits")
    event = {"star_id": 7, "mission": "tess", "period_days": PERIOD, "epoch_bjd": 2457000 + EPOCH}
    events = write_rows(tmp_path / "events.csv", [event | {"duration_hours": HOURS, "ra": ra, "dec": dec}])
    result = exobeam.vet(
        events=events, pixels=tmp_path / "pixels", output_dir=tmp_path / "a", config=NO_SCORES
    )
    assert float(csv_rows(result.candidates)[0]["test_pixel_offset"]) < 3


def test_a_star_without_usable_pixels_is_told_why(pixels, real, tmp_path):
    (tmp_path / "pixels").mkdir()
    (tmp_path / "pixels/kplr000757450-2009166043257_lpd-targ.fits").write_bytes(b"SIMPLE  = cut off")
    row = {"star_id": 757450, "mission": "kepler", "period_days": 8.8849, "epoch_bjd": 2454967.452}
    inputs = {"events": write_rows(tmp_path / "e.csv", [row | {"duration_hours": 2.08}]), "config": NO_SCORES}
    result = exobeam.vet(
        **inputs, data_dir=real / "kepler", pixels=tmp_path / "pixels", output_dir=tmp_path / "a"
    )
    assert csv_rows(result.candidates)[0]["why_no_offset"] == "the star has no usable pixel file"


def test_a_table_without_magnitudes_is_refused(pixels, tmp_path):
    table = write_rows(tmp_path / "near.csv", [{"ID": 1, "ra": 65.4, "dec": 28.4}])
    with pytest.raises(InputError, match="a magnitude such as"):
        exobeam.find(pixels=pixels, neighbours=table, output_dir=tmp_path / "out", config=NO_SCORES)


def test_a_model_reads_images_and_events_without_them(pixels, real, tmp_path):
    data = shutil.copytree(real / "kepler/0007", tmp_path / "data")
    bare = {"star_id": 757450, "mission": "kepler", "period_days": 8.8849, "epoch_bjd": 2454967.452}
    rows = [
        {name: row[name] for name in (*bare, "duration_hours")} for row in csv_rows(pixels / "events.csv")
    ]
    rows = [*rows[:3], bare | {"duration_hours": 2.08}]
    events = write_rows(
        tmp_path / "events.csv", [x | {"label": y} for x, y in zip(rows, "0011", strict=True)]
    )
    config = configured(
        *(
            f"paths.pixels={pixels}",
            "views.images.enabled=true",
            "split={method: ids, val_ids: [6804648, 6922244]}",
        ),
        *("model={views: {global_view: null}}", "training.num_steps=5"),
        "model.views={difference_image+direct_image+image_mask: {image: true, filters: [4], kernel_size: 3}}",
        preset="fast",
    )
    inputs = {"events": events, "data_dir": data}
    exobeam.prepare(**inputs, output_dir=tmp_path / "set", config=config)
    examples = by_event(tmp_path / "set")
    peaks = {name: divmod(x["difference_image"].argmax(), 11) for name, x in examples.items()}
    assert peaks["6922244_1"] == (5, 5) != peaks["5562784_1"]
    assert not examples["757450_1"]["image_mask"].any() and examples["6922244_1"]["image_mask"].any()
    exobeam.train(data=tmp_path / "set", model_dir=tmp_path / "model")
    stored = exobeam.predict(model_dir=tmp_path / "model", data=tmp_path / "set", output=tmp_path / "a.csv")
    again = exobeam.predict(
        model_dir=tmp_path / "model",
        **inputs,
        output=tmp_path / "b.csv",
        config={"paths.pixels": str(pixels)},
    )
    scores = [{x["event_id"]: float(x["score"]) for x in csv_rows(y.output)} for y in (stored, again)]
    assert len(scores[0]) == 4 and scores[0] == pytest.approx(scores[1], abs=1e-5)


def test_download_fetches_the_candidates_pixel_files_alone(pixels, tmp_path, monkeypatch):
    monkeypatch.setitem(ROOTS, "pixels", ("kepler/public/target_pixel_files/",))
    names = [f"pixels/{x.name[4:8]}/{x.name[4:13]}/{x.name}" for x in sorted(pixels.glob("kplr*"))]
    files = {name: (pixels / name.rpartition("/")[2]).read_bytes() for name in names}
    verdicts = {5562784: "false_alarm", 6922244: "planet_candidate"}
    table = write_rows(tmp_path / "c.csv", [row_of(pixels, x) | {"verdict": y} for x, y in verdicts.items()])
    with served(Archive(files)) as url:
        config = configured(f"download={{mirror_url: '{url}', mast_url: null}}")
        asked = {"candidates": table, "output_dir": tmp_path / "out", "config": config}
        assert exobeam.download(**asked, dry_run=True).downloaded == 0
        exobeam.download(**asked)
    assert [x.read_bytes() for x in (tmp_path / "out").rglob("*.fits.gz")] == [files[names[2]]]


def test_the_roll_is_taken_out_of_k2s_own_files_only(real, tmp_path):
    path = real / "k2/ktwo246389858-c12_llc.fits"
    (stars := tmp_path / "stars.txt").write_text("EPIC 246389858")
    found = exobeam.find(data_dir=path.parent, stars=stars, output_dir=tmp_path / "found", config=NO_SCORES)
    rows = [x for x in csv_rows(found.candidates) if x["verdict"] == "planet_candidate"]
    assert sorted(float(x["period_days"]) for x in rows) == pytest.approx([1.209, 3.648, 6.201], rel=1e-3)
    assert exobeam.vet_event(path, rows[0], other_events=rows[1:]).verdict == "planet_candidate"

    def noise(file, config=None):
        curve = exobeam.detrend(file, config=config)
        flux = curve.flux * curve.trend
        return np.median(np.abs(flux[6:] / flux[:-6] - 1))

    without = {"light_curves.correct_roll": False}
    assert noise(path) < 0.6 * noise(path, without)
    assert not exobeam.load_settings("astronet").light_curves.correct_roll
    corrected = next(real.rglob("*k2sff*.fits*"))
    assert noise(corrected) == noise(corrected, without)
