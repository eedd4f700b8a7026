"""Settings for running on Dataflow, and for the batch job."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from exobeam.configs.fields import Listed, Names, Path, PositiveInt, PositiveSeconds, Section
from exobeam.configs.training import Metric


class DataflowSettings(Section):
    """How pipelines run on Google Cloud Dataflow."""

    project: str | None = None
    """The Google Cloud project. If it is set, pipelines run on Dataflow unless `--runner` says otherwise."""
    region: str | None = None
    """The Google Cloud region to run in, such as us-central1."""
    temp_location: Path | None = None
    """A gs:// folder for Dataflow's temporary files."""
    staging_location: Path | None = None
    """A gs:// folder to which the pipeline's graph and exobeam's package are uploaded. If not set, it is
    under `dataflow.temp_location`."""
    job_name: str | None = None
    """The name of the Dataflow job. If not set, it is made from the command's name and a random suffix."""
    service_account_email: str | None = None
    """The email address of the service account that the workers run as."""
    machine_type: str | None = None
    """The Compute Engine machine type of the workers."""
    max_num_workers: Annotated[PositiveInt, Field(le=10_000)] | None = None
    """The most workers that Dataflow may scale up to."""
    sdk_container_image: str | None = None
    """A container image for the workers that has exobeam's requirements installed. It saves minutes at each
    start."""
    wait: bool = True
    """Wait for the Dataflow job to end. If false, the command returns once the job is submitted."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Any other Beam pipeline options, by name."""


Stage = Literal["download", "validate", "search", "prepare", "train", "evaluate", "predict", "vet", "report"]
STAGES: tuple[Stage, ...] = get_args(Stage)


class Gate(Section):
    """What a newly trained model must achieve to replace the batch job's current one."""

    metric: Metric = "loss"
    """The metric by which a newly trained model is compared with the current one."""
    split: Literal["val", "test"] = "val"
    """The split of the newest dataset on which both models are measured: val or test."""
    min_gain: float = 0.0
    """By how much the new model's metric must be better for it to replace the current model. A negative value
    tolerates a slightly worse one."""
    threshold: float | None = None
    """A value of the metric that every model must reach to be put in use, including the first."""


class JobSettings(Section):
    """The batch job that `exobeam run` runs."""

    output_dir: Path | None = None
    """The folder in which the batch job keeps all its outputs and its status."""
    stages: Annotated[tuple[Stage, ...], Listed, Field(min_length=1)] = (
        "prepare",
        "train",
        "evaluate",
        "predict",
        "report",
    )
    """The stages to run, from download, validate, search, prepare, train, evaluate, predict, vet and report.
    They always run in that order. With `paths.data_dir` and no table of events, the default becomes search,
    vet and report."""
    tables: Names = ()
    """For the download stage: the names of the tables to fetch, such as `toi`. The first is used as the event
    table unless `paths.events` is set."""
    download_every_secs: PositiveSeconds | None = None
    """For the download stage: look for new files in the archives this often, in seconds, even if the job's
    inputs have not changed."""
    model_dir: Path | None = None
    """For the predict and vet stages: the folder of the model to score with. If not set, it is the job's own
    current model."""
    gate: Gate = Gate()
    lock_lease_secs: PositiveSeconds = 120
    """For a job on gs://: how long the job stays locked after a run has died, in seconds."""
    outwait_lease: bool = False
    """For a job on gs:// that is locked: wait to see whether the lock's holder is dead, instead of exiting at
    once. Set it if a scheduler retries failed runs immediately."""
