"""Runs several steps as one, on all local cores, and saves each finished star's result."""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import apache_beam as beam
import loky
from apache_beam.transforms.core import CallableWrapperDoFn

from exobeam import storage
from exobeam.errors import InputError
from exobeam.transforms.beam.lineage import lineage_of
from exobeam.transforms.beam.pool import PooledDoFn
from exobeam.transforms.beam.runners import check_workers_see, runs_in_this_process
from exobeam.transforms.beam.star_step import (
    ReusedResult,
    StarDoFn,
    StarStep,
    apply_dofn,
    check_element,
    increment_counter,
)
from exobeam.transforms.beam.user_steps import DoFnStep
from exobeam.transforms.jobs.elements import StarResult, StarTask
from exobeam.transforms.jobs.saved_results import SavedResults, load_result, save_result
from exobeam.version import code_fingerprint

_log = logging.getLogger(__name__)


class ForEachStar(beam.PTransform):
    """Takes each star through several steps, in parallel, and can save the results for a rerun.

    On a local runner the steps run in a pool of processes, behind a progress bar, and a star that kills
    its process fails alone. On a cluster they are ordinary steps. The result is the same.

    Args:
        *steps: `ReadLightCurves`, `MapStars` and other steps that work on one star at a time, in order.
            One may be a `beam.ParDo` of your own DoFn, whose `process` takes only the star.
        workers: the number of local processes. The default is one for each usable core.
        save_in: a folder for each finished star's result. A rerun reuses the results whose rows, files,
            settings and code are unchanged, and counts them as `stars_reused`. By default nothing is
            saved; nor is it if a step is your own, since a change to that code could not be seen.

    Returns:
        A PCollection of what the last step gives, without the stars that failed.

    Raises:
        InputError: there are no steps, one is of another kind or out of order, `workers` is below 1, or
            `save_in` is given for steps that do not lead from `StarTask` to a star's final result.

    Example:
        >>> found = tasks | ForEachStar(ReadLightCurves(), SearchForTransits(), workers=4, save_in="saved")
    """

    def __init__(
        self, *steps: StarStep, workers: int | None = None, save_in: storage.PathLike | None = None
    ) -> None:
        super().__init__()
        # `beam.Map` and `beam.Filter` are ParDos too, but `MapStars` serves a function better.
        steps = tuple(
            DoFnStep(step)
            if isinstance(step, beam.ParDo) and type(step.dofn) is not CallableWrapperDoFn
            else step
            for step in steps
        )
        if not steps or not all(isinstance(step, StarStep) for step in steps):
            raise InputError(
                "ForEachStar takes steps separated by commas, such as ForEachStar(ReadLightCurves(), "
                "ProcessLightCurves()). Wrap a function of your own in MapStars, and a DoFn in beam.ParDo."
            )
        if workers is not None and workers < 1:
            raise InputError(f"workers must be at least 1, got {workers}")
        self.steps, self.workers = steps, workers or loky.cpu_count()
        self.save_in = storage.canonical(save_in) if save_in else None

    def expand(self, stars: beam.PCollection) -> beam.PCollection:
        lineage = lineage_of(stars, self.label)
        dofns: dict[str, beam.DoFn] = {}
        for step in self.steps:
            dofn, lineage = step.bind(lineage)
            # Beam needs every label to be unique, so a repeated step gets a number.
            label = f"{step.label} {len(dofns) + 1}" if step.label in dofns else step.label
            dofns[label] = dofn
        has_user_code = not all(step.is_exobeam_code for step in self.steps)
        plug_ins = [code for dofn in dofns.values() for code in dofn.plug_ins]
        if saved := self._saved_results(list(dofns.values()), has_user_code):
            check_workers_see(stars.pipeline, saved.folder)
            dofns = {"ReuseSaved": ReuseSavedDoFn(saved), **dofns, "SaveResult": SaveResultDoFn(saved)}
            lineage = replace(lineage, saved=saved)

        if runs_in_this_process(stars.pipeline):
            total = len(lineage.tasks) or None
            reusable = not (has_user_code or plug_ins)
            pooled = PooledDoFn(list(dofns.values()), self.workers, total, reusable=reusable)
            dofns = {"+".join(dofns): pooled.with_output_types(lineage.element)}
        for label, dofn in dofns.items():
            stars = apply_dofn(stars, label, dofn, lineage)
            lineage = lineage_of(stars, self.label)
        return stars

    def display_data(self) -> dict[str, object]:
        return {"workers": self.workers, "save_in": self.save_in or ""}

    def _saved_results(self, dofns: Sequence[StarDoFn], has_user_code: bool) -> SavedResults | None:
        """Returns where results are saved and what they depend on, or None if none are to be saved."""
        if self.save_in is None:
            return None
        if dofns[0].takes is not StarTask or not issubclass(dofns[-1].gives, StarResult):
            raise InputError("save_in needs steps that go from ReadLightCurves to examples or detections")
        if has_user_code:
            _log.warning(
                "Every star will be done afresh: results are not saved across a step of your own. "
                "A plug-in's are, or put your step after ForEachStar."
            )
            return None
        last, sections = dofns[-1], {name for dofn in dofns for name in dofn.sections}
        code = [code_fingerprint("configs", "transforms"), *(plug_in.sha256 for plug_in in last.plug_ins)]
        steps = [[type(dofn).__name__, dofn.cache_key()] for dofn in dofns]
        recipes = {
            name: json.dumps([steps, code, settings.model_dump(mode="json", include=sections)])
            for name, settings in last.settings_by_set.items()
        }
        return SavedResults(self.save_in, recipes)


class ReuseSavedDoFn(beam.DoFn):
    """Swaps a task for its saved result, if there is one. Counts `stars_reused`."""

    def __init__(self, saved: SavedResults) -> None:
        self.saved = saved

    def process(self, task: Any) -> Iterator[Any]:
        check_element(task, StarTask, "ForEachStar")
        # Without its stamp, nothing would show that a file has changed.
        is_stamped = all(file.stamp for file in task.files)
        if result := is_stamped and load_result(self.saved.path_of(task)):
            increment_counter("stars_reused")
            increment_counter("records", len(result.records))
        yield ReusedResult(result) if result else task


class SaveResultDoFn(beam.DoFn):
    """Saves each new result. A failed star never gets here, so the next run tries it again."""

    def __init__(self, saved: SavedResults) -> None:
        self.saved = saved

    def process(self, result: Any) -> Iterator[Any]:
        if isinstance(result, ReusedResult):
            yield result.result
        else:
            yield save_result(result, self.saved.path_of(result.task))
