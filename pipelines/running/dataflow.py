"""Submitting a pipeline to Google Cloud Dataflow."""

import logging
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import google.auth
from apache_beam.runners.dataflow.dataflow_runner import DataflowRuntimeException
from google.api_core.exceptions import GoogleAPIError
from google.auth.exceptions import GoogleAuthError

from exobeam.configs.deployment import DataflowSettings
from exobeam.errors import ExobeamError, InputError, Terminated
from exobeam.pipelines.running.dataflow_jobs import DataflowJob
from exobeam.pipelines.running.worker_package import shipping_exobeam
from exobeam.transforms.beam.runners import JobPipeline

_log = logging.getLogger(__name__)
_FORMS = {
    "project": (r"([a-z0-9.-]+:)?[a-z][a-z0-9-]*[a-z0-9]", "a project id such as my-project"),
    "region": (r"[a-z]+-[a-z]+\d+", "a region such as us-central1"),
    "temp_location": (r"gs://[^/]+/.+", "a folder such as gs://bucket/temp"),
    "staging_location": (r"gs://[^/]+/.+", "a folder such as gs://bucket/staging"),
    "job_name": (r"[a-z]([-a-z0-9]*[a-z0-9])?", "lower-case letters, digits and hyphens"),
}


def checked_options(
    job: str, settings: DataflowSettings, flags: Mapping[str, Any], workers: int | None
) -> dict[str, Any]:
    """Beam's options from the `dataflow:` block and the flags, which win.

    Left to itself, Beam would ask gcloud for a region and create a bucket.
    """
    options = settings.options | settings.model_dump(exclude={"options", "wait"}, exclude_none=True)
    options |= {"max_num_workers": workers} if workers else {}
    options |= flags
    options.setdefault("job_name", f"exobeam-{job}-{uuid.uuid4().hex[:8]}")
    if temp := options.get("temp_location"):
        options.setdefault("staging_location", f"{temp.rstrip('/')}/staging")
    problems = [
        f"{key}: expected {expected}, got {options[key]!r}"
        if key in options
        else f"{key}: missing; give --{key} or dataflow.{key}"
        for key, (pattern, expected) in _FORMS.items()
        if not re.fullmatch(pattern, str(options.get(key, ""))) and (temp or key != "staging_location")
    ]
    if problems:
        raise InputError("\n  ".join(["Dataflow cannot be used with these options:", *problems]))
    return options


def check_credentials() -> None:
    """Without any, Beam would look for half a minute and then submit anonymously, which Google refuses."""
    try:
        google.auth.default()
    except GoogleAuthError as error:
        raise InputError(
            "Dataflow needs Google credentials: run `gcloud auth application-default login`, or set "
            f"GOOGLE_APPLICATION_CREDENTIALS. {error}"
        ) from None


@contextmanager
def errors_reported(doing: str = "the job could not be submitted to Dataflow") -> Iterator[None]:
    """Turn what Beam and Google's clients raise into one line."""
    try:
        yield
    except DataflowRuntimeException as error:
        raise ExobeamError(str(error).removesuffix(", Error:\nNone")) from None
    # Beam asserts that a job has ended once it can no longer ask.
    except (AssertionError, GoogleAPIError, GoogleAuthError, OSError, RuntimeError, ValueError) as error:
        raise ExobeamError(f"{doing}: {error}") from error


def submit(pipeline: JobPipeline, *, scores: bool, wait: bool) -> tuple[str | None, bool]:
    """Stage and submit. Returns the job's id, and whether it has ended. Ctrl-C and SIGTERM cancel it."""
    job, job_id = DataflowJob.of(pipeline.options), None
    for output in pipeline.outputs:
        job.note_in(output.staging)
    try:
        with errors_reported(), shipping_exobeam(pipeline.options, scores=scores):
            result = pipeline.run()
        if not getattr(result, "has_job", False):
            _log.info("The graph was built and not submitted.")
            return None, False
        job_id = result.job_id()
        link = f"https://console.cloud.google.com/dataflow/jobs/{job.region}/{job_id}"
        _log.info("Dataflow job %s: %s?project=%s", job_id, link, job.project)
        if not wait:
            return job_id, False
        with errors_reported(
            f"lost sight of the job, which may still be running ({job.how_to_cancel(job_id)})"
        ):
            state = result.wait_until_finish()
    except (KeyboardInterrupt, Terminated):
        job.cancel(pipeline.options, job_id)
        raise
    if state != "DONE":
        raise ExobeamError(f"the Dataflow job {job_id} ended as {state}")
    return job_id, True
