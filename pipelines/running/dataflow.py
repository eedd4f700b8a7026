"""Submitting a pipeline to Google Cloud Dataflow."""

import logging
import re
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import GoogleCloudOptions, SetupOptions

from exobeam.configs.deployment import DataflowSettings
from exobeam.errors import ExobeamError, InputError
from exobeam.pipelines.running.worker_package import build_worker_wheel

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


@contextmanager
def errors_reported() -> Iterator[None]:
    """Turn what Beam and Google's clients raise into one line."""
    # These take a second to import, which a local run need not pay.
    from apache_beam.runners.dataflow.dataflow_runner import DataflowRuntimeException
    from google.api_core.exceptions import GoogleAPIError
    from google.auth.exceptions import GoogleAuthError

    try:
        yield
    except DataflowRuntimeException as error:
        raise ExobeamError(str(error).removesuffix(", Error:\nNone")) from None
    except (GoogleAPIError, GoogleAuthError, OSError, RuntimeError, ValueError) as error:
        raise ExobeamError(f"the job could not be submitted to Dataflow: {error}") from error


def submit(pipeline: beam.Pipeline, *, scores: bool, wait: bool) -> tuple[str | None, bool]:
    """Stage and submit. Returns the job's id, and whether it has ended."""
    setup, cloud = pipeline.options.view_as(SetupOptions), pipeline.options.view_as(GoogleCloudOptions)
    with errors_reported():
        with tempfile.TemporaryDirectory() as folder:
            if not setup.setup_file:
                wheel = build_worker_wheel(folder, scores=scores)
                setup.extra_packages = [*(setup.extra_packages or ()), wheel]
            result = pipeline.run()
        if not getattr(result, "has_job", False):
            _log.info("The graph was built and not submitted.")
            return None, False
        job_id = result.job_id()
        link = f"https://console.cloud.google.com/dataflow/jobs/{cloud.region}/{job_id}"
        _log.info("Dataflow job %s: %s?project=%s", job_id, link, cloud.project)
        if not wait:
            return job_id, False
        if (state := result.wait_until_finish()) != "DONE":
            raise ExobeamError(f"the Dataflow job {job_id} ended as {state}")
        return job_id, True
