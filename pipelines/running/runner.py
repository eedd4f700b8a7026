"""Choosing Beam's runner from its flags and the settings. Beam is loaded only when needed."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from exobeam.configs import Settings
from exobeam.errors import InputError, did_you_mean
from exobeam.pipelines.running import dataflow

if TYPE_CHECKING:
    import apache_beam as beam

# Beam's own DirectRunner first tries to download the Prism binary.
_LOCAL = ("direct", "fnapi", "switchingdirect", "bundlebaseddirect")
_OTHERS = ("dataflow", "flink", "spark", "portable", "prism")


@dataclass(frozen=True)
class Outcome:
    finished: bool = True  # False for a job that was only submitted.
    counters: dict[str, int] = field(default_factory=dict)
    job_id: str | None = None


class Runner:
    """A checked choice of runner. `job` names the command; `scores` says workers need TensorFlow."""

    def __init__(
        self,
        job: str,
        settings: Settings,
        beam_args: Sequence[str] = (),
        workers: int | None = None,
        *,
        scores: bool = False,
    ) -> None:
        if workers is not None and workers < 1:
            raise InputError(f"workers must be at least 1, got {workers}")
        self.job = job
        self._scores = scores
        self._wait = settings.dataflow.wait
        self._args = list(beam_args)
        given = _parse_flags(self._args)
        runner = given.get("runner") or ("DataflowRunner" if settings.dataflow.project else "direct")
        self.name = _runner_name(runner)
        self.workers = workers or given.get("direct_num_workers") or _usable_cores()
        in_memory = given.get("direct_running_mode", "in_memory") == "in_memory"
        self.in_process = self.name in _LOCAL and in_memory and not given.get("direct_runner_bundle_repeat")
        self._options: dict[str, Any] = {"runner": runner, "pipeline_type_check": False}
        if self.name in _LOCAL:
            self._options |= {"runner": "FnApiRunner", "direct_num_workers": self.workers}
        elif self.name == "dataflow":
            self._options |= dataflow.checked_options(job, settings.dataflow, given, workers)
        elif workers and self.name == "flink" and "parallelism" not in given:
            self._options["parallelism"] = workers

    def check_paths(self, paths: Iterable[str | None]) -> None:
        """Refuse paths that the workers must use and cannot see."""
        if self.name == "dataflow":
            dataflow.refuse_local_paths(paths)

    def run(self, build: Callable[["beam.Pipeline"], Any]) -> Outcome:
        from exobeam.pipelines.running.execution import run_and_count

        if self.name == "dataflow":
            job_id, finished = dataflow.run(build, self._args, self._options, self._scores, self._wait)
            return Outcome(finished, job_id=job_id)
        return Outcome(counters=run_and_count(build, self._args, self._options, in_process=self.in_process))


def _parse_flags(args: list[str]) -> dict[str, Any]:
    """The Beam options that `args` set. A flag that Beam does not know is most likely a typo."""
    if not args:
        return {}
    from apache_beam.options.pipeline_options import PipelineOptions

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


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # A container sees all of its host's cores, and a process for each could exhaust its memory.
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores
