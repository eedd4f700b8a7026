"""Settings for where a job runs."""

from typing import Annotated, Any

from exobeam.configs.fields import Count, Path, Section
from pydantic import Field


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
