"""TESS, night after night: what is asked of the archive, and what happens while it is down."""

import random
import re
import time

import pytest

import exobeam
from exobeam.pipelines.download.http import FetchError
from support.archive import FITS, Archive, served
from support.tools import command, configured


def tess_file(tree, star, sector, version=1):
    folders = "/".join(re.findall("....", f"{star:016d}"))
    below = {
        "tess": f"{folders}/tess2018206045859-s{sector:04d}-{star:016d}-0120-s_lc.fits",
        "tess-spoc": f"target/{folders}/hlsp_tess-spoc_tess_phot_{star:016d}-s{sector:04d}"
        f"_tess_v{version}_lc.fits",
        "qlp": f"{folders}/hlsp_qlp_tess_ffi_s{sector:04d}-{star:016d}_tess_v0{version}_llc.fits",
    }
    return f"{tree}/s{sector:04d}/{below[tree]}"


def fetch(url, folder, stars, *overrides, mast=False):
    (folder / "stars").write_text("".join(f"TIC {star}\n" for star in stars))
    urls = f"mirror_url: null, mast_url: '{url}'" if mast else f"mirror_url: '{url}', mast_url: null"
    config = configured(f"download={{{urls}}}", *overrides)
    return exobeam.download(stars=folder / "stars", output_dir=folder / "out", config=config)


def test_a_night_asks_only_about_new_stars_and_sectors(tmp_path, monkeypatch):
    began = time.time()
    stars = random.Random(0).sample(range(10**6, 10**8), 30)
    archive = Archive({tess_file("tess", x, 1 + x % 10): FITS for x in stars}, page_size=1000)

    def night():
        archive.requests.clear()
        return fetch(url, tmp_path, stars).downloaded, archive.requests.total()

    with served(archive) as url:
        # Shared listings spare the first night most of its 300 folders.
        downloaded, requests = night()
        assert downloaded == 30 and requests < 90
        # There is one request for each product's list of sectors.
        assert night() == (0, 3)
        archive.add({tess_file("tess", stars[0], 11): FITS})
        assert night() == (1, 3 + 2 + 1)
        stars.append(77)
        archive.add({tess_file("tess", 77, 2): FITS})
        assert night() == (1, 3 + 11 + 1)

        # A file that reaches a new sector late is found within a week, whatever the sectors' numbers.
        archive.add({tess_file("tess", stars[1], 11): FITS, tess_file("tess", stars[2], 1751): FITS})
        for days, late_files in ((8, 2), (30, 0)):
            monkeypatch.setattr(time, "time", lambda days=days: began + days * 86400)
            assert night()[0] == late_files
        # Now only the sector that was seen last is still asked about.
        archive.add({tess_file("tess", stars[3], 1751): FITS, tess_file("tess", stars[3], 11): FITS})
        monkeypatch.setattr(time, "time", lambda: began + 40 * 86400)
        assert night()[0] == 1
        next(tmp_path.glob("out/tess/s0002/**/*.fits")).unlink()
        assert night() == (1, 3 + 1)
        # Without the cache, everything is listed again, which finds the file that came after the month.
        (tmp_path / "out/.listings.json.gz").write_bytes(b"damaged")
        assert night()[0] == 1


@pytest.mark.parametrize("mast", [False, True])
@pytest.mark.parametrize(
    ("products", "expected"),
    [
        ([], [("tess", 1), ("tess-spoc", 2), ("qlp", 3)]),
        (["light_curves.products=[qlp, spoc]"], [("qlp", 1), ("qlp", 2), ("qlp", 3)]),
    ],
)
def test_each_sector_comes_from_the_first_product_that_has_it(tmp_path, products, expected, mast):
    last_sector = {"tess": 1, "tess-spoc": 2, "qlp": 3}
    names = [
        tess_file(tree, 7, sector, version)
        for tree, last in last_sector.items()
        for sector in range(1, last + 1)
        for version in (1, 2)
    ]
    with served(Archive(dict.fromkeys(names, FITS))) as url:
        fetch(url, tmp_path, [7], *products, mast=mast)
    newest = {tess_file(tree, 7, sector, 2).rpartition("/")[2] for tree, sector in expected}
    assert {path.name for path in tmp_path.rglob("*.fits")} == newest


@pytest.mark.parametrize("mast", [False, True])
def test_a_maintenance_page_is_an_outage_and_not_an_empty_archive(tmp_path, mast):
    with served(Archive({tess_file("tess", 7, 1): FITS}, faults=["maintenance"])) as url:
        for _ in ("the lists of sectors", "the star's folder"):
            with pytest.raises(FetchError, match="sent no listing"):
                fetch(url, tmp_path, [7], "light_curves.products=[spoc]", mast=mast)
        assert fetch(url, tmp_path, [7], "light_curves.products=[spoc]", mast=mast).downloaded == 1


def test_an_outage_does_not_stop_the_later_stages(survey, tmp_path):
    files = {f"kepler/{path.relative_to(survey)}": path.read_bytes() for path in survey.glob("*/*/*")}
    archive = Archive(files, table=(survey / "events.csv").read_bytes(), page_size=1000)

    def night():
        result = exobeam.run(config=config, output_dir=tmp_path)
        return {stage.stage: stage.state for stage in result.stages}

    with served(archive) as url:
        config = configured(
            f"download={{mirror_url: '{url}', mast_url: null, tables_url: '{url}/tap', attempts: 1}}",
            "job={stages: [download, prepare], tables: [dr24-tce]}",
            preset="astronet",
        )
        night()
        for lost in ("status/download.json", "dataset/manifest.json"):
            (tmp_path / lost).unlink()
        archive.faults = [502] * 99
        assert night() == {"download": "incomplete", "prepare": "succeeded"}
        assert "go on with what is on disk" in command("status", tmp_path)[0]
        archive.faults = ()
        assert night() == {"download": "succeeded", "prepare": "succeeded"}
        (lost := next(tmp_path.glob("data/**/*.fits"))).unlink()
        night()
        assert lost.exists()


def test_sectors_that_the_mirror_lacks_come_from_mast_or_are_said_to_be_left(tmp_path, caplog):
    files = [tess_file("tess", 7, sector) for sector in (1, 2)]
    behind, ahead = Archive({files[0]: FITS}), Archive(dict.fromkeys(files, FITS), faults=[502] * 99)
    with served(behind) as mirror, served(ahead) as mast:
        both = f"download={{mast_url: '{mast}', attempts: 1}}"
        assert fetch(mirror, tmp_path, [7], both).downloaded == 1 and "mirror lacks were left" in caplog.text
        ahead.faults = ()
        assert fetch(mirror, tmp_path, [7], both).downloaded == 1
    assert not any("s0001" in path for path in ahead.requests)


def test_a_sector_that_was_listed_during_its_upload_is_listed_again(tmp_path, monkeypatch):
    archive = Archive({tess_file("tess", 1, 1751): FITS, tess_file("tess", 1, 99): FITS})
    with served(archive) as url:
        assert fetch(url, tmp_path, [1, 2]).downloaded == 2
        archive.add({tess_file("tess", 2, 99): FITS})
        next_week = time.time() + 8 * 86400
        monkeypatch.setattr(time, "time", lambda: next_week)
        assert fetch(url, tmp_path, [1, 2]).downloaded == 1
