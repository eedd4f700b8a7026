"""What the transforms need to know about where they run."""

from collections.abc import Callable
from contextlib import ExitStack

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions

from exobeam import storage
from exobeam.configs.model_layout import BUILT_IN
from exobeam.errors import InputError
from exobeam.transforms.outputs.staged import StagedOutput, WorkFolder

_LOCAL_RUNNERS = ("FnApiRunner", "SwitchingDirectRunner", "BundleBasedDirectRunner")


class JobPipeline(beam.Pipeline):
    """The pipeline of one of exobeam's own jobs, as opposed to one that a user builds.

    The job's launcher outlives the run, so it can hold the outputs' locks throughout, and check at the end
    that each of `outputs` is complete.

    Args:
        options: Beam's options.
        work: the job's work folder.
        locks: holds each output's lock until the launcher closes it.
        check_is_free: raises if a job that holds no lock, such as a detached one, is using `work`.
    """

    def __init__(
        self, options: PipelineOptions, work: WorkFolder, locks: ExitStack, check_is_free: Callable[[], None]
    ) -> None:
        super().__init__(options=options)
        self.work, self._locks, self._check_is_free = work, locks, check_is_free
        self.outputs: list[StagedOutput] = []

    def begin(self, output: StagedOutput) -> None:
        """Locks an output for the rest of the job, and begins it."""
        self._locks.enter_context(output.lock())
        self._check_is_free()
        output.begin()
        self.outputs.append(output)


def runs_in_this_process(pipeline: beam.Pipeline) -> bool:
    in_memory = pipeline.options.view_as(DirectOptions).direct_running_mode == "in_memory"
    return in_memory and type(pipeline.runner).__name__ in _LOCAL_RUNNERS


def check_workers_see(pipeline: beam.Pipeline, *paths: str | None) -> None:
    """Raises if the pipeline runs on Dataflow and one of the paths is local."""
    if type(pipeline.runner).__name__ == "DataflowRunner":
        refuse_local_paths(*paths)


def refuse_local_paths(*paths: str | None) -> None:
    local = dict.fromkeys(path for path in paths if path and path != BUILT_IN and not storage.is_remote(path))
    if local:
        raise InputError(f"Dataflow's workers cannot see {' or '.join(local)}: use gs:// paths")
