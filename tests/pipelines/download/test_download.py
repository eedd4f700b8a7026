"""The downloader gets the right files, whole, from archives that misbehave."""

import time
from urllib.parse import parse_qsl, urlsplit

import pytest
from astropy.io import fits

import exobeam
from exobeam import storage
from exobeam.errors import ExobeamError, InputError
from support.archive import FITS, Archive, served
from support.servers import serving
from support.tools import command, configured, csv_rows, flags, start, wait_until

KEPLER = [f"0007/000757450/kplr000757450-200916604325{n}_llc.fits" for n in range(5)]
K2 = "c102/201400000/37000/ktwo201437844-c102_llc.fits"
TESS = [
    f"s00{n}/0000/0000/2515/5310/tess2018206045859-s00{n}-0000000025155310-0120-s_lc.fits"
    for n in ("01", "97")
]
WANTED = {*(f"kepler/{x}" for x in KEPLER), f"k2/{K2}", *(f"tess/{x}" for x in TESS)}
UNWANTED = [
    "0007/000757450/kplr000757450-2009166043257_slc.fits",
    "0007/000757450/..\\kplr000757450-2009166043257_llc.fits",
    "0007/000757450/../x.fits",
]
FILES = dict.fromkeys([*WANTED, *(f"kepler/{x}" for x in UNWANTED)], FITS)


def fetch(tmp_path, mirror, mast=None, target=None):
    (tmp_path / "stars").write_text("KIC 757450\nEPIC 201437844\nTIC 25155310\nKIC 5\n")
    config = configured(
        f"download={{mirror_url: '{mirror}', mast_url: {mast or 'null'}, backoff_secs: 0, "
        f"timeout_secs: 0.4, attempts: 6}}"
    )
    return exobeam.download(stars=tmp_path / "stars", output_dir=target or tmp_path / "out", config=config)


def fits_in(folder):
    return {
        name
        for name in storage.walk(str(folder))
        if name.endswith(".fits") and storage.read_bytes(f"{folder}/{name}") == FITS
    }


def test_a_misbehaving_mirror_and_a_resume(tmp_path):
    with served(Archive(FILES, faults=(502, 429, "stall", "short"))) as url:
        result = fetch(tmp_path, url)
        assert (result.downloaded, result.stars_without_files) == (len(WANTED), 1)
        (tmp_path / "out/kepler" / KEPLER[0]).write_bytes(b"half")
        again = fetch(tmp_path, url)
    assert (again.downloaded, again.already_there) == (1, len(WANTED) - 1)
    assert fits_in(tmp_path / "out") == WANTED and len(list(tmp_path.rglob("*.fits"))) == len(WANTED)


def test_mast_is_the_fallback_and_the_target_may_be_a_bucket(tmp_path, bucket):
    with served(Archive(FILES, faults=[502] * 99)) as mirror, served(Archive(FILES, faults=[502])) as mast:
        fetch(tmp_path, mirror, f"'{mast}'", bucket)
    assert fits_in(bucket) == WANTED


def test_stars_that_cannot_be_fetched_are_listed(tmp_path):
    with served(Archive(FILES, faults=[502] * 99)) as url, pytest.raises(ExobeamError, match="4 of 4 stars"):
        fetch(tmp_path, url)
    assert {row["result"] for row in csv_rows(tmp_path / "out/download_failures.csv")} == {"failed"}


@pytest.mark.long
def test_download_then_prepare(survey, tmp_path):
    files = {f"kepler/{path.relative_to(survey)}": path.read_bytes() for path in survey.glob("*/*/*")}
    with served(Archive(files=files, table=(survey / "events.csv").read_bytes())) as url:
        urls = "--set", f"download={{mirror_url: '{url}', mast_url: null, tables_url: '{url}/tap'}}"
        command("download", "--table", "dr24-tce", "--light-curves", "--output-dir", tmp_path, *urls)
    made = exobeam.prepare(
        events=tmp_path / "dr24-tce.csv", data_dir=tmp_path, output_dir=tmp_path / "out", config="astronet"
    )
    assert made.manifest.counts.examples == len(csv_rows(survey / "events.csv"))


def test_a_batch_job_killed_while_downloading_resumes(survey, tmp_path):
    files = {f"kepler/{path.relative_to(survey)}": path.read_bytes() for path in survey.glob("*/*/*")}
    archive = Archive(faults=["stall"], files=files, table=(survey / "events.csv").read_bytes())
    with served(archive) as url:
        config = configured(
            f"download={{mirror_url: '{url}', mast_url: null, tables_url: '{url}/tap', backoff_secs: 0}}",
            f"job={{stages: [download, validate], tables: [dr24-tce], output_dir: '{tmp_path}'}}",
        )
        (tmp_path / "job.json").write_bytes(config.to_json())
        process = start("run", "--config", tmp_path / "job.json")
        wait_until(lambda: any(tmp_path.glob("data/kepler/*/*/kplr*")), process)
        process.kill()
        process.communicate()
        archive.faults = ()
        counts = exobeam.run(config=config).stages[0].counts
        assert exobeam.run(config=config).ran == []
    assert counts["already_there"] > 0 and counts["downloaded"] > 0
    assert {name: (tmp_path / "data" / name).read_bytes() for name in files} == files


def test_an_error_page_is_not_saved_as_a_table(tmp_path):
    with (
        served(Archive(table=b"<VOTABLE>ERROR</VOTABLE>")) as url,
        pytest.raises(ExobeamError, match="did not send"),
    ):
        exobeam.download(
            table="toi", output_dir=tmp_path, config=configured(f"download.tables_url={url}/tap")
        )
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="Did you mean dr24-tce"):
        exobeam.download(table="dr24", output_dir=tmp_path)


def test_a_tables_query_is_sorted_and_may_be_slow_and_a_refusal_is_explained(tmp_path):
    queries = []

    def respond(request):
        queries.append(query := dict(parse_qsl(urlsplit(request.path).query))["query"])
        if "cumulative" in query:
            return request.reply(400, b"<VOTABLE><INFO>ORA-00942: table does not exist</INFO></VOTABLE>")
        time.sleep(0.5)
        return request.reply(200, b"toi,tid\n1.01,5\n")

    with serving(respond) as url:
        config = configured(f"download={{tables_url: '{url}', timeout_secs: 0.2, attempts: 1}}")
        exobeam.download(table="toi", output_dir=tmp_path, config=config)
        exobeam.download(
            table="toi",
            output_dir=tmp_path,
            config=exobeam.load_settings(config, ["download.sort_tables=false"]),
        )
        with pytest.raises(ExobeamError, match="HTTP 400: ORA-00942: table does not exist"):
            exobeam.download(table="koi", output_dir=tmp_path, config=config)
    assert queries[:2] == ["select * from toi order by toi", "select * from toi"]


def test_the_size_is_said_before_any_file_is_fetched(tmp_path):
    (tmp_path / "stars").write_text("KIC 757450\n")
    archive = Archive({f"kepler/{x}": FITS * 100 for x in KEPLER})
    with served(archive) as url:
        overrides = [f"download={{mirror_url: '{url}', mast_url: null}}"]
        options = flags(stars=tmp_path / "stars", output_dir=tmp_path / "out", set=overrides)
        assert "Would fetch 5 files, 1.4 MB" in command("download", *options, "--dry-run")[0]
        assert not any(path.endswith(".fits") for path in archive.requests)
        assert "To download: 5 files, 1.4 MB" in command("download", *options)[1]


def test_a_table_and_a_list_of_stars_are_both_fetched(tmp_path):
    (tmp_path / "stars").write_text("KIC 757450\n")
    (tmp_path / "t.csv").write_text(
        "star_id,period_days,epoch_bjd,duration_hours\nEPIC 201437844,3,2457600.1,2\n"
    )
    with served(Archive(FILES)) as url:
        config = configured(f"download={{mirror_url: '{url}', mast_url: null}}")
        exobeam.download(
            events=tmp_path / "t.csv", stars=tmp_path / "stars", output_dir=tmp_path, config=config
        )
    assert fits_in(tmp_path) == {name for name in WANTED if not name.startswith("tess")}


def test_only_the_chosen_kepler_quarters_are_fetched(real, tmp_path):
    quarters = {path: fits.getval(path, "QUARTER") for path in real.glob("kepler/*/011442793/*")}
    (tmp_path / "stars").write_text("KIC 11442793")
    with served(Archive({str(path.relative_to(real)): FITS for path in quarters})) as url:
        for quarter in sorted(quarters.values()):
            config = configured(
                f"download={{mirror_url: '{url}', mast_url: null}}", f"light_curves.segments={quarter}"
            )
            exobeam.download(stars=tmp_path / "stars", output_dir=tmp_path / "out", config=config)
            fetched = {path.name for path in tmp_path.rglob("*.fits")}
            assert fetched == {path.name for path, own in quarters.items() if own <= quarter}
