"""`exobeam report`: one self-contained HTML file on a dataset, a model, candidates, or all three."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jinja2

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import load_with_arguments
from exobeam.errors import InputError
from exobeam.version import versions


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

    At least one of the three must be given.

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
    from exobeam.pipelines.report.candidates import candidates_section
    from exobeam.pipelines.report.dataset import dataset_section
    from exobeam.pipelines.report.model import model_section
    from exobeam.pipelines.report.saved_scores import preferred_scores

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
    if candidates:
        previous_path = storage.canonical(previous) if previous else None
        sections["candidates"] = candidates_section(
            storage.canonical(candidates), previous_path, settings, workers, {}
        )
    if model_dir:
        folders = [model_dir] if isinstance(model_dir, str | os.PathLike) else model_dir
        first, *others = map(storage.canonical, folders)
        scores = preferred_scores(first, data)
        if others:
            from exobeam.pipelines.report.comparison import comparison_section  # It loads TensorFlow.

            sections["comparison"] = comparison_section(scores, others)
        sections["model"] = model_section(scores, settings.report.samples)
    if data:
        sections["dataset"] = dataset_section(data, settings.report.samples)
    return write_page(path, sections)


def write_page(path: str, sections: dict[str, dict[str, Any]]) -> Report:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(os.path.dirname(__file__)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    simulated = any(section["simulated"] for section in sections.values())
    page = environment.get_template("page.html").render(
        sections=sections, simulated=simulated, version=versions()["exobeam"]
    )
    storage.write_bytes(path, page.encode())
    sheet_count = len(sections["candidates"]["sheets"]) if "candidates" in sections else 0
    return Report(path, list(sections), sheet_count)
