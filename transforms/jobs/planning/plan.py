"""What a job will do with its input, decided before the pipeline starts."""

import logging
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

from exobeam import storage
from exobeam.configs import Settings
from exobeam.configs.labels import GENERIC, LabelScheme
from exobeam.configs.manifest import FeatureSpec, Source
from exobeam.errors import InputError
from exobeam.text import first_few, plural
from exobeam.transforms.events.event import Event
from exobeam.transforms.events.known import CataloguedSignal
from exobeam.transforms.events.positions import Position
from exobeam.transforms.events.sky_table import SkyTable
from exobeam.transforms.events.splitting import make_splitter
from exobeam.transforms.events.star_list import StarList
from exobeam.transforms.events.stellar_table import StellarTable
from exobeam.transforms.files import read_start
from exobeam.transforms.jobs.elements import Failure, StarTask
from exobeam.transforms.lightcurves.curve import UnusedFile
from exobeam.transforms.lightcurves.file_index import FileIndex, FoundFile
from exobeam.transforms.lightcurves.reading import usable_files, why_ruled_out
from exobeam.transforms.star_ids import StarId, told_apart

_log = logging.getLogger(__name__)

# The manifest's `table_kind` for stars that came from a user's own PCollection.
OWN_SOURCE = "pipeline"


@dataclass
class Plan:
    """The tasks of one job, and an account of the input's rows that are in no task.

    Every row is in a task, among the `failures`, or counted in `filtered`.

    Attributes:
        rows: how many rows the input has.
        filtered: how many rows were left out on purpose, by reason.
        missing: the stars that count as failed because they have no files.
        columns: the table's columns that each example stores.
        scheme: which labels are positive, negative or ignored.
        events_without_files: the events whose star has no usable file, kept for candidates.csv to list.
        known: the signals in the tables `paths.known`.
        positions: where the table `paths.stellar` puts the stars of the tasks and of `known`.
        neighbours: the table `paths.neighbours`, if there is one.
        unused: the files that are in no task, each with its star's id, or "" if it has no star.
    """

    settings: Settings
    source: Source
    rows: int
    tasks: list[StarTask] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    filtered: Counter[str] = field(default_factory=Counter)
    missing: set[StarId] = field(default_factory=set)
    columns: dict[str, FeatureSpec] = field(default_factory=dict)
    scheme: LabelScheme = field(default_factory=LabelScheme)
    simulated: bool = False
    events_without_files: list[Event] = field(default_factory=list)
    known: list[CataloguedSignal] = field(default_factory=list)
    positions: dict[StarId, Position] = field(default_factory=dict)
    neighbours: SkyTable | None = None
    unused: dict[UnusedFile, str] = field(default_factory=dict)

    def note_unrecognised(self, index: FileIndex) -> None:
        """Records the files that belong to none of the stars as unused, and warns of the faulty ones."""
        inputs = (self.source.path, self.settings.events.drop_list or "")
        files = [
            file
            for file in index.unrecognised
            if not any(storage.is_same(file.path, path) for path in inputs)
        ]
        self.unused |= dict.fromkeys(files, "")
        if faulty := [file for file in files if file.is_faulty]:
            _log.warning(
                "%s under %s will not be used:\n  %s",
                plural(len(faulty), "file"),
                " and ".join(dict.fromkeys([index.folder, self.settings.paths.pixels or index.folder])),
                first_few(faulty, 5, separator="\n  "),
            )

    @cached_property
    def _listed_places(self) -> StellarTable | None:
        return StellarTable(path, self.settings) if (path := self.settings.paths.stellar) else None

    def place(self, star: StarId, index: FileIndex, position: Position | None = None) -> None:
        """Finds a star's cutouts, by this position or else by the one in the table `paths.stellar`."""
        if index.has_cutouts:
            index.place(
                star, position or (self._listed_places.position(star) if self._listed_places else None)
            )

    def note_pixels(self, index: FileIndex) -> None:
        """Gives each task its pixel files, and records those that no task has."""
        self.tasks = [
            replace(x, pixels=pixels) if (pixels := index.pixel_files(x.star)) else x for x in self.tasks
        ]
        self.unused |= dict.fromkeys(index.spare_pixel_files([task.star for task in self.tasks]), "")
        if self.settings.paths.pixels and not any(task.pixels for task in self.tasks):
            _log.warning("%s has no pixel file of any of these stars.", self.settings.paths.pixels)

    def files_of(self, star: StarId, index: FileIndex, event_id: str = "") -> tuple[FoundFile, ...]:
        """Returns a star's usable files. If it has none, records the row as failed or filtered out."""
        all_files = index.files(star)
        for file in all_files:
            if reason := why_ruled_out(file, self.settings.light_curves):
                self.unused[UnusedFile(file.path, reason)] = str(star.id)
        if files := tuple(usable_files(all_files, self.settings.light_curves)):
            return files
        if self.settings.events.skip_missing:
            self.filtered["no_files"] += 1
        else:
            reason = f"no light-curve files under {index.folder}"
            if all_files:
                example = all_files[0].path
                reason = f"light_curves.products or injected_group rules out its files, such as {example}"
            self.failures.append(Failure(str(star.id), event_id, "find", reason))
            self.missing.add(star)
        return ()

    def finish(self) -> "Plan":
        """Raises if there is nothing to do, warns of stars without files, and notes simulated input."""
        folder, path = self.source.data_dir, self.source.path
        if not self.tasks and (self.missing or self.filtered["no_files"]):
            raise InputError(
                f"{folder} has no usable light-curve file for any star in {path}. Check the folder, "
                "or fetch the files with `exobeam download`."
            )
        if not self.tasks:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.filtered.items())
            message = f"no row of {path} is left to work on: {reasons or 'all are bad'}."
            if "unlabelled" in self.filtered:
                message += " Set events.include_unlabelled=true to keep those."
            raise InputError(message)
        if self.missing:
            stars = plural(len(self.missing), "star")
            _log.warning(
                "%s in %s without files under %s will count as failed; --skip-missing (in Python, "
                "skip_missing=True) leaves them out.",
                stars,
                path,
                folder,
            )
        self.simulated |= self.settings.light_curves.simulated_group is not None
        return self


def plan_stars(settings: Settings, listed: StarList | None, *, split: bool = True) -> Plan:
    """Plans a task for each star of a list or, with no list, for each star that has a file."""
    data_dir = settings.paths.require("data_dir")
    wanted_ids = {star_id for _, star_id in listed.stars} if listed else None
    index = FileIndex(data_dir, wanted_ids, settings.light_curves, settings.paths.pixels)
    if listed:
        listed.report.enforce(settings.validation)
        source = Source(path=listed.path, sha256=listed.sha256, table_kind="star list", data_dir=data_dir)
        plan = Plan(settings, source, rows=len(listed.report.table), simulated=listed.simulated)
        plan.failures += [Failure("", "", "validate", reason) for reason in listed.report.reasons.values()]
        if listed.report.reasons:
            _log.warning("%s", listed.report)
        with_repeats = (
            StarId(mission or index.mission_of(star_id), star_id) for mission, star_id in listed.stars
        )
        stars = list(dict.fromkeys(with_repeats))
    else:
        stars = index.stars(settings.events.mission)
        source = Source(path=data_dir, sha256=index.fingerprint(), table_kind="folder", data_dir=data_dir)
        plan = Plan(settings, source, rows=len(stars), simulated=_is_simulated_survey(data_dir))
    plan.note_unrecognised(index)
    if not stars and not listed:
        raise InputError(f"{data_dir} holds no light-curve file whose name or header gives a star")
    if repeats := plan.rows - len(plan.failures) - len(stars):
        plan.filtered["repeated_star"] = repeats
    splitter = make_splitter(settings.split, range(len(stars)))
    for row, star in enumerate(told_apart(stars)):
        plan.place(star, index)
        split_name = splitter(star, "", row) if split else ""
        if split_name is None:
            plan.filtered["in_no_split"] += 1
        elif files := plan.files_of(star, index):
            plan.tasks.append(StarTask(star, files, splits=(split_name,)))
    plan.note_pixels(index)
    return plan.finish()


def plan_own_source(settings: Settings, name: str) -> Plan:
    """Returns an empty plan for the stars of the user's own step `name`, which are unknown until it runs."""
    source = Source(path=name, sha256="", table_kind=OWN_SOURCE, data_dir="")
    is_simulated = settings.light_curves.simulated_group is not None
    return Plan(settings, source, rows=0, scheme=settings.labels.over(GENERIC), simulated=is_simulated)


def _is_simulated_survey(folder: str) -> bool:
    """Returns whether `exobeam simulate` made the folder: its events.csv then has a column `simulated`."""
    table = storage.join(folder, "events.csv")
    return storage.exists(table) and any(
        line.endswith(b",simulated") for line in read_start(table, 2**14).splitlines()
    )
