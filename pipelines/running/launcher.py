"""Running one of our jobs, on the runner that Beam's flags and the settings choose."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any, TypeVar

import loky
from apache_beam.metrics import MetricsFilter
from apache_beam.options.pipeline_options import GoogleCloudOptions, PipelineOptions

from exobeam import storage
from exobeam.configs import Settings
from exobeam.configs.manifest import MANIFEST, TablesManifest
from exobeam.errors import ExobeamError, InputError, Terminated, did_you_mean
from exobeam.pipelines.running import clusters, dataflow
from exobeam.pipelines.running.dataflow_jobs import refuse_live_job
from exobeam.transforms.beam.for_each_star import ForEachStar
from exobeam.transforms.beam.runners import JobPipeline, refuse_local_paths, runs_in_this_process
from exobeam.transforms.beam.star_step import COUNTER_NAMESPACE, StarStep
from exobeam.transforms.jobs.outputs.staged import WorkFolder
from exobeam.transforms.numerics.jit import is_compiled
from exobeam.transforms.numerics.medians import median

_log = logging.getLogger(__name__)

# All of these run as FnApiRunner, because Beam's DirectRunner first tries to download the Prism binary.
_LOCAL_RUNNERS = ("direct", "fnapi", "switchingdirect", "bundlebaseddirect")
_OTHER_RUNNERS = ("dataflow", "flink", "spark", "portable", "prism")

ManifestType = TypeVar("ManifestType", bound=TablesManifest)


class Launcher:
    """Chooses a job's runner, checks its options, and runs the job's pipeline on it.

    Build the pipeline inside `with launcher.pipeline()`. It runs when the block ends.

    Args:
        job: the command's name, which goes into a Dataflow job's name.
        settings: the job's settings, of which the `dataflow` section is used.
        work: the output's work folder.
        beam_args: Beam's own flags.
        workers: the number of local processes, the most Dataflow workers, or Flink's parallelism.
        scores: whether the job scores events, so that remote workers need TensorFlow. They also need
            it for embeddings.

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
        self._scores = scores or bool(settings.views.embedding.model_dir)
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
    def pipeline(self, then: Callable[[], None] | None = None) -> Iterator[JobPipeline]:
        """Yield an empty pipeline, and run it when the block ends.

        Args:
            then: is called after a complete run, while the output is still locked and the stars' saved
                results are still there. It is not called for a job that was only submitted.

        Raises:
            IncompleteDatasetError: the run ended, and too many stars failed.
        """
        options = PipelineOptions(self._args, **self._options)
        is_dataflow = self._runner == "dataflow"
        sees_the_end = not is_dataflow or (
            self._wait and not options.view_as(GoogleCloudOptions).template_location
        )
        with (
            storage.writing(storage.TEMPORARY_FILE),
            dataflow.errors_reported() if is_dataflow else nullcontext(),
        ):
            pipeline = JobPipeline(options, self.work, keeps_work=bool(then and sees_the_end))
        yield pipeline
        with ExitStack() as locks:
            for output in pipeline.outputs:
                locks.enter_context(output.lock())
                refuse_live_job(self.work, options)  # A job that was only submitted holds no lock.
                output.begin()
            try:
                self._run(pipeline)
            except ExobeamError:
                # If too many stars failed, the output's own message is clearer than a cluster's report.
                _raise_if_incomplete(pipeline)
                raise
            _raise_if_incomplete(pipeline)
            if then and self.finished:
                then()
                for output in pipeline.outputs:
                    output.work.tidy(output.keep)

    def for_each_star(self, *steps: StarStep) -> ForEachStar:
        """Return these steps as one that uses the job's workers, and saves each star for a rerun."""
        return ForEachStar(*steps, workers=self.workers, save_in=self.work.saved_results)

    def manifest(self, kind: type[ManifestType], folder: str) -> ManifestType | None:
        """Return the manifest that the job wrote into `folder`, or None if the job has not ended."""
        return (
            kind.model_validate_json(storage.read_bytes(storage.join(folder, MANIFEST)))
            if self.finished
            else None
        )

    def _run(self, pipeline: JobPipeline) -> None:
        if self._runner == "dataflow":
            self.job_id, self.finished = dataflow.submit(pipeline, scores=self._scores, wait=self._wait)
            return
        if self._runner in _LOCAL_RUNNERS:
            if not is_compiled(median):
                _log.info("Compiling the numerical code. That takes up to a minute, on this first run only.")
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
