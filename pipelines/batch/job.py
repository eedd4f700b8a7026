"""A batch job's settings and places, which all of its stages share."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from exobeam import storage
from exobeam.configs import Settings, load_settings
from exobeam.configs.plug_ins import find_training_code, load_plug_ins
from exobeam.configs.settings import COMBINED
from exobeam.errors import ExobeamError, InputError
from exobeam.pipelines.batch.promotion import MODELS
from exobeam.transforms.events.star_list import read_star_list
from exobeam.transforms.lightcurves.finding import FileIndex

# The sections that say how tables and light curves are read.
READING = ("events", "validation", "labels", "light_curves", "limits")
Counts = dict[str, Any]


@dataclass(frozen=True)
class Stage:
    """It is run if anything in `depends_on` has changed, or what it left is no longer whole."""

    depends_on: list[Any]
    is_whole: Callable[[], bool]
    run: Callable[[], Counts]


class PartlyDone(ExobeamError):
    """A stage fell short, and the later ones can go on without what it lacks."""


class Job:
    def __init__(
        self, settings: Settings, folder: str, workers: int | None, beam_args: Sequence[str]
    ) -> None:
        self.folder, self.stages = folder, settings.job.stages
        data_dir, events = settings.paths.data_dir, settings.paths.events
        if not data_dir and "download" in self.stages:
            data_dir = self.path("data")
        if not events and data_dir and settings.job.tables:
            events = storage.join(data_dir, f"{settings.job.tables[0]}.csv")
        fixed = {"output.keep_star_results": True, "dataflow.wait": True}
        self.settings = load_settings(settings, fixed | {"paths.data_dir": data_dir, "paths.events": events})
        self.found = self.path("search", "events.csv") if "search" in self.stages else None
        self.dataset = self.path("dataset", COMBINED) if settings.sets else self.path("dataset")
        self.models = self.path(MODELS)
        self.pipeline_options: dict[str, Any] = {"workers": workers, "beam_args": beam_args}
        self._check_inputs()

    def path(self, *names: str) -> str:
        return storage.join(self.folder, *names)

    def sections(self, *names: str) -> dict[str, Any]:
        return self.settings.model_dump(mode="json", include=set(names))

    def plug_in_source(self) -> list[str]:
        return [code.sha256 for code in load_plug_ins(self.settings)]

    def training_source(self) -> list[str]:
        """The hashes of the user's own model and exporters."""
        names = (self.settings.model.architecture, *(x.type for x in self.settings.exporters.values() if x))
        return [find_training_code(name, self.settings).sha256 for name in names if ":" in name]

    def found_nothing(self) -> bool:
        return self.found is not None and storage.read_bytes(self.found).count(b"\n") < 2

    def _check_inputs(self) -> None:
        paths, sets = self.settings.paths, self.settings.sets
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
                paths.events or sets or self.found,
            ),
            ("paths.stars or paths.events", {"search", "download"}, paths.stars or paths.events),
        ]
        problems = [
            f"{' and '.join(lacking)} need {what}"
            for what, users, have in needs
            if not have and (lacking := sorted(users.intersection(self.stages)))
        ]
        if problems:
            raise InputError("\n  ".join(["The job lacks inputs:", *problems]))


def content_hash(path: str | None) -> str | None:
    return hashlib.sha256(storage.read_bytes(path)).hexdigest() if path and storage.exists(path) else None


def table_and_files(path: str, settings: Settings) -> list[str | None]:
    """Hashes of a table's content, and of the name, size and date of each of its stars' files."""
    load_plug_ins(settings)
    stars = read_star_list(path, settings)
    index = FileIndex(
        settings.paths.require("data_dir"), {star_id for _, star_id in stars.stars}, settings.light_curves
    )
    return [
        stars.sha256,
        index.fingerprint(),
        *map(content_hash, (settings.events.koi_table, settings.events.drop_list, settings.paths.stellar)),
    ]
