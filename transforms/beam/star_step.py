"""The base classes of the steps that work on one star at a time, and their handling of failed stars."""

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.pvalue import TaggedOutput
from apache_beam.typehints.decorators import IOTypeHints

from exobeam.configs import Config, Settings, load_settings
from exobeam.configs.plug_ins import load_plug_ins
from exobeam.errors import InputError, LightCurveError, PlugInError, StorageError
from exobeam.transforms.beam.lineage import Lineage, lineage_of
from exobeam.transforms.jobs.elements import DROPPED, FailedStar, StarResult, StarTask, task_of
from exobeam.transforms.jobs.planning.sets import settings_by_set

_log = logging.getLogger(__name__)

COUNTER_NAMESPACE = "exobeam"
FAILED = "failed"


def increment_counter(name: str, amount: int = 1) -> None:
    Metrics.counter(COUNTER_NAMESPACE, name).inc(amount)


@dataclass(frozen=True)
class ReusedResult:
    """Wraps an earlier run's saved result, so that the steps pass it on. It never leaves `ForEachStar`."""

    result: StarResult


class StarDoFn(beam.DoFn):
    """Calls `apply` on each star. An error sends that star to the output `failed`, as a `FailedStar`.

    Attributes:
        stage: the step's name in failures.csv.
        takes: the type of its input.
        gives: the type of its output.
        sections: the sections of the config that it uses.
    """

    stage: str
    takes: type
    gives: type
    sections: ClassVar[tuple[str, ...]] = ()

    def __init__(self, config: Config = None) -> None:
        self.settings = load_settings(config)
        self.settings_by_set = settings_by_set(self.settings)
        # The plug-ins' source travels with the DoFn, so a remote worker needs no copy of the files.
        self.plug_ins = load_plug_ins(self.settings)

    def apply(self, star: Any, settings: Settings) -> Any:
        """Returns the step's output for one star, given the settings of that star's set."""
        raise NotImplementedError

    def cache_key(self) -> Any:
        """Returns, as JSON values, anything besides its `sections` that a saved result depends on."""

    def setup(self) -> None:
        for code in self.plug_ins:
            code.install()

    def process(self, star: Any) -> Iterator[Any]:
        result = star if isinstance(star, ReusedResult) else self._apply_or_fail(star)
        yield TaggedOutput(FAILED, result) if isinstance(result, FailedStar) else result

    def _apply_or_fail(self, star: Any) -> Any:
        check_element(star, self.takes, f"the step {self.stage}")
        task = task_of(star)
        try:
            return self.apply(star, self.settings_by_set.get(task.set_name, self.settings))
        except (StorageError, MemoryError):
            raise  # It is not the star's fault: the runner retries, or the job fails.
        except (LightCurveError, PlugInError) as error:
            return fail_star(task, self.stage, str(error))
        except (Exception, SystemExit) as error:
            _log.debug("Unexpected error on %s", task.star, exc_info=True)
            return fail_star(task, self.stage, f"unexpected {type(error).__name__}: {error}")

    def default_type_hints(self) -> IOTypeHints:
        return IOTypeHints.empty().with_input_types(self.takes).with_output_types(self.gives)

    def display_data(self) -> dict[str, str]:
        sections = self.settings.model_dump(mode="json", include=set(self.sections))
        return {
            f"{name}.{key}": str(value)
            for name, section in sections.items()
            for key, value in section.items()
        }


def fail_star(task: StarTask, stage: str, reason: str) -> FailedStar:
    """Counts and logs a star's failure. If the reason names none of the star's files, one is added."""
    if task.files and not any(file.path in reason for file in task.files):
        more = f" and {len(task.files) - 1} more" if len(task.files) > 1 else ""
        reason += f" (in {os.path.basename(task.files[0].path)}{more})"
    increment_counter("stars_failed")
    _log.warning("%s failed: %s", task.star, reason)
    return FailedStar(task, stage, reason)


def drop_star(task: StarTask, step: str) -> FailedStar:
    """Counts a star that a user's step left out."""
    increment_counter("stars_dropped")
    return FailedStar(task, DROPPED, f"left out by {step}")


def check_element(element: object, wanted: type, step: str) -> None:
    """Raises if an element is not of the type that `step` takes.

    Beam checks types only while a pipeline is built, and then only those that are annotated.
    """
    if not isinstance(element, wanted):
        got = "None" if element is None else f"a {type(element).__name__}"
        raise InputError(
            f"{step} takes a {wanted.__name__}, and got {got}: a step of your own before it must return "
            "the star. To leave one out, use beam.Filter or MapStars."
        )


class StarStep(beam.PTransform):
    """A PTransform that checks its place in a chain, and then applies a `StarDoFn`.

    Args:
        config: a preset's name, a file or `Settings`, of which the step takes only its own sections.
            By default it inherits them from the config of `ReadStars`.
    """

    dofn_type: ClassVar[type[StarDoFn]]

    def __init__(self, config: Config = None) -> None:
        super().__init__()
        self.config = None if config is None else load_settings(config)

    @property
    def is_exobeam_code(self) -> bool:
        """Whether its code is all exobeam's, as opposed to a user's function or subclass."""
        return all(kind.__module__.startswith("exobeam.") for kind in (type(self), self.dofn_type))

    def expand(self, stars: beam.PCollection) -> beam.PCollection:
        dofn, lineage = self.bind(lineage_of(stars, self.label))
        return apply_dofn(stars, type(dofn).__name__, dofn, lineage)

    def bind(self, lineage: Lineage) -> tuple[StarDoFn, Lineage]:
        """Checks that the step can follow `lineage`, and returns its DoFn and its output's lineage."""
        lineage.expect(self.label, self.dofn_type.takes)
        settings = lineage.with_sections(self.config, self.dofn_type.sections)
        dofn, lineage = self.configure(settings, lineage)
        user_steps = lineage.user_steps + (() if self.is_exobeam_code else (self.label,))
        return dofn, replace(
            lineage, element=dofn.gives, last_step=self.label, settings=settings, user_steps=user_steps
        )

    def configure(self, settings: Settings, lineage: Lineage) -> tuple[StarDoFn, Lineage]:
        """Returns the DoFn and the lineage. A subclass overrides this to add checks or to record more."""
        return self.dofn_type(settings), lineage


def apply_dofn(stars: beam.PCollection, label: str, dofn: beam.DoFn, lineage: Lineage) -> beam.PCollection:
    """Applies a DoFn and returns its main output. Its failed stars join the lineage, for a sink to list."""
    # The input type is Any because the lineage has already checked the order of the steps, and Beam's own
    # check would refuse `Star | None` even after a filter has removed the Nones.
    outputs = stars | label >> beam.ParDo(dofn).with_input_types(Any).with_outputs(FAILED, main="stars")
    return replace(lineage, failed=(*lineage.failed, outputs[FAILED])).attach_to(outputs["stars"])
