"""What the jobs that run a pipeline return."""

from dataclasses import dataclass, field

from exobeam.configs.manifest import Manifest, read_manifest
from exobeam.pipelines.running.launcher import Launcher


@dataclass(frozen=True, kw_only=True)
class PipelineResult:
    """What the result of every job that runs a pipeline has.

    Attributes:
        counters: the pipeline's counters by name, such as `stars_read`. It is empty for a Dataflow job.
        job_id: the id of the Dataflow job; None on any other runner.
    """

    counters: dict[str, int] = field(default_factory=dict)
    job_id: str | None = None


@dataclass(frozen=True)
class DatasetResult(PipelineResult):
    """The result of `prepare` or `sequences`.

    Attributes:
        folder: the dataset's folder. If the config has `sets`, it is the folder of the combined dataset.
        manifest: the description of that dataset: its features, splits, shards and counts. It is None for a
            job that was submitted and not waited for.
    """

    folder: str
    manifest: Manifest | None

    @classmethod
    def of(cls, launcher: Launcher, folder: str) -> "DatasetResult":
        manifest = read_manifest(folder) if launcher.finished else None
        return cls(folder, manifest, counters=launcher.counters, job_id=launcher.job_id)
