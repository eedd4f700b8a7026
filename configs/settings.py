"""Every job's settings in one object."""

import re
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from exobeam import text
from exobeam.configs.dataset import OutputSettings, SetSettings, SplitSettings
from exobeam.configs.deployment import DataflowSettings, JobSettings
from exobeam.configs.events import EventSettings, ValidationSettings
from exobeam.configs.fields import Section
from exobeam.configs.inputs import DownloadSettings, LightCurveSettings, Limits, PathSettings
from exobeam.configs.labels import LabelSettings
from exobeam.configs.model import ModelSettings, TaskSettings, features_in
from exobeam.configs.processing import ProcessingSettings, SequenceSettings
from exobeam.configs.search import CompletenessSettings, ReportSettings, SearchSettings
from exobeam.configs.simulation import InjectionSettings, SimulationSettings
from exobeam.configs.tasks import TASKS
from exobeam.configs.training import EvaluationSettings, ExporterSettings, TrainingSettings
from exobeam.configs.tuning import TuningSettings
from exobeam.configs.vetting import VettingSettings
from exobeam.configs.views import ViewSettings

COMBINED = "combined"
TRAINER_SECTIONS = {"labels", "task", "model", "training", "evaluation", "exporters"}


class Settings(Section):
    """The defaults here are the preset `default`."""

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
    """Sets to prepare together, each into a folder of its name, and all into combined/."""
    injection: InjectionSettings = InjectionSettings()
    sequences: SequenceSettings = SequenceSettings()
    search: SearchSettings = SearchSettings()
    completeness: CompletenessSettings = CompletenessSettings()
    vetting: VettingSettings = VettingSettings()
    task: TaskSettings = TaskSettings()
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    exporters: dict[str, ExporterSettings | None] = Field(default_factory=dict)
    """Exporters by the name of their folder. One named `final` is always there."""
    tuning: TuningSettings = TuningSettings()
    report: ReportSettings = ReportSettings()
    simulation: SimulationSettings = SimulationSettings()
    download: DownloadSettings = DownloadSettings()
    dataflow: DataflowSettings = DataflowSettings()
    job: JobSettings = JobSettings()
    limits: Limits = Limits()

    @field_validator("exporters", mode="before")
    @classmethod
    def _type_follows_name(cls, exporters: Any) -> Any:
        if not isinstance(exporters, dict):
            return exporters
        return {
            name: {"type": name} | options if isinstance(options, dict) else options
            for name, options in exporters.items()
        }

    @field_validator("exporters", "sets")
    @classmethod
    def _check_names(cls, named: dict[str, Any]) -> dict[str, Any]:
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
        used: dict[str, Any] = {
            f"exporters.{name}": options for name, options in self.exporters.items() if options
        }
        used |= {
            "training.early_stopping": self.training.early_stopping,
            "tuning": self.tuning,
            "job.gate": self.job.gate,
        }
        for key, options in used.items():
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
        """What turns light curves into a model's inputs, less what only picks or fakes the data."""
        choices = {"segments", "injected_group", "scramble_type", "invert_light_curves", "csv_flux_unit"}
        return self.model_dump(
            mode="json", include={"light_curves", "processing", "views"}, exclude={"light_curves": choices}
        )

    def for_own_tables(self) -> "Settings":
        """Without the mappings, filters and rules that are meant for the user's table."""
        plain = Settings()
        return self.model_copy(
            update={"events": plain.events, "validation": plain.validation, "labels": plain.labels}
        )

    def to_json(self) -> bytes:
        return text.to_json(self)


def differences(old: Any, new: Any, key: str = "") -> list[str]:
    """One line for each dotted key at which two dumps of settings differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            line
            for name in old | new
            for line in differences(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
        ]
    return [] if old == new else [f"{key}: was {old}, now {new}"]
