"""Input past a limit gets a plain refusal, under a cap on memory and processor time."""

import gzip
import json
import resource
import shutil

import openpyxl
import pytest

import exobeam
from exobeam.errors import InputError
from support.tools import command, configured, flags

HEADER = "star_id,period_days,epoch_bjd,duration_hours"


def capped(*arguments, status=2, file_bytes=resource.RLIM_INFINITY):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))

    return "".join(command(*arguments, status=status, preexec_fn=cap))


def test_a_small_gzip_of_63_million_rows(tmp_path):
    (path := tmp_path / "t.csv.gz").write_bytes(
        gzip.compress(f"{HEADER}\n".encode()) + 63 * gzip.compress(b"1,2,3,4\n" * 10**6)
    )
    assert "more than 5,000,000 rows" in capped("validate", path)


@pytest.mark.parametrize("cell", ["A1048576", "XFD3", "XFD1048576"])
def test_a_workbook_with_one_far_cell(tmp_path, cell):
    book = openpyxl.Workbook()
    for row in (HEADER.split(","), *([star, 2.0, 2459001.0, 2.4] for star in range(1, 40))):
        book.active.append(row)
    book.active[cell] = "x"
    book.save(tmp_path / "t.xlsx")
    assert "table" in capped("validate", tmp_path / "t.xlsx", status=0)


@pytest.mark.parametrize("setting", ["injection.per_star=1000000000", "views.global_view.bins=2000000000"])
def test_a_huge_setting(setting):
    with pytest.raises(InputError, match=setting.partition("=")[0]):
        configured(setting)


def test_too_many_injections_in_all(survey, tmp_path):
    options = flags(events=survey / "events.csv", data_dir=survey, output_dir=tmp_path, workers=1)
    overrides = flags(set=["injection.per_star=100000", "limits.max_table_rows=1000000"])
    assert "injection.per_star" in capped("prepare", *options, *overrides)


def test_a_full_disk(dataset, tmp_path):
    options = flags(data=dataset, output_dir=tmp_path, to="parquet")
    assert "cannot write" in capped("convert", *options, status=1, file_bytes=5000)


@pytest.mark.parametrize("content", [{"a": 1}, {"state": 3, "model": [], "previous": "x", "stage": {}}, []])
def test_json_with_the_wrong_keys(model, tmp_path, content):
    own = shutil.copytree(model, tmp_path / "model")
    (own / "status.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match="damaged"):
        exobeam.status(own)
    (tmp_path / "models").mkdir()
    (tmp_path / "models/current.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match="damaged"):
        exobeam.rollback(tmp_path)


def test_rollback_never_points_at_a_model_that_is_gone(model, tmp_path):
    for name in ("a", "c"):
        shutil.copytree(model, tmp_path / "models" / name)
    pointer = tmp_path / "models/current.json"
    pointer.write_text(before := json.dumps({"model": "c", "previous": ["b"]}))
    with pytest.raises(InputError, match="gone"):
        exobeam.rollback(tmp_path)
    assert pointer.read_text() == before


@pytest.mark.parametrize("period", ["1e-6", "1e9"])
def test_an_absurd_period_is_a_bad_row(tmp_path, period):
    (tmp_path / "t.csv").write_text(f"{HEADER}\n1,{period},2459001,0.00001\n2,3,2459001,2\n")
    with pytest.raises(InputError, match="period"):
        exobeam.validate(events=tmp_path / "t.csv", strict=True)


def test_a_quoted_note_over_two_lines(tmp_path):
    (tmp_path / "t.csv").write_text(
        f'{HEADER},note\n1,3,2459001,2,"seen twice,\n# and again"\n2,3,2459001,2,ok\n'
    )
    assert exobeam.inspect(tmp_path / "t.csv")["usable_rows"] == 2
