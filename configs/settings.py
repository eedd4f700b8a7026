"""The `Settings` class, which holds every job's settings."""

import re
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from exobeam import text
from exobeam.configs.dataset import OutputSettings, SetSettings, SplitSettings
from exobeam.configs.deployment import DataflowSettings, JobSettings
from exobeam.configs.events import EventSettings, ValidationSettings
from exobeam.configs.fields import Section
from exobeam.configs.inputs import (
    COLUMNS_OF_OWN_TABLES,
    DownloadSettings,
    LightCurveSettings,
    Limits,
    PathSettings,
)
from exobeam.configs.labels import LabelSettings
from exobeam.configs.model import ModelSettings, TaskSettings, features_in
from exobeam.configs.processing import ProcessingSettings, SequenceSettings
from exobeam.configs.records import RecordSettings
from exobeam.configs.search import CompletenessSettings, ReportSettings, SearchSettings
from exobeam.configs.simulation import InjectionSettings, SimulationSettings
from exobeam.configs.tasks import TASKS
from exobeam.configs.training import EvaluationSettings, ExporterSettings, TrainingSettings
from exobeam.configs.tuning import TuningSettings
from exobeam.configs.vetting import VettingSettings
from exobeam.configs.views import EMBEDDING_MODEL, ViewSettings

# The folder that holds the examples of all `sets` together.
COMBINED = "combined"
TRAINER_SECTIONS = {"records", "labels", "task", "model", "training", "evaluation", "exporters"}


class Settings(Section):
    """The checked settings of every job. They are frozen, and their defaults are the preset `default`.

    Make them with `load_settings`, and pass them as `config` to any function or transform. The manual's
    settings reference describes every key.

    Attributes:
        paths: the files and folders that a job reads.
        events: how the event table is read, and which of its rows are used.
        validation: what makes a row bad, and how many bad rows are tolerated.
        labels: which labels count as positive, negative or neither.
        light_curves: which light-curve files, columns and cadences are read.
        processing: how a light curve is detrended and cleaned.
        views: which views and scalars are computed for each event.
        split: how the events are divided into train, val and test.
        output: how the output is sharded, and when it counts as complete.
        sets: several datasets to prepare together, by name.
        injection: the simulated signals that are injected into real light curves.
        sequences: how whole light curves are clipped, scaled and described.
        search: the transit search's periods and thresholds.
        completeness: how the search's completeness is measured.
        vetting: the vetting tests and their limits.
        records: how the trainer reads records.
        task: what the model predicts.
        model: the model's inputs and architecture.
        training: the length of training, the optimiser and the checkpoints.
        evaluation: when and how a model is evaluated.
        exporters: the exporters that save the model during training, by name.
        tuning: the hyperparameter search.
        report: how much the HTML report draws.
        simulation: the simulated survey.
        download: the archives' addresses, and how requests are retried.
        dataflow: how pipelines run on Google Cloud Dataflow.
        job: the batch job's stages and folder.
        limits: the sizes above which an input is refused.

    Example:
        >>> settings = exobeam.load_settings("astronet")
        >>> settings.views.global_view.bins
        2001
    """

    paths: PathSettings = PathSettings()
    events: EventSettings = EventSettings()
    validation: ValidationSettings = ValidationSettings()
    labels: LabelSettings = LabelSettings()
    light_curves: LightCurveSettings = LightCurveSettings()
    processing: ProcessingSettings = ProcessingSettings()
    views: ViewSettings = ViewSettings()
    split: SplitSettings = SplitSettings()
    output: OutputSettings = OutputSettings()
    sets: dict[str, SetSettings] = Field(default_factory=dict)
    """Several datasets for one `prepare` to make together, by name. Each is written to a subfolder of that
    name, and all of them together to combined/."""
    injection: InjectionSettings = InjectionSettings()
    sequences: SequenceSettings = SequenceSettings()
    search: SearchSettings = SearchSettings()
    completeness: CompletenessSettings = CompletenessSettings()
    vetting: VettingSettings = VettingSettings()
    records: RecordSettings = RecordSettings()
    task: TaskSettings = TaskSettings()
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    exporters: dict[str, ExporterSettings | None] = Field(default_factory=dict)
    """The exporters that save the model during training, by name. Each writes to the folder export/NAME in
    the model's folder. One named `final` is always present."""
    tuning: TuningSettings = TuningSettings()
    report: ReportSettings = ReportSettings()
    simulation: SimulationSettings = SimulationSettings()
    download: DownloadSettings = DownloadSettings()
    dataflow: DataflowSettings = DataflowSettings()
    job: JobSettings = JobSettings()
    limits: Limits = Limits()

    @field_validator("exporters", mode="before")
    @classmethod
    def _default_type_to_name(cls, exporters: Any) -> Any:
        if not isinstance(exporters, dict):
            return exporters
        return {
            name: {"type": name} | options if isinstance(options, dict) else options
            for name, options in exporters.items()
        }

    @field_validator("exporters", "sets")
    @classmethod
    def _check_folder_names(cls, named: dict[str, Any]) -> dict[str, Any]:
        for name, options in named.items():
            if not re.fullmatch(r"\w[\w.-]*", name) or name == COMBINED:
                raise ValueError(f"{name!r} cannot name a folder")
            if name == "final" and getattr(options, "type", "final") != "final":
                raise ValueError("the exporter named final must be of type final")
        return named

    @model_validator(mode="after")
    def _check_task(self) -> Self:
        task, model = self.task, self.model
        for name, kind in TASKS.items():
            if kind.architecture and (task.type == name) != (model.architecture == kind.architecture):
                raise ValueError(f"task.type {name} and model.architecture {kind.architecture} go together")
        if task.target in {part for name in model.scalars for part in features_in(name)}:
            raise ValueError(f"model.scalars: {task.target} is the target, so it cannot be an input")
        if not TASKS[task.type].has_classes and (
            model.calibrate or self.training.class_weights or self.training.label_sampling
        ):
            raise ValueError(f"a {task.type} task has no classes to calibrate, weight or sample")
        usable = TASKS[task.type].metrics
        sections_with_metric: dict[str, Any] = {
            f"exporters.{name}": options for name, options in self.exporters.items() if options
        }
        sections_with_metric |= {
            "training.early_stopping": self.training.early_stopping,
            "tuning": self.tuning,
            "job.gate": self.job.gate,
        }
        for key, options in sections_with_metric.items():
            if options.metric not in usable:
                raise ValueError(
                    f"{key}.metric: a {task.type} task has {', '.join(usable)}, not {options.metric}"
                )
        return self

    @model_validator(mode="after")
    def _check_vetting_scalars(self) -> Self:
        if self.views.vetting and not self.processing.recentre:
            raise ValueError("views.vetting needs processing.recentre, which makes those measurements")
        return self

    def preprocessing(self) -> dict[str, Any]:
        """Returns the settings that turn light curves into a model's inputs, as JSON values.

        Those that only select, describe or simulate the data at hand are left out.
        """
        left_out = {"segments", "injected_group", "scramble_type", "invert_light_curves", "csv_flux_unit"}
        left_out.update(COLUMNS_OF_OWN_TABLES)
        sections = {"light_curves", "processing", "views", "sequences"}
        values = self.model_dump(mode="json", include=sections, exclude={"light_curves": left_out})
        # A WaveNet is known by its hash, wherever it lay, and a model keeps a copy beside its card.
        if self.views.embedding.model_dir:
            values["views"]["embedding"]["model_dir"] = EMBEDDING_MODEL
        return values

    def for_exobeam_tables(self) -> "Settings":
        """Returns settings for reading a table that exobeam itself wrote.

        The column mappings, filters, rules and labels are reset, since they are meant for the user's table.
        """
        defaults = Settings()
        return self.model_copy(
            update={"events": defaults.events, "validation": defaults.validation, "labels": defaults.labels}
        )

    def to_json(self) -> bytes:
        return text.to_json(self)


def differences(old: Any, new: Any, key: str = "") -> list[str]:
    """Returns one line for each dotted key at which two dumps of settings differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            line
            for name in old | new
            for line in differences(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
        ]
    return [] if old == new else [f"{key}: was {old}, now {new}"]
