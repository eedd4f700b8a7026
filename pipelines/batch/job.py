"""A batch job's settings and paths, which all of its stages share."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from exobeam import storage
from exobeam.configs import Settings, load_settings
from exobeam.configs.deployment import JobSettings
from exobeam.configs.plug_ins import find_training_code, load_plug_ins
from exobeam.configs.settings import COMBINED
from exobeam.errors import ExobeamError, InputError
from exobeam.pipelines.batch.promotion import MODELS
from exobeam.transforms.events.star_list import read_star_list
from exobeam.transforms.files import read_rows
from exobeam.transforms.lightcurves.file_index import FileIndex

# The sections that say how tables and light curves are read.
READING_SECTIONS = ("events", "validation", "labels", "light_curves", "limits")
Counts = dict[str, Any]


@dataclass(frozen=True)
class Stage:
    """One stage of a batch job. It is run if `depends_on` has changed, or its output is not intact.

    Attributes:
        depends_on: the settings and the hashes of inputs that determine the output, as JSON values.
        is_intact: returns whether the last run's output is still all there.
        run: does the work, and returns the counts for the stage's status.
    """

    depends_on: list[Any]
    is_intact: Callable[[], bool]
    run: Callable[[], Counts]


class StagePartlyDone(ExobeamError):
    """A stage did only part of its work, and the later stages can go on without the rest."""


class Job:
    """A batch job's settings and paths, checked to give each of its stages the inputs that it needs.

    Attributes:
        search_events: the path of the search's events.csv; None if the job has no search stage.
        dataset: the folder of the dataset to train on, which is the combined one if there are sets.
        models: the folder of trained models.
        pipeline_options: the keyword arguments to pass to every Beam job.
    """

    def __init__(
        self, settings: Settings, folder: str, workers: int | None, beam_args: Sequence[str]
    ) -> None:
        self.folder, self.stages = folder, settings.job.stages
        data_dir, events = settings.paths.data_dir, settings.paths.events
        # Without a table there is nothing to train on, so the usual stages give way to those of `find`.
        if data_dir and not (events or settings.sets) and self.stages == JobSettings().stages:
            self.stages = ("search", "vet", "report")
        if not data_dir and "download" in self.stages:
            data_dir = self.path("data")
        if not events and data_dir and settings.job.tables:
            events = storage.join(data_dir, f"{settings.job.tables[0]}.csv")
        fixed = {"output.keep_star_results": True, "dataflow.wait": True}
        self.settings = load_settings(settings, fixed | {"paths.data_dir": data_dir, "paths.events": events})
        self.search_events = self.path("search", "events.csv") if "search" in self.stages else None
        self.dataset = self.path("dataset", COMBINED) if settings.sets else self.path("dataset")
        self.models = self.path(MODELS)
        self.pipeline_options: dict[str, Any] = {"workers": workers, "beam_args": beam_args}
        self._check_inputs()

    def path(self, *names: str) -> str:
        return storage.join(self.folder, *names)

    def sections(self, *names: str) -> dict[str, Any]:
        """Return these sections of the settings as JSON values."""
        return self.settings.model_dump(mode="json", include=set(names))

    def plug_in_hashes(self) -> list[str]:
        return [code.sha256 for code in load_plug_ins(self.settings)]

    def training_code_hashes(self) -> list[str]:
        """Return the hashes of the source of the user's own model and exporters."""
        exporters = [exporter.type for exporter in self.settings.exporters.values() if exporter]
        names = [self.settings.model.architecture, *exporters]
        return [find_training_code(name, self.settings).sha256 for name in names if ":" in name]

    def found_nothing(self) -> bool:
        """Whether the job has a search stage, and its table of events has no rows."""
        return self.search_events is not None and not read_rows(self.search_events)

    def _check_inputs(self) -> None:
        paths, sets = self.settings.paths, self.settings.sets
        # Each entry names an input, the stages that need it, and what supplies it, if anything does.
        needs = [
            (
                "paths.data_dir, or the stage download",
                {"search", "prepare", "predict", "vet"},
                paths.data_dir or sets,
            ),
            ("paths.events", {"validate"}, paths.events),
            (
                "paths.events, or the stage search",
                {"prepare", "predict", "vet"},
                paths.events or sets or self.search_events,
            ),
            ("paths.stars or paths.events", {"download"}, paths.stars or paths.events),
        ]
        problems = []
        for input_name, needed_by, supplied in needs:
            stages = sorted(needed_by.intersection(self.stages))
            if stages and not supplied:
                problems.append(f"{' and '.join(stages)} need {input_name}")
        if problems:
            raise InputError("\n  ".join(["The job lacks inputs:", *problems]))


def content_hash(path: str | None) -> str | None:
    return hashlib.sha256(storage.read_bytes(path)).hexdigest() if path and storage.exists(path) else None


def input_hashes(path: str | None, settings: Settings) -> list[str | None]:
    """Return hashes that change when a table or the inputs that go with it do.

    They cover the table's content, the name, size and date of each of its stars' files, and the content of
    the KOI table, the drop list and the stellar table. Without a table, they cover every star's files.
    """
    load_plug_ins(settings)
    stars = read_star_list(path, settings) if path else None
    wanted = {star_id for _, star_id in stars.stars} if stars else None
    index = FileIndex(
        settings.paths.require("data_dir"), wanted, settings.light_curves, settings.paths.pixels
    )
    return [
        stars.sha256 if stars else None,
        index.fingerprint(),
        *map(content_hash, (settings.events.koi_table, settings.events.drop_list, settings.paths.stellar)),
        *([content_hash(settings.paths.neighbours)] if settings.paths.neighbours else []),
    ]
