"""The manual agrees with the product."""

import re
import runpy
import shlex
import sys

import pytest

import exobeam
from support.commands import assert_parses
from support.tools import ROOT, code_blocks, csv_rows, run, write_rows

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def prose_of(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


@pytest.mark.parametrize("page", ["settings", "python-api"])
def test_a_generated_page_is_current(page, capsys):
    runpy.run_path(str(ROOT / f"docs/tools/generate_{page.replace('-', '_')}.py"), run_name="__main__")
    generated = capsys.readouterr().out
    assert generated == (ROOT / f"docs/reference/{page}.md").read_text(), "run `make docs`"
    assert "|  |" not in generated, "a setting has no description"


def test_the_python_reference_describes_every_argument_and_field():
    reference = (ROOT / "docs/reference/python-api.md").read_text()
    entries = dict(re.findall(r"(?ms)^### (\S+)$(.*?)(?=^##|\Z)", reference))
    missing = []
    for line in (ROOT / "tests/formats/interface.txt").read_text().splitlines():
        if promised := re.fullmatch(r"(?:function|class) (?:recordio\.)?(\S+): (.*)", line):
            owner, names = promised[1], re.findall(r"[a-z]\w*", promised[2])
            described = {
                "self",
                "label",
                *re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", entries.get(owner, "")))),
            }
            missing += [f"{owner}.{name}" for name in names if name not in described]
    assert not missing


def test_every_command_and_setting_that_the_manual_names_exists():
    keys = re.findall(r"(?m)^\| `([\w.]+)`", (ROOT / "docs/reference/settings.md").read_text())
    sections = "|".join(exobeam.Settings.model_fields)
    for page in PAGES:
        shell = "".join(code_blocks(page, "sh")).replace("\\\n", " ")
        for line in re.findall(r"(?m)^exobeam (.*)", shell):
            assert_parses(shlex.split(line, comments=True))
        for key in re.findall(rf"`((?:{sections})\.[a-z_.]+)[`=]", page.read_text()):
            is_file = re.search(r"\.(csv|json|yaml|html|png|onnx)$", key)
            assert is_file or any(f"{known}.".startswith(f"{key}.") for known in keys), (page, key)


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", prose_of(page)):
            target = page.parent / path if path else page
            headings = re.findall(r"(?m)^#+ (.*)", prose_of(target)) if anchor and target.exists() else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append((page.name, path, anchor))
    assert not broken


@pytest.mark.long
def test_the_beam_pages_examples_run(survey, model, tmp_path):
    (tmp_path / "kepler").symlink_to(survey)
    (tmp_path / "model").symlink_to(model)
    rows = csv_rows(survey / "events.csv")[:10]
    write_rows(tmp_path / "tces.csv", rows)
    (tmp_path / "stars.txt").write_text("20000001\n20000002\n")
    page = "\n".join(code_blocks("docs/how-to/beam-pipelines.md", "python"))
    page = page.replace("0007/000757450", "0200/020000001").replace("757450", "20000001")
    (tmp_path / "page.py").write_text(page)
    assert "KIC 20000001 scatters by" in run(sys.executable, "page.py", cwd=tmp_path)

    plain, clipped = (exobeam.load_dataset(tmp_path / name, "all") for name in ("dataset", "clipped"))
    assert list(plain.table["event_id"]) == list(clipped.table["event_id"]) and len(plain) == len(rows)
    assert (plain.views["global_view"] != clipped.views["global_view"]).any()
    stars = list(clipped.table["star_id"])
    assert list(clipped.table["siblings"]) == [stars.count(star) - 1 for star in stars]
    assert list(exobeam.load_dataset(tmp_path / "mine", "all").table["event_id"]) == ["20000001_1"]
    assert len(csv_rows(tmp_path / "found/stars.csv")) == len(list(tmp_path.glob("saved/*"))) == 2
    assert all(float(x["depth_ppm"]) > 1000 for x in csv_rows(tmp_path / "found/events.csv"))
    assert sum(bool(x["score"]) for x in csv_rows(tmp_path / "scores.csv")) == len(rows)


def test_the_readmes_pipeline_runs(survey, tmp_path, monkeypatch):
    (tmp_path / "kepler").symlink_to(survey)
    rows = csv_rows(survey / "events.csv")[:3]
    (tmp_path / "tables").mkdir()
    write_rows(tmp_path / "tables/dr24-tce.csv", [*rows, rows[0] | {"kepid": 757450}])  # It has no files.
    monkeypatch.chdir(tmp_path)
    exec(code_blocks("README.md", "python")[0], {})
    assert len(exobeam.load_dataset("dataset", "all")) == 3
