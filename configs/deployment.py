"""Settings for where a job runs."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from exobeam.configs.fields import Count, Listed, Names, Path, PositiveSeconds, Section
from exobeam.configs.training import Metric


class DataflowSettings(Section):
    """With a project set, pipelines go to Dataflow unless `--runner` says otherwise."""

    project: str | None = None
    """The Google Cloud project."""
    region: str | None = None
    """The region, such as us-central1."""
    temp_location: Path | None = None
    """A gs:// folder for Dataflow's temporary files."""
    staging_location: Path | None = None
    """A gs:// folder for the graph and the package; under temp_location unless set."""
    job_name: str | None = None
    """The job's name; the command's and a random suffix unless set."""
    service_account_email: str | None = None
    """The workers' service account."""
    machine_type: str | None = None
    """The workers' machine type."""
    max_num_workers: Annotated[Count, Field(le=10_000)] | None = None
    """The most workers."""
    sdk_container_image: str | None = None
    """A worker image with the requirements installed, which saves minutes at each start."""
    wait: bool = True
    """Wait for the job to end. Otherwise return once it is submitted."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Any other Beam pipeline options, by name."""


Stage = Literal["download", "validate", "search", "prepare", "train", "evaluate", "predict", "vet", "report"]
STAGES: tuple[Stage, ...] = get_args(Stage)


class Gate(Section):
    """What a new model must achieve to replace the current one."""

    metric: Metric = "loss"
    """The metric compared."""
    split: Literal["val", "test"] = "val"
    """The split of the newest dataset on which both models are measured."""
    min_gain: float = 0.0
    """By how much the new model must be better; a negative value tolerates a small loss."""
    threshold: float | None = None
    """A value that any model must reach, the first one too."""


class JobSettings(Section):
    output_dir: Path | None = None
    """The batch job's folder."""
    stages: Annotated[tuple[Stage, ...], Listed, Field(min_length=1)] = (
        "prepare",
        "train",
        "evaluate",
        "predict",
        "report",
    )
    """The stages to run. They always run in the order of the chain."""
    tables: Names = ()
    """download: tables to fetch by name. The first is the event table unless paths.events is set."""
    download_every_secs: PositiveSeconds | None = None
    """download: look for new files this often even if nothing has changed here."""
    model_dir: Path | None = None
    """predict and vet: the model to use, instead of the job's own current one."""
    gate: Gate = Gate()
    lock_lease_secs: PositiveSeconds = 120
    """On gs://, how long a dead run keeps the job locked."""
    outwait_lease: bool = False
    """On gs://, wait to see whether the lock's holder is dead instead of exiting, as a retry must."""
