"""What the transforms need to know about where they run."""

from contextlib import ExitStack

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions

from exobeam import storage
from exobeam.errors import InputError
from exobeam.transforms.outputs.staged import StagedOutput, WorkFolder

_LOCAL_RUNNERS = ("FnApiRunner", "SwitchingDirectRunner", "BundleBasedDirectRunner")


class JobPipeline(beam.Pipeline):
    """The pipeline of one of exobeam's own jobs.

    Its launcher outlives the run. So it holds the outputs' locks throughout, and reads their verdicts.
    """

    def __init__(self, options: PipelineOptions, work: WorkFolder, locks: ExitStack) -> None:
        super().__init__(options=options)
        self.work, self.locks = work, locks
        self.outputs: list[StagedOutput] = []


def runs_in_this_process(pipeline: beam.Pipeline) -> bool:
    in_memory = pipeline.options.view_as(DirectOptions).direct_running_mode == "in_memory"
    return in_memory and type(pipeline.runner).__name__ in _LOCAL_RUNNERS


def check_workers_see(pipeline: beam.Pipeline, *paths: str | None) -> None:
    local = dict.fromkeys(path for path in paths if path and not storage.is_remote(path))
    if local and type(pipeline.runner).__name__ == "DataflowRunner":
        raise InputError(f"Dataflow's workers cannot see {' or '.join(local)}: use gs:// paths")
