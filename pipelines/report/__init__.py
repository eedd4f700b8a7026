"""`exobeam report`: one self-contained HTML file on a dataset, a model, candidates, or all three."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import jinja2

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import load_with_arguments
from exobeam.errors import InputError
from exobeam.version import versions

# A page holds this many vetting sheets. Any more go into a folder beside it.
SHEETS_IN_PAGE, _SHEETS_IN_A_FILE = 200, 20


@dataclass(frozen=True)
class Report:
    """The result of `report`.

    Attributes:
        output: the path of the HTML file.
        sections: the sections that it has, out of candidates, comparison, model and dataset.
        sheets: how many vetting sheets it has.
    """

    output: str
    sections: list[str]
    sheets: int


def report(
    *,
    output: storage.PathLike,
    data: storage.PathLike | None = None,
    model_dir: storage.PathLike | Sequence[storage.PathLike] | None = None,
    candidates: storage.PathLike | None = None,
    data_dir: storage.PathLike | None = None,
    previous: storage.PathLike | None = None,
    config: Config = None,
    workers: int | None = None,
) -> Report:
    """Write a self-contained HTML report, with a section on each of `candidates`, `model_dir` and `data`.

    At least one of the three must be given. Vetting sheets beyond the first 200 go into the folder
    `NAME_sheets` beside it.

    Args:
        output: the HTML file to write.
        data: a dataset's folder. With `model_dir`, the model's evaluation on this dataset is preferred, and
            supplies the views of its worst mistakes.
        model_dir: a model's folder. Its curves come from the last `evaluate` of the test split, or else
            from the val split, which is evaluated now if need be. Or the folder of a cross-validation.
            Several are compared with the first, on its split.
        candidates: the CSV file from `vet`, `find`, `predict` or `search`, or any event table. The sheets
            of a run's own table follow the config.json beside it.
        data_dir: the folder of the candidates' light curves; the setting `paths.data_dir` by default. With
            neither, no vetting sheets are drawn.
        previous: an earlier run's table of candidates. Events that are new since then, or have another
            verdict, are marked.
        config: a preset's name, a config file or `Settings`; the default settings if omitted.
        workers: how many processes draw the vetting sheets; one per core by default.

    Returns:
        The report's path, its sections and its number of vetting sheets.

    Raises:
        InputError: there is nothing to report on, an input cannot be read, or `output` is not named as an
            HTML file.

    Example:
        >>> exobeam.report(candidates="vetted/candidates.csv", data_dir="kepler", output="report.html")
    """
    settings = load_with_arguments(config, {"paths.data_dir": data_dir})
    path = storage.canonical(output)
    if not (data or model_dir or candidates):
        raise InputError("say what to report on: --data, --model-dir or --candidates")
    if not path.lower().endswith((".html", ".htm")):
        raise InputError(f"the report is an HTML file, so {path} should end in .html")
    storage.refuse_to_replace(
        path, {"the table of candidates": storage.canonical(candidates) if candidates else None}
    )
    sections: dict[str, dict[str, Any]] = {}
    # Each section is imported only if it is wanted, since two load matplotlib and scikit-learn.
    if candidates:
        from exobeam.pipelines.report.candidates import candidates_section

        previous_path = storage.canonical(previous) if previous else None
        sections["candidates"] = candidates_section(
            storage.canonical(candidates), previous_path, settings, workers, {}
        )
    if model_dir:
        from exobeam.pipelines.report.model import model_section
        from exobeam.pipelines.report.saved_scores import preferred_scores

        folders = [model_dir] if isinstance(model_dir, str | os.PathLike) else model_dir
        first, *others = map(storage.canonical, folders)
        scores = preferred_scores(first, data)
        if others:
            from exobeam.pipelines.report.comparison import comparison_section  # It loads TensorFlow.

            sections["comparison"] = comparison_section(scores, others)
        sections["model"] = model_section(scores, settings.report.samples)
    if data:
        from exobeam.pipelines.report.dataset import dataset_section

        sections["dataset"] = dataset_section(data, settings.report.samples)
    return write_page(path, sections)


def write_page(path: str, sections: dict[str, dict[str, Any]]) -> Report:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(os.path.dirname(__file__)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    simulated = any(section["simulated"] for section in sections.values())
    sheets = sections["candidates"]["sheets"] if "candidates" in sections else []
    folder, files = f"{os.path.splitext(path)[0]}_sheets", dict[int, str]()
    # Each file is named by its content, so a page that is open, or an interrupted run, never shows a wrong
    # one.
    for start in range(SHEETS_IN_PAGE, len(sheets), _SHEETS_IN_A_FILE):
        batch = sheets[start : start + _SHEETS_IN_A_FILE]
        contents = json.dumps({sheet.event_id: sheet.contents() for sheet in batch})
        script = f"window.exobeamSheets = {{ ...window.exobeamSheets, ...{contents} }};\n".encode()
        name = f"sheets-{hashlib.sha256(script).hexdigest()[:16]}.js"
        storage.write_bytes(storage.join(folder, name), script)
        files |= {sheet.rank: f"{quote(os.path.basename(folder))}/{name}" for sheet in batch}
    shown = dict(sections)
    if section := sections.get("candidates"):
        table = section["table"] | {"files": files}
        shown["candidates"] = section | {
            "table": table,
            "inline": sheets[:SHEETS_IN_PAGE],
            "sheets": len(sheets),
        }
    page = environment.get_template("page.html").render(
        sections=shown, simulated=simulated, has_files=bool(files), version=versions()["exobeam"]
    )
    storage.write_bytes(path, page.encode())
    in_use = set(map(os.path.basename, files.values()))
    for name in storage.list_folder(folder).files:
        if re.fullmatch(r"sheets-\w{16}\.js", name) and name not in in_use:
            storage.remove(storage.join(folder, name))
    return Report(path, list(sections), len(sheets))
