"""What a job will do with its input, decided before the pipeline starts."""

import logging
from collections import Counter
from dataclasses import dataclass, field

from exobeam import storage
from exobeam.configs import Settings
from exobeam.configs.labels import LabelScheme
from exobeam.configs.manifest import FeatureSpec, Source
from exobeam.errors import InputError
from exobeam.text import first_few, plural
from exobeam.transforms.events.event import Event
from exobeam.transforms.events.splitting import make_splitter
from exobeam.transforms.events.star_list import StarList
from exobeam.transforms.files import read_start
from exobeam.transforms.lightcurves.curve import UnusedFile
from exobeam.transforms.lightcurves.finding import FileIndex, FoundFile
from exobeam.transforms.lightcurves.reading import ruled_out, usable_files
from exobeam.transforms.star_ids import StarId
from exobeam.transforms.stars import Failure, StarTask
from exobeam.transforms.vetting.known import Sighting

_log = logging.getLogger(__name__)


@dataclass
class Plan:
    """Each of `rows` is in a task, among the failures, or counted under a reason in `filtered`."""

    settings: Settings
    source: Source
    rows: int
    tasks: list[StarTask] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    filtered: Counter[str] = field(default_factory=Counter)
    missing: set[StarId] = field(default_factory=set)  # Stars that failed for want of files.
    stars: int = 0
    columns: dict[str, FeatureSpec] = field(default_factory=dict)  # What each example keeps of its row.
    scheme: LabelScheme = field(default_factory=LabelScheme)
    simulated: bool = False
    events_without_files: list[Event] = field(default_factory=list)
    known: list[Sighting] = field(default_factory=list)  # The signals in `paths.known`.
    unused: dict[UnusedFile, str] = field(
        default_factory=dict
    )  # Files that no task has, with their star's id.

    def note_unrecognised(self, index: FileIndex) -> None:
        """Account for the files that belong to none of the stars."""
        inputs = (self.source.path, self.settings.events.drop_list or "")
        files = [x for x in index.unrecognised if not any(storage.is_same(x.path, path) for path in inputs)]
        self.unused |= dict.fromkeys(files, "")
        if strays := [x for x in files if x.is_faulty]:
            _log.warning(
                "%s under %s will not be used:\n  %s",
                plural(len(strays), "file"),
                index.folder,
                first_few(strays, 5, separator="\n  "),
            )

    def files_of(self, star: StarId, index: FileIndex, event_id: str = "") -> tuple[FoundFile, ...]:
        """A star's files. If it has none, the row is accounted for here."""
        found = index.files(star)
        for file in found:
            if reason := ruled_out(file, self.settings.light_curves):
                self.unused[UnusedFile(file.path, reason)] = str(star.id)
        if files := tuple(usable_files(found, self.settings.light_curves)):
            return files
        if self.settings.events.skip_missing:
            self.filtered["no_files"] += 1
        else:
            reason = f"no light-curve files under {index.folder}"
            if found:
                reason = (
                    f"light_curves.products or injected_group rules out its files, such as {found[0].path}"
                )
            self.failures.append(Failure(str(star.id), event_id, "find", reason))
            self.missing.add(star)
        return ()

    def finish(self) -> "Plan":
        """Refuse a plan with nothing to do, and warn of stars that are bound to fail."""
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
                "%s in %s without files under %s will count as failed; --skip-missing leaves them out.",
                stars,
                path,
                folder,
            )
        self.stars = len({task.star for task in self.tasks} | self.missing)
        self.simulated |= self.settings.light_curves.simulated_group is not None
        return self


def plan_stars(settings: Settings, listed: StarList | None, *, split: bool = True) -> Plan:
    """A task for each star of a list, or with no list, for each star that has a file."""
    data_dir = settings.paths.require("data_dir")
    index = FileIndex(
        data_dir, {star_id for _, star_id in listed.stars} if listed else None, settings.light_curves
    )
    if listed:
        listed.report.enforce(settings.validation)
        source = Source(path=listed.path, sha256=listed.sha256, table_kind="star list", data_dir=data_dir)
        plan = Plan(settings, source, rows=len(listed.report.table), simulated=listed.simulated)
        plan.failures += [Failure("", "", "validate", reason) for reason in listed.report.reasons.values()]
        if listed.report.reasons:
            _log.warning("%s", listed.report)
        stars = list(dict.fromkeys(StarId(mission or index.mission_of(x), x) for mission, x in listed.stars))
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
    for row, star in enumerate(stars):
        if (side := splitter(star, "", row) if split else "") is None:
            plan.filtered["in_no_split"] += 1
        elif files := plan.files_of(star, index):
            plan.tasks.append(StarTask(star, files, splits=(side,)))
    return plan.finish()


def _is_simulated_survey(folder: str) -> bool:
    """`exobeam simulate` leaves a table beside its light curves, with a column that says so."""
    table = storage.join(folder, "events.csv")
    return storage.exists(table) and any(
        line.endswith(b",simulated") for line in read_start(table, 2**14).splitlines()
    )
