"""Event tables as people save them give the clean table's events, or a message that names the cause."""

import gzip
import io
import re

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

import exobeam
from exobeam.errors import InputError
from exobeam.transforms.events.splitting import make_splitter
from exobeam.transforms.events.star_list import read_star_list
from exobeam.transforms.events.stored_columns import stored_columns
from exobeam.transforms.events.table import read_event_table, rows_filtered_out
from exobeam.transforms.star_ids import StarId, parse_star_id
from exobeam.transforms.times import to_bjd
from support.tools import configured

CLEAN = """kepid,tce_plnt_num,tce_period,tce_time0bk,tce_duration,tce_steff,av_training_set
757450,1,8.88492,134.452,2.078,5330.00,PC
11442793,2,331.604,140.479,14.49,5970.00,AFP
892667,1,2.26211,132.171,7.509,6100.00,UNK
"""


def read(tmp_path, content, *overrides):
    (tmp_path / "table").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_event_table(str(tmp_path / "table"), configured(*overrides))


def meaning(table):
    columns = stored_columns(table.raw, table.columns, table.star_ids, table.labels, ())
    return (
        [table.ephemeris(row) for row in range(len(table))],
        table.numbers,
        table.missions,
        table.report.reasons,
        columns,
    )


def through(name):
    def convert(text):
        buffer = io.StringIO() if name.startswith("ascii") else io.BytesIO()
        Table.read(text, format="ascii.csv").write(buffer, format=name)
        return buffer.getvalue()

    return convert


def as_xlsx(text):
    import openpyxl

    book = openpyxl.Workbook()
    buffer = io.BytesIO()
    table = Table.read(text, format="ascii.csv")
    book.active.append(["Notes only"])
    sheet = book.create_sheet()
    for row in (["My TCEs"], [], table.colnames, *table.as_array().tolist()):
        sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def as_parquet(text):
    from pyarrow import csv, parquet

    parquet.write_table(csv.read_csv(io.BytesIO(text.encode())), buffer := io.BytesIO())
    return buffer.getvalue()


VARIANTS = {
    "comments and titles": lambda t: '# a "note\nMy export of kepid values,,,\n\n' + t + "# end\n",
    "bom and crlf": lambda t: t.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda t: t.replace("\n", "\r"),
    "utf-16 tabs": lambda t: t.replace(",", "\t").encode("utf-16"),
    "decimal commas": lambda t: "sep=;\n" + t.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda t: re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', t),
    "some decimal commas": lambda t: t.replace(",", ";").replace(".", ",").replace(",00", ".00"),
    "header in words": lambda t: t.replace("_", " ").title(),
    "upper case": str.upper,
    "lower case": str.lower,
    "padding": lambda t: t.replace(",", " ,  "),
    "spaces": lambda t: t.replace(",", "   "),
    "empty rows": lambda t: t.replace("\n", ",\n,,,,,,\n\n"),
    "prefixed ids": lambda t: re.sub(r"(?m)^(\d+)", r"KIC \1", t),
    "float ids": lambda t: re.sub(r"(?m)^(\d+),(\d)", r"\1.0,\2.0", t),
    "thousands": lambda t: t.replace("11442793", '"11,442,793"'),
    "trailing zeros gone": lambda t: t.replace(".00", ""),
    "commented header": lambda t: "# " + t,
    "gzip": lambda t: gzip.compress(t.encode()),
    "xlsx": as_xlsx,
    "parquet": as_parquet,
    **{name: through(name) for name in ("ascii.ipac", "votable", "fits")},
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_resaved_table_means_the_same(variant, tmp_path):
    assert meaning(read(tmp_path, VARIANTS[variant](CLEAN))) == meaning(read(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("name", "star", "period", "epoch_bjd", "hours", "label"),
    [
        ("dr24_tce", 1162345, 0.83185, 2454965.227, 2.392, "AFP"),
        ("dr24_tce_all_columns", 5942808, 0.626283, 2454964.904, 1.164, None),
        ("dr24_tce_stellar", 1162345, 0.83185, 2454965.227, 2.392, "AFP"),
        ("dr24_tce_unlabelled_resaved", 1162345, 0.83185, 2454965.227, 2.392, ""),
        ("dr25_koi", 11446443, 2.470613377, 2454955.763305, 1.74319, "CONFIRMED"),
        ("koi_cumulative", 10797460, 9.48803557, 2455003.53875, 2.9575, "CONFIRMED"),
        ("k2_tces_dattilo2019", 200001049, 28.94461125, 2456835.122414, 2.990041376, "J"),
        ("tess_tces_yu2019", 278825952, 2.390579, 2458326.555018, 4.94276114, "EB"),
        ("tess_tcestats_resaved", 1003831, 1.65114, 2458518.2, 0.872646, ""),
        ("tess_tcestats_s0001", 114985772, 19.0261, 2458330.82, 13.244, ""),
        ("toi_archive", 50365310, 2.1713484, 2459229.630046, 2.0172196, "FP"),
        ("toi_exofop_2025", 231663901, 1.4303699496507, 2458326.009117, 1.6165994039944, "KP"),
        ("toi_mit_release", 470911286, 1.6212474, 2458981.4849967, 3.262, "PC"),
    ],
)
def test_real_tables(real, name, star, period, epoch_bjd, hours, label):
    table = read_event_table(str(real / f"tables/{name}.csv"), configured())
    table.report.enforce(configured().validation)
    first = table.ephemeris(0)
    assert (table.star_ids[0], first.period_days) == (star, period)
    assert (to_bjd(first.epoch), 24 * first.duration_days) == pytest.approx(
        (epoch_bjd, hours), rel=0, abs=1e-7
    )
    assert label in (None, table.labels[0])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("dr24_tce_no_duration", r"no duration \(tce_duration\).*Download the table again"),
        ("dr24_tce_rounded_bjd", "rounded too coarsely.*tce_time0bk"),
        ("k2pandc_default_columns", "no star id.*no epoch.*no duration.*all columns"),
    ],
)
def test_real_tables_that_cannot_be_folded(real, name, message):
    with pytest.raises(InputError, match=message):
        exobeam.validate(events=real / f"tables/{name}.csv")


def test_the_papers_split(real):
    settings = configured("split.method=paper", preset="astronet")
    table = read_event_table(str(real / "tables/dr24_tce.csv"), settings)
    rows = sorted(set(range(len(table))) - rows_filtered_out(table, settings).keys())
    splitter = make_splitter(settings.split, rows)
    stars = np.array(table.star_ids)
    labels = np.array(table.labels)
    train, test = ([row for row in rows if splitter(None, "", row) == name] for name in ("train", "test"))
    assert (len(rows), len(test), np.sum(labels[test] == "PC")) == (15737, 1574, 360)
    assert np.isin(stars[test], stars[train]).sum() == 884


def test_the_split_by_star_follows_its_fractions_and_seed():
    stars = [StarId("kepler", number) for number in range(5000)]
    splitters = (make_splitter(configured(f"split.seed={seed}").split, ()) for seed in (0, 1))
    first, other = ([splitter(star, "", 0) for star in stars] for splitter in splitters)
    assert [first.count(name) / 5000 for name in ("train", "val", "test")] == pytest.approx(
        [0.8, 0.1, 0.1], abs=0.02
    )
    assert first != other


def test_the_report_counts_each_condition(tmp_path):
    rows = [
        "5,1,,140,2,1,PC",
        "6,1,0,140,2,1,PC",
        "7,1,1,140,30,1,PC",
        "8,1,3,2455001.5,2,1,PC",
        "757450,1,3,140,2,1,PC",
    ]
    rows += [
        "x,1,3,140,2,1,PC",
        "9,1,3,140,2,1,PLANET?",
        "10,1,abc,140,2,1,PC",
        "11,1,3,140,2,9000,PC",
        "1.14428E+07,1,3,140,2,1,PC",
    ]
    report = read(tmp_path, CLEAN + "\n".join(rows), "validation.rules.tce_steff.max=7000").report
    assert {found.condition: found.sample_lines for found in report.violations} == {
        "tce_period is blank": (5,),
        "tce_period is not positive": (6,),
        "tce_duration is not shorter than the period": (7,),
        "tce_time0bk, read as BKJD, is not a plausible epoch for the mission": (8,),
        "the event's id is not unique: an earlier row has it": (9,),
        "kepid is not a whole star id": (10, 14),
        "the label is in no class (PLANET?)": (11,),
        "tce_period is not a number": (12,),
        "tce_steff is above 7000": (13,),
    }
    with pytest.raises(InputError, match="10 of 13 rows are bad"):
        report.enforce(configured().validation)
    report.enforce(configured("validation.max_bad_row_fraction=0.9").validation)
    with pytest.raises(InputError, match="strict"):
        report.enforce(configured("validation.max_bad_row_fraction=0.9", "validation.strict=true").validation)


def test_a_mapping_needs_its_units(tmp_path):
    text = "target,P,T0,width\nTIC 5,2.5,1400.25,90\n"
    mapping = "events.columns={star_id: target, period: P, epoch: T0, duration: width}"
    with pytest.raises(InputError, match=r"events\.columns\.period"):
        read(tmp_path, text)
    with pytest.raises(InputError, match="duration_unit"):
        read(tmp_path, text, mapping)
    with pytest.raises(InputError, match="epoch_system"):
        read(tmp_path, text, mapping, "events.columns.duration_unit=minutes")
    table = read(
        tmp_path, text, mapping, "events.columns.duration_unit=minutes", "events.columns.epoch_system=btjd"
    )
    assert (table.missions, to_bjd(table.epoch[0]), table.duration_days[0]) == (["tess"], 2458400.25, 0.0625)


def test_tess_times_under_keplers_column_name(tmp_path):
    text = "ticid,tce_plnt_num,tce_period,tce_time0bk,tce_duration\n5,1,2.5,{},2\n"
    assert to_bjd(read(tmp_path, text.format(1400.5)).epoch[0]) == 2458400.5
    with pytest.raises(InputError, match="epoch_system"):
        read(tmp_path, text.format(3600.5))


def test_k2pandc_keeps_the_default_row(tmp_path):
    text = "pl_name,epic_hostname,default_flag,disposition,pl_orbper,pl_tranmid,pl_trandur\n"
    table = read(
        tmp_path, text + "b,EPIC 201000001,0,CONFIRMED,,,\nb,EPIC 201000001,1,CONFIRMED,3.5,2457000.25,2\n"
    )
    assert (table.usable_rows_by_star(), table.numbers[1], table.report.reasons) == ({201000001: [1]}, 1, {})


def test_dr25_labels_come_from_the_koi_table(tmp_path):
    (tmp_path / "koi.csv").write_text(
        "kepid,koi_tce_plnt_num,koi_disposition\n757450,1,CONFIRMED\n11442793,1,CONFIRMED\n892667,1,CANDIDATE\n"
    )
    table = read(tmp_path, re.sub(",(PC|AFP|UNK)", ",", CLEAN), f"events.koi_table={tmp_path / 'koi.csv'}")
    assert table.labels == ["CONFIRMED", "NOT_KOI", "CANDIDATE"]
    assert [table.scheme.has_class(label) for label in table.labels] == [True, True, False]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (CLEAN.split("\n")[0], "no rows"),
        (CLEAN.replace("PC", '"PC'), "quote is opened"),
        (b"PK\x03\x04x", "xlsx"),
    ],
)
def test_unreadable_tables(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_comma_that_could_be_either_is_not_guessed(tmp_path):
    text = "kepid;tce_plnt_num;tce_period;tce_time0bk;tce_duration\n757450;1;8,885;134,452;2,078\n"
    with pytest.raises(InputError, match="decimals or thousands"):
        read(tmp_path, text)
    assert read(tmp_path, text, "events.decimal_mark=,").period_days[0] == 8.885


def test_the_row_limit(tmp_path):
    with pytest.raises(InputError, match="more than 2 rows"):
        read(tmp_path, CLEAN, "limits.max_table_rows=2")


@given(at=st.integers(0, len(CLEAN)), junk=st.text(',;"\n\t #.-e1\x00\u2212', max_size=6))
def test_a_damaged_table_gives_sound_rows_or_an_error(tmp_path_factory, at, junk):
    try:
        table = read(tmp_path_factory.mktemp("table"), CLEAN[:at] + junk + CLEAN[at + 1 :])
    except InputError:
        return
    for rows in table.usable_rows_by_star().values():
        assert all(
            0 < table.duration_days[row] < table.period_days[row] and np.isfinite(table.epoch[row])
            for row in rows
        )


@given(st.integers(1, 10**10), st.sampled_from(["{}", "{}.0", "{:,}", "TIC {}", "tic-{:016d}", "{:.10e}"]))
def test_star_ids(number, form):
    assert parse_star_id(form.format(number))[1] == number


@pytest.mark.parametrize(
    "text",
    [
        "757450\n892667",
        "\ufeffMy stars\r\n757450.0,\r\n\r\n892667 # noisy\r\n757450\r\n",
        "id\n757450\n892667\n",
    ],
)
def test_star_lists(tmp_path, text):
    (tmp_path / "stars").write_text(text)
    listed = read_star_list(str(tmp_path / "stars"), configured())
    assert (list(listed.stars), listed.report.reasons) == ([("", 757450), ("", 892667)], {})
