"""Finding and cancelling the Dataflow job in a folder, which outlives the command that submitted it."""

import logging
from dataclasses import asdict, dataclass
from typing import Any

from apache_beam.internal.gcp.auth import get_service_credentials
from apache_beam.options.pipeline_options import GoogleCloudOptions, PipelineOptions
from google.api_core.exceptions import GoogleAPIError
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import GoogleAuthError
from google.cloud import dataflow_v1beta3 as service

from exobeam import storage, text
from exobeam.errors import BusyError, ExobeamError
from exobeam.transforms.outputs.staged import WorkFolder

_log = logging.getLogger(__name__)
_NOTE = ".dataflow.json"
_TIMEOUT_SECONDS = 20
_SERVICE_ERRORS = (GoogleAPIError, GoogleAuthError, OSError)
_ENDED = {f"JOB_STATE_{state}" for state in ("DONE", "FAILED", "CANCELLED", "UPDATED", "DRAINED")}


@dataclass(frozen=True)
class DataflowJob:
    """A job by its name, which unlike its id is known before it is submitted."""

    project: str
    region: str
    name: str

    @classmethod
    def of(cls, options: PipelineOptions) -> "DataflowJob":
        cloud = options.view_as(GoogleCloudOptions)
        return cls(cloud.project, cloud.region, cloud.job_name)

    def note_in(self, staging: str) -> None:
        storage.write_bytes(storage.join(staging, _NOTE), text.to_json(asdict(self)))

    def how_to_cancel(self, job_id: str) -> str:
        return f"gcloud dataflow jobs cancel {job_id} --project {self.project} --region {self.region}"

    def live_id(self, options: PipelineOptions) -> str | None:
        request = {"project_id": self.project, "location": self.region, "filter": "ACTIVE"}
        jobs = _client(options).list_jobs(request, timeout=_TIMEOUT_SECONDS)
        return next((x.id for x in jobs if x.name == self.name and x.current_state.name not in _ENDED), None)

    def cancel(self, options: PipelineOptions, job_id: str | None) -> None:
        """Without an id, the command was stopped as it submitted, and the job may or may not exist."""
        try:
            if job_id := job_id or self.live_id(options):
                request = {"project_id": self.project, "location": self.region, "job_id": job_id}
                request_to_cancel = request | {"job": {"requested_state": "JOB_STATE_CANCELLED"}}
                _client(options).update_job(request_to_cancel, timeout=_TIMEOUT_SECONDS)
                _log.warning("Cancelled the Dataflow job %s. Its finished stars are kept.", job_id)
        except _SERVICE_ERRORS as error:
            _log.error(
                "The Dataflow job %s could not be cancelled (%s), and may still be running and billing: %s",
                self.name,
                error,
                self.how_to_cancel(job_id or "JOB_ID"),
            )


def refuse_live_job(work: WorkFolder, options: PipelineOptions) -> None:
    """A new run clears the earlier one's staging, which would fail a job that is still at work."""
    for staging in work.stagings():
        if not (
            noted := storage.read_json(
                path := storage.join(staging, _NOTE), project=str, region=str, name=str
            )
        ):
            continue
        job = DataflowJob(noted["project"], noted["region"], noted["name"])
        try:
            job_id = job.live_id(options)
        except _SERVICE_ERRORS as error:
            raise ExobeamError(
                f"cannot tell whether the Dataflow job {job.name} is still writing here ({error}). If it has "
                f"ended, delete {path}."
            ) from error
        if job_id:
            raise BusyError(
                f"the Dataflow job {job_id} is already running in this folder. Wait for it to end, or stop "
                f"it: {job.how_to_cancel(job_id)}"
            )


def _client(options: PipelineOptions) -> Any:
    """With the credentials and the endpoint that Beam submits with."""
    cloud = options.view_as(GoogleCloudOptions)
    found = None if cloud.no_auth else get_service_credentials(options)
    credentials = found.get_google_auth_credentials() if found else AnonymousCredentials()
    endpoint = {"api_endpoint": cloud.dataflow_endpoint.rstrip("/")} if cloud.dataflow_endpoint else None
    return service.JobsV1Beta3Client(credentials=credentials, client_options=endpoint, transport="rest")
