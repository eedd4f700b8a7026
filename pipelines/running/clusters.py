"""Running on a cluster through one of Beam's job servers: Flink, Spark, or any `--job_endpoint`."""

import logging
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import grpc
import requests
from apache_beam.options.pipeline_options import (
    FlinkRunnerOptions,
    GoogleCloudOptions,
    PipelineOptions,
    PortableOptions,
)

from exobeam.errors import ExobeamError, InputError, Terminated
from exobeam.pipelines.running.worker_package import shipping_exobeam
from exobeam.transforms.beam.runners import JobPipeline

_log = logging.getLogger(__name__)


def check_flags(runner: str, flags: Mapping[str, Any]) -> None:
    """Raise InputError if the runner lacks a flag, a jar or Java. Beam would notice only after planning."""
    if runner == "portable" and not flags.get("job_endpoint"):
        raise InputError("PortableRunner needs --job_endpoint, the host and port of a Beam job server")
    if flags.get("environment_type") == "EXTERNAL" and not flags.get("environment_config"):
        raise InputError(
            "--environment_type EXTERNAL needs --environment_config, the worker pool's host and port"
        )
    if runner not in ("flink", "spark") or flags.get("job_endpoint"):
        return
    jar = flags.get(f"{runner}_job_server_jar")
    if jar and "://" not in jar and not os.path.isfile(jar):
        raise InputError(f"--{runner}_job_server_jar {jar} does not exist")
    java = flags.get("job_server_java_launcher") or "java"
    if not flags.get(f"{runner}_submit_uber_jar") and not shutil.which(java):
        raise InputError(
            f"{runner.title()}Runner starts Beam's job server here, which needs Java on the PATH. Install "
            "it, or use --runner PortableRunner --job_endpoint HOST:PORT with a job server of your own."
        )


def run(pipeline: JobPipeline, runner: str, *, scores: bool) -> Any:
    """Submit, wait for the end, and return Beam's result. Ctrl-C and SIGTERM cancel the job."""
    portable = pipeline.options.view_as(PortableOptions)
    cloud = pipeline.options.view_as(GoogleCloudOptions)
    cloud.job_name = cloud.job_name or f"exobeam-{uuid.uuid4().hex[:12]}"
    # Only Beam's own container installs staged packages. Other workers must have exobeam already.
    in_container = portable.environment_type == "DOCKER"
    try:
        with shipping_exobeam(pipeline.options, scores=scores) if in_container else nullcontext():
            result = pipeline.run()
    except grpc.FutureTimeoutError:
        raise ExobeamError(f"no Beam job server answers at {portable.job_endpoint or 'its port'}") from None
    except (grpc.RpcError, OSError, RuntimeError, ValueError) as error:
        hint = ""
        if "Unable to fetch" in str(error):
            hint = f" Download the job server's jar yourself, and give it with --{runner}_job_server_jar."
        raise ExobeamError(f"the job could not be submitted: {_root_cause(error)}.{hint}") from error
    try:
        with _hiding_beams_traceback():
            result.wait_until_finish()
    except (KeyboardInterrupt, Terminated):
        _cancel(result, pipeline.options)
        raise
    except (grpc.RpcError, RuntimeError) as error:
        raise ExobeamError(
            f"the job failed on the cluster: {_root_cause(error)}. The same command resumes."
        ) from error
    return result


@contextmanager
def _hiding_beams_traceback() -> Iterator[None]:
    """Hide the portable runner's log, unless debugging.

    Beam logs a failed job's whole traceback and then raises it too, and exobeam prints the cause once.
    """

    def is_wanted(record: logging.LogRecord) -> bool:
        return record.module != "portable_runner" or _log.isEnabledFor(logging.DEBUG)

    logging.getLogger().addFilter(is_wanted)
    try:
        yield
    finally:
        logging.getLogger().removeFilter(is_wanted)


def _cancel(result: Any, options: PipelineOptions) -> None:
    """Cancel the job, and log whether it is known to have stopped.

    For a Flink batch job, Beam's job server only stops waiting, so Flink itself must be told to cancel.
    """
    name = options.view_as(GoogleCloudOptions).job_name
    master = options.view_as(FlinkRunnerOptions).flink_master
    is_cancelled = False
    with suppress(requests.RequestException, KeyError):
        # The masters `[auto]` and `[local]` are not addresses that can be asked.
        is_cancelled = not master.startswith("[") and _cancel_on_flink(master, name)
    with suppress(grpc.RpcError, RuntimeError):
        result.cancel()
    if is_cancelled:
        _log.warning("Cancelled the job on the cluster. Its finished stars are kept.")
    else:
        _log.error("The job %s may still be running: check the cluster, and stop it there.", name)


def _cancel_on_flink(master: str, name: str) -> bool:
    """Cancel the running jobs of this name through Flink's REST API. Return whether that succeeded."""
    base_url = master if "://" in master else f"http://{master}"
    jobs = requests.get(f"{base_url}/jobs/overview", timeout=10).json()["jobs"]
    running_ids = [job["jid"] for job in jobs if job["name"] == name and job["end-time"] < 0]
    return bool(running_ids) and all(
        requests.patch(f"{base_url}/jobs/{job_id}", params={"mode": "cancel"}, timeout=10).ok
        for job_id in running_ids
    )


def _root_cause(error: Exception) -> str:
    """Return the line that says what went wrong, from a traceback that has passed through Java."""
    message = error.details() if isinstance(error, grpc.Call) else str(error)
    lines = [line for line in str(message).strip().splitlines() if line and not line[0].isspace()]
    return re.sub(r" \[while running .*", "", lines[-1] if lines else type(error).__name__).rstrip(".")
