"""The manual agrees with the product."""

import re
import shlex
import sys

import exobeam
from support.commands import assert_parses
from support.tools import ROOT, code_blocks, csv_rows, run, write_rows


def test_the_settings_page_is_current_and_complete():
    generated = run(sys.executable, ROOT / "docs/generate_settings.py")
    assert generated == (ROOT / "docs/settings.md").read_text(), "run `make docs`"
    assert "|  |" not in generated


def test_the_docs_commands_settings_and_links_exist():
    keys = re.findall(r"(?m)^\| `([\w.]+)`", (ROOT / "docs/settings.md").read_text())
    sections = "|".join(exobeam.Settings.model_fields)
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        content = page.read_text()
        shell = "".join(re.findall(r"(?s)```sh\n(.*?)```", content))
        for line in re.findall(r"(?m)^exobeam (.*)", shell.replace("\\\n", " ")):
            assert_parses(shlex.split(line, comments=True))
        for key in re.findall(rf"`((?:{sections})\.[a-z_.]+)[`=]", content):
            assert re.search(r"\.(csv|json|yaml|html|png)$", key) or any(
                x == key or x.startswith(f"{key}.") for x in keys
            ), (page, key)
        for link in re.findall(r"\]\(([^)#:]+)[)#]", content):
            assert (page.parent / link).exists(), (page, link)


def test_the_beam_pages_examples_run(survey, model, tmp_path):
    (tmp_path / "kepler").symlink_to(survey)
    (tmp_path / "model").symlink_to(model)
    rows = csv_rows(survey / "events.csv")[:10]
    write_rows(tmp_path / "tces.csv", rows)
    (tmp_path / "stars.txt").write_text("20000001\n20000002\n")
    (tmp_path / "page.py").write_text("\n".join(code_blocks("beam.md", "python")))
    assert "KIC 20000001 scatters by" in run(sys.executable, "page.py", cwd=tmp_path)

    plain, clipped = (exobeam.load_dataset(tmp_path / name, "all") for name in ("dataset", "clipped"))
    assert list(plain.table["event_id"]) == list(clipped.table["event_id"]) and len(plain) == len(rows)
    assert (plain.views["global_view"] != clipped.views["global_view"]).any()
    stars = list(clipped.table["star_id"])
    assert list(clipped.table["siblings"]) == [stars.count(star) - 1 for star in stars]
    assert len(csv_rows(tmp_path / "found/stars.csv")) == len(list(tmp_path.glob("saved/*"))) == 2
    assert all(float(x["depth_ppm"]) > 1000 for x in csv_rows(tmp_path / "found/events.csv"))
    assert sum(bool(x["score"]) for x in csv_rows(tmp_path / "scores.csv")) == len(rows)
