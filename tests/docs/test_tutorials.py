"""The tutorials run as they are written, against a local archive that serves the real files."""

import re
import shlex

import pytest

import exobeam
from support.archive import Archive, served
from support.browser import opened, saved_decisions
from support.tools import ROOT, code_blocks, command, csv_rows, run


def run_commands(blocks, archive, folder):
    """Returns what the commands print. The archive's address is the one thing that is added to them."""
    printed = ""
    with served(archive) as url:
        mirror = "--set", f"download={{mirror_url: '{url}', tables_url: '{url}/tap', mast_url: null}}"
        for line in "".join(blocks).replace("\\\n", " ").splitlines():
            program, *words = shlex.split(line)
            if program == "exobeam":
                printed += command(*words, *(mirror if words[0] == "download" else ()), cwd=folder)[0]
            else:
                printed += run("sh", "-c", line, cwd=folder)
    return printed


def test_the_tess_tutorial_finds_the_planets_that_it_lists(real, tmp_path, monkeypatch, capsys):
    page, files = "docs/tutorials/tess.md", {}
    for path in (real / "tess").iterdir():
        _, sector, star, *_ = path.name.split("-")
        files["/".join(["tess", sector, *re.findall("....", star), path.name])] = path.read_bytes()
    archive = Archive(files, table=(real / "tables/toi_archive.csv").read_bytes(), page_size=100)
    run_commands(code_blocks(page, "sh"), archive, tmp_path)

    listed = re.findall(
        r"(?m)^\| (\d+) \| ([\d.]+) \| .* \| (\w+) \| (TOI [\d.]+) \|$", (ROOT / page).read_text()
    )
    assert listed and set(listed) == {
        (row["star_id"], f"{float(row['period_days']):.3f}", row["verdict"], row["known_as"])
        for row in csv_rows(tmp_path / "found/candidates.csv")
    }
    monkeypatch.chdir(tmp_path)
    exec(code_blocks(page, "python")[0], {})
    printed = capsys.readouterr().out
    assert "3.93 days: planet_candidate" in printed and float(printed.split()[-1]) > 0.5

    page = "docs/how-to/follow-up.md"
    run_commands(code_blocks(page, "sh"), archive, tmp_path)
    exec(code_blocks(page, "python")[0], {})
    assert (tmp_path / "proposal/table.tex").read_text().count("TIC 413248763 & 2027-") >= 2


def test_decisions_made_by_keyboard_become_a_model(browser, tmp_path):
    find, *later = code_blocks("docs/tutorials/vet-and-train.md", "sh")
    run_commands([find], Archive(), tmp_path)
    before = csv_rows(tmp_path / "found/candidates.csv")
    page, trouble = opened(browser, tmp_path / "found/report.html")
    page.fill("#vetter", "Ana")
    page.keyboard.press("Enter")
    page.keyboard.press("v")
    keys = {"planet_candidate": "p", "eclipsing_binary": "b", "off_target": "o", "false_alarm": "f"}
    for count, row in enumerate(before, 1):
        while row["event_id"] not in page.inner_text("#sheet-title"):
            assert "single" in page.inner_text("#sheet-title")
            page.keyboard.press("j")
        assert page.locator("#panels > svg").count() == 9
        page.keyboard.press(keys[row["verdict"]])
        if count == 10:
            page.reload()
            assert page.inner_text("#count").startswith("10 of")
    decided = csv_rows(saved_decisions(page, tmp_path / "decisions.csv"))
    assert [x["event_id"] for x in decided] == [x["event_id"] for x in before] and len(before) > 10
    assert {x["vetter"] for x in decided} == {"Ana"} and not trouble

    run_commands(later, Archive(), tmp_path)
    scores = [
        {x["event_id"]: x["score"] for x in rows}
        for rows in (before, csv_rows(tmp_path / "found/candidates.csv"))
    ]
    assert scores[0].keys() == scores[1].keys() and scores[0] != scores[1]
    page.reload()
    assert page.inner_text("#count").startswith(f"{len(before)} of")


@pytest.mark.long
def test_the_kepler_tutorial_trains_a_model_and_scores_with_it(real, tmp_path):
    page = "docs/tutorials/kepler.md"
    files = {str(path.relative_to(real)): path.read_bytes() for path in real.glob("kepler/*/*/*.fits")}
    archive = Archive(files, table=(real / "tables/dr24_tce.csv").read_bytes(), page_size=100)
    (tmp_path / "tutorial.yaml").write_text(code_blocks(page, "yaml")[0])
    # The last block fetches the whole mission.
    printed = run_commands(code_blocks(page, "sh")[:-1], archive, tmp_path)

    assert float(re.search(r"(?m)^  auc +([\d.]+)", printed)[1]) > 0.6
    assert "11442793" not in (tmp_path / "model/train_stars.txt").read_text()
    assert "KIC 11442793: score" in printed and (tmp_path / "views.png").exists()


@pytest.mark.long
def test_the_star_classes_tutorial_classifies_simulated_stars(tmp_path, monkeypatch):
    page = "docs/tutorials/star-classes.md"
    monkeypatch.chdir(tmp_path)
    exec(code_blocks(page, "python")[0], {})
    printed = run_commands(code_blocks(page, "sh"), Archive({}, table=b"", page_size=1), tmp_path)

    assert float(re.search(r"(?m)^  balanced_accuracy +([\d.]+)", printed)[1]) > 0.9
    assert "by magnitude:" in printed and "SIMULATED" in printed
    predicted = {row["star_id"]: row for row in csv_rows(tmp_path / "classes.csv")}
    assert len(predicted) == 150
    assert sum(row["predicted_label"] == row["label"] for row in predicted.values()) > 140
    # From files, each star gets the probabilities that its stored example got, and keeps its other columns.
    for row in csv_rows(tmp_path / "model/metrics/test_scores.csv"):
        for column in ("probability_binary", "probability_quiet", "magnitude"):
            assert float(predicted[row["star_id"]][column]) == pytest.approx(float(row[column]), abs=1e-5)

    # A mistyped label is named, and so is a table without labels.
    stars = [f"{star},{row['label']}" for star, row in predicted.items()][::10]
    for header, message in (
        ("star_id,label", "label qiuet is too rare"),
        ("star_id,kind", "column named label"),
    ):
        (tmp_path / "few.csv").write_text("\n".join([header, *stars, f"{list(predicted)[1]},qiuet"]))
        config = exobeam.load_settings("star-classes", ["split={train: 1, val: 0, test: 0}"])
        exobeam.sequences(stars="few.csv", data_dir="curves", output_dir="few", config=config, workers=1)
        with pytest.raises(exobeam.errors.InputError, match=message):
            exobeam.cross_validate(data="few", model_dir="folds", folds=2)
