"""Finding and cancelling a folder's Dataflow job, which can outlive the command that submitted it."""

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
from exobeam.transforms.jobs.outputs.staged import WorkFolder

_log = logging.getLogger(__name__)
_JOB_FILE = ".dataflow.json"
_TIMEOUT_SECONDS = 20
_SERVICE_ERRORS = (GoogleAPIError, GoogleAuthError, OSError)
_ENDED_STATES = {f"JOB_STATE_{state}" for state in ("DONE", "FAILED", "CANCELLED", "UPDATED", "DRAINED")}


@dataclass(frozen=True)
class DataflowJob:
    """A Dataflow job, identified by its name, which unlike its id is known before it is submitted."""

    project: str
    region: str
    name: str

    @classmethod
    def of(cls, options: PipelineOptions) -> "DataflowJob":
        cloud = options.view_as(GoogleCloudOptions)
        return cls(cloud.project, cloud.region, cloud.job_name)

    def record_in(self, staging: str) -> None:
        """Name this job in a staging folder, so that a later run can check whether it has ended."""
        storage.write_bytes(storage.join(staging, _JOB_FILE), text.to_json(asdict(self)))

    def how_to_cancel(self, job_id: str) -> str:
        return f"gcloud dataflow jobs cancel {job_id} --project {self.project} --region {self.region}"

    def running_id(self, options: PipelineOptions) -> str | None:
        """Return the job's id if it is still running, and otherwise None."""
        request = {"project_id": self.project, "location": self.region, "filter": "ACTIVE"}
        jobs = _client(options).list_jobs(request, timeout=_TIMEOUT_SECONDS)
        for job in jobs:
            if job.name == self.name and job.current_state.name not in _ENDED_STATES:
                return job.id
        return None

    def cancel(self, options: PipelineOptions, job_id: str | None) -> None:
        """Cancel the job, or log how to do so if Dataflow cannot be reached.

        `job_id` is None if the command was stopped while submitting. The job may or may not exist then, so
        it is looked up by name.
        """
        try:
            if job_id := job_id or self.running_id(options):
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
    """Raise BusyError if an earlier run's Dataflow job is still writing to this work folder.

    A new run clears the earlier run's staging folder, which would make that job fail.
    """
    for staging in work.staging_folders():
        path = storage.join(staging, _JOB_FILE)
        recorded = storage.read_json(path, project=str, region=str, name=str)
        if not recorded:
            continue
        job = DataflowJob(recorded["project"], recorded["region"], recorded["name"])
        try:
            job_id = job.running_id(options)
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
    """Return a Dataflow client with the same credentials and endpoint that Beam submits with."""
    cloud = options.view_as(GoogleCloudOptions)
    beam_credentials = None if cloud.no_auth else get_service_credentials(options)
    credentials = (
        beam_credentials.get_google_auth_credentials() if beam_credentials else AnonymousCredentials()
    )
    endpoint = {"api_endpoint": cloud.dataflow_endpoint.rstrip("/")} if cloud.dataflow_endpoint else None
    return service.JobsV1Beta3Client(credentials=credentials, client_options=endpoint, transport="rest")
