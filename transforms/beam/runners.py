"""What the transforms need to know about where they run."""

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions

from exobeam import storage
from exobeam.configs.model_layout import BUILT_IN
from exobeam.errors import InputError
from exobeam.transforms.jobs.outputs.staged import StagedOutput, WorkFolder

_LOCAL_RUNNERS = ("FnApiRunner", "SwitchingDirectRunner", "BundleBasedDirectRunner")


class JobPipeline(beam.Pipeline):
    """The pipeline of one of exobeam's own jobs, as opposed to one that a user builds.

    The job's launcher outlives the run. So it locks and begins each of `outputs` itself, and checks at the
    end that they are complete.

    Args:
        options: Beam's options.
        work: the job's work folder.
        keeps_work: whether the launcher still needs that folder after the run, and will tidy it.
    """

    def __init__(self, options: PipelineOptions, work: WorkFolder, *, keeps_work: bool) -> None:
        super().__init__(options=options)
        self.work, self.keeps_work = work, keeps_work
        self.outputs: list[StagedOutput] = []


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
