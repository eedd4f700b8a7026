"""The tutorials run as they are written, against a local archive that serves the real files."""

import re
import shlex

from support.archive import Archive, served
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
