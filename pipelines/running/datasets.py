"""What `prepare` and `sequences` return."""

from dataclasses import dataclass, field

from exobeam.configs.manifest import Manifest, read_manifest
from exobeam.pipelines.running.launcher import Launcher


@dataclass(frozen=True)
class DatasetResult:
    """`manifest` is None for a job that was only submitted. With sets it is the combined one's."""

    folder: str
    manifest: Manifest | None
    counters: dict[str, int] = field(default_factory=dict)
    job_id: str | None = None

    @classmethod
    def of(cls, launcher: Launcher, folder: str) -> "DatasetResult":
        manifest = read_manifest(folder) if launcher.finished else None
        return cls(folder, manifest, launcher.counters, launcher.job_id)
