"""The steps from a star's files to its result: a DoFn and a PTransform for each.

The package's docstring gives the arguments and errors that they share.
"""

import logging
from dataclasses import replace

from exobeam.configs import Config, Settings
from exobeam.errors import InputError
from exobeam.transforms.beam.lineage import Lineage
from exobeam.transforms.beam.star_step import StarDoFn, StarStep, increment_counter
from exobeam.transforms.features.groups import needs_centroids
from exobeam.transforms.jobs import examples
from exobeam.transforms.jobs.elements import (
    ProcessedStar,
    Star,
    StarDetections,
    StarExamples,
    StarTask,
)
from exobeam.transforms.jobs.process_star import process_star
from exobeam.transforms.jobs.search_star import search_star

_log = logging.getLogger(__name__)

# `ReadStars` has already used these `light_curves` settings to choose each star's files and labels, so
# `ReadLightCurves` must not change them.
_USED_IN_PLANNING = ("products", "injected_group", "scramble_type", "invert_light_curves")


class ReadLightCurveDoFn(StarDoFn):
    """The DoFn of `ReadLightCurves`. It counts `stars_read` and `files_read`.

    Args:
        centroids: whether to read the centroids too.
    """

    stage, takes, gives, sections = "read", StarTask, Star, ("light_curves", "limits")

    def __init__(self, config: Config = None, *, centroids: bool = True) -> None:
        super().__init__(config)
        self.centroids = centroids

    def cache_key(self) -> bool:
        return self.centroids

    def apply(self, task: StarTask, settings: Settings) -> Star:
        star = examples.read_star(task, settings, centroids=self.centroids)
        increment_counter("stars_read")
        increment_counter("files_read", len(star.curve.pieces))
        return star


class ReadLightCurves(StarStep):
    """Reads and checks each star's light-curve files: `StarTask` to `Star`.

    Its sections of the config are `light_curves` and `limits`.

    Args:
        centroids: whether to read the centroids too. By default they are read only if the config's views
            need them. `VetEvents` and `FindCandidates` need True.

    Raises:
        InputError: `config` chooses other files or labels than the config of `ReadStars` did.
    """

    dofn_type = ReadLightCurveDoFn

    def __init__(self, config: Config = None, *, centroids: bool | None = None) -> None:
        super().__init__(config)
        self.centroids = centroids

    def configure(self, settings: Settings, lineage: Lineage) -> tuple[StarDoFn, Lineage]:
        for key in _USED_IN_PLANNING:
            planned = getattr((lineage.settings or settings).light_curves, key)
            requested = getattr(settings.light_curves, key)
            if requested != planned:
                raise InputError(
                    f"{self.label} has light_curves.{key}={requested}, and ReadStars chose files and "
                    f"labels with {planned}: give both the same config"
                )
        centroids = self.centroids
        if centroids is None:
            is_star_list = lineage.plans and not lineage.has_events
            centroids = not is_star_list and needs_centroids((self.config or settings).views)
        return self.dofn_type(settings, centroids=centroids), replace(lineage, has_centroids=centroids)


class ProcessLightCurveDoFn(StarDoFn):
    """The DoFn of `ProcessLightCurves`. It counts `stars_detrended`."""

    stage, takes, gives, sections = "process", Star, ProcessedStar, ("processing",)

    def apply(self, star: Star, settings: Settings) -> ProcessedStar:
        processed = process_star(star, settings)
        increment_counter("stars_detrended")
        return processed


class ProcessLightCurves(StarStep):
    """Detrends each star's light curve and cuts outliers: `Star` to `ProcessedStar`.

    Its section of the config is `processing`.
    """

    dofn_type = ProcessLightCurveDoFn


class GenerateExamplesDoFn(StarDoFn):
    """The DoFn of `GenerateExamples`. It counts `records`."""

    stage, takes, gives, sections = "generate", ProcessedStar, StarExamples, ("views",)

    def apply(self, star: ProcessedStar, settings: Settings) -> StarExamples:
        result = examples.generate_examples(star, settings)
        increment_counter("records", len(result.records))
        return result

    def cache_key(self) -> list[tuple[float, bool]]:
        return [
            (settings.events.min_transit_snr, settings.events.drop_positives_without_transit)
            for settings in self.settings_by_set.values()
        ]


class GenerateExamples(StarStep):
    """Folds and bins each event into a tf.Example: `ProcessedStar` to `StarExamples`.

    Its section of the config is `views`.

    Raises:
        InputError: the chain has no events, the views need centroids that were not read, or a feature has
            the name of one of the table's columns.

    Example:
        >>> examples = tasks | ReadLightCurves() | ProcessLightCurves() | GenerateExamples()
    """

    dofn_type = GenerateExamplesDoFn

    def configure(self, settings: Settings, lineage: Lineage) -> tuple[StarDoFn, Lineage]:
        if lineage.plans and not lineage.has_events:
            raise InputError(f"{self.label} needs events, and got a list of stars: use ReadStars(events=...)")
        if needs_centroids(settings.views) and not lineage.has_centroids:
            raise InputError(
                f"the views of {self.label} need centroids, which were not read: give ReadLightCurves the "
                "same config, or centroids=True"
            )
        features = examples.event_feature_specs(settings)
        if clashes := sorted(
            name for plan in lineage.plans.values() for name in features.keys() & plan.columns
        ):
            raise InputError(
                f"{self.label} would write over the table's column {clashes[0]}: give ReadStars the same "
                "config, and it renames the column"
            )
        return self.dofn_type(settings), replace(lineage, kind="events", features=features)


class GenerateSequenceDoFn(StarDoFn):
    """The DoFn of `GenerateSequences`. It counts `records`."""

    stage, takes, gives, sections = "generate", Star, StarExamples, ("sequences",)

    def apply(self, star: Star, settings: Settings) -> StarExamples:
        result = examples.generate_sequence(star, settings)
        increment_counter("records", len(result.records))
        return result


class GenerateSequences(StarStep):
    """Makes one tf.Example of each star's whole light curve: `Star` to `StarExamples`.

    Its section of the config is `sequences`.

    Raises:
        InputError: the chain began with events instead of stars.
    """

    dofn_type = GenerateSequenceDoFn

    def configure(self, settings: Settings, lineage: Lineage) -> tuple[StarDoFn, Lineage]:
        refuse_events(self.label, lineage)
        features = examples.sequence_feature_specs(settings)
        if (
            settings.sequences.variability
            and lineage.plans
            and not any(x.label for x in lineage.tasks)
            and not settings.events.any_label
        ):
            _log.warning("No star has a label. To train on them, name its column with events.columns.label.")
        return self.dofn_type(settings), replace(lineage, kind="sequences", features=features)


class SearchForTransitsDoFn(StarDoFn):
    """The DoFn of `SearchForTransits`. It counts `detections` and `records`."""

    stage, takes, gives, sections = "search", Star, StarDetections, ("search", "processing")

    def apply(self, star: Star, settings: Settings) -> StarDetections:
        result = search_star(star, settings)
        increment_counter("detections", len(result.detections))
        increment_counter("records", len(result.records))
        return result


class SearchForTransits(StarStep):
    """Runs a blind search for transits on each star: `Star` to `StarDetections`.

    It detrends again after each detection, so it follows `ReadLightCurves` directly.
    Its sections of the config are `search` and `processing`.

    Raises:
        InputError: the chain began with events instead of stars.

    Example:
        >>> tasks | ReadLightCurves() | SearchForTransits() | WriteSearch("found")
    """

    dofn_type = SearchForTransitsDoFn

    def configure(self, settings: Settings, lineage: Lineage) -> tuple[StarDoFn, Lineage]:
        refuse_events(self.label, lineage)
        return self.dofn_type(settings), lineage


def refuse_events(step: str, lineage: Lineage) -> None:
    if lineage.has_events:
        raise InputError(
            f"{step} works on whole stars, and got events: use ReadStars(stars=...), which also takes a table"
        )
