"""Running one of our jobs, on the runner that Beam's flags and the settings choose."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import loky
from apache_beam.metrics import MetricsFilter
from apache_beam.options.pipeline_options import PipelineOptions

from exobeam.configs import Settings
from exobeam.errors import ExobeamError, InputError, Terminated, did_you_mean
from exobeam.pipelines.running import clusters, dataflow
from exobeam.pipelines.running.dataflow_jobs import refuse_live_job
from exobeam.transforms.beam.runners import JobPipeline, refuse_local_paths, runs_in_this_process
from exobeam.transforms.beam.star_step import COUNTER_NAMESPACE
from exobeam.transforms.outputs.staged import WorkFolder

# All of these run as FnApiRunner, because Beam's DirectRunner first tries to download the Prism binary.
_LOCAL_RUNNERS = ("direct", "fnapi", "switchingdirect", "bundlebaseddirect")
_OTHER_RUNNERS = ("dataflow", "flink", "spark", "portable", "prism")


class Launcher:
    """Chooses a job's runner, checks its options, and runs the job's pipeline on it.

    Build the pipeline inside `with launcher.pipeline()`. It runs when the block ends.

    Args:
        job: the command's name, which goes into a Dataflow job's name.
        settings: the job's settings, of which the `dataflow` section is used.
        work: the output's work folder.
        beam_args: Beam's own flags.
        workers: the number of local processes, the most Dataflow workers, or Flink's parallelism.
        scores: whether the job scores events, so that remote workers need TensorFlow.

    Attributes:
        workers: how many local processes to use.
        finished: whether the job has ended. It is False for a job that was only submitted.
        counters: exobeam's counters, by name. Dataflow's are not fetched.
        job_id: the Dataflow job's id, once it is submitted.
    """

    def __init__(
        self,
        job: str,
        settings: Settings,
        work: WorkFolder,
        beam_args: Sequence[str] = (),
        workers: int | None = None,
        *,
        scores: bool = False,
    ) -> None:
        if workers is not None and workers < 1:
            raise InputError(f"workers must be at least 1, got {workers}")
        self.work = work
        self._scores = scores
        self._wait = settings.dataflow.wait
        self.finished = False
        self.counters: dict[str, int] = {}
        self.job_id: str | None = None
        self._args = list(beam_args)
        flags = _parse_flags(self._args)
        runner = flags.get("runner") or ("DataflowRunner" if settings.dataflow.project else "direct")
        self._runner = _runner_name(runner)
        self.workers = workers or flags.get("direct_num_workers") or loky.cpu_count()
        self._options: dict[str, Any] = {"runner": runner, "pipeline_type_check": False}
        if self._runner in _LOCAL_RUNNERS:
            # In the in-memory mode Beam's workers would only be threads, so it gets one, and
            # `ForEachStar` spreads the stars over processes.
            in_memory = flags.get("direct_running_mode", "in_memory") == "in_memory"
            self._options |= {"runner": "FnApiRunner", "direct_num_workers": 1 if in_memory else self.workers}
        elif self._runner == "dataflow":
            self._options |= dataflow.checked_options(job, settings.dataflow, flags, workers)
            # Paths are checked before credentials, because contacting Google would delay this error.
            refuse_local_paths(os.path.dirname(work.path))
            if not self._options.get("no_auth"):
                dataflow.check_credentials()
        else:
            clusters.check_flags(self._runner, flags)
            sets_parallelism = any(arg.startswith("--parallelism") for arg in beam_args)
            if workers and self._runner == "flink" and not sets_parallelism:
                self._options["parallelism"] = workers

    @contextmanager
    def pipeline(self) -> Iterator[JobPipeline]:
        """Yield an empty pipeline, and run it when the block ends.

        Raises:
            IncompleteDatasetError: the run ended, and too many stars failed.
        """
        options = PipelineOptions(self._args, **self._options)
        with ExitStack() as locks:
            with dataflow.errors_reported() if self._runner == "dataflow" else nullcontext():
                pipeline = JobPipeline(
                    options, self.work, locks, partial(refuse_live_job, self.work, options)
                )
            yield pipeline
            try:
                self._run(pipeline)
            except ExobeamError:
                # If too many stars failed, the output's own message is clearer than a cluster's report.
                _raise_if_incomplete(pipeline)
                raise
            _raise_if_incomplete(pipeline)

    def _run(self, pipeline: JobPipeline) -> None:
        if self._runner == "dataflow":
            self.job_id, self.finished = dataflow.submit(pipeline, scores=self._scores, wait=self._wait)
            return
        if self._runner in _LOCAL_RUNNERS:
            result = _run_locally(pipeline)
        else:
            result = clusters.run(pipeline, self._runner, scores=self._scores)
        counters: Counter[str] = Counter()
        for counter in result.metrics().query(MetricsFilter().with_namespace(COUNTER_NAMESPACE))["counters"]:
            counters[counter.key.metric.name] += counter.result
        self.counters = dict(sorted(counters.items()))
        self.finished = True


def _raise_if_incomplete(pipeline: JobPipeline) -> None:
    for output in pipeline.outputs:
        output.raise_if_incomplete()


def _run_locally(pipeline: JobPipeline) -> Any:
    """Run to the end, and turn what Beam raises back into our errors."""
    try:
        return pipeline.run()
    except ExobeamError as error:
        raise type(error)(re.sub(r" \[while running .*", "", str(error))) from None
    except RuntimeError as error:
        # Beam wraps an interruption that lands inside a step.
        for interruption in (KeyboardInterrupt, Terminated):
            if str(error).partition(" [")[0].endswith(interruption.__name__):
                raise interruption from None
        if runs_in_this_process(pipeline):
            raise
        raise ExobeamError(f"the pipeline failed: {str(error).strip().splitlines()[-1]}") from error


def _parse_flags(args: list[str]) -> dict[str, Any]:
    """Return the Beam options that `args` set. An unknown flag is refused, since it is likely a typo."""
    if not args:
        return {}
    try:
        options = PipelineOptions(args)
        logging.getLogger("apache_beam.options.pipeline_options").setLevel(logging.ERROR)
        flags = options.get_all_options(drop_default=True)
        all_options = options.get_all_options(retain_unknown_options=True)
    except SystemExit:
        raise InputError(f"Beam cannot parse its flags: {' '.join(args)}") from None
    known = PipelineOptions([]).get_all_options()
    # A portable runner's job server defines more flags, which only it can check.
    portable = _runner_name(flags.get("runner") or "direct") not in (*_LOCAL_RUNNERS, "dataflow")
    if not portable and (unknown := all_options.keys() - known.keys()):
        flag = f"--{min(unknown)}"
        raise InputError(f"no such option: {flag}.{did_you_mean(flag, (f'--{name}' for name in known))}")
    if not args[0].startswith("-"):
        raise InputError(f"unexpected argument {args[0]!r}")
    return all_options if portable else flags


def _runner_name(runner: str) -> str:
    """Return a supported runner's short name, such as `flink` for FlinkRunner."""
    name = runner.rpartition(".")[2].lower().removesuffix("runner")
    if name == "dask":
        raise InputError("DaskRunner is refused: its Partition sends every record to every split")
    if name not in (*_LOCAL_RUNNERS, *_OTHER_RUNNERS):
        choices = [f"{choice.title()}Runner" for choice in ("direct", *_OTHER_RUNNERS)]
        raise InputError(f"unknown runner {runner}; use one of {', '.join(choices)}")
    return name
