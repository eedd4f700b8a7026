"""Real QLP, TESS-SPOC, K2SFF, TGLC and eleanor files, and the choice between a star's products."""

import shutil

import numpy as np
import pytest
from astropy.io import fits

import exobeam
from exobeam.errors import InputError
from exobeam.transforms.events.table import read_event_table, rows_filtered_out
from exobeam.transforms.lightcurves.curve import Piece
from exobeam.transforms.lightcurves.product_choice import choose_products
from exobeam.transforms.lightcurves.reading import read_piece
from support.tools import by_event, configured, csv_rows, curve_of

TOI_2013 = 188589164


def piece_of(path, *overrides):
    config = configured(*overrides)
    return read_piece(str(path), config.light_curves, config.limits)


def test_each_sector_comes_from_the_best_product_and_the_rest_are_listed(real):
    curve = curve_of(real / "community", TOI_2013, configured())
    assert [(x.product, x.segment) for x in curve.pieces] == [("tess-spoc", 24), ("tess-spoc", 25)]
    assert [("qlp" in x.path, "preferred" in x.reason) for x in curve.unused] == [(True, True)] * 2


def test_a_short_good_file_does_not_push_out_a_long_one():
    time = np.arange(0, 300, 0.02)
    short = Piece("short", "spoc", None, 3, time[5000:5470], np.ones(470), "flux")
    stitched = Piece("long", "lightkurve", None, 1, time, np.ones(time.size), "flux")
    chosen, unused = choose_products([short, stitched])
    assert [x.path for x in chosen] == ["long", "short", "long"]
    assert (np.concatenate([x.time for x in chosen]) == time).all()
    assert "470 of its 15,000 points" in unused[0].reason


def test_qlps_minus_one_is_no_metallicity(real):
    path = next((real / "community").glob("*qlp*"))
    assert fits.getval(path, "MH") == -1 and np.isnan(piece_of(path).stellar.metallicity)


def test_k2sffs_thruster_firings_are_dropped(real):
    path = next((real / "community").glob("*201367065*"))
    moving = fits.getdata(path, "BESTAPER")["MOVING"] != 0
    assert moving.any() and (np.isnan(piece_of(path).flux) == moving).all()
    assert np.isfinite(piece_of(path, "light_curves.product_flags=false").flux).all()


def test_eleanor_is_read(real):
    path = next((real / "community").glob("*eleanor*"))
    piece, data = piece_of(path), fits.getdata(path, 1)
    good = np.isfinite(piece.flux)
    assert (piece.product, piece.segment, piece.star.id) == ("eleanor", 1, 261136679)
    assert good.sum() > 80 and (piece.flux[good] == data["CORR_FLUX"][good]).all()
    assert piece.time == pytest.approx(data["TIME"] + 2457000 - 2454833)


def test_an_unknown_product_is_left_out_and_listed(real, tmp_path):
    shutil.copy(next((real / "community").glob(f"*tess-spoc*{TOI_2013}*")), tmp_path)
    table = fits.BinTableHDU.from_columns(
        [fits.Column(x, "D", array=np.ones(9)) for x in ("TMID_BJD", "IRM1")]
    )
    primary = fits.PrimaryHDU(header=fits.Header({"TICID": TOI_2013, "TELESCOP": "TESS"}))
    fits.HDUList([primary, table]).writeto(tmp_path / "hlsp_cdips_tess_ffi_llc.fits")
    curve = curve_of(tmp_path, TOI_2013, configured())
    assert len(curve.pieces) == 1 and "not a light-curve product" in curve.unused[0].reason


def test_tglcs_scattered_light_leaves_the_depth_alone_and_a_gaia_id_finds_the_star(real, tmp_path):
    toi = next(x for x in csv_rows(real / "tables/toi_archive.csv") if x["tid"] == "20182780")
    gaia_id = fits.getval(curve_of(real / "tglc_survey", 20182780, configured()).pieces[0].path, "GAIADR3")
    timing = ",".join(toi[x] for x in ("pl_orbper", "pl_tranmid", "pl_trandurh"))
    (table := tmp_path / "t.csv").write_text(
        f"star_id,period_days,epoch_bjd,duration_hours\nTIC 20182780,{timing}\nGaia DR3 {gaia_id},{timing}\n"
    )
    exobeam.prepare(events=table, data_dir=real / "tglc_survey", output_dir=tmp_path / "out", workers=1)
    depths = [x["transit_depth_ppm"][0] for x in by_event(tmp_path / "out").values()]
    # TGLC takes out the neighbours' light in its own way, so its depths are not quite the catalogue's.
    assert depths[0] == depths[1] and 0.5 < depths[0] / float(toi["pl_trandep"]) < 2


def test_dr25s_simulated_tables_and_the_drop_list(real, tmp_path):
    def table(name, *overrides):
        return read_event_table(str(real / "dr25" / name), configured(*overrides))

    inverted = ("light_curves.invert_light_curves=true",)
    for name, setting, label in (
        ("kplr_dr25_inj2_tces.txt.gz", "light_curves.injected_group=inj2", "INJ2"),
        ("kplr_dr25_scr1_tces_sg.txt.gz", "light_curves.scramble_type=SCR1", "SCR1"),
        ("kplr_dr25_inv_tces_sg.txt.gz", *inverted, "INV"),
    ):
        found = table(name, setting)
        assert (
            len(found) > 10_000
            and set(found.labels) == {label}
            and len(found.report.reasons) < 0.01 * len(found)
        )
    config = configured(*inverted, f"events.drop_list={real / 'dr25/kplr_droplist_inv.txt.gz'}")
    assert 1000 < len(rows_filtered_out(found, config)) < len(found) / 2
    scrambled = real / "dr25/kplr_dr25_scr1_tces_sg.txt.gz"
    with pytest.raises(InputError, match=r"lists events of SCR1.*ask for INV"):
        exobeam.prepare(events=scrambled, data_dir=tmp_path, output_dir=tmp_path / "out", config=config)


def test_a_folder_with_nothing_of_use_says_so(tmp_path):
    (tmp_path / "photo.jpg").touch()
    with pytest.raises(InputError, match=r"no light curves.*photo\.jpg"):
        exobeam.inspect(tmp_path)
