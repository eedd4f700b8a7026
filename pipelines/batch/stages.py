"""Each stage of a batch job: what it depends on, what it leaves, and how it runs."""

import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import exobeam  # Its jobs load on first use, so a run with nothing to do needs no Beam or TensorFlow.
from exobeam import storage, text
from exobeam.configs import Settings, load_settings
from exobeam.configs import model_layout as layout
from exobeam.configs.loading import settings_of_set
from exobeam.configs.manifest import MANIFEST
from exobeam.configs.model_card import CARD_IN_EXPORT
from exobeam.configs.settings import COMBINED, TRAINER_SECTIONS
from exobeam.configs.shard_sets import open_shard_set
from exobeam.errors import InputError
from exobeam.pipelines.batch.promotion import MODELS, promote_if_better
from exobeam.transforms.events.star_list import read_star_list
from exobeam.transforms.lightcurves.finding import FileIndex
from exobeam.version import code_fingerprint

_READING = ("events", "validation", "labels", "light_curves", "limits")
Counts = dict[str, Any]


@dataclass(frozen=True)
class Stage:
    depends_on: list[Any]
    outputs: list[str]
    run: Callable[[], Counts]


class Job:
    """A stage is described only when its turn comes, because it depends on the ones before."""

    def __init__(
        self, settings: Settings, folder: str, workers: int | None, beam_args: Sequence[str]
    ) -> None:
        options, paths = settings.job, settings.paths
        self.stages, self.folder = options.stages, folder
        data_dir = paths.data_dir or (self / "data" if "download" in self.stages else None)
        events = paths.events or (
            storage.join(data_dir, f"{options.tables[0]}.csv") if options.tables and data_dir else None
        )
        fixed = {"output.keep_star_results": True, "dataflow.wait": True}
        self.settings = load_settings(settings, fixed | {"paths.data_dir": data_dir, "paths.events": events})
        self.found = storage.join(self / "search", "events.csv") if "search" in self.stages else None
        self.dataset = storage.join(self / "dataset", COMBINED) if settings.sets else self / "dataset"
        self.pipeline = {"config": self.settings, "workers": workers, "beam_args": beam_args}
        self._check(has_own_events=bool(events or settings.sets))

    def __truediv__(self, name: str) -> str:
        return storage.join(self.folder, name)

    def _check(self, has_own_events: bool) -> None:
        paths, stages = self.settings.paths, set(self.stages)
        needs = {
            "paths.data_dir, or the stage download": (
                {"search", "prepare", "predict"},
                paths.data_dir or self.settings.sets,
            ),
            "paths.events": ({"validate"}, paths.events),
            "paths.events, or the stage search": ({"prepare", "predict"}, has_own_events or self.found),
            "paths.stars or paths.events": ({"search", "download"}, paths.stars or paths.events),
        }
        problems = [
            f"{' and '.join(sorted(users & stages))} need {what}"
            for what, (users, have) in needs.items()
            if users & stages and not have
        ]
        if problems:
            raise InputError("\n  ".join(["The job lacks inputs:", *problems]))

    def stage(self, name: str) -> Stage:
        describe: Callable[[], Stage] = getattr(self, f"_{name}")
        return describe()

    def _sections(self, *names: str) -> Any:
        return self.settings.model_dump(mode="json", include=set(names))

    def _table_and_files(self, path: str, settings: Settings) -> list[Any]:
        """A table's content, and the name, size and date of each of its stars' files."""
        stars = read_star_list(path, settings)
        index = FileIndex(settings.paths.require("data_dir"), {star_id for _, star_id in stars.stars})
        return [stars.sha256, index.fingerprint(), _content(settings.events.koi_table)]

    def _download(self) -> Stage:
        options, paths = self.settings.job, self.settings.paths
        period = time.time() // options.download_every_secs if options.download_every_secs else None

        def run() -> Counts:
            result = exobeam.download(output_dir=paths.data_dir, table=options.tables, config=self.settings)
            return {
                "tables": len(result.tables),
                "stars": result.stars,
                "downloaded": result.downloaded,
                "already_there": result.already_there,
            }

        fetched = [storage.join(paths.require("data_dir"), f"{name}.csv") for name in options.tables]
        own = [_content(path) for path in (paths.events, paths.stars) if path not in fetched]
        return Stage(
            [self._sections(*_READING, "download", "paths"), options.tables, own, period], fetched, run
        )

    def _validate(self) -> Stage:
        def run() -> Counts:
            result = exobeam.validate(config=self.settings)
            return {"rows": result.rows, "bad_rows": result.bad_rows}

        return Stage(
            [
                self._sections(*_READING),
                _content(self.settings.paths.events),
                _content(self.settings.events.koi_table),
            ],
            [],
            run,
        )

    def _search(self) -> Stage:
        stars = self.settings.paths.stars or self.settings.paths.require("events")

        def run() -> Counts:
            result = exobeam.search(output_dir=self / "search", stars=stars, **self.pipeline)
            return _counts(result) | {"detections": result.manifest.detections}

        depends_on = [
            self._sections(*_READING, "processing", "search", "output"),
            self._table_and_files(stars, self.settings),
        ]
        return Stage(depends_on, [storage.join(self / "search", MANIFEST)], run)

    def _prepare(self) -> Stage:
        events = self.settings.paths.events or self.found
        if events == self.found and not self.settings.sets and self._found_nothing():
            return Stage(["nothing found"], [], lambda: {"examples": 0})
        sets = [settings_of_set(self.settings, name) for name in self.settings.sets] or [self.settings]
        split = self.settings.split
        id_files = [
            _content(storage.canonical(x))
            for x in (*split.train_ids, *split.val_ids, *split.test_ids)
            if not x.isdecimal()
        ]
        sections = self._sections(*_READING, "processing", "views", "split", "output", "sets", "injection")
        inputs = [self._table_and_files(one.paths.events or str(events), one) for one in sets]

        def run() -> Counts:
            return _counts(exobeam.prepare(output_dir=self / "dataset", events=events, **self.pipeline))

        return Stage([sections, inputs, id_files], [storage.join(self.dataset, MANIFEST)], run)

    def _shards(self) -> list[str]:
        manifest = open_shard_set(self.dataset).manifest
        return (
            [shard.sha256 for split in manifest.splits.values() for shard in split.shards] if manifest else []
        )

    def _candidate(self) -> str:
        """The name of the model of today's data, settings and code. A killed training finds it again."""
        identity = [self._shards(), self._sections(*TRAINER_SECTIONS), code_fingerprint("trainer")]
        return hashlib.sha256(text.to_json(identity)).hexdigest()[:12]

    def _gate(self) -> Counts:
        return promote_if_better(self / MODELS, self._candidate(), self.dataset, self.settings)

    def _train(self) -> Stage:
        name, gated_here = self._candidate(), "evaluate" not in self.stages
        folder = storage.join(self / MODELS, name)

        def run() -> Counts:
            result = exobeam.train(data=self.dataset, model_dir=folder, config=self.settings)
            return {"model": name, "step": result.step} | (self._gate() if gated_here else {})

        return Stage(
            [name, self.settings.job.gate if gated_here else None], [storage.join(folder, layout.STATUS)], run
        )

    def _evaluate(self) -> Stage:
        if "train" in self.stages:
            return Stage([self._candidate(), self.settings.job.gate], [], self._gate)

        def run() -> Counts:
            return dict(
                exobeam.evaluate(
                    model_dir=self._model(), data=self.dataset, split=self.settings.job.gate.split
                ).metrics
            )

        return Stage([self._shards(), self._model_identity(), self.settings.job.gate], [], run)

    def _model(self) -> str:
        if not self.settings.job.model_dir and not storage.exists(
            storage.join(self / MODELS, layout.CURRENT)
        ):
            raise InputError(
                "the job has no model in use: train one that passes job.gate, or set job.model_dir"
            )
        return layout.model_in_use(self.settings.job.model_dir or self / MODELS)

    def _model_identity(self) -> list[Any]:
        export = layout.find_export(self._model())
        return [export, _content(storage.join(export, CARD_IN_EXPORT))]

    def _found_nothing(self) -> bool:
        return self.found is not None and storage.read_bytes(self.found).count(b"\n") < 2

    def _predict(self) -> Stage:
        output, events = self / "scores.csv", self.found or self.settings.paths.require("events")
        if self._found_nothing():
            storage.remove(output)
            return Stage(["nothing found"], [], lambda: {"scored": 0})
        settings = self._for_own_tables() if self.found else self.settings

        def run() -> Counts:
            result = exobeam.predict(
                model_dir=self._model(), output=output, events=events, **self.pipeline | {"config": settings}
            )
            return {
                "scored": result.scored,
                "failed": result.failed,
                "stars_read": result.counters.get("stars_read", 0),
            }

        return Stage(
            [self._sections(*_READING), self._table_and_files(events, settings), self._model_identity()],
            [output],
            run,
        )

    def _for_own_tables(self) -> Settings:
        """Without the mappings, filters and rules that are meant for the user's table."""
        plain = Settings()
        return self.settings.model_copy(
            update={"events": plain.events, "validation": plain.validation, "labels": plain.labels}
        )

    def _report(self) -> Stage:
        candidates = next((x for x in (self / "scores.csv", self.found) if x and storage.exists(x)), None)
        dataset = self.dataset if storage.exists(storage.join(self.dataset, MANIFEST)) else None
        has_model = self.settings.job.model_dir or storage.exists(storage.join(self / MODELS, layout.CURRENT))
        model, output = self._model() if has_model else None, self / "report.html"

        def run() -> Counts:
            made = exobeam.report(
                output=output,
                data=dataset,
                model_dir=model,
                candidates=candidates,
                config=self._for_own_tables(),
            )
            return {"sections": ", ".join(made.sections), "sheets": made.sheets}

        inputs = [
            _content(candidates),
            dataset and _content(storage.join(dataset, MANIFEST)),
            model and self._model_identity(),
        ]
        return Stage([self._sections("report"), inputs], [output], run)


def _content(path: str | None) -> str | None:
    return hashlib.sha256(storage.read_bytes(path)).hexdigest() if path and storage.exists(path) else None


def _counts(result: Any) -> Counts:
    totals = result.manifest.counts.model_dump(
        include={"rows", "examples", "failed", "stars", "failed_stars"}
    )
    return dict(totals) | {
        name: result.counters.get(name, 0) for name in ("stars_read", "stars_reused") if result.counters
    }
