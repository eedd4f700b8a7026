"""`exobeam report`: one self-contained HTML file on a dataset, a model, candidates, or all three."""

import os
from dataclasses import dataclass
from typing import Any

import jinja2

from exobeam import storage
from exobeam.configs import Config
from exobeam.configs.loading import with_flags
from exobeam.errors import InputError
from exobeam.version import versions


@dataclass(frozen=True)
class Report:
    output: str
    sections: list[str]
    sheets: int


def report(
    *,
    output: storage.PathLike,
    data: storage.PathLike | None = None,
    model_dir: storage.PathLike | None = None,
    candidates: storage.PathLike | None = None,
    data_dir: storage.PathLike | None = None,
    previous: storage.PathLike | None = None,
    config: Config = None,
    workers: int | None = None,
) -> Report:
    """Write a report with a section for each input that is given.

    Args:
        output: the HTML file.
        data: a dataset. With `model_dir`, it also supplies the views of the worst mistakes.
        model_dir: a model. Its curves come from the last `evaluate` of test, or else from val.
        candidates: the CSV from `vet`, `find`, `predict` or `search`, or any event table.
        data_dir: the candidates' light curves, for the vetting sheets.
        previous: an earlier run's candidates. What is new since then, or has another verdict, is marked.
        workers: how many processes draw the sheets; one for each core unless given.
    """
    from exobeam.pipelines.report.candidates import candidates_section
    from exobeam.pipelines.report.dataset import dataset_section
    from exobeam.pipelines.report.model import model_section

    settings = with_flags(config, {"paths.data_dir": data_dir})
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
        earlier = storage.canonical(previous) if previous else None
        sections["candidates"] = candidates_section(storage.canonical(candidates), earlier, settings, workers)
    if model_dir:
        sections["model"] = model_section(storage.canonical(model_dir), data, settings.report.samples)
    if data:
        sections["dataset"] = dataset_section(data, settings.report.samples)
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
    return Report(path, list(sections), len(sections["candidates"]["sheets"]) if candidates else 0)
