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

# Beam's own DirectRunner first tries to download the Prism binary.
_LOCAL = ("direct", "fnapi", "switchingdirect", "bundlebaseddirect")
_OTHERS = ("dataflow", "flink", "spark", "portable", "prism")


class Launcher:
    """A checked choice of runner. Build the job inside `with launcher.pipeline()`, and it runs at the end.

    Args:
        job: the command's name.
        work: the output's work folder.
        scores: whether remote workers need TensorFlow.

    Attributes:
        workers: how many local processes to use.
        finished: whether the job has ended. It has not if it was only submitted.
        counters: our counters, by name. Dataflow's are not fetched.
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
        self.work, self._scores, self._wait = work, scores, settings.dataflow.wait
        self.finished = False
        self.counters: dict[str, int] = {}
        self.job_id: str | None = None
        self._args = list(beam_args)
        given = _parse_flags(self._args)
        runner = given.get("runner") or ("DataflowRunner" if settings.dataflow.project else "direct")
        self._name = _runner_name(runner)
        self.workers = workers or given.get("direct_num_workers") or loky.cpu_count()
        self._options: dict[str, Any] = {"runner": runner, "pipeline_type_check": False}
        if self._name in _LOCAL:
            # In memory, `ForEachStar` uses the cores. Beam's own workers would be threads.
            in_memory = given.get("direct_running_mode", "in_memory") == "in_memory"
            self._options |= {"runner": "FnApiRunner", "direct_num_workers": 1 if in_memory else self.workers}
        elif self._name == "dataflow":
            self._options |= dataflow.checked_options(job, settings.dataflow, given, workers)
            # Before any word to Google, which would only delay the message.
            refuse_local_paths(os.path.dirname(work.path))
            if not self._options.get("no_auth"):
                dataflow.check_credentials()
        else:
            clusters.check_flags(self._name, given)
            if (
                workers
                and self._name == "flink"
                and not any(x.startswith("--parallelism") for x in beam_args)
            ):
                self._options["parallelism"] = workers

    @contextmanager
    def pipeline(self) -> Iterator[JobPipeline]:
        """Raises IncompleteDatasetError, after the run, if too many stars failed."""
        options = PipelineOptions(self._args, **self._options)
        with ExitStack() as locks:
            with dataflow.errors_reported() if self._name == "dataflow" else nullcontext():
                pipeline = JobPipeline(
                    options, self.work, locks, partial(refuse_live_job, self.work, options)
                )
            yield pipeline
            try:
                self._run(pipeline)
            except ExobeamError:
                _raise_if_incomplete(pipeline)  # Its own words are better than a cluster's report of them.
                raise
            _raise_if_incomplete(pipeline)

    def _run(self, pipeline: JobPipeline) -> None:
        if self._name == "dataflow":
            self.job_id, self.finished = dataflow.submit(pipeline, scores=self._scores, wait=self._wait)
            return
        is_local = self._name in _LOCAL
        result = _run_here(pipeline) if is_local else clusters.run(pipeline, self._name, scores=self._scores)
        counters: Counter[str] = Counter()
        for found in result.metrics().query(MetricsFilter().with_namespace(COUNTER_NAMESPACE))["counters"]:
            counters[found.key.metric.name] += found.result
        self.counters, self.finished = dict(sorted(counters.items())), True


def _raise_if_incomplete(pipeline: JobPipeline) -> None:
    for output in pipeline.outputs:
        output.raise_if_incomplete()


def _run_here(pipeline: JobPipeline) -> Any:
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
    """The Beam options that `args` set. A flag that Beam does not know is most likely a typo."""
    if not args:
        return {}
    try:
        options = PipelineOptions(args)
        logging.getLogger("apache_beam.options.pipeline_options").setLevel(logging.ERROR)
        given = options.get_all_options(drop_default=True)
        everything = options.get_all_options(retain_unknown_options=True)
    except SystemExit:
        raise InputError(f"Beam cannot parse its flags: {' '.join(args)}") from None
    known = PipelineOptions([]).get_all_options()
    # A portable runner's job server defines more flags, which only it can check.
    portable = _runner_name(given.get("runner") or "direct") not in (*_LOCAL, "dataflow")
    if not portable and (unknown := everything.keys() - known.keys()):
        flag = f"--{min(unknown)}"
        raise InputError(f"no such option: {flag}.{did_you_mean(flag, (f'--{name}' for name in known))}")
    if not args[0].startswith("-"):
        raise InputError(f"unexpected argument {args[0]!r}")
    return everything if portable else given


def _runner_name(runner: str) -> str:
    name = runner.rpartition(".")[2].lower().removesuffix("runner")
    if name == "dask":
        raise InputError("DaskRunner is refused: its Partition sends every record to every split")
    if name not in (*_LOCAL, *_OTHERS):
        choices = [f"{x.title()}Runner" for x in ("direct", *_OTHERS)]
        raise InputError(f"unknown runner {runner}; use one of {', '.join(choices)}")
    return name
