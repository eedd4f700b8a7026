"""Submitting a pipeline to Google Cloud Dataflow."""

import logging
import re
import sys
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import apache_beam
import google.auth
from apache_beam.runners.dataflow.dataflow_runner import DataflowRuntimeException
from google.api_core.exceptions import GoogleAPIError
from google.auth.exceptions import GoogleAuthError

from exobeam.configs.deployment import DataflowSettings
from exobeam.errors import ExobeamError, InputError, Terminated
from exobeam.pipelines.running.dataflow_jobs import DataflowJob
from exobeam.pipelines.running.interruptions import interruptions_repeated
from exobeam.pipelines.running.worker_package import shipping_exobeam
from exobeam.transforms.beam.runners import JobPipeline

_log = logging.getLogger(__name__)
# For each required option, the pattern that it must match and how an error describes it.
_OPTION_FORMATS = {
    "project": (r"([a-z0-9.-]+:)?[a-z][a-z0-9-]*[a-z0-9]", "a project id such as my-project"),
    "region": (r"[a-z]+-[a-z]+\d+", "a region such as us-central1"),
    "temp_location": (r"gs://[^/]+/.+", "a folder such as gs://bucket/temp"),
    "staging_location": (r"gs://[^/]+/.+", "a folder such as gs://bucket/staging"),
    "job_name": (r"[a-z]([-a-z0-9]*[a-z0-9])?", "lower-case letters, digits and hyphens"),
}
# Beam's own images are named as in beam_python3.11_sdk:2.78.0, and ours as in IMAGE:python3.11-beam2.78.0.
_VERSIONS_IN_IMAGE_NAME = {
    "Python": r"python(3\.\d+)(?:_sdk|-beam)",
    "Beam": r"(?:_sdk:|-beam)(\d+\.\d+\.\d+)",
}


def checked_options(
    job: str, settings: DataflowSettings, flags: Mapping[str, Any], workers: int | None
) -> dict[str, Any]:
    """Return Beam's options from the `dataflow:` settings and the flags, which override them.

    Missing options are an error, because Beam would otherwise ask gcloud for a region and create a bucket.
    """
    options = settings.options | settings.model_dump(exclude={"options", "wait"}, exclude_none=True)
    if workers:
        options["max_num_workers"] = workers
    options |= flags
    options.setdefault("job_name", f"exobeam-{job}-{uuid.uuid4().hex[:8]}")
    if temp := options.get("temp_location"):
        options.setdefault("staging_location", f"{temp.rstrip('/')}/staging")
    problems = []
    for key, (pattern, expected) in _OPTION_FORMATS.items():
        if key == "staging_location" and not temp:
            continue  # Its default comes from temp_location, whose absence is reported.
        if key not in options:
            problems.append(f"{key}: missing; give --{key} or dataflow.{key}")
        elif not re.fullmatch(pattern, str(options[key])):
            problems.append(f"{key}: expected {expected}, got {options[key]!r}")
    image = str(options.get("sdk_container_image", ""))
    own = {"Python": "{}.{}".format(*sys.version_info), "Beam": apache_beam.__version__}
    for name, pattern in _VERSIONS_IN_IMAGE_NAME.items():
        if (stated := re.search(pattern, image)) and stated[1] != own[name]:
            problems.append(
                f"sdk_container_image: {image} has {name} {stated[1]} and this launcher has {own[name]}, so "
                "the workers would start and then fail. Build one with deploy/build_image.py"
            )
    if problems:
        raise InputError("\n  ".join(["Dataflow cannot be used with these options:", *problems]))
    return options


def check_credentials() -> None:
    """Raise InputError if there are no Google credentials.

    Beam would look for them for half a minute and then submit anonymously, which Google refuses.
    """
    try:
        google.auth.default()
    except GoogleAuthError as error:
        raise InputError(
            "Dataflow needs Google credentials: run `gcloud auth application-default login`, or set "
            f"GOOGLE_APPLICATION_CREDENTIALS. {error}"
        ) from None


@contextmanager
def errors_reported(message: str = "the job could not be submitted to Dataflow") -> Iterator[None]:
    """Turn the errors of Beam and of Google's clients into a one-line ExobeamError."""
    try:
        yield
    except DataflowRuntimeException as error:
        raise ExobeamError(str(error).removesuffix(", Error:\nNone")) from None
    # When Beam can no longer poll a job, it asserts that the job has ended, which raises AssertionError.
    except (AssertionError, GoogleAPIError, GoogleAuthError, OSError, RuntimeError, ValueError) as error:
        raise ExobeamError(f"{message}: {error}") from error


def submit(pipeline: JobPipeline, *, scores: bool, wait: bool) -> tuple[str | None, bool]:
    """Stage and submit the pipeline. Ctrl-C and SIGTERM cancel the job.

    Returns:
        The job's id, or None if only the graph was built, and whether the job has ended.
    """
    job = DataflowJob.of(pipeline.options)
    job_id = None
    for output in pipeline.outputs:
        job.record_in(output.staging)
    try:
        with interruptions_repeated():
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
            # Beam logs Dataflow's own messages, such as a quota's warning, each at its level of importance.
            logging.getLogger("apache_beam.runners.dataflow.dataflow_runner").setLevel(
                min(_log.getEffectiveLevel(), logging.WARNING)
            )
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
