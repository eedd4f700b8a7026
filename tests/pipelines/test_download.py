import time
from collections import Counter
from urllib.parse import parse_qsl, urlsplit
from xml.sax.saxutils import escape

import pytest

import exobeam
from exobeam import storage
from exobeam.errors import ExobeamError, InputError
from support.servers import serving
from support.tools import command, configured, csv_rows, start, wait_until

FITS = b"SIMPLE  =".ljust(2880)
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
MIRROR = {"kepler": "kepler/public/lightcurves/", "k2": "k2/public/lightcurves/", "tess": "tess/public/tid/"}
MAST = {"kepler": "pub/kepler/lightcurves/", "k2": "pub/k2/lightcurves/", "tess": "missions/tess/tid/"}


class Archive:
    """Serves the mirror's and MAST's layouts. Each request first meets each of `faults` in turn."""

    def __init__(self, faults=(), files=None, table=b""):
        files = files or dict.fromkeys([*WANTED, *(f"kepler/{x}" for x in UNWANTED)], FITS)
        self.files = {
            roots[name.split("/")[0]] + name.split("/", 1)[1]: data
            for name, data in files.items()
            for roots in (MIRROR, MAST)
        }
        self.faults = faults
        self.table = table
        self.requests = Counter()

    def respond(self, request):
        self.requests[request.path] += 1
        fault = dict(enumerate(self.faults, 1)).get(self.requests[request.path])
        path = urlsplit(request.path).path[1:]
        query = dict(parse_qsl(urlsplit(request.path).query))
        if fault in (429, 502):
            return request.reply(fault, headers={"Retry-After": 0})
        if fault == "stall":
            return time.sleep(0.6)
        body = (
            self.table
            if path == "tap"
            else self.listing(query)
            if query
            else self.files.get(path) or self.index(path)
        )
        if fault == "short":
            return request.reply(200, body[:100], {"Content-Length": len(body) if query else 100})
        return request.reply(200 if body else 404, body)

    def below(self, prefix):
        return sorted(
            {"".join(key[len(prefix) :].partition("/")[:2]) for key in self.files if key.startswith(prefix)}
        )

    def index(self, path):
        return "".join(f'<a href="{name}">' for name in self.below(path)).encode()

    def listing(self, query):
        prefix, at = query["prefix"], int(query.get("continuation-token", 0))
        names = self.below(prefix)
        parts = [
            f"<CommonPrefixes><Prefix>{prefix}{x}</Prefix></CommonPrefixes>" if x.endswith("/")
            else f"<Contents><Key>{escape(prefix + x)}</Key>"
            f"<Size>{len(self.files[prefix + x])}</Size></Contents>"
            for x in names[at : at + 3]
        ]  # fmt: skip
        parts += [f"<NextContinuationToken>{at + 3}</NextContinuationToken>"] * (at + 3 < len(names))
        return f'<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{"".join(parts)}</ListBucketResult>'.encode()


def served(archive):
    return serving(lambda request: archive.respond(request))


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
    with served(Archive(faults=(502, 429, "stall", "short"))) as url:
        result = fetch(tmp_path, url)
        assert (result.downloaded, result.stars_without_files) == (len(WANTED), 1)
        (tmp_path / "out/kepler" / KEPLER[0]).write_bytes(b"half")
        again = fetch(tmp_path, url)
    assert (again.downloaded, again.already_there) == (1, len(WANTED) - 1)
    assert fits_in(tmp_path / "out") == WANTED and len(list(tmp_path.rglob("*.fits"))) == len(WANTED)


def test_mast_is_the_fallback_and_the_target_may_be_a_bucket(tmp_path, bucket):
    with served(Archive(faults=[502] * 99)) as mirror, served(Archive(faults=[502])) as mast:
        fetch(tmp_path, mirror, f"'{mast}'", bucket)
    assert fits_in(bucket) == WANTED


def test_stars_that_cannot_be_fetched_are_listed(tmp_path):
    with served(Archive(faults=[502] * 99)) as url, pytest.raises(ExobeamError, match="4 of 4 stars"):
        fetch(tmp_path, url)
    assert {row["result"] for row in csv_rows(tmp_path / "out/download_failures.csv")} == {"failed"}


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
